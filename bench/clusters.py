"""From the command to the first output of a job on an idle cluster."""

import contextlib
import itertools
import subprocess
import time
from collections.abc import Iterator, Sequence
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
POD_PEER = "kubectl run"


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


def uneven_pauses() -> Iterator[float]:
    """A scheduler starts jobs on a tick of its own, which a fixed rhythm would always meet at the same point."""
    return (1 + 0.37 * turn % 1 for turn in itertools.count())


def within(work: str, times: dict[str, Time], peer: str, most_seconds_more: float) -> Row:
    ours, theirs = times["rrun"].whole, times[peer].whole
    met = verdict(ours, theirs + most_seconds_more)
    return Row(
        work, seconds(ours), f"{peer}: {seconds(theirs)}", f"{ours - theirs:+.2f} s", f"+{most_seconds_more} s", met
    )


def slurm(rig: Rig) -> list[Row]:
    work = "Slurm: from the command to the first output"
    if problem := lab.slurm.problem():
        return [Row(work, f"not measured: {problem}", "", "", "", "")]
    with lab.Slurm() as cluster, computer() as rrun:
        rrun.write("train.py", "")
        pauses = uneven_pauses()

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
    return [within(work, times, PEER, 1)]


def kubernetes(rig: Rig) -> list[Row]:
    work = "Kubernetes: from the command to the first output"
    if problem := lab.kube_cluster.problem():
        return [Row(work, f"not measured: {problem}", "", "", "", "")]
    with contextlib.closing(lab.KubeCluster()) as cluster, computer() as rrun:
        rrun.write("train.py", "")
        pauses = uneven_pauses()

        def in_fresh_namespace(*command: str | Path) -> Time:
            with lab.Namespace(cluster) as space:
                time.sleep(next(pauses))
                return until_first_line(command, cwd=rrun.project, env=rrun.env | space.env)

        job = ("--image=busybox:1", "--", "echo", "first")
        contenders = {
            "rrun": lambda: in_fresh_namespace(PROGRAM, "launch", "--on=k8s", "--wait-cleanup", *job),
            POD_PEER: lambda: in_fresh_namespace("kubectl", "run", "job", "--rm", "--attach", "--restart=Never", *job),
        }
        in_turns(contenders, 2)
        return [within(work, in_turns(contenders, 2 * rig.repeats - 1), POD_PEER, 1.5)]
