"""RunInstances."""

import base64
import binascii
from typing import Any

from lab.accelerators import status_tools
from lab.aws import catalog, groups, images, placement, prices, quotas, reservations, tags
from lab.aws.identity import InstanceProfile
from lab.aws.listing import named
from lab.aws.policy import Need, allows
from lab.aws.state import State, new_id
from lab.aws.wire import AwsError, Call
from lab.booted import BootedHost
from lab.light import LightHost
from lab.machine import Launch, Machine, Volume
from lab.settings import applying

INTERFACE = "NetworkInterface.1"
RESERVATION = "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"
USER_DATA_LIMIT = 16384
KMS_ACTIONS = (
    "CreateGrant",
    "Decrypt",
    "DescribeKey",
    "GenerateDataKeyWithoutPlaintext",
    "ReEncryptFrom",
    "ReEncryptTo",
)


def run_instances(state: State, call: Call) -> list[Machine]:
    """A client token counts within one zone if the request names a zone or a subnet, else within the region."""
    subnet = _subnet(state, call)
    zonal = {"SubnetId", f"{INTERFACE}.SubnetId", "Placement.AvailabilityZone"} & call.params.keys()
    token = (subnet.availability_zone if zonal else call.region, call.params.get("ClientToken", ""))
    if len(token[1]) > 64:
        raise AwsError("InvalidParameterValue", "The client token is longer than 64 characters")
    if token in state.launches:
        earlier = state.launches[token]
        if earlier[0].launch.request != call.params:
            raise AwsError("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent")
        return earlier
    launches = [_settle(state, call, subnet) for _ in range(_count(state, call, _settle(state, call, subnet)))]
    reservation_id = new_id("r")
    for index, launch in enumerate(launches):
        launch.reservation_id, launch.index = reservation_id, index
    machines = [create(state, launch, new_id("i")) for launch in launches]
    groups.enforce(state, call.region)
    for machine in machines:
        machine.bring_to_life()
    if token[1]:
        state.launches[token] = machines
    return machines


def check_request(state: State, call: Call) -> None:
    """What a dry run finds, apart from permissions."""
    _subnet(state, call)
    images.find(call.region, call.required("ImageId"))


def decode_user_data(encoded: str) -> bytes:
    try:
        user_data = base64.b64decode(encoded, validate=True)
    except binascii.Error:
        raise AwsError("InvalidParameterValue", "Invalid BASE64 encoding of user data.") from None
    if len(user_data) > USER_DATA_LIMIT:
        raise AwsError("InvalidParameterValue", f"User data is limited to {USER_DATA_LIMIT} bytes")
    return user_data


def checked_throughput(text: str) -> int:
    if not 125 <= int(text) <= 750:
        raise AwsError("InvalidParameterValue", "Throughput must be from 125 MiB/s to a quarter of the IOPS")
    return int(text)


def check_room(state: State, launch: Launch, least: int, most: int) -> int:
    """As many as the zone has, up to `most`; or none at all, if it has fewer than `least`."""
    if launch.capacity_reservation:
        reservations.check(state, launch, most)
        return most
    quotas.check(state, launch, least)
    free = min([most, *applying(state.settings.capacity, *launch.facts())])
    if free < least:
        message = f"We currently do not have sufficient capacity in the zone that you requested ({launch.zone})."
        raise AwsError("InsufficientInstanceCapacity", message)
    return free


def check_fit(launch: Launch, type_name: str) -> None:
    """The rules that hold for a type both at launch and when it is changed."""
    facts = catalog.instance_type(type_name)
    cards = (int(value) for key, value in launch.request.items() if key.endswith(".NetworkCardIndex"))
    if launch.image.architecture not in facts["ProcessorInfo"]["SupportedArchitectures"]:
        message = f"The instance type '{type_name}' does not support the architecture '{launch.image.architecture}'"
        raise AwsError("InvalidParameterValue", message)
    if max(cards, default=0) >= facts["NetworkInfo"]["MaximumNetworkCards"]:
        raise AwsError("InvalidParameterCombination", f"{type_name} has too few network cards")
    if launch.efa and not facts["NetworkInfo"]["EfaSupported"]:
        raise AwsError("InvalidParameterCombination", f"EFA interfaces are not supported on {type_name}")
    if launch.placement_group and "cluster" not in facts["PlacementGroupInfo"]["SupportedStrategies"]:
        raise AwsError("InvalidParameterCombination", f"Cluster placement groups are not supported by {type_name}")


