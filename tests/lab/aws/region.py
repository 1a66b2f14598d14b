"""One account's networks in one region, on top of moto."""

import time
from dataclasses import dataclass, field
from typing import Any

from lab.aws import moto_bridge

ENDPOINT_GROUP = "connect-endpoint"


@dataclass
class PlacementGroup:
    id: str
    strategy: str
    tags: dict[str, str]
    created_at: float = field(default_factory=time.time)


class Region:
    def __init__(self, account_id: str, name: str) -> None:
        self.moto = moto_bridge.backend(account_id, name)
        self.group_births: dict[str, float] = {}
        self.placement_groups: dict[str, PlacementGroup] = {}
        self.capacity_reservations: dict[str, dict[str, Any]] = {}
        self.connect_endpoints: dict[str, dict[str, Any]] = {}
        # A real default VPC has an internet gateway and a default route; moto's has neither.
        self._route_to_internet(self.moto.default_vpc.id)

    def made(self) -> list[str]:
        """What clients have made here, apart from instances and volumes."""
        given = ("default", ENDPOINT_GROUP)
        return [
            *(f"{group.id} ({group.name})" for group in self.groups().values() if group.name not in given),
            *(f"key {name}" for name in self.moto.key_pairs),
            *(f"placement group {name}" for name in self.placement_groups),
        ]

    def groups(self) -> dict[str, Any]:
        return {group.id: group for group in self.moto.describe_security_groups()}

    def subnets(self) -> dict[str, Any]:
        return {subnet.id: subnet for subnet in self.moto.describe_subnets()}

    def reaches_internet(self, vpc_id: str, subnet_id: str) -> bool:
        tables = [table for table in self.moto.route_tables.values() if table.vpc_id == vpc_id]
        own = [table for table in tables if subnet_id in table.associations.values()]
        routes = (own or [table for table in tables if table.main_association_id])[0].routes.values()
        return any(route.destination_cidr_block == "0.0.0.0/0" and route.gateway for route in routes)

    def add_subnet(self, zone: str, *, routed: bool) -> str:
        vpc = self.moto.create_vpc("10.0.0.0/16")
        if routed:
            self._route_to_internet(vpc.id)
        return str(self.moto.create_subnet(vpc.id, "10.0.0.0/24", availability_zone=zone).id)

    def add_connect_endpoint(self, endpoint_id: str, subnet_id: str) -> str:
        vpc_id = self.subnets()[subnet_id].vpc_id
        group = self.moto.create_security_group(ENDPOINT_GROUP, "of the endpoint", vpc_id)
        place = {"VpcId": vpc_id, "SubnetId": subnet_id, "SecurityGroupIds": [group.id], "PreserveClientIp": False}
        self.connect_endpoints[endpoint_id] = place | {
            "InstanceConnectEndpointId": endpoint_id,
            "State": "create-complete",
        }
        return str(group.id)

    def remove_default_vpc(self) -> None:
        vpc_id = self.moto.default_vpc.id
        for subnet in self.subnets().values():
            if subnet.vpc_id == vpc_id:
                self.moto.delete_subnet(subnet.id)
        for gateway in list(self.moto.internet_gateways.values()):
            if gateway.vpc and gateway.vpc.id == vpc_id:
                self.moto.detach_internet_gateway(gateway.id, vpc_id)
        self.moto.delete_vpc(vpc_id)

    def _route_to_internet(self, vpc_id: str) -> None:
        gateway = self.moto.create_internet_gateway()
        self.moto.attach_internet_gateway(gateway.id, vpc_id)
        for table in self.moto.route_tables.values():
            if table.vpc_id == vpc_id:
                self.moto.create_route(table.id, "0.0.0.0/0", gateway_id=gateway.id)
