"""An EC2 instance: a host that passes through EC2's states in time."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from lab.aws import prices
from lab.aws.catalog import INCLUDED_MIBPS
from lab.aws.identity import InstanceProfile
from lab.aws.images import Image
from lab.host import REBOOT_STATUS, Host
from lab.network import Caller
from lab.settings import Settings, applying
from lab.system import wait_until

STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}
BY_USER = "Client.UserInitiatedShutdown: User initiated shutdown"
BY_GUEST = "Client.InstanceInitiatedShutdown: Instance initiated shutdown"
BY_SPOT = "Server.SpotInstanceTermination: Spot instance termination"


@dataclass
class Volume:
    id: str
    device: str
    size_gib: int
    type: str
    delete_on_termination: bool
    tags: dict[str, str]
    created_at: float = field(default_factory=time.time)
    modification: dict[str, Any] | None = None
    deleted: bool = False
    deleted_at: float | None = None
    mibps: int = INCLUDED_MIBPS
    kms_key: str | None = None
    earlier: list[tuple[float, int, int]] = field(default_factory=list)  # until when it had which size and throughput

    def delete(self) -> None:
        self.deleted, self.deleted_at = True, time.time()


@dataclass
class Launch:
    """What RunInstances settled. The type, user data, tags and shutdown behaviour can change later."""

    region: str
    zone: str
    vpc_id: str
    subnet_id: str
    group_ids: list[str]
    image: Image
    type: str
    user_data: bytes
    public_keys: list[str]
    shutdown_behavior: str
    placement_group: str
    spot: bool
    efa: bool
    public_address: bool
    tags: dict[str, str]
    interface_tags: dict[str, str]
    volumes: list[Volume]
    request: dict[str, str]
    reservation_id: str = ""
    index: int = 0  # its place among the instances of one request
    profile: InstanceProfile | None = None
    capacity_reservation: str = ""
    dies_of: str = ""  # the state reason, if it is never going to run

    def facts(self) -> tuple[str, ...]:
        """The words by which settings choose launches."""
        return self.type, self.region, self.zone, "spot" if self.spot else "on-demand"


class Machine:
    """A thread of its own does the slow work, so that API calls only ever change the state."""

    def __init__(self, instance_id: str, launch: Launch, host: Host, caller: Caller, settings: Settings) -> None:
        self.id, self.launch, self.host = instance_id, launch, host
        self.history = [("pending", time.time())]
        self.attached = list(launch.volumes)
        self.content = launch.volumes[0].id  # the volume whose files `host` has
        self.address = caller.allocate()
        self.state_reason = ""
        self.transition_reason = ""
        self.reclaim_at: float | None = None
        self.forgotten = False  # AWS no longer lists it, as about an hour after its end
        self.rates: list[tuple[float, float]] = []  # for each time that it ran: the hourly price, and that on demand
        self.metadata_token = secrets.token_hex(8)  # a test may change it, as if it had expired
        self.metadata_reads: list[str] = []
        self.failure: Exception | None = None  # a fault of the lab itself, raised when the account closes
        self._caller, self._settings = caller, settings
        self._lock = threading.RLock()
        self._powered = False
        self._reboot = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._live, daemon=True)

    @property
    def state(self) -> str:
        return self.history[-1][0]

    @property
    def created_at(self) -> float:
        return self.history[0][1]

    @property
    def launched_at(self) -> float:
        return max(at for state, at in self.history if state == "pending")

    def billed_seconds(self) -> float:
        history = list(self.history)
        ends = [at for _, at in history[1:]] + [time.time()]
        return sum(end - start for (state, start), end in zip(history, ends, strict=True) if state == "running")

    def wait_for(self, *states: str, timeout: float = 60) -> None:
        wait_until(lambda: self.failure or self.state in states, timeout, f"{self.id} to be {' or '.join(states)}")
        if self.failure:
            raise self.failure

    def reclaim(self, notice_seconds: float) -> None:
        """Interrupts a spot instance after a notice, which the metadata service shows from now on."""
        self.reclaim_at = time.time() + notice_seconds

    def vanish(self, reason: str = BY_SPOT) -> None:
        """Ends the instance at once, with no notice, and returns when nothing more can leave it."""
        self.terminate(reason)
        self.wait_for("terminated")

    def start(self) -> None:
        with self._lock:
            if self.state == "stopped":
                self.address = self._caller.allocate()
                self._enter("pending", "")

    def stop(self, reason: str = BY_USER) -> None:
        with self._lock:
            if self.state == "running":
                self._enter("stopping", reason)

    def terminate(self, reason: str = BY_USER) -> None:
        with self._lock:
            if self.state not in ("shutting-down", "terminated"):
                self._enter("shutting-down", reason)

    def reboot(self) -> None:
        self._reboot = True

    def bring_to_life(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()
        self.host.destroy()

    def _enter(self, state: str, reason: str) -> None:
        # AWS gives the time only when the API was asked; a guest's own power-off leaves none.
        stamp = time.strftime(" (%Y-%m-%d %H:%M:%S GMT)", time.gmtime())
        texts = {BY_USER: "User initiated" + stamp, BY_SPOT: "Service initiated" + stamp, BY_GUEST: "User initiated"}
        self.state_reason, self.transition_reason = reason, texts.get(reason, "")
        self.history.append((state, time.time()))

    def _live(self) -> None:
        try:
            while self.state != "terminated" and not self._closed.wait(0.02):
                self._step()
        except Exception as failure:  # noqa: BLE001
            self.failure = failure

    def _step(self) -> None:
        state, since = self.history[-1]
        age = time.time() - since
        if state == "pending" and age >= self._settings.pending_seconds:
            self._leave_pending()
        elif state == "running" and age >= self._settings.dark_seconds:
            self._run()
        elif state == "stopping":
            self.host.cut_power()
            self._powered = False
            if age >= self._settings.stopping_seconds:
                self._advance(state, "stopped")
        elif state == "shutting-down":
            if any(volume.id == self.content for volume in self.attached):
                self.host.destroy()
            if age >= self._settings.shutting_down_seconds:
                for volume in self.attached:
                    if volume.delete_on_termination:
                        volume.delete()
                self.attached = []
                self._advance(state, "terminated")

    def _leave_pending(self) -> None:
        launch, settings = self.launch, self._settings
        if reasons := [launch.dies_of] if launch.dies_of else applying(settings.dies_pending, *launch.facts()):
            self.terminate(f"{reasons[0]}: The instance could not be started")
            return
        on_demand = prices.on_demand(settings, launch.type, launch.region) + launch.image.licence_usd
        self.rates.append((prices.spot(settings, launch.type, launch.zone) if launch.spot else on_demand, on_demand))
        self._advance("pending", "running")

    def _advance(self, expected: str, state: str) -> None:
        with self._lock:
            if self.state == expected:
                self.history.append((state, time.time()))

    def _run(self) -> None:
        status = self.host.exit_status()
        if not self._powered:
            self.host.port.plug(self.address)
            self._powered = True
            self._boot()
        elif self.reclaim_at and time.time() >= self.reclaim_at:
            self.terminate(BY_SPOT)
        elif status == REBOOT_STATUS or self._reboot:
            self._boot()
        elif status is not None and (self.launch.spot or self.launch.shutdown_behavior == "terminate"):
            self.terminate(BY_GUEST)
        elif status is not None:
            self.stop(BY_GUEST)

    def _boot(self) -> None:
        self._reboot = False
        default = "disabled" if self._settings.metadata_disabled else "enabled"
        has_metadata = self.launch.request.get("MetadataOptions.HttpEndpoint", default) == "enabled"
        self.host.seed(self.id, self.launch.public_keys, self.launch.user_data if has_metadata else b"")
        self.host.boot()
