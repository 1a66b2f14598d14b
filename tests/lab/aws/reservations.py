"""Capacity reservations and Capacity Blocks."""

from lab.aws.listing import named, select
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data
from lab.machine import Launch

FILTERS = {"instance-type": "InstanceType", "availability-zone": "AvailabilityZone", "state": "State"}


def describe(state: State, call: Call) -> Data:
    found = _find(state, call.region, call.values("CapacityReservationId"))
    return {"CapacityReservations": select(call, found, FILTERS)}


def check(state: State, launch: Launch, count: int) -> None:
    (reservation,) = _find(state, launch.region, [launch.capacity_reservation])
    market = "capacity-block" if reservation["ReservationType"] == "capacity-block" else None
    if launch.request.get("InstanceMarketOptions.MarketType") != market:
        raise AwsError("InvalidParameterValue", "The market type (purchasing) option is not valid.")
    if (launch.type, launch.zone) != (reservation["InstanceType"], reservation["AvailabilityZone"]):
        raise AwsError("InvalidParameterValue", "The instance's attributes do not match the Capacity Reservation.")
    if reservation["State"] != "active":
        raise AwsError("InvalidParameterValue", "The Capacity Reservation is not active.")
    if reservation["AvailableInstanceCount"] < count:
        raise AwsError("ReservationCapacityExceeded", "The reservation has too little capacity for this request.")


def _find(state: State, region: str, ids: list[str]) -> list[Data]:
    existing = state.region(region).capacity_reservations
    used = [m.launch.capacity_reservation for m in state.machines_in(region) if m.state in ("pending", "running")]
    return [
        each | {"AvailableInstanceCount": each["TotalInstanceCount"] - used.count(each["CapacityReservationId"])}
        for each in named(ids, existing, "InvalidCapacityReservationId.NotFound", "capacity reservation")
    ]
