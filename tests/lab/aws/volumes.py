"""The EBS volumes that instances were launched with."""

import time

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


def find_volumes(state: State, region: str, ids: list[str]) -> list[tuple[Machine, Volume]]:
    existing = {
        volume.id: (machine, volume)
        for machine in state.visible_machines(region)
        for volume in machine.launch.volumes
        if not volume.deleted
    }
    return named(ids, existing, "InvalidVolume.NotFound", "volume")


def describe(state: State, call: Call) -> Data:
    found = find_volumes(state, call.region, call.values("VolumeId"))
    return {"Volumes": select(call, (_describe(machine, volume) for machine, volume in found), FILTERS)}


def modify(state: State, call: Call) -> Data:
    ((machine, volume),) = find_volumes(state, call.region, [call.required("VolumeId")])
    size = int(call.params.get("Size", volume.size_gib))
    if not volume.size_gib <= size <= LARGEST_GIB:
        raise AwsError("InvalidParameterValue", "New size cannot be smaller than existing size, or above the limit")
    if volume.device == machine.launch.image.root_device:
        machine.host.disk.enlarge(size / volume.size_gib)
    change = {"VolumeId": volume.id, "OriginalSize": volume.size_gib, "TargetSize": size, "StartTime": time.time()}
    volume.size_gib, volume.modification = size, change | {"ModificationState": "optimizing", "Progress": 0}
    return {"VolumeModification": change | {"ModificationState": "modifying", "Progress": 0}}


def describe_modifications(state: State, call: Call) -> Data:
    found = find_volumes(state, call.region, call.values("VolumeId"))
    changes = [volume.modification for _, volume in found if volume.modification]
    if len(changes) < len(call.values("VolumeId")):
        raise AwsError("InvalidVolumeModification.NotFound", "The volume has no modification")
    filters = {"volume-id": "VolumeId", "modification-state": "ModificationState"}
    return {"VolumesModifications": select(call, changes, filters)}


def delete(state: State, call: Call) -> Data:
    ((machine, volume),) = find_volumes(state, call.region, [call.required("VolumeId")])
    if machine.state != "terminated":
        raise AwsError("VolumeInUse", f"Volume {volume.id} is currently attached to {machine.id}")
    volume.deleted = True
    return {}


def _describe(machine: Machine, volume: Volume) -> Data:
    attached = machine.state != "terminated"
    attachment = {
        "VolumeId": volume.id,
        "InstanceId": machine.id,
        "Device": volume.device,
        "State": "attached",
        "DeleteOnTermination": volume.delete_on_termination,
    }
    return {
        "VolumeId": volume.id,
        "Size": volume.size_gib,
        "VolumeType": volume.type,
        "AvailabilityZone": machine.launch.zone,
        "CreateTime": volume.created_at,
        "State": "in-use" if attached else "available",
        "Attachments": [attachment] if attached else [],
        "Tags": tag_set(volume.tags),
    }
