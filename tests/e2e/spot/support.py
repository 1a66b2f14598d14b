"""Spot jobs that behave differently in each attempt, and ways to follow them."""

import contextlib
import signal
from pathlib import Path

import lab
from e2e.harness import Rrun
from e2e.promises.support import files_in, on, sh, signal_all, until
from lab.machine import BY_SPOT

SPOT = (*on(), "--spot", "--mirror", "1s")
NOTICE_SECONDS = 120
LINGER = "echo begun; while :; do sleep 0.2 & wait; done"


def attempts(first: str, later: str) -> tuple[str, ...]:
    """A job that runs one script, says `begun` and lingers; and runs the other in any later attempt."""
    return sh(f'if [ "$RRUN_ATTEMPT" = 1 ]; then {first}; {LINGER}; fi; {later}')


def said(rrun: Rrun, text: str, times: int = 1) -> None:
    until(lambda: rrun.run("logs", "last").out.count(text) >= times, f"the job to say {text}")


def mirrored(rrun: Rrun, *names: str) -> dict[str, bytes]:
    """Waits until these files have arrived, and returns all that has."""
    run = rrun.show()
    folder, receipt = Path(run["results"]), rrun.home / "runs" / run["id"] / "receipt"

    def have_arrived() -> bool:
        # The receipt is written after the files. What a killed rrun has not listed there stays, but is not restored.
        listed = receipt.read_bytes() if receipt.exists() else b""
        return all((folder / name).exists() and name.encode() in listed for name in names)

    lab.wait_until(have_arrived, 120, f"{names} to be mirrored")
    return {name: content for name, content in files_in(folder).items() if not name.startswith(".rrun-")}


def vanish(rrun: Rrun, machine: lab.Machine, reason: str = BY_SPOT) -> None:
    """Also ends this computer's ssh, which would take a while to find its link dead."""
    links = set()
    for pid in rrun.processes():
        with contextlib.suppress(OSError):
            links |= {pid} if Path(f"/proc/{pid}/comm").read_text() == "ssh\n" else set()
    machine.vanish(reason)
    signal_all(links, signal.SIGKILL)


def end(rrun: Rrun, account: lab.Account, status: int = 0) -> str:
    """Follows the run to its clean end, and returns all of its output."""
    output = rrun.run("attach", "--wait-cleanup", "last", status=status).out
    assert account.leftovers() == []
    return output
