"""How one account behaves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict, TypeVar

T = TypeVar("T")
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
    optimizing_seconds: float = 0  # until a volume that was changed can be changed again

    # The account's defaults.
    customer_key: bool = False  # disks are encrypted with a KMS key that takes permissions
    metadata_disabled: bool = False
    blocks_public_access: bool = False

    # These four are keyed by words that must all apply, as in "g5.xlarge spot us-east-1a". See `applying`.
    capacity: dict[str, int] = field(default_factory=dict)  # the most that one launch gets; elsewhere no limit
    dies_pending: dict[str, str] = field(default_factory=dict)  # the state reason of a launch that seemed to work
    price_factors: dict[str, float] = field(default_factory=dict)
    quotas: dict[str, int] = field(default_factory=dict)  # vCPUs, by a quota's code and perhaps a region

    hidden_seconds: float = 0  # how long new instances and groups stay unknown to other calls
    page_size: int | None = None
    empty_pages: bool = False  # an empty page with a token comes before every real one
    clock_offset_seconds: float = 0  # how far AWS's clock is ahead, for Date and the signature check
    account_id: str | None = None  # read only when the account opens; two that are open must not share one


class Options(TypedDict, total=False):
    """The fields of `Settings`, as keyword arguments."""

    kind: Kind
    docker: bool
    disk_mib: int | None
    pending_seconds: float
    dark_seconds: float
    stopping_seconds: float
    shutting_down_seconds: float
    optimizing_seconds: float
    customer_key: bool
    metadata_disabled: bool
    blocks_public_access: bool
    capacity: dict[str, int]
    dies_pending: dict[str, str]
    price_factors: dict[str, float]
    quotas: dict[str, int]
    hidden_seconds: float
    page_size: int | None
    empty_pages: bool
    clock_offset_seconds: float
    account_id: str | None


def applying(table: Mapping[str, T], *facts: str) -> list[T]:
    """The values whose keys have no word but these facts. The empty key always applies."""
    return [value for key, value in list(table.items()) if set(key.split()) <= set(facts)]
