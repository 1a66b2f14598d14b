"""A sweep of the digits example with and without --stop-early."""

import shutil
import subprocess
import sys
from typing import Any

from bench.rig import Rig, computer
from bench.table import Row, seconds, verdict
from e2e.harness import PROGRAM, ROOT

TRIALS = 27
EPOCHS = 243
RANGES = ("--matrix", "lr=1e-5..1e-1:log", "--matrix", "hidden=8..256:log")
MOST_SHARE = 0.4
MOST_POINTS_LOST = 1


def sweep(rig: Rig, seed: int, *options: str) -> list[dict[str, Any]]:
    with computer() as rrun:
        shutil.copy(ROOT / "examples/digits/train.py", rrun.project)
        drawn = (*RANGES, "--samples", str(TRIALS), "--seed", str(seed), "--metric", "test_accuracy:max")
        job = (
            sys.executable,
            "train.py",
            "--learning-rate={lr}",
            "--hidden={hidden}",
            f"--epochs={rig.scaled(EPOCHS)}",
        )
        launch = (PROGRAM, "launch", "--parallel", "2", "--env", "OMP_NUM_THREADS=1", *drawn, *options, "--", *job)
        subprocess.run(launch, cwd=rrun.project, env=rrun.env, capture_output=True, check=True)
        return rrun.show()["trials"]


def device_time(trials: list[dict[str, Any]]) -> float:
    return sum(trial["seconds"]["total"] for trial in trials)


def best_accuracy(trials: list[dict[str, Any]]) -> float:
    return next(100 * trial["metrics"]["test_accuracy"] for trial in trials if trial["is_best"])


def measure(rig: Rig) -> list[Row]:
    pairs = [(sweep(rig, seed, "--stop-early"), sweep(rig, seed)) for seed in range(rig.repeats)]
    ours, whole = (sum(map(device_time, sweeps)) for sweeps in zip(*pairs, strict=True))
    shares = [device_time(early) / device_time(full) for early, full in pairs]
    lost = [best_accuracy(full) - best_accuracy(early) for early, full in pairs]
    work = f"--stop-early, {TRIALS} trials of the digits example, {len(pairs)} seeds"
    share = f"{ours / whole:.2f}x; by seed " + ", ".join(f"{each:.2f}x" for each in shares)
    points = ", ".join(f"{each:.1f}" for each in lost)
    return [
        Row(
            f"{work}: device time",
            seconds(ours),
            f"all to the end: {seconds(whole)}",
            share,
            f"{MOST_SHARE}x",
            verdict(max(shares), MOST_SHARE),
        ),
        Row(
            "The same: points of accuracy below the best",
            points,
            "",
            "",
            str(MOST_POINTS_LOST),
            verdict(max(lost), MOST_POINTS_LOST),
        ),
    ]
