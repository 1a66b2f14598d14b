"""Measures rrun and its peers side by side in the lab, and prints a Markdown table. See docs/internals/speed.md."""

import argparse
import itertools
import sys
import time

from bench import (
    changed_input,
    clusters,
    cold,
    commands,
    early_stopping,
    extremes,
    first_step,
    processor,
    reruns,
    table,
    transfers,
)
from bench.rig import Rig
from lab import seal

GROUPS = {
    "cold": cold.measure,
    "slurm": clusters.slurm,
    "k8s": clusters.kubernetes,
    "rerun": reruns.near,
    "upload": transfers.source_near,
    "large": transfers.large_near,
    "far-rerun": reruns.far,
    "far-upload": transfers.source_far,
    "far-large": transfers.large_far,
    "input": changed_input.measure,
    "output": transfers.output,
    "commands": commands.measure,
    "history": commands.long_history,
    "trials": processor.trials,
    "points": processor.points,
    "waiting": processor.waiting,
    "many-files": extremes.many_files,
    "huge-file": extremes.huge_file,
    "memory": extremes.usual_job,
    "stop-early": early_stopping.measure,
    "first-step": first_step.measure,
}
BY_NAME_ONLY = {"stop-early", "first-step"}  # they take five minutes, and a download of 4 GB


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(GROUPS)} (all but the last two)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies all counts, sizes and waits (1)")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each short measurement (5)")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(GROUPS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if arguments.scale <= 0 or arguments.repeats < 1:
        parser.error("--scale and --repeats must be positive")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if problem := seal.problem():
        sys.exit(problem)
    if not seal.is_sealed():
        return seal.run([sys.executable, "-m", "bench", *sys.argv[1:]])
    began, results = time.monotonic(), []
    with Rig(arguments.scale, arguments.repeats) as rig:
        try:
            for name in arguments.rows or [each for each in GROUPS if each not in BY_NAME_ONLY]:
                print(f"bench: {time.monotonic() - began:3.0f} s: {name}", file=sys.stderr)
                results.append(GROUPS[name](rig))
        finally:  # A failure does not cost the rows before it.
            print(table.markdown(itertools.chain(*results)))
    print(f"\n{table.conditions(arguments.scale, time.monotonic() - began)}")
    return 0


sys.exit(main())
