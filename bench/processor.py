"""What rrun takes of this computer's processor: for each trial of a sweep, for a long log, and while it only waits."""

import contextlib
import ctypes
import os
import pty
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path

import lab
from bench import memory
from bench.rig import RELEASED, Rig, computer
from bench.table import Row, seconds, verdict
from e2e.harness import PROGRAM, Rrun, finish

PR_SET_CHILD_SUBREAPER = 36
WAITING_SECONDS = 20
TRIALS_AT_ONCE = 4
MOST_WHILE_WAITING = 0.003


def processor_seconds(program: Path, *words: str) -> float:
    """Of a launch on `local` with all that it starts, the job included. Run as a program, this module counts them."""
    with computer() as rrun:
        command = [sys.executable, "-m", __name__, program, "launch", "--wait-cleanup", *words]
        env = rrun.env | {"PYTHONPATH": os.pathsep.join(sys.path)}
        return float(subprocess.check_output(command, cwd=rrun.project, env=env))


def trials(rig: Rig) -> list[Row]:
    count = rig.scaled(1000)
    words = ("--parallel", "2", "--matrix", "n=" + ",".join(map(str, range(count))), "--", "true", "{n}")
    ours, released = (processor_seconds(program, *words) / count for program in (PROGRAM, RELEASED))
    work = f"{count:,} trials of `true`: processor time for each"
    ratio = ours / released
    return [Row(work, seconds(ours), f"format 1: {seconds(released)}", f"{ratio:.2f}x", "0.3x", verdict(ratio, 0.3))]


def points(rig: Rig) -> list[Row]:
    def read(count: int) -> tuple[float, int]:
        script = f'seq {count} | sed \'s/.*/{{"step": &, "loss": &}}/\' >metrics.jsonl'
        with memory.watching() as readings:
            return processor_seconds(PROGRAM, "--", "sh", "-c", f"{script}; sleep 0.2"), max(readings)

    count = rig.scaled(1_000_000)
    (tenth, tenths_peak), (whole, peak) = read(count // 10), read(count)
    ratio = whole / tenth / 10
    return [
        Row(
            f"A log of {count:,} points: processor time, and the largest process",
            f"{seconds(whole)}, {peak / 1e6:.0f} MB",
            f"rrun with a tenth: {seconds(tenth)}, {tenths_peak / 1e6:.0f} MB",
            f"{ratio:.2f}x ten tenths",
            "1.1x",
            verdict(ratio, 1.1),
        )
    ]


def seconds_used(rrun: Rrun) -> float:
    threads = [thread for pid in rrun.processes() for thread in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def drain(terminal: int) -> None:
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        screen.read()


def share_while_waiting(rig: Rig, jobs: int, *options: str) -> float:
    ours, theirs = pty.openpty()
    threading.Thread(target=drain, args=(ours,)).start()
    with computer() as rrun:
        words = ("launch", *rig.on_host, "--wait-cleanup", *options, "--", "sleep", "999")
        client = rrun.start(*words, stdout=theirs, stderr=theirs)
        os.close(theirs)
        lab.wait_until(lambda: rig.host.host.shell("pgrep -cxf 'sleep 999'").stdout == f"{jobs}\n")
        time.sleep(5)
        before = seconds_used(rrun)
        time.sleep(WAITING_SECONDS * rig.scale)
        used = seconds_used(rrun) - before
        rrun.run("cancel", "last")
        finish(client, None)
    return used / (WAITING_SECONDS * rig.scale)


def waiting(rig: Rig) -> list[Row]:
    sweep = ("--parallel", str(TRIALS_AT_ONCE), "--matrix", "n=" + ",".join(map(str, range(16))), "--env", "N={n}")
    shares = {
        "Waiting for a run": share_while_waiting(rig, 1),
        f"Waiting for a sweep, {TRIALS_AT_ONCE} trials at once": share_while_waiting(rig, TRIALS_AT_ONCE, *sweep),
    }
    return [
        Row(work, f"{share:.2%} of a core", "", "", f"{MOST_WHILE_WAITING:.1%}", verdict(share, MOST_WHILE_WAITING))
        for work, share in shares.items()
    ]


def _count(command: list[str]) -> float:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that those which detach are counted too
    subprocess.run(command, capture_output=True, check=True)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


if __name__ == "__main__":
    print(_count(sys.argv[1:]))
