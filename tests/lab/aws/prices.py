"""What things cost, and the two calls that tell."""

import json
import math
import time
from datetime import datetime

from lab.aws import catalog
from lab.aws.catalog import GP3_MONTHLY_USD, HOURLY_USD, SPOT_SHARE
from lab.aws.listing import select
from lab.aws.wire import Call, Data
from lab.settings import Settings, applying

SPOT_FILTERS = {
    "instance-type": "InstanceType",
    "availability-zone": "AvailabilityZone",
    "product-description": "ProductDescription",
}
HOUR = 3600


def on_demand(settings: Settings, name: str, region: str) -> float:
    return _list_price(name) * math.prod(applying(settings.price_factors, name, region, "on-demand"))


def spot(settings: Settings, name: str, zone: str) -> float:
    factors = applying(settings.price_factors, name, zone[:-1], zone, "spot")
    return round(_list_price(name) * SPOT_SHARE * math.prod(factors), 6)


def describe_spot_prices(settings: Settings, call: Call) -> Data:
    """Each price has held for an hour. A careless query also gets the one before it, and that of Windows."""
    now, start = time.time(), call.params.get("StartTime")
    rows = [("Linux/UNIX", 1.0, HOUR), ("Windows", 2.0, HOUR)]
    if not start or datetime.fromisoformat(start).timestamp() < now - HOUR:
        rows.insert(0, ("Linux/UNIX", 0.5, 5 * HOUR))
    products, offered = call.values("ProductDescription"), catalog.offerings(call.region, "availability-zone")
    prices = (
        {
            "InstanceType": name,
            "AvailabilityZone": zone,
            "ProductDescription": product,
            "SpotPrice": f"{spot(settings, name, zone) * factor:.6f}",
            "Timestamp": now - age,
        }
        for name in call.values("InstanceType") or offered
        if catalog.is_known(name)
        for zone in offered.get(name, [])
        for product, factor, age in rows
        if call.params.get("AvailabilityZone", zone) == zone and (not products or product in products)
    )
    return {"SpotPriceHistory": select(call, prices, SPOT_FILTERS)}


def get_products(settings: Settings, call: Call) -> Data:
    wanted = {entry["Field"].lower(): entry["Value"] for entry in call.json.get("Filters", [])}
    name, region = wanted.get("instancetype", ""), wanted.get("regioncode", "us-east-1")
    products = []
    if catalog.is_known(name):
        licence = catalog.LICENCES.get(wanted.get("operation", ""), 0)
        attributes = {"instanceType": name, "regionCode": region, "marketoption": "OnDemand"}
        products = [_product(attributes, "Hrs", on_demand(settings, name, region) + licence)]
    elif wanted.get("volumeapiname") == "gp3":
        products = [_product({"volumeApiName": "gp3"}, "GB-Mo", GP3_MONTHLY_USD)]
    return {"FormatVersion": "aws_v1", "PriceList": products}


def _list_price(name: str) -> float:
    """A type that the table lacks gets a made-up price, above that of its like in the table."""
    if name in HOURLY_USD:
        return HOURLY_USD[name]
    facts = catalog.instance_type(name)
    devices = [*facts.get("GpuInfo", {}).get("Gpus", []), *facts.get("NeuronInfo", {}).get("NeuronDevices", [])]
    count = sum(max(1, device["Count"]) for device in devices)
    return round(0.06 * catalog.vcpus(name) + 1e-5 * facts["MemoryInfo"]["SizeInMiB"] + 4 * count, 4)


def _product(attributes: dict[str, str], unit: str, usd: float) -> str:
    dimension = {"unit": unit, "pricePerUnit": {"USD": f"{usd:.10f}"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
    return json.dumps({"product": {"sku": "SKU", "attributes": attributes}, "terms": terms})
