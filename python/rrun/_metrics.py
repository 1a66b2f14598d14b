from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any


class Metrics(dict[str, float]):
    """The last value of each metric that a job has logged, by its name. One that has ended as NaN is missing."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        """Metrics come from `Run.metrics`."""
        super().__init__(record["metrics"])
        self._record = record

    @property
    def step(self) -> float | None:
        """How far the job has come, in steps or else in epochs; None if it logs neither."""
        step = self._record["step"]
        return None if step is None else float(step)

    @property
    def curves(self) -> dict[str, list[tuple[float, float]]]:
        """For each metric, up to 200 pairs of a step and a value, with the first and the last."""
        return {
            name: [(at, math.nan if value is None else value) for at, value in curve["points"]]
            for name, curve in self._record["curves"].items()
        }
