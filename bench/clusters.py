"""From the command to the first output of a job on an idle Slurm cluster."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import lab
from bench.rig import Rig, computer, wait_for_clean_up
from bench.table import Row, seconds, verdict
from bench.timing import Time, in_turns
from e2e.harness import PROGRAM

PEER = "ssh sbatch"
SUBMIT_AND_READ = """
rm -f out; sbatch --quiet --output=out --wrap 'echo first'
until [ -s out ]; do sleep 0.02; done; cat out
"""
MOST_SECONDS_MORE = 1


def until_first_line(command: Sequence[str | Path], **options: object) -> Time:
    began = time.perf_counter()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **streams, text=True, **options) as process:
        line = process.stdout.readline()
        took = time.perf_counter() - began
        errors = process.communicate()[1]
    if process.returncode != 0 or line != "first\n":
        raise RuntimeError(f"{command} gave status {process.returncode} and {line!r}:\n{errors}")
    return Time(took)


def measure(rig: Rig) -> list[Row]:
    work = "Slurm: from the command to the first output"
    if problem := lab.slurm.problem():
        return [Row(work, f"not measured: {problem}", "", "", "", "")]
    with lab.Slurm() as cluster, computer() as rrun:
        rrun.write("train.py", "")
        pauses = (1 + 0.37 * turn % 1 for turn in range(1_000_000))

        # Slurm starts jobs on a tick of its own, which a fixed rhythm would always meet at the same point.
        def on_idle_cluster(*command: str | Path) -> Time:
            lab.wait_until(lambda: not cluster.jobs(), what="the queue to be empty")
            time.sleep(next(pauses))
            return until_first_line(command, cwd=rrun.project, env=rrun.env)

        def ours() -> Time:
            took = on_idle_cluster(PROGRAM, "launch", "--on", "slurm://login", "--", "echo", "first")
            wait_for_clean_up(rrun)
            return took

        contenders = {"rrun": ours, PEER: lambda: on_idle_cluster("ssh", "login", SUBMIT_AND_READ)}
        in_turns(contenders, 1)
        times = in_turns(contenders, 3 * rig.repeats)
    took, peer = times["rrun"].whole, times[PEER].whole
    target = f"+{MOST_SECONDS_MORE} s"
    met = verdict(took, peer + MOST_SECONDS_MORE)
    return [Row(work, seconds(took), f"{PEER}: {seconds(peer)}", f"{took - peer:+.2f} s", target, met)]
