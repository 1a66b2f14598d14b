"""Runs a folder's training job on another machine as if it ran here.

    import rrun

    run = rrun.launch("python train.py", on="g5.xlarge", params={"lr": 3e-5, "fp16": True})
    print(run.state, run.cost_usd, run.results)

The `rrun` program does all the work, so a run that starts here is one that `rrun ls` lists, and the other way round.
That program is `$RRUN_PROGRAM` if that is set, else the one inside the wheel, else `rrun` in `$PATH`.
"""

from rrun._errors import Error
from rrun._launch import Plan, launch
from rrun._metrics import Metrics
from rrun._options import Options
from rrun._run import JobError, Run, Seconds, State, get, runs

__all__ = ["Error", "JobError", "Metrics", "Options", "Plan", "Run", "Seconds", "State", "get", "launch", "runs"]
