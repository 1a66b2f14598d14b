"""Regions, instance types, where they are offered, and list prices."""

import functools

from lab.aws.listing import named, select
from lab.aws.moto_bridge import instance_type_data
from lab.aws.wire import AwsError, Call, Data

REGIONS = ("us-east-1", "us-east-2", "us-west-2", "eu-west-1", "eu-central-1", "ap-northeast-1")
# Regions of other partitions, which offer what us-east-1 does. DescribeRegions leaves them out.
PARTITIONS = {"us-gov-west-1": "aws-us-gov", "cn-north-1": "aws-cn"}
# The prices of us-east-1, used for every region unless the setting `price_factors` says otherwise.
HOURLY_USD = {
    "c6i.large": 0.085,
    "c6i.4xlarge": 0.68,
    "dl1.24xlarge": 13.10904,
    "g4dn.xlarge": 0.526,
    "g4dn.2xlarge": 0.752,
    "g4dn.12xlarge": 3.912,
    "g5.xlarge": 1.006,
    "g5.2xlarge": 1.212,
    "g5.4xlarge": 1.624,
    "g5.12xlarge": 5.672,
    "g5g.xlarge": 0.42,
    "g6.xlarge": 0.8048,
    "inf2.xlarge": 0.7582,
    "m6i.large": 0.096,
    "p4d.24xlarge": 21.957642,
    "p4de.24xlarge": 27.44705,
    "p5.48xlarge": 55.04,
    "t3.medium": 0.0416,
    "t3.micro": 0.0104,
    "t3.small": 0.0208,
    "t4g.small": 0.0168,
    "trn1.2xlarge": 1.34375,
    "trn1.32xlarge": 21.50,
}
ADDRESS_HOURLY_USD = 0.005
GP3_MONTHLY_USD = 0.08
INCLUDED_MIBPS, MIBPS_MONTHLY_USD = 125, 0.04
LICENCES = {"RunInstances:0010": 0.06}  # an hour, by operation
SPOT_SHARE = 0.3
TYPE_FILTERS = {
    "instance-type": "InstanceType",
    "current-generation": "CurrentGeneration",
    "processor-info.supported-architecture": "ProcessorInfo.SupportedArchitectures",
    "supported-usage-class": "SupportedUsageClasses",
}


def partition(region: str) -> str:
    return PARTITIONS.get(region, "aws")


def is_known(name: str) -> bool:
    return name in instance_type_data().INSTANCE_TYPES


def vcpus(name: str) -> int:
    return int(instance_type(name)["VCpuInfo"]["DefaultVCpus"])


def instance_type(name: str) -> Data:
    description: Data | None = instance_type_data().INSTANCE_TYPES.get(name)
    if description is None:
        raise AwsError("InvalidParameterValue", f"Invalid value '{name}' for InstanceType.")
    return description


@functools.cache
def offerings(region: str, location_type: str) -> dict[str, list[str]]:
    """For each type, the zones (or the region) that offer it."""
    locations: dict[str, list[str]] = {}
    like = "us-east-1" if region in PARTITIONS else region
    for offering in instance_type_data().INSTANCE_TYPE_OFFERINGS[location_type][like]:
        locations.setdefault(offering["InstanceType"], []).append(offering["Location"].replace(like, region))
    return locations


def describe_regions(call: Call) -> Data:
    regions = (
        {"RegionName": name, "Endpoint": f"ec2.{name}.amazonaws.com", "OptInStatus": "opt-in-not-required"}
        for name in call.values("RegionName") or REGIONS
    )
    return {"Regions": select(call, regions, {"region-name": "RegionName", "opt-in-status": "OptInStatus"})}


def describe_instance_types(call: Call) -> Data:
    known = instance_type_data().INSTANCE_TYPES
    offered = {name: known[name] for name in offerings(call.region, "region") if name in known}
    types = named(call.values("InstanceType"), offered, "InvalidInstanceType", "instance type")
    return {"InstanceTypes": select(call, types, TYPE_FILTERS)}


def describe_offerings(call: Call) -> Data:
    location_type = call.params.get("LocationType", "region")
    offered = (
        {"InstanceType": name, "LocationType": location_type, "Location": location}
        for name, locations in offerings(call.region, location_type).items()
        for location in locations
    )
    return {"InstanceTypeOfferings": select(call, offered, {"instance-type": "InstanceType", "location": "Location"})}
