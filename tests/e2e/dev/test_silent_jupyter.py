"""A JupyterLab that is too busy to answer is taken to be as it was. This one is a stand-in, on `local`."""

import sys
from pathlib import Path

import pytest

from e2e.dev.support import dev
from e2e.harness import Rrun
from e2e.promises.support import until

IDLE_SECONDS = 4
# Its one kernel is as the file `kernel` says. It notes each question about that, which comes once a second.
SERVER = f"""#!{sys.executable}
import http.server, json, os, pathlib

here = pathlib.Path(__file__).parent

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        state = (here / "kernel").read_text()
        if "kernels" in self.path:
            with (here / "asked").open("a") as asked:
                print(state, file=asked)
        if state != "silent":
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps([{{"execution_state": state}}]).encode())

http.server.HTTPServer(("127.0.0.1", int(os.environ["RRUN_JUPYTER_PORT"])), Handler).serve_forever()
"""


class StandIn:
    def __init__(self, rrun: Rrun, folder: Path) -> None:
        self._rrun, self._folder = rrun, folder
        folder.mkdir()
        (folder / "asked").touch()
        (folder / "jupyter-lab").write_text(SERVER)
        (folder / "jupyter-lab").chmod(0o755)
        rrun.env["PATH"] = f"{folder}:{rrun.env['PATH']}"
        self.become("busy")

    def become(self, state: str) -> None:
        (self._folder / "next").write_text(state)
        (self._folder / "next").replace(self._folder / "kernel")

    def stay(self, state: str, seconds: int) -> str:
        """Returns the run's state once that time is over, or the machine has parked."""
        self.become(state)

        def is_over() -> bool:
            return (self._folder / "asked").read_text().count(state) >= seconds

        until(lambda: is_over() or self._rrun.show()["state"] == "parked", f"{seconds} questions")
        return self._rrun.show()["state"]


@pytest.fixture
def jupyter(rrun: Rrun, tmp_path: Path) -> StandIn:
    server = StandIn(rrun, tmp_path / "jupyter")
    dev(rrun, "--jupyter", "--idle-timeout", f"{IDLE_SECONDS}s")
    assert server.stay("busy", 2) == "running"
    return server


def test_a_busy_kernel_keeps_the_machine_up_while_the_server_is_silent(jupyter: StandIn) -> None:
    assert jupyter.stay("silent", 2 * IDLE_SECONDS) == "running"
    assert jupyter.stay("idle", 10 * IDLE_SECONDS) == "parked"


def test_an_idle_one_does_not(jupyter: StandIn) -> None:
    jupyter.stay("idle", 1)
    assert jupyter.stay("silent", 10 * IDLE_SECONDS) == "parked"
