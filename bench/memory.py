"""Watches the peak resident memory of rrun's processes, here and on lab machines, whose processes show here too."""

import contextlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from e2e.harness import PROGRAM

INTERVAL_SECONDS = 0.05


def peak_of_running_processes() -> int:
    peaks, program = [0], PROGRAM.resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            executable = (process / "exe").readlink()
            if executable == program or executable.parent.name == "agents" or executable == Path("/rrun/agent"):
                peaks += [int(kib) * 1024 for kib in re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())]
    return max(peaks)


@contextlib.contextmanager
def watching() -> Iterator[list[int]]:
    """Fills the list with readings in bytes. The kernel keeps each peak, so only a process's last moment is missed."""
    readings: list[int] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(INTERVAL_SECONDS):
            readings.append(peak_of_running_processes())

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield readings
    finally:
        done.set()
        thread.join()
