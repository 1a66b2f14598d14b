"""What AWS would charge, from the lab's own record of each instance's states."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from lab.aws.catalog import ADDRESS_HOURLY_USD, GP3_MONTHLY_USD
from lab.machine import Machine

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


def read(machines: Iterable[Machine]) -> Meter:
    meter = Meter()
    for machine in machines:
        history, rates = list(machine.history), iter(machine.rates)
        disk_rate = sum(volume.size_gib for volume in machine.launch.volumes) * GP3_MONTHLY_USD / MONTH
        ends = [at for _, at in history[1:]] + [time.time()]
        spans = [(state, end - start) for (state, start), end in zip(history, ends, strict=True)]
        parked = sum(seconds for state, seconds in spans if state == "stopped")
        existing = sum(seconds for state, seconds in spans if state != "terminated")
        meter.parked_disk_usd += disk_rate * parked
        meter.disk_usd += disk_rate * (max(existing, MINIMUM_SECONDS) - parked)
        for hours in (max(seconds, MINIMUM_SECONDS) / HOUR for state, seconds in spans if state == "running"):
            paid, on_demand = next(rates)
            meter.compute_usd += paid * hours
            meter.spot_savings_usd += (on_demand - paid) * hours
            meter.address_usd += ADDRESS_HOURLY_USD * hours * machine.launch.public_address
    return meter
