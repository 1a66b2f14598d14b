"""A real terminal: one window of a private tmux server, with a shell in the project folder."""

import contextlib
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.harness import PROGRAM, Rrun
from e2e.promises.support import until

COLUMNS, ROWS = 131, 43


class Tmux:
    def __init__(self, rrun: Rrun, socket: Path) -> None:
        self._rrun, self._socket = rrun, socket

    def open(self) -> None:
        self._tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "sh")

    def close(self) -> None:
        self._tmux("kill-server")

    def start(self, *words: str) -> None:
        """Starts rrun. Once it has ended, the screen shows its status and whether it left the terminal as it was."""
        command = shlex.join([str(PROGRAM), *words])
        self.type(f'was=$(stty -g); {command}; echo "status=$? restored=$([ "$(stty -g)" = "$was" ] && echo yes)"')

    def enter_shell(self, *words: str) -> None:
        """Starts rrun, and returns once a shell answers in which the job's variables are set."""
        self.start(*words)
        until(lambda: self._is_raw() or "\nstatus=" in self.screen(), "rrun to take the terminal")
        self.type('echo "inside=${RRUN_RUN_ID:+yes}"')
        assert self.wait_for(r"inside=(\w*)$") == "yes", self.screen()

    def type(self, line: str) -> None:
        self._tmux("send-keys", "-l", line)
        self.press("Enter")

    def press(self, key: str) -> None:
        self._tmux("send-keys", key)

    def resize(self, columns: int, rows: int) -> None:
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def screen(self) -> str:
        text = self._tmux("capture-pane", "-p", "-J", "-S", "-")
        return "\n".join(line.rstrip() for line in text.splitlines()).rstrip()

    def wait_for(self, pattern: str) -> str:
        """Returns the first group of the first match, or all of it."""
        with contextlib.suppress(TimeoutError):
            until(lambda: re.search(pattern, self.screen(), re.MULTILINE), pattern)
        match = re.search(pattern, self.screen(), re.MULTILINE)
        assert match, self.screen()
        return match[1 if match.groups() else 0]

    def status(self) -> int:
        """Waits for rrun's end."""
        status = int(self.wait_for(r"status=(\d+) restored"))
        assert f"status={status} restored=yes" in self.screen()
        return status

    def _is_raw(self) -> bool:
        device = self._tmux("display-message", "-p", "#{pane_tty}").strip()
        return "-icanon" in subprocess.check_output(["stty", "-a", "-F", device], text=True)

    def _tmux(self, *words: str) -> str:
        command = ["tmux", "-f", "/dev/null", "-S", self._socket, *words]
        return subprocess.check_output(command, cwd=self._rrun.project, env=self._rrun.env, text=True)


@contextlib.contextmanager
def terminal(rrun: Rrun) -> Iterator[Tmux]:
    with tempfile.TemporaryDirectory(prefix="tmux-") as folder:  # A socket's path has to be short.
        window = Tmux(rrun, Path(folder, "socket"))
        window.open()
        try:
            yield window
        finally:
            window.close()


@pytest.fixture
def tmux(rrun: Rrun) -> Iterator[Tmux]:
    with terminal(rrun) as window:
        yield window
