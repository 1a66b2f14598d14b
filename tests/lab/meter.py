"""What AWS would charge, from the lab's own record of each instance's states."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from lab.aws.catalog import ADDRESS_HOURLY_USD, GP3_MONTHLY_USD, INCLUDED_MIBPS, MIBPS_MONTHLY_USD
from lab.machine import Machine, Volume

MINIMUM_SECONDS = 60
HOUR, MONTH = 3600, 30 * 86400


@dataclass
class Meter:
    compute_usd: float = 0
    disk_usd: float = 0  # without the time for which the instance was stopped
    parked_disk_usd: float = 0
    address_usd: float = 0
    spot_savings_usd: float = 0

    @property
    def total_usd(self) -> float:
        return self.compute_usd + self.disk_usd + self.parked_disk_usd + self.address_usd


def _volume_usd(volume: Volume, start: float, end: float) -> float:
    usd, since = 0.0, start
    for until, gib, mibps in [*volume.earlier, (end, volume.size_gib, volume.mibps)]:
        seconds = max(min(until, end) - since, 0)
        usd += (gib * GP3_MONTHLY_USD + (mibps - INCLUDED_MIBPS) * MIBPS_MONTHLY_USD) * seconds / MONTH
        since += seconds
    return usd


def read(machines: Iterable[Machine]) -> Meter:
    meter = Meter()
    for machine in machines:
        history, rates = list(machine.history), iter(machine.rates)
        ends = [at for _, at in history[1:]] + [time.time()]
        periods = [(state, start, end) for (state, start), end in zip(history, ends, strict=True)]
        spans = [(state, end - start) for state, start, end in periods]
        for volume in machine.launch.volumes:
            gone_at = max(volume.deleted_at or time.time(), machine.created_at + MINIMUM_SECONDS)
            parked = sum(
                _volume_usd(volume, start, min(end, gone_at)) for state, start, end in periods if state == "stopped"
            )
            meter.parked_disk_usd += parked
            meter.disk_usd += _volume_usd(volume, machine.created_at, gone_at) - parked
        for hours in (max(seconds, MINIMUM_SECONDS) / HOUR for state, seconds in spans if state == "running"):
            paid, on_demand = next(rates)
            meter.compute_usd += paid * hours
            meter.spot_savings_usd += (on_demand - paid) * hours
            meter.address_usd += ADDRESS_HOURLY_USD * hours * machine.launch.public_address
    return meter
