"""Tags on resources that already exist: moto's and the lab's own."""

from lab.aws import moto_bridge
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data

MOST_TAGS = 50
NOT_FOUND = {
    "i": "InvalidInstanceID.NotFound",
    "vol": "InvalidVolume.NotFound",
    "sg": "InvalidGroup.NotFound",
    "eni": "InvalidNetworkInterfaceID.NotFound",
}


def check(tags: dict[str, str]) -> None:
    if len(tags) > MOST_TAGS:
        raise AwsError("TagLimitExceeded", f"The maximum number of tags is {MOST_TAGS}")
    for key, value in tags.items():
        if len(key) > 128 or len(value) > 256 or key.startswith("aws:"):
            raise AwsError("InvalidParameterValue", f"The tag '{key}' is too long or reserved")


def find(state: State, region_name: str, resource: str) -> dict[str, str] | None:
    """The tags of what has this id (or, for a placement group, this name), if it exists. Only moto's are a copy."""
    region, own = state.region(region_name), {}
    for machine in state.machines_in(region_name):
        own |= {machine.id: machine.launch.tags, "eni" + machine.id[1:]: machine.launch.interface_tags}
        own |= {volume.id: volume.tags for volume in machine.launch.volumes if not volume.deleted}
    for name, group in region.placement_groups.items():
        own |= {name: group.tags, group.id: group.tags}
    if resource in region.groups() or resource in region.subnets() or resource in region.moto.vpcs:
        return dict(region.moto.tags.get(resource, {}))
    return own.get(resource)


def change(state: State, call: Call) -> Data:
    """CreateTags and DeleteTags. One bad id in a batch changes none."""
    changes, creates, found = call.tag_list("Tag"), call.action == "CreateTags", []
    for resource in call.values("ResourceId"):
        if resource.startswith("i-"):
            state.visible_machines(call.region, [resource])
        if (tags := find(state, call.region, resource)) is None:
            code = NOT_FOUND.get(resource.partition("-")[0], "InvalidID")
            raise AwsError(code, f"The ID '{resource}' does not exist")
        check(tags | changes if creates else tags)
        found.append((resource, tags))
    others = {key: value for key, value in call.params.items() if not key.startswith("ResourceId.")}
    for resource, tags in found:
        if resource.startswith(("sg-", "subnet-", "vpc-")):
            single = Call(call.at, call.region, "ec2", call.action, others | {"ResourceId.1": resource})
            moto_bridge.forward(state.account_id, single)
        elif creates:
            tags.update(changes)
        else:
            for key in changes:
                tags.pop(key, None)
    return {}
