"""Stand-ins for the vendors' status tools. They answer queries in CSV and bring no devices."""

from lab.aws import catalog
from lab.aws.images import Image

# Both `hl-smi -Q FIELDS -f csv,noheader` and `nvidia-smi --query-gpu=FIELDS --format=csv,noheader`.
TOOL = """#!/bin/sh
fields=driver_version
while [ $# -gt 0 ]; do
  case $1 in
    -Q) fields=$2 ;;
    --query-gpu=* | --query-aip=*) fields=${{1#*=}} ;;
  esac
  shift
done
for index in $(seq 0 {last}); do
  echo "$fields" | sed "s/,/, /g; s/index/$index/; s/name/{name}/; s/driver_version/{driver}/"
done
"""
PROGRAMS = {"Habana": "/usr/bin/hl-smi", "NVIDIA": "/usr/bin/nvidia-smi"}


def status_tools(instance_type: str, image: Image) -> dict[str, str]:
    """As on EC2, it takes both the device and an image with its vendor's driver."""
    for gpu in catalog.instance_type(instance_type).get("GpuInfo", {}).get("Gpus", []):
        if gpu["Manufacturer"] == image.vendor:
            return {PROGRAMS[image.vendor]: TOOL.format(last=gpu["Count"] - 1, name=gpu["Name"], driver=image.driver)}
    return {}
