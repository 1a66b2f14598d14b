"""Carries what an account holds over to another, which may be opened years later."""

import dataclasses
from collections.abc import Callable
from typing import Any
from unittest import mock

from lab.aws import groups, launch
from lab.aws.images import IMAGES
from lab.aws.region import PlacementGroup
from lab.aws.state import State
from lab.aws.wire import Data
from lab.machine import Launch, Machine, Volume

OF_A_MACHINE = ("history", "rates", "state_reason", "transition_reason")


def take(state: State, region: str, ec2: Any) -> Data:  # noqa: ANN401
    placement_groups = state.region(region).placement_groups
    return {
        "vpcs": ec2.describe_vpcs()["Vpcs"],
        "subnets": ec2.describe_subnets()["Subnets"],
        "groups": [each for each in ec2.describe_security_groups()["SecurityGroups"] if each["GroupName"] != "default"],
        "placement_groups": {name: dataclasses.asdict(group) for name, group in placement_groups.items()},
        "machines": {m.id: _describe(m) for m in state.machines_in(region) if m.state in ("running", "stopped")},
    }


def restore(state: State, region: str, ec2: Any, taken: Data, fill_disk: Callable[[Machine], object]) -> None:  # noqa: ANN401
    _restore_network(ec2, taken)
    state.region(region).placement_groups |= {
        name: PlacementGroup(**group) for name, group in taken["placement_groups"].items()
    }
    with state.lock:
        machines = [_restore_machine(state, instance_id, facts) for instance_id, facts in taken["machines"].items()]
        groups.enforce(state, region)
    for machine in machines:
        fill_disk(machine)
        machine.bring_to_life()


def _describe(machine: Machine) -> Data:
    facts = machine.launch
    plain = vars(facts) | {
        "image": next(name for name, image in IMAGES.items() if image == facts.image),
        "user_data": facts.user_data.decode(),
        "volumes": [dataclasses.asdict(volume) for volume in facts.volumes],
        "request": {name: value for name, value in facts.request.items() if name != "UserData"},
        "profile": facts.profile.name if facts.profile else None,
    }
    return {"launch": plain} | {name: getattr(machine, name) for name in OF_A_MACHINE}


def _restore_machine(state: State, instance_id: str, facts: Data) -> Machine:
    plain = facts["launch"]
    rich = {
        "image": IMAGES[plain["image"]],
        "user_data": plain["user_data"].encode(),
        "volumes": [Volume(**volume) for volume in plain["volumes"]],
        "profile": state.profiles[plain["profile"]] if plain["profile"] else None,
    }
    machine = launch.create(state, Launch(**plain | rich), instance_id)
    for name in OF_A_MACHINE:
        setattr(machine, name, facts[name])
    return machine


def _next_id(maker: str, value: str) -> Any:  # noqa: ANN401
    return mock.patch(f"moto.ec2.models.{maker}", side_effect=[value])


def _restore_network(ec2: Any, taken: Data) -> None:  # noqa: ANN401
    """The old default VPC comes back as a second one."""
    for vpc in taken["vpcs"]:
        with _next_id("vpcs.random_vpc_id", vpc["VpcId"]):
            ec2.create_vpc(CidrBlock=vpc["CidrBlock"])
        gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc["VpcId"])
        (table,) = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc["VpcId"]]}])["RouteTables"]
        ec2.create_route(RouteTableId=table["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    for subnet in taken["subnets"]:
        with _next_id("subnets.random_subnet_id", subnet["SubnetId"]):
            ec2.create_subnet(**{name: subnet[name] for name in ("VpcId", "CidrBlock", "AvailabilityZone")})
    for group in taken["groups"]:
        tags = [{"ResourceType": "security-group", "Tags": group["Tags"]}]
        with _next_id("security_groups.random_security_group_id", group["GroupId"]):
            names = {name: group[name] for name in ("GroupName", "Description", "VpcId")}
            ec2.create_security_group(**names, TagSpecifications=tags)
        if rules := group["IpPermissions"]:
            ec2.authorize_security_group_ingress(GroupId=group["GroupId"], IpPermissions=rules)
