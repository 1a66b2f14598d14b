"""What the matrix is made of, and how it follows from a recording."""

from collections.abc import Callable
from dataclasses import dataclass, field

LEDGER_WRITE = "LedgerWrite"

PROCESS_FAULTS = [(moment, fault) for fault in ("kill", "sigint") for moment in ("before", "after")]
# A call that meets its fault "before" has no effect. One that meets it "after" has, though the caller cannot know.
AWS_FAULTS = [(moment, fault) for fault in ("500", "throttle", "lost") for moment in ("before", "after")]
# The same three for SQLite: a commit fails, is locked out, or is made and yet reported as failed.
LEDGER_FAULTS = [("before", "full"), ("before", "busy"), ("after", "ioerr")]


@dataclass(frozen=True)
class Point:
    """A moment of a run. Occurrences are counted for each step apart, as planning makes its calls in parallel."""

    step: str  # an AWS action, or LEDGER_WRITE
    occurrence: int
    moment: str
    computing: bool = field(default=False, compare=False)  # whether an instance was billing for compute then


@dataclass(frozen=True)
class Cell:
    point: Point
    fault: str

    def __str__(self) -> str:
        return f"{self.point.step}-{self.point.occurrence}-{self.point.moment}-{self.fault}"


def sure_points(record: Callable[[], list[Point]]) -> list[Point]:
    """The points that two recordings share, since a busy computer can add a poll to either."""
    first, second = record(), record()
    return [point for point in first if point in second]


def every_fault_at(points: list[Point]) -> list[Cell]:
    return [
        Cell(point, fault)
        for point in points
        for moment, fault in PROCESS_FAULTS + (LEDGER_FAULTS if point.step == LEDGER_WRITE else AWS_FAULTS)
        if moment == point.moment
    ]
