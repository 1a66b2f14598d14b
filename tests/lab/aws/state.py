"""Everything that one account holds."""

import itertools
import secrets
import threading
import time
from collections.abc import Callable

from lab import network
from lab.aws import moto_bridge
from lab.aws.identity import InstanceProfile
from lab.aws.listing import named
from lab.aws.region import Region
from lab.host import Host
from lab.machine import Machine
from lab.settings import Settings

_account_numbers = itertools.count(100_000_000_001)


def new_id(prefix: str) -> str:
    return f"{prefix}-0{secrets.token_hex(8)}"


class State:
    def __init__(self, settings: Settings) -> None:
        self.account_id = settings.account_id or str(next(_account_numbers))
        self.settings = settings
        self.lock = threading.RLock()
        self.caller = network.Caller()
        self.metadata_url = ""
        self.closed = False
        self.before_boot: list[Callable[[Host], object]] = []
        self.profiles: dict[str, InstanceProfile] = {}
        self.machines: dict[str, Machine] = {}
        self.regions: dict[str, Region] = {}
        self.launches: dict[tuple[str, str], list[Machine]] = {}  # by scope and client token
        self.region("us-east-1")

    def region(self, name: str) -> Region:
        if name not in self.regions:
            self.regions[name] = Region(self.account_id, name)
        return self.regions[name]

    def is_hidden(self, created_at: float) -> bool:
        return time.time() < created_at + self.settings.hidden_seconds

    def machines_in(self, region: str) -> list[Machine]:
        return [machine for machine in self.machines.values() if machine.launch.region == region]

    def visible_machines(self, region: str, ids: list[str] | None = None) -> list[Machine]:
        """Raises NotFound if any of the ids is unknown, or too new."""
        visible = {m.id: m for m in self.machines_in(region) if not self.is_hidden(m.created_at) and not m.forgotten}
        return named(ids or [], visible, "InvalidInstanceID.NotFound", "instance ID")

    def close(self) -> None:
        with self.lock:
            self.closed = True
        for machine in self.machines.values():
            machine.close()
        self.caller.close()
        moto_bridge.forget(self.account_id)
