"""Small helpers around commands, control groups and waiting."""

import functools
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def once(function: Callable[[], T]) -> Callable[[], T]:
    """Like `functools.cache`, but a second thread waits for the first call instead of repeating it."""
    cached, lock = functools.cache(function), threading.Lock()

    @functools.wraps(function)
    def call() -> T:
        with lock:
            return cached()

    return call


def run(*command: str | Path, stdin: str = "") -> str:
    """Returns the command's output, or raises with what it complained about."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}\n{stdin}")
    return done.stdout


def wait_until(condition: Callable[[], T | None], timeout: float = 60, what: str = "a condition") -> T:
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while True:
        asked_at = time.monotonic()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        # A condition that starts a process is asked less often, or waiting would take the processors from the work.
        time.sleep(min(max(0.02, 5 * (time.monotonic() - asked_at)), 0.7))


def remove_cgroup(group: Path) -> None:
    """Kills exactly the processes in the group, however they detached themselves, and removes it."""
    (group / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text(), what=f"{group} to empty")
    for events in sorted(group.rglob("cgroup.events"), key=lambda path: -len(path.parts)):
        events.parent.rmdir()
