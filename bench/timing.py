"""Times commands."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Time:
    whole: float
    phase: float | None = None
    stopped: bool = False  # before it had finished


def timed(command: Sequence[str | Path], expect: str | None = None, **options: object) -> float:
    """Seconds until the command has returned. A failure, or other output than expected, ends the benchmark."""
    began = time.perf_counter()
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False, **options)
    took = time.perf_counter() - began
    if done.returncode != 0 or expect not in (None, done.stdout):
        raise RuntimeError(f"{command} gave status {done.returncode} and {done.stdout[-200:]!r}:\n{done.stderr}")
    return took


def pipeline(script: str, *arguments: str | Path) -> list[str | Path]:
    return ["bash", "-o", "pipefail", "-ec", script, "bash", *arguments]


def phase_seconds(events: Path, phase: str) -> float:
    records = map(json.loads, events.read_text().splitlines())
    return sum(record["seconds"] for record in records if record["type"] == "end" and record["phase"] == phase)


def in_turns(contenders: dict[str, Callable[[], Time]], repeats: int) -> dict[str, Time]:
    """Each one's median run. They take turns, so that a slow spell of the computer falls on all alike."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(repeats)]
    medians = {}
    for name in contenders:
        by_time = {each[name].whole: each[name] for each in rounds}
        medians[name] = by_time[statistics.median_high(by_time)]
    return medians
