"""Jobs on the lab's Slurm cluster."""

import contextlib
from pathlib import Path

import lab
from e2e.harness import Result, Rrun
from e2e.promises.support import until

ON = ("--on", "slurm://login")
WAIT = "until [ -e ~/go ]; do sleep 0.2; done"

# Counts to $1, a step in each fifth of a second, and goes on from its checkpoint.
TRAIN = """
step=$(cat step 2>/dev/null || echo 0)
echo "attempt $RRUN_ATTEMPT begins at $([ $step = 0 ] && echo the start || echo its checkpoint)"
trap 'echo $step >step; echo saved; exit 0' TERM
while [ $step -lt $1 ]; do
  sleep 0.2 & wait
  step=$((step + 1))
  [ ! -e ~/go ] || break
done
echo done >model
"""


def launch(rrun: Rrun, *words: str | bytes | Path, status: int = 0) -> Result:
    return rrun.run("launch", *ON, *words, status=status)


def begin(rrun: Rrun, *words: str | Path, says: str = "begun") -> str:
    """Launches a detached job, and waits until it has said that."""
    run = rrun.detach(*ON, *words)
    rrun.wait_for_output(says, run)
    return run


def let_go(cluster: lab.Slurm) -> None:
    (cluster.home / "alice/go").touch()


def output_on_cluster(cluster: lab.Slurm, run: str) -> str:
    return (cluster.home / "alice/.rrun/runs" / run / "stdout").read_text()


def wait_until_queue_is_empty(cluster: lab.Slurm) -> None:
    until(lambda: not cluster.admin("squeue -h -u alice"), "alice's jobs to end")


def assert_nothing_is_left(cluster: lab.Slurm, user: str = "alice") -> None:
    with contextlib.suppress(TimeoutError):
        lab.wait_until(lambda: not cluster.leftovers(user), 40)
    assert cluster.leftovers(user) == []


def wrap(cluster: lab.Slurm, program: str, script: str) -> None:
    """Puts a script in the place of one of Slurm's programs on the login node."""
    cluster.admin(f"rm -f /usr/local/bin/{program}")
    cluster.login.write(f"/usr/local/bin/{program}", f"#!/bin/sh\n{script}\n", 0o755)
