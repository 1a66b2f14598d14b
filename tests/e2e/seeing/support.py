"""A job that lasts until the test ends it, and the samples that are taken of it."""

import json
from collections.abc import Callable
from typing import Any

import lab
from e2e.harness import Result, Rrun
from e2e.launch.helpers import until_exists

Sample = dict[str, Any]


def samples(rrun: Rrun, run: str) -> list[Sample]:
    file = rrun.home / "runs" / run / "samples.jsonl"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def loads(sample: Sample) -> list[float | None]:
    return [device["busy_percent"] for device in sample["devices"]]


def wait_for_samples(rrun: Rrun, run: str, count: int, fits: Callable[[Sample], bool] = bool) -> list[Sample]:
    lab.wait_until(lambda: sum(map(fits, samples(rrun, run))) >= count, 120, f"{count} fitting samples")
    return samples(rrun, run)


class WaitingJob:
    """A detached job on this computer."""

    def __init__(self, rrun: Rrun, *options: str) -> None:
        self._rrun, self._gate = rrun, rrun.project.parent / "go"
        self.id = rrun.detach(*options, "--", "sh", "-c", until_exists(self._gate))

    def wait_for_samples(self, count: int, fits: Callable[[Sample], bool] = bool) -> list[Sample]:
        return wait_for_samples(self._rrun, self.id, count, fits)

    def finish(self) -> Result:
        self._gate.touch()
        return self._rrun.run("attach", self.id)
