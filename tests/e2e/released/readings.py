"""What the commands that only read say about a pinned ledger."""

import json
import time
from collections.abc import Iterator
from typing import Any

from e2e.harness import NOWHERE, Rrun
from e2e.released.world import World, clock

ABOUT_ALL = ("ls", "ls --all", *(f"cost --by {what}" for what in ("run", "name", "type", "day")))
ABOUT_ONE = ("show", "logs", "report")


def reader(world: World, moment: int) -> Rrun:
    """The computer with its clock stopped and no way to AWS, so that each answer is always the same."""
    rrun = world.at("")
    rrun.env |= clock(time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(moment))) | {"AWS_ENDPOINT_URL": NOWHERE}
    return rrun


def read(rrun: Rrun, commands: list[str]) -> dict[str, Any]:
    """One after another: by a clock that stands still, the shortest wait for another's lock never ends."""
    printed = {command: rrun.json(*command.split()) for command in commands}
    for command in (command for command in commands if command.startswith("report")):
        del printed[command]["version"]
    return printed


def differences(pinned: object, present: object, place: str = "") -> Iterator[str]:
    """Fields may have been added, and a sum may be made in another order."""
    if isinstance(pinned, dict) and isinstance(present, dict):
        for name, value in pinned.items():
            found = name in present
            yield from differences(value, present[name], f"{place}.{name}") if found else [f"{place}.{name} is gone"]
    elif isinstance(pinned, list) and isinstance(present, list) and len(pinned) == len(present):
        for index, pair in enumerate(zip(pinned, present, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif isinstance(pinned, float) and isinstance(present, float) and abs(pinned - present) < 2e-6:
        return
    elif type(pinned) is not type(present) or pinned != present:
        yield f"{place} was {json.dumps(pinned)[:200]}, and is {json.dumps(present)[:200]}"
