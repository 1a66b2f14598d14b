"""Drives the real program as a user would: in a project folder, with a state folder of its own."""

import contextlib
import json
import os
import signal
import subprocess
import threading
from pathlib import Path
from typing import Any

import lab

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("RRUN_PROGRAM", ROOT / "build/bin/rrun"))
NOWHERE = "http://127.0.0.1:9"


class Rrun:
    """One user's computer. Without an account, every outside address leads to a closed local port."""

    def __init__(self, folder: Path, account: lab.Account | None = None) -> None:
        self.project, self.home = folder / "project", folder / "state"
        self.program = PROGRAM
        self._dying = threading.Lock()  # so that a command which is started afterwards is not killed too
        self.project.mkdir(parents=True)
        (folder / "user").mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "user"),
            "AWS_ENDPOINT_URL": NOWHERE,
            "RRUN_PUBLIC_IP_URL": NOWHERE,
            "AWS_EC2_METADATA_DISABLED": "true",
            **(account.env if account else {}),
            "RRUN_HOME": str(self.home),
        }

    def write(self, path: str, content: str | bytes = "", mode: int = 0o644) -> Path:
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)
        return file

    def start(self, *words: str | bytes | Path, **options: Any) -> subprocess.Popen[bytes]:  # noqa: ANN401
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self._dying:
            return subprocess.Popen(
                [self.program, *words], **{"cwd": self.project, "env": self.env, **defaults, **options}
            )

    def run(self, *words: str | bytes | Path, status: int | None = 0, **options: Any) -> "Result":  # noqa: ANN401
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        return finish(self.start(*words, **options), status)

    def json(self, *words: str) -> Any:  # noqa: ANN401
        return json.loads(self.run(words[0], "--json", *words[1:]).stdout)

    def show(self, run: str = "last") -> dict[str, Any]:
        return self.json("show", run)

    def detach(self, *words: str | Path) -> str:
        return self.run("launch", "--detach", *words).out.strip()

    def results(self, run: str = "last") -> dict[str, bytes]:
        folder = Path(self.show(run)["results"])
        return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    def wait_for_output(self, text: str, run: str = "last") -> None:
        lab.wait_until(lambda: text in self.run("logs", run, status=None).out, 120)

    def processes(self) -> list[int]:
        """All that was started from this computer and still lives, a `local` job included."""
        mark, found = f"RRUN_HOME={self.home}".encode(), []
        for environ in of_each_process("environ"):
            with contextlib.suppress(OSError):
                if mark in environ.read_bytes().split(b"\0"):
                    found.append(int(environ.parent.name))
        return found

    def die(self, *, spare_jobs: bool = False) -> None:
        """The laptop dies. All are stopped first, so that none sees another go and starts a successor."""
        with self._dying:
            while pids := [pid for pid in self.processes() if not spare_jobs or is_client(pid)]:
                for number in (signal.SIGSTOP, signal.SIGKILL):
                    for pid in pids:
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(pid, number)


def of_each_process(name: str) -> list[Path]:
    """Files in /proc. `glob` would look at each, and raise for a process that ends just then."""
    return [folder / name for folder in Path("/proc").iterdir() if folder.name.isdigit()]


def is_client(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink().name in (PROGRAM.name, "ssh", "kubectl")
    return False


class Result:
    def __init__(self, status: int, stdout: bytes, stderr: bytes) -> None:
        self.status, self.stdout, self.stderr = status, stdout, stderr
        self.out, self.err = stdout.decode(errors="replace"), stderr.decode(errors="replace")


def finish(process: subprocess.Popen[bytes], status: int | None = 0) -> Result:
    stdout, stderr = process.communicate(timeout=240)
    result = Result(process.returncode, stdout or b"", stderr or b"")
    assert status in (None, result.status), f"exit status {result.status}, not {status}:\n{result.err[-4000:]}"
    return result
