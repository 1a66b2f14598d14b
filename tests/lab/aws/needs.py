"""The permissions that a call takes, with the resources and condition keys that IAM would see."""

import re
from collections.abc import Iterator

from lab.aws import catalog, tags, tunnels
from lab.aws.policy import Need
from lab.aws.state import State
from lab.aws.wire import Call

KINDS = {
    "i": "instance",
    "vol": "volume",
    "sg": "security-group",
    "eni": "network-interface",
    "subnet": "subnet",
    "vpc": "vpc",
    "cr": "capacity-reservation",
}
CREATES = {
    "RunInstances": ("instance", "volume", "network-interface"),
    "CreateSecurityGroup": ("security-group",),
    "CreatePlacementGroup": ("placement-group",),
}
# The parameters that name a resource which a call acts on or with. The groups in a rule do not count.
NAMING = re.compile(
    r"(InstanceId|VolumeId|GroupId|VpcId|ResourceId|(NetworkInterface\.\d+\.)?(SubnetId|SecurityGroupId)"
    r"|CapacityReservationSpecification\..*CapacityReservationId)(\.\d+)?"
)


def needs_of(state: State, call: Call) -> list[Need]:
    """To be asked before the call takes effect."""
    reader, action = _Reader(state, call), f"{call.service}:{call.action}"
    if call.service == "sts":
        return []
    if call.service == "ec2" and (not call.action.startswith("Describe") or call.action.endswith("Attribute")):
        return list(reader.ec2(action)) or [Need(action)]
    special = {"GetParameter": reader.parameter, "StartSession": reader.session, "OpenTunnel": reader.tunnel}
    special["SendSSHPublicKey"] = reader.instance
    return special[call.action](action) if call.action in special else [Need(action)]


def _keys(prefix: str, values: dict[str, str]) -> dict[str, list[str]]:
    return {f"{prefix}/{key}": [value] for key, value in values.items()}


def _requested(values: dict[str, str]) -> dict[str, list[str]]:
    return _keys("aws:RequestTag", values) | {"aws:TagKeys": list(values)}


class _Reader:
    def __init__(self, state: State, call: Call) -> None:
        self._state, self._call = state, call

    def ec2(self, action: str) -> Iterator[Need]:
        call = self._call
        asked = _requested(call.tag_list("Tag")) if call.action in ("CreateTags", "DeleteTags") else {}
        for key, value in call.params.items():
            if NAMING.fullmatch(key):
                yield self._existing(action, KINDS.get(value.partition("-")[0], "placement-group"), value, asked)
            elif key == "Placement.GroupName" or (key, call.action) == ("GroupName", "DeletePlacementGroup"):
                yield self._existing(action, "placement-group", value)
        tagged = [call.params.get(f"{block}.ResourceType", "") for block in call.members("TagSpecification")]
        for kind in dict.fromkeys([*CREATES.get(call.action, ()), *tagged]):
            yield Need(action, self._arn("ec2", f"{kind}/*"), _requested(call.tags(kind)))
        for kind in tagged:
            context = _requested(call.tags(kind)) | {"ec2:CreateAction": [call.action]}
            yield Need("ec2:CreateTags", self._arn("ec2", f"{kind}/*"), context)
        if call.action == "RunInstances":
            yield from self._launch(action)

    def parameter(self, action: str) -> list[Need]:
        return [Need(action, self._arn("ssm", f"parameter{self._call.json.get('Name')}", account=""))]

    def session(self, action: str) -> list[Need]:
        document = self._arn("ssm", f"document/{self._call.json.get('DocumentName')}", account="")
        return [self._existing(action, "instance", self._call.json["Target"]), Need(action, document)]

    def instance(self, action: str) -> list[Need]:
        return [self._existing(action, "instance", self._call.json["InstanceId"])]

    def tunnel(self, action: str) -> list[Need]:
        endpoint = self._arn("ec2", f"instance-connect-endpoint/{tunnels.endpoint_of(self._state, self._call)}")
        return [Need(action, endpoint, {"ec2-instance-connect:remotePort": ["22"]})]

    def _launch(self, action: str) -> Iterator[Need]:
        params, partition = self._call.params, catalog.partition(self._call.region)
        yield Need(action, self._arn("ec2", f"image/{params.get('ImageId')}", account=""))
        roles = f"arn:{partition}:iam::{self._state.account_id}:role"
        if params.get("InstanceMarketOptions.MarketType") == "spot":
            role = f"{roles}/aws-service-role/spot.amazonaws.com/AWSServiceRoleForEC2Spot"
            yield Need("iam:CreateServiceLinkedRole", role, {"iam:AWSServiceName": ["spot.amazonaws.com"]})
        if profile := self._state.profiles.get(self._call.instance_profile()):
            yield Need("iam:PassRole", profile.role, {"iam:PassedToService": ["ec2.amazonaws.com"]})

    def _existing(self, action: str, kind: str, name: str, more: dict[str, list[str]] | None = None) -> Need:
        found = {} if kind == "capacity-reservation" else tags.find(self._state, self._call.region, name)
        machine = self._state.machines.get(name)
        if found is None or (machine and machine not in self._state.visible_machines(self._call.region)):
            return Need(action, self._arn("ec2", f"{kind}/{name}"), is_missing=True)
        prefixes = ("aws:ResourceTag", "ssm:resourceTag" if action.startswith("ssm:") else "ec2:ResourceTag")
        context = _keys(prefixes[0], found) | _keys(prefixes[1], found) | (more or {})
        return Need(action, self._arn("ec2", f"{kind}/{name}"), context)

    def _arn(self, service: str, resource: str, account: str | None = None) -> str:
        region, owner = self._call.region, self._state.account_id if account is None else account
        return f"arn:{catalog.partition(region)}:{service}:{region}:{owner}:{resource}"
