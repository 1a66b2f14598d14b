"""The EBS volumes that instances were launched with."""

import time

from lab.aws.launch import checked_throughput
from lab.aws.listing import named, select
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data, tag_set
from lab.machine import Machine, Volume

FILTERS = {
    "volume-id": "VolumeId",
    "volume-type": "VolumeType",
    "status": "State",
    "availability-zone": "AvailabilityZone",
    "attachment.instance-id": "Attachments.InstanceId",
    "attachment.device": "Attachments.Device",
}
LARGEST_GIB = 65536
MOST_CHANGES_A_DAY = 4


def find_volumes(state: State, region: str, ids: list[str]) -> list[Volume]:
    existing = {
        each.id: each for machine in state.machines_in(region) for each in machine.launch.volumes if not each.deleted
    }
    return named(ids, existing, "InvalidVolume.NotFound", "volume")


def describe(state: State, call: Call) -> Data:
    found = find_volumes(state, call.region, call.values("VolumeId"))
    return {"Volumes": select(call, (_describe(state, volume) for volume in found), FILTERS)}


def modify(state: State, call: Call) -> Data:
    volume = _one(state, call)
    size = int(call.params.get("Size", volume.size_gib))
    mibps = checked_throughput(call.params.get("Throughput", str(volume.mibps)))
    if not volume.size_gib <= size <= LARGEST_GIB:
        raise AwsError("InvalidParameterValue", "New size cannot be smaller than existing size, or above the limit")
    if volume.earlier and time.time() < volume.earlier[-1][0] + state.settings.optimizing_seconds:
        raise AwsError("IncorrectModificationState", f"Volume {volume.id} cannot be modified in state OPTIMIZING")
    if len(volume.earlier) >= MOST_CHANGES_A_DAY:
        raise AwsError("VolumeModificationRateExceeded", "You've reached the maximum modification rate per volume")
    for machine in state.machines.values():
        if machine.content == volume.id and size > volume.size_gib:
            machine.host.disk.enlarge(size / volume.size_gib)
    change = {"VolumeId": volume.id, "OriginalSize": volume.size_gib, "TargetSize": size, "StartTime": time.time()}
    volume.earlier.append((time.time(), volume.size_gib, volume.mibps))
    volume.size_gib, volume.mibps = size, mibps
    volume.modification = change | {"ModificationState": "optimizing", "Progress": 0}
    return {"VolumeModification": change | {"ModificationState": "modifying", "Progress": 0}}


def describe_modifications(state: State, call: Call) -> Data:
    found = find_volumes(state, call.region, call.values("VolumeId"))
    changes = [volume.modification for volume in found if volume.modification]
    if len(changes) < len(call.values("VolumeId")):
        raise AwsError("InvalidVolumeModification.NotFound", "The volume has no modification")
    filters = {"volume-id": "VolumeId", "modification-state": "ModificationState"}
    return {"VolumesModifications": select(call, changes, filters)}


def detach(state: State, call: Call) -> Data:
    volume = _one(state, call)
    machine = _holder(state, volume)
    if machine is None or machine.state != "stopped":
        raise AwsError("IncorrectState", f"Unable to detach root volume '{volume.id}'")
    machine.attached.remove(volume)
    return {"VolumeId": volume.id, "InstanceId": machine.id, "State": "detaching"}


def attach(state: State, call: Call) -> Data:
    """Only as the root of a stopped instance, which from then on boots the volume's files."""
    volume, device = _one(state, call), call.required("Device")
    (machine,) = state.visible_machines(call.region, [call.required("InstanceId")])
    source = next(each for each in state.machines.values() if each.content == volume.id)
    if _holder(state, volume):
        raise AwsError("VolumeInUse", f"{volume.id} is already attached to an instance")
    if machine.launch.zone != source.launch.zone:
        raise AwsError("InvalidVolume.ZoneMismatch", "The volume is not in the same availability zone as the instance")
    if machine.state != "stopped":
        raise AwsError("IncorrectState", f"Instance '{machine.id}' is not 'stopped'.")
    if device != machine.launch.image.root_device or any(each.device == device for each in machine.attached):
        raise AwsError("InvalidParameterValue", f"Attachment point {device} is in use, or not the root")
    volume.device, volume.delete_on_termination = device, False
    machine.attached.append(volume)
    machine.host, source.host = source.host, machine.host
    machine.content, source.content = source.content, machine.content
    machine.host.set_environment("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"{state.metadata_url}/{machine.id}")
    return {"VolumeId": volume.id, "InstanceId": machine.id, "State": "attaching"}


def delete(state: State, call: Call) -> Data:
    volume = _one(state, call)
    if machine := _holder(state, volume):
        raise AwsError("VolumeInUse", f"Volume {volume.id} is currently attached to {machine.id}")
    volume.delete()
    return {}


def _one(state: State, call: Call) -> Volume:
    return find_volumes(state, call.region, [call.required("VolumeId")])[0]


def _holder(state: State, volume: Volume) -> Machine | None:
    return next((machine for machine in state.machines.values() if volume in machine.attached), None)


def _describe(state: State, volume: Volume) -> Data:
    machine = _holder(state, volume)
    attachment = {
        "VolumeId": volume.id,
        "InstanceId": machine and machine.id,
        "Device": volume.device,
        "State": "attached",
        "DeleteOnTermination": volume.delete_on_termination,
    }
    return {
        "VolumeId": volume.id,
        "Size": volume.size_gib,
        "Throughput": volume.mibps,
        "VolumeType": volume.type,
        "KmsKeyId": volume.kms_key,
        "AvailabilityZone": next(each.launch.zone for each in state.machines.values() if volume in each.launch.volumes),
        "CreateTime": volume.created_at,
        "State": "in-use" if machine else "available",
        "Attachments": [attachment] if machine else [],
        "Tags": tag_set(volume.tags),
    }
