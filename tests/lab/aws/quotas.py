"""The limits on vCPUs, which AWS counts for each region, market and group of families."""

import re

from lab.aws import catalog
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data
from lab.machine import Launch
from lab.settings import applying

AMPLE = 100_000
# The start of a type's name, the label, and the codes on demand and on spot.
FAMILIES = (
    ("dl", "DL", "L-6E869C2A", "L-85EED4F7"),
    ("trn", "Trn", "L-2C3B7624", "L-6B0D517C"),
    ("inf", "Inf", "L-1945791B", "L-B5D1601B"),
    ("g|vt", "G and VT", "L-DB2E81BA", "L-3819A6DF"),
    ("p5", "P", "L-417A185B", "L-C4BD4855"),
    ("p", "P", "L-417A185B", "L-7212CCBC"),
    ("", "Standard (A, C, D, H, I, M, R, T, Z)", "L-1216C47A", "L-34B43A08"),
)


def check(state: State, launch: Launch, count: int) -> None:
    code = _code(launch)
    alive = (m.launch for m in state.machines_in(launch.region) if m.state not in ("stopped", "terminated"))
    used = sum(catalog.vcpus(other.type) for other in alive if _code(other) == code)
    limit = _limit(state, code, launch.region)
    if used + count * catalog.vcpus(launch.type) <= limit:
        return
    if launch.spot:
        raise AwsError("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")
    raise AwsError("VcpuLimitExceeded", f"You have requested more vCPU capacity than your limit of {limit} allows")


def get_service_quota(state: State, call: Call) -> Data:
    code = call.json["QuotaCode"]
    for _, label, on_demand, spot in FAMILIES:
        names = {on_demand: f"Running On-Demand {label} instances", spot: f"All {label} Spot Instance Requests"}
        if call.json["ServiceCode"] == "ec2" and code in names:
            value = float(_limit(state, code, call.region))
            return {"Quota": {"ServiceCode": "ec2", "QuotaCode": code, "QuotaName": names[code], "Value": value}}
    raise AwsError("NoSuchResourceException", "The request failed because the specified quota does not exist.")


def _code(launch: Launch) -> str:
    return next(family for family in FAMILIES if re.match(family[0], launch.type))[3 if launch.spot else 2]


def _limit(state: State, code: str, region: str) -> int:
    return min(applying(state.settings.quotas, code, region), default=AMPLE)
