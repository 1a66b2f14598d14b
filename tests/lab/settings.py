"""How one account behaves."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

Kind = Literal["booted", "light"]


@dataclass(slots=True)
class Settings:
    """May be changed at any time. The first three apply to machines launched afterwards."""

    kind: Kind = "booted"
    docker: bool = True
    disk_mib: int | None = None

    pending_seconds: float = 0.2
    dark_seconds: float = 0  # `running`, but not yet booting
    stopping_seconds: float = 0.3
    shutting_down_seconds: float = 0.3

    capacity: dict[str, int] = field(default_factory=dict)  # the most that one launch gets in a zone; others: no limit
    hidden_seconds: float = 0  # how long new instances and groups stay unknown to other calls
    page_size: int | None = None
    empty_pages: bool = False  # an empty page with a token comes before every real one
    clock_offset_seconds: float = 0  # how far AWS's clock is ahead, for Date and the signature check


class Options(TypedDict, total=False):
    """The fields of `Settings`, as keyword arguments."""

    kind: Kind
    docker: bool
    disk_mib: int | None
    pending_seconds: float
    dark_seconds: float
    stopping_seconds: float
    shutting_down_seconds: float
    capacity: dict[str, int]
    hidden_seconds: float
    page_size: int | None
    empty_pages: bool
    clock_offset_seconds: float
