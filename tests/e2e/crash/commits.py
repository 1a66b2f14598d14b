"""The test's end of commit_shim.c."""

import contextlib
import socketserver
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from lab import paths
from lab.system import once, run


@once
def _shim() -> Path:
    library = paths.scratch() / "commit_shim.so"
    source = Path(__file__).with_name("commit_shim.c")
    run("cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", library, source, "-ldl")
    return library


@contextlib.contextmanager
def intercepted(decide: Callable[[str], int]) -> Iterator[dict[str, str]]:
    """Gives variables under which a process waits "before" and "after" each commit for `decide`'s result code."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):  # The decision may be to kill the process that asks.
                if moment := self.rfile.readline().decode().strip():
                    self.wfile.write(bytes([decide(moment)]))

    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/socket", Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield {"LD_PRELOAD": str(_shim()), "COMMIT_SHIM_SOCKET": f"{folder}/socket"}
        finally:
            server.shutdown()
