"""Placement groups."""

from lab.aws.listing import named, select
from lab.aws.region import PlacementGroup
from lab.aws.state import State, new_id
from lab.aws.wire import AwsError, Call, Data, tag_set
from lab.machine import Machine

FILTERS = {"group-name": "GroupName", "state": "State", "strategy": "Strategy"}


def create(state: State, call: Call) -> Data:
    existing, name = state.region(call.region).placement_groups, call.required("GroupName")
    if name in existing:
        raise AwsError("InvalidPlacementGroup.Duplicate", f"The placement group '{name}' already exists.")
    existing[name] = PlacementGroup(new_id("pg"), call.required("Strategy"), call.tags("placement-group"))
    return {"PlacementGroup": _describe(name, existing[name])}


def describe(state: State, call: Call) -> Data:
    return {"PlacementGroups": select(call, _visible(state, call.region, call.values("GroupName")), FILTERS)}


def delete(state: State, call: Call) -> Data:
    name = call.required("GroupName")
    _visible(state, call.region, [name])
    if _members(state, call.region, name):
        raise AwsError("InvalidPlacementGroup.InUse", f"The placement group '{name}' is in use.")
    del state.region(call.region).placement_groups[name]
    return {}


def check_joinable(state: State, region: str, name: str, zone: str) -> None:
    """A cluster lies in one zone, which its first instance settles."""
    (group,) = _visible(state, region, [name])
    if group["Strategy"] == "cluster" and any(member.launch.zone != zone for member in _members(state, region, name)):
        raise AwsError("InvalidParameterValue", f"The placement group '{name}' lies in another zone than {zone}")


def _visible(state: State, region: str, names: list[str]) -> list[Data]:
    groups = state.region(region).placement_groups.items()
    visible = {name: _describe(name, group) for name, group in groups if not state.is_hidden(group.created_at)}
    return named(names, visible, "InvalidPlacementGroup.Unknown", "placement group")


def _members(state: State, region: str, name: str) -> list[Machine]:
    return [m for m in state.machines_in(region) if m.launch.placement_group == name and m.state != "terminated"]


def _describe(name: str, group: PlacementGroup) -> Data:
    facts = {"GroupId": group.id, "State": "available", "Strategy": group.strategy, "Tags": tag_set(group.tags)}
    return {"GroupName": name, **facts}
