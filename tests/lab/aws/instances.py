"""Describing, stopping, starting and changing instances."""

import base64

from lab.aws import catalog, launch, placement
from lab.aws.listing import named, select
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data, tag_set
from lab.machine import STATE_CODES, Machine

FILTERS = {
    "instance-id": "InstanceId",
    "instance-type": "InstanceType",
    "instance-state-name": "State.Name",
    "instance-lifecycle": "InstanceLifecycle",
    "client-token": "ClientToken",
    "launch-index": "AmiLaunchIndex",
    "image-id": "ImageId",
    "iam-instance-profile.arn": "IamInstanceProfile.Arn",
    "availability-zone": "Placement.AvailabilityZone",
    "placement-group-name": "Placement.GroupName",
    "subnet-id": "SubnetId",
    "vpc-id": "VpcId",
    "instance.group-id": "SecurityGroups.GroupId",
    "network-interface.group-id": "SecurityGroups.GroupId",
}
# The states in which each call is accepted.
TRANSITIONS = {
    "StartInstances": (Machine.start, {"stopped", "pending", "running"}),
    "StopInstances": (Machine.stop, {"running", "stopping", "stopped"}),
    "RebootInstances": (Machine.reboot, {"running"}),
    "TerminateInstances": (Machine.terminate, set(STATE_CODES)),
}


def run(state: State, call: Call) -> Data:
    return _reservation(state, [_describe(state, machine) for machine in _unordered(launch.run_instances(state, call))])


def describe(state: State, call: Call) -> Data:
    machines = _unordered(state.visible_machines(call.region, call.values("InstanceId")))
    chosen = select(call, (_describe(state, machine) for machine in machines), FILTERS)
    return {"Reservations": [_reservation(state, [instance]) for instance in chosen]}


def change_state(state: State, call: Call) -> Data:
    """One bad id or state in a batch changes none."""
    call.required("InstanceId.1")
    change, allowed = TRANSITIONS[call.action]
    machines = state.visible_machines(call.region, call.values("InstanceId"))
    for machine in machines:
        _require_state(machine, *allowed)
        if call.action == "StopInstances" and machine.launch.spot:
            raise AwsError("UnsupportedOperation", f"You can't stop the one-time Spot Instance '{machine.id}'.")
        if call.action == "StartInstances":
            _check_start(state, machine)
    changes = []
    for machine in machines:
        previous = _state(machine.state)
        change(machine)
        changes.append({"InstanceId": machine.id, "PreviousState": previous, "CurrentState": _state(machine.state)})
    return dict.fromkeys(("StartingInstances", "StoppingInstances", "TerminatingInstances"), changes)


def modify_attribute(state: State, call: Call) -> Data:
    machine = _one(state, call)
    if device := call.params.get("BlockDeviceMapping.1.DeviceName"):
        (volume,) = named(
            [device], {each.device: each for each in machine.attached}, "InvalidInstanceAttributeValue", "device"
        )
        volume.delete_on_termination = call.required("BlockDeviceMapping.1.Ebs.DeleteOnTermination") == "true"
        return {}
    changes = {key.removesuffix(".Value"): value for key, value in call.params.items() if key.endswith(".Value")}
    if attribute := call.params.get("Attribute"):
        changes[attribute[0].upper() + attribute[1:]] = call.required("Value")
    if len(changes) != 1:
        raise AwsError("InvalidParameterCombination", "Exactly one attribute can be modified at a time")
    ((name, value),) = changes.items()
    if name == "InstanceInitiatedShutdownBehavior" and value in ("stop", "terminate"):
        _require_state(machine, "pending", "running", "stopping", "stopped")
        if machine.launch.spot:
            raise AwsError("UnsupportedOperation", "The shutdown behavior of a Spot Instance cannot be modified")
        machine.launch.shutdown_behavior = value
    elif name == "UserData":
        _require_state(machine, "stopped")
        machine.launch.user_data = launch.decode_user_data(value)
    elif name == "InstanceType":
        _require_state(machine, "stopped")
        _change_type(machine, value)
    else:
        raise AwsError("InvalidParameterValue", f"The lab cannot set {name} to '{value}'")
    return {}


def modify_placement(state: State, call: Call) -> Data:
    machine = _one(state, call)
    _require_state(machine, "stopped")
    if name := call.required("GroupName"):  # An empty name takes the instance out of its group.
        placement.check_joinable(state, call.region, name, machine.launch.zone)
    machine.launch.placement_group = name
    return {"Return": True}


def modify_reservation(state: State, call: Call) -> Data:
    machine = _one(state, call)
    _require_state(machine, "stopped")
    call.required("CapacityReservationSpecification.CapacityReservationPreference")
    machine.launch.capacity_reservation = ""
    return {"Return": True}


def describe_attribute(state: State, call: Call) -> Data:
    machine, name = _one(state, call), call.required("Attribute")
    attributes = {
        "instanceType": {"Value": machine.launch.type},
        "instanceInitiatedShutdownBehavior": {"Value": machine.launch.shutdown_behavior},
        "userData": {"Value": base64.b64encode(machine.launch.user_data).decode() or None},
        "rootDeviceName": {"Value": machine.launch.image.root_device},
        "disableApiTermination": {"Value": False},
        "productCodes": machine.launch.image.product_codes(),
    }
    if name not in attributes:
        raise AwsError("InvalidParameterValue", f"Value ({name}) for parameter attribute is invalid.")
    return {"InstanceId": machine.id, name[0].upper() + name[1:]: attributes[name]}