def check_offered(launch: Launch) -> None:
    if launch.zone not in catalog.offerings(launch.region, "availability-zone").get(launch.type, []):
        message = f"Your requested instance type ({launch.type}) is not supported in your zone ({launch.zone})."
        raise AwsError("Unsupported", message)


def _count(state: State, call: Call, launch: Launch) -> int:
    least, most = int(call.required("MinCount")), int(call.required("MaxCount"))
    if not 1 <= least <= most:
        raise AwsError("InvalidParameterValue", "MinCount must be at least 1, and no more than MaxCount")
    limit = call.params.get("InstanceMarketOptions.SpotOptions.MaxPrice")
    if limit and float(limit) < prices.spot(state.settings, launch.type, launch.zone):
        raise AwsError("SpotMaxPriceTooLow", f"Your Spot request price of {limit} is lower than the minimum required")
    return check_room(state, launch, least, most)


def _subnet(state: State, call: Call) -> Any:  # noqa: ANN401
    subnets, params = state.region(call.region).subnets(), call.params
    if call.members("NetworkInterface") and ("SubnetId" in params or call.values("SecurityGroupId")):
        message = "Network interfaces and an instance-level subnet or security groups may not be specified together"
        raise AwsError("InvalidParameterCombination", message)
    if subnet_id := params.get("SubnetId") or params.get(f"{INTERFACE}.SubnetId"):
        return named([subnet_id], subnets, "InvalidSubnetID.NotFound", "subnet ID")[0]
    defaults = {subnet.availability_zone: subnet for subnet in subnets.values() if subnet.default_for_az}
    if not defaults:
        raise AwsError("VPCIdNotSpecified", "No default VPC for this user")
    offered = catalog.offerings(call.region, "availability-zone").get(params.get("InstanceType", ""), defaults)
    zone = params.get("Placement.AvailabilityZone") or min(offered)
    return named([zone], defaults, "InvalidParameterValue", "availability zone")[0]


def _group_ids(state: State, call: Call, vpc_id: str) -> list[str]:
    ids = call.values("SecurityGroupId") or call.values(f"{INTERFACE}.SecurityGroupId")
    chosen = groups.visible_groups(state, call.region, ids)
    if not ids:
        names = call.values("SecurityGroup") or ["default"]
        return [group.id for group in chosen if group.name in names and group.vpc_id == vpc_id]
    if any(group.vpc_id != vpc_id for group in chosen):
        raise AwsError("InvalidParameter", "The security group and the subnet belong to different networks.")
    return ids


def _volumes(call: Call, image: images.Image) -> list[Volume]:
    """A mapping under another name than the image's root device adds a volume, as on EC2."""
    mappings = {call.required(f"{member}.DeviceName"): member for member in call.members("BlockDeviceMapping")}
    volumes = []
    inherited = {image.root_device: image.size_gib} | (
        {images.DATA_DEVICE: image.data_disk_gib} if image.data_disk_gib else {}
    )
    for device, member in (dict.fromkeys(inherited, "") | mappings).items():
        least = inherited.get(device, 1)
        size = int(call.params.get(f"{member}.Ebs.VolumeSize", least))
        if size < least:
            message = f"Volume of size {size}GB is smaller than snapshot 'snap-0123', expect size >= {least}GB"
            raise AwsError("InvalidBlockDeviceMapping", message)
        volume_type = call.params.get(f"{member}.Ebs.VolumeType", "gp2")
        delete = (
            call.params.get(f"{member}.Ebs.DeleteOnTermination", str(device != images.DATA_DEVICE).lower()) == "true"
        )
        volumes.append(Volume(new_id("vol"), device, size, volume_type, delete, call.tags("volume")))
        volumes[-1].kms_key = call.params.get(f"{member}.Ebs.KmsKeyId")
        volumes[-1].mibps = checked_throughput(call.params.get(f"{member}.Ebs.Throughput", "125"))
    return volumes


def _check_tags(call: Call, *, spot: bool) -> None:
    taggable = {"instance", "volume", "network-interface", *(["spot-instances-request"] if spot else [])}
    for block in call.members("TagSpecification"):
        if (kind := call.required(f"{block}.ResourceType")) not in taggable:
            raise AwsError("InvalidParameterValue", f"'{kind}' is not a valid taggable resource type here.")
        tags.check(call.tag_list(f"{block}.Tag"))


