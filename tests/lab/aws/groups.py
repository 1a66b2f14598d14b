"""Security groups: moto's records, plus delayed visibility, dependencies and real filtering."""

import time
from typing import Any

from lab import network
from lab.aws import moto_bridge
from lab.aws.listing import named
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data


def visible_groups(state: State, region_name: str, ids: list[str]) -> list[Any]:
    region = state.region(region_name)
    visible = {key: g for key, g in region.groups().items() if not state.is_hidden(region.group_births.get(key, 0))}
    return named(ids, visible, "InvalidGroup.NotFound", "security group")


def create(state: State, call: Call) -> Data:
    region = state.region(call.region)
    if "VpcId" not in call.params and not any(vpc.is_default for vpc in region.moto.vpcs.values()):
        raise AwsError("VPCIdNotSpecified", "No default VPC for this user")
    result = moto_bridge.forward(state.account_id, call)
    region.group_births[result["GroupId"]] = time.time()
    return result


def describe(state: State, call: Call) -> Data:
    visible = {group.id for group in visible_groups(state, call.region, call.values("GroupId"))}
    groups = moto_bridge.forward(state.account_id, call)["SecurityGroups"]
    return {"SecurityGroups": [group for group in groups if group["GroupId"] in visible]}


def change_rules(state: State, call: Call) -> Data:
    visible_groups(state, call.region, [_group_id(state, call)])
    return moto_bridge.forward(state.account_id, call)


def delete(state: State, call: Call) -> Data:
    (group,) = visible_groups(state, call.region, [_group_id(state, call)])
    if any(group.id in m.launch.group_ids and m.state != "terminated" for m in state.machines_in(call.region)):
        raise AwsError("DependencyViolation", f"resource {group.id} has a dependent object")
    return moto_bridge.forward(state.account_id, call)


def enforce(state: State, region_name: str) -> None:
    """Brings the firewall of each machine in line with its groups and its subnet's routes."""
    region = state.region(region_name)
    machines = [machine for machine in state.machines_in(region_name) if machine.state != "terminated"]
    groups = region.groups()
    senders = [(machine.address, machine.launch.group_ids) for machine in machines]
    senders += [(network.CONNECT_ENDPOINT, each["SecurityGroupIds"]) for each in region.connect_endpoints.values()]
    for machine in machines:
        launch = machine.launch
        public = launch.public_address and region.reaches_internet(launch.vpc_id, launch.subnet_id)
        matches = [
            f"ip saddr {source} {_ports(rule)}"
            for group_id in launch.group_ids
            for rule in groups[group_id].ingress_rules
            for source in _sources(rule, senders, public=public)
        ]
        if launch.profile:  # The SSM agent connects from inside the machine, so groups do not apply.
            matches.append(f"ip saddr {network.SSM}")
        machine.host.port.admit_only(matches)


def _group_id(state: State, call: Call) -> str:
    by_name = {group.name: key for key, group in state.region(call.region).groups().items()}
    return call.params.get("GroupId") or by_name.get(call.required("GroupName"), call.params["GroupName"])


def _sources(rule: Any, senders: list[tuple[str, list[str]]], *, public: bool) -> list[str]:  # noqa: ANN401
    if cidr := rule.ip_range.get("CidrIp"):
        return [cidr] if public else []
    return [address for address, group_ids in senders if rule.source_group.get("GroupId") in group_ids]


def _ports(rule: Any) -> str:  # noqa: ANN401
    if rule.ip_protocol in ("tcp", "udp", "6", "17"):
        return f"meta l4proto {rule.ip_protocol} th dport {rule.from_port}-{rule.to_port}"
    return "" if rule.ip_protocol == "-1" else f"meta l4proto {rule.ip_protocol}"