def _one(state: State, call: Call) -> Machine:
    return state.visible_machines(call.region, [call.required("InstanceId")])[0]


def _require_state(machine: Machine, *states: str) -> None:
    if machine.state not in states:
        raise AwsError("IncorrectInstanceState", f"The instance '{machine.id}' is {machine.state}.")


def _check_start(state: State, machine: Machine) -> None:
    launch.check_offered(machine.launch)
    if machine.state != "stopped":
        return
    if not any(volume.device == machine.launch.image.root_device for volume in machine.attached):
        raise AwsError("InvalidParameterValue", f"Instance '{machine.id}' does not have a volume attached at root")
    launch.check_room(state, machine.launch, 1, 1)


def _change_type(machine: Machine, name: str) -> None:
    launch.check_fit(machine.launch, name)
    old, new = (catalog.instance_type(n)["NetworkInfo"]["MaximumNetworkCards"] for n in (machine.launch.type, name))
    if old != new:
        raise AwsError("InvalidParameterCombination", f"{name} has {new} network cards, and the instance has {old}")
    # A seller lists the types that a product may run on; the lab's one product lists no burstable type.
    if machine.launch.image.product_code and catalog.instance_type(name)["BurstablePerformanceSupported"]:
        raise AwsError("UnsupportedOperation", f"The AWS Marketplace product does not support the type {name}")
    machine.launch.type = name


def _state(name: str) -> Data:
    return {"Code": STATE_CODES[name], "Name": name}


def _reservation(state: State, instances: list[Data]) -> Data:
    reservation_id = state.machines[instances[0]["InstanceId"]].launch.reservation_id
    return {"ReservationId": reservation_id, "OwnerId": state.account_id, "Instances": instances}


def _unordered(machines: list[Machine]) -> list[Machine]:
    """AWS promises no order, so the first instance of a batch comes last."""
    return sorted(machines, key=lambda machine: -machine.launch.index)


def _describe(state: State, machine: Machine) -> Data:
    facts, now, reason = machine.launch, machine.state, machine.state_reason
    target = {"CapacityReservationId": facts.capacity_reservation}
    description = {
        "InstanceId": machine.id,
        "ImageId": facts.image.id(facts.region),
        "InstanceType": facts.type,
        "AmiLaunchIndex": facts.index,
        "Architecture": facts.image.architecture,
        "State": _state(now),
        "StateReason": {"Code": reason.partition(":")[0], "Message": reason} if reason else None,
        "StateTransitionReason": machine.transition_reason,
        "LaunchTime": machine.launched_at,
        "ClientToken": facts.request.get("ClientToken", ""),
        "KeyName": facts.request.get("KeyName"),
        "InstanceLifecycle": facts.request.get("InstanceMarketOptions.MarketType"),
        "UsageOperation": facts.image.operation,
        "IamInstanceProfile": {"Arn": facts.profile.arn} if facts.profile else None,
        "CapacityReservationId": facts.capacity_reservation or None,
        "CapacityReservationSpecification": {"CapacityReservationTarget": target}
        if facts.capacity_reservation
        else None,
        "Placement": {"AvailabilityZone": facts.zone, "GroupName": facts.placement_group, "Tenancy": "default"},
        "ProductCodes": facts.image.product_codes(),
        "RootDeviceName": facts.image.root_device,
        "RootDeviceType": "ebs",
        "Tags": tag_set(facts.tags),
        "PublicDnsName": "",
        "SecurityGroups": [],
        "BlockDeviceMappings": [],
        "NetworkInterfaces": [],
    }
    return description if now == "terminated" else description | _attachments(state, machine, now)


def _attachments(state: State, machine: Machine, now: str) -> Data:
    """What a terminated instance no longer shows."""
    facts, known = machine.launch, state.region(machine.launch.region).groups()
    groups = [{"GroupId": group_id, "GroupName": known[group_id].name} for group_id in facts.group_ids]
    place = {"SubnetId": facts.subnet_id, "VpcId": facts.vpc_id, "PrivateIpAddress": machine.address}
    interface = {
        "NetworkInterfaceId": "eni" + machine.id[1:],
        "InterfaceType": "efa" if facts.efa else "interface",
        "Groups": groups,
        "Attachment": {"DeviceIndex": 0, "NetworkCardIndex": 0, "AttachTime": machine.created_at},
    }
    mappings = [
        {
            "DeviceName": volume.device,
            "Ebs": {
                "VolumeId": volume.id,
                "Status": "attached",
                "AttachTime": volume.created_at,
                "DeleteOnTermination": volume.delete_on_termination,
            },
        }
        for volume in machine.attached
    ]
    return place | {
        "PublicIpAddress": machine.address if facts.public_address and now == "running" else None,
        "SecurityGroups": groups,
        "NetworkInterfaces": [place | interface],
        # Volumes are attached while the instance is first pending, so the launch's reply has none.
        "BlockDeviceMappings": mappings if len(machine.history) > 1 else [],
    }