def _check_market(params: dict[str, str]) -> None:
    options = "InstanceMarketOptions.SpotOptions"
    if params.get(f"{options}.SpotInstanceType", "one-time") != "one-time":
        raise AwsError("InvalidParameterValue", "The lab has no persistent spot requests")
    if params.get(f"{options}.InstanceInterruptionBehavior", "terminate") != "terminate":
        raise AwsError("InvalidParameterCombination", "A one-time request can only be terminated")
    if f"{options}.ValidUntil" in params:
        raise AwsError("InvalidParameterCombination", "A one-time request cannot have ValidUntil")


def _profile(state: State, call: Call) -> InstanceProfile | None:
    name = call.instance_profile()
    if name and name not in state.profiles:
        message = f"Value ({name}) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name"
        raise AwsError("InvalidParameterValue", message)
    return state.profiles.get(name)


def _may_encrypt(state: State, call: Call) -> bool:
    """EC2 finds out only once it has accepted the launch."""
    if call.policy is None or not (state.settings.customer_key or "BlockDeviceMapping.1.Ebs.KmsKeyId" in call.params):
        return True
    key, via = f"arn:aws:kms:{call.region}:{state.account_id}:key/lab", [f"ec2.{call.region}.amazonaws.com"]
    return all(allows(call.policy, Need(f"kms:{action}", key, {"kms:ViaService": via})) for action in KMS_ACTIONS)


def _settle(state: State, call: Call, subnet: Any) -> Launch:  # noqa: ANN401
    params, region = call.params, state.region(call.region)
    image = images.find(call.region, call.required("ImageId"))
    wants_address = params.get(f"{INTERFACE}.AssociatePublicIpAddress")
    if wants_address == "true" and len(call.members("NetworkInterface")) > 1:
        raise AwsError("InvalidParameterCombination", "A public address cannot be asked for with several interfaces")
    key = params.get("KeyName")
    key_pairs = named([key], region.moto.key_pairs, "InvalidKeyPair.NotFound", "key pair") if key else []
    if placement_group := params.get("Placement.GroupName", ""):
        placement.check_joinable(state, call.region, placement_group, subnet.availability_zone)
    interfaces = call.members("NetworkInterface")
    places = [(params.get(f"{each}.NetworkCardIndex", "0"), params.get(f"{each}.DeviceIndex")) for each in interfaces]
    if len(set(places)) < len(places):
        raise AwsError("InvalidParameterValue", "Each network interface requires a unique device index.")
    if params.get(f"{INTERFACE}.InterfaceType") == "efa-only":
        raise AwsError("InvalidParameterValue", "The primary network interface cannot be of the type efa-only")
    launch = Launch(
        region=call.region,
        zone=subnet.availability_zone,
        vpc_id=subnet.vpc_id,
        subnet_id=subnet.id,
        group_ids=_group_ids(state, call, subnet.vpc_id),
        image=image,
        type=params.get("InstanceType", "m1.small"),
        user_data=decode_user_data(params.get("UserData", "")),
        public_keys=[pair.public_key for pair in key_pairs],
        shutdown_behavior=params.get("InstanceInitiatedShutdownBehavior", "stop"),
        placement_group=placement_group,
        spot=params.get("InstanceMarketOptions.MarketType") == "spot",
        efa=any(name.endswith(".InterfaceType") and value.startswith("efa") for name, value in params.items()),
        public_address=len(interfaces) < 2 and (wants_address or str(subnet.map_public_ip_on_launch).lower()) == "true",
        tags=call.tags("instance"),
        interface_tags=call.tags("network-interface"),
        volumes=_volumes(call, image),
        request=params,
        profile=_profile(state, call),
        capacity_reservation=params.get(RESERVATION, ""),
        dies_of="" if _may_encrypt(state, call) else "Client.InternalError",
    )
    _check_market(params)
    _check_tags(call, spot=launch.spot)
    check_fit(launch, launch.type)
    check_offered(launch)
    return launch


def create(state: State, launch: Launch, instance_id: str) -> Machine:
    settings = state.settings
    light = settings.kind == "light"
    host = (
        LightHost(disk_mib=settings.disk_mib)
        if light
        else BootedHost(docker=settings.docker, disk_mib=settings.disk_mib)
    )
    host.set_environment("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"{state.metadata_url}/{instance_id}")
    for path, script in status_tools(launch.type, launch.image).items():
        host.write(path, script, 0o755)
    for prepare in state.before_boot:
        prepare(host)
    state.machines[instance_id] = Machine(instance_id, launch, host, state.caller, settings)
    return state.machines[instance_id]
