"""Regions, instance types, where they are offered, and what they cost."""

import functools
import json
import time

from lab.aws.listing import named, select
from lab.aws.moto_bridge import instance_type_data
from lab.aws.wire import AwsError, Call, Data

REGIONS = ("us-east-1", "us-east-2", "us-west-2", "eu-west-1", "eu-central-1", "ap-northeast-1")
# The prices of us-east-1, used for every region.
HOURLY_USD = {
    "c6i.large": 0.085,
    "dl1.24xlarge": 13.10904,
    "g4dn.xlarge": 0.526,
    "g5.xlarge": 1.006,
    "m6i.large": 0.096,
    "p4d.24xlarge": 21.957642,
    "p5.48xlarge": 55.04,
    "t3.medium": 0.0416,
    "t3.micro": 0.0104,
    "t3.small": 0.0208,
    "t4g.small": 0.0168,
    "trn1.2xlarge": 1.34375,
    "trn1.32xlarge": 21.50,
}
GP3_MONTHLY_USD = 0.08
SPOT_SHARE = 0.3
TYPE_FILTERS = {
    "instance-type": "InstanceType",
    "current-generation": "CurrentGeneration",
    "processor-info.supported-architecture": "ProcessorInfo.SupportedArchitectures",
    "supported-usage-class": "SupportedUsageClasses",
}


def instance_type(name: str) -> Data:
    description: Data | None = instance_type_data().INSTANCE_TYPES.get(name)
    if description is None:
        raise AwsError("InvalidParameterValue", f"Invalid value '{name}' for InstanceType.")
    return description


@functools.cache
def offerings(region: str, location_type: str) -> dict[str, list[str]]:
    """For each type, the zones (or the region) that offer it."""
    locations: dict[str, list[str]] = {}
    for offering in instance_type_data().INSTANCE_TYPE_OFFERINGS[location_type][region]:
        locations.setdefault(offering["InstanceType"], []).append(offering["Location"])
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


def describe_spot_prices(call: Call) -> Data:
    prices = (
        {
            "InstanceType": name,
            "AvailabilityZone": zone,
            "ProductDescription": "Linux/UNIX",
            "SpotPrice": f"{HOURLY_USD[name] * SPOT_SHARE:.6f}",
            "Timestamp": time.time(),
        }
        for name in call.values("InstanceType") or HOURLY_USD
        if name in HOURLY_USD
        for zone in offerings(call.region, "availability-zone").get(name, [])
    )
    return {"SpotPriceHistory": list(prices)}


def get_products(call: Call) -> Data:
    wanted = {entry["Field"].lower(): entry["Value"] for entry in call.json.get("Filters", [])}
    name = wanted.get("instancetype", "")
    products = []
    if name in HOURLY_USD:
        products = [_product({"instanceType": name, "marketoption": "OnDemand"}, "Hrs", HOURLY_USD[name])]
    elif wanted.get("volumeapiname") == "gp3":
        products = [_product({"volumeApiName": "gp3"}, "GB-Mo", GP3_MONTHLY_USD)]
    return {"FormatVersion": "aws_v1", "PriceList": products}


def _product(attributes: dict[str, str], unit: str, usd: float) -> str:
    dimension = {"unit": unit, "pricePerUnit": {"USD": f"{usd:.10f}"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
    return json.dumps({"product": {"sku": "SKU", "attributes": attributes}, "terms": terms})
