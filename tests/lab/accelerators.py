"""Which stand-ins for the vendors' status tools an instance gets. See status_tools.py for what they print."""

from lab.aws import catalog
from lab.aws.images import Image
from lab.status_tools import Cards, Gaudi, Neuron, Nvidia

# Docker refuses a --device that is not there. These are twins of /dev/null, made at each boot.
MAKE_NODES = "/etc/systemd/system/docker.service.d/device-nodes.conf"


def status_tools(instance_type: str, image: Image) -> dict[str, str]:
    """The files, by path. As on EC2, it takes both the device and an image with its vendor's driver."""
    cards = _cards(instance_type, image)
    if cards is None:
        return {}
    files = {cards.path: cards.script()}
    if cards.nodes():
        files[MAKE_NODES] = f"[Service]\nExecStartPre=/bin/sh -c '{cards.make_nodes()}'\n"
    return files


def _cards(instance_type: str, image: Image) -> Cards | None:
    description = catalog.instance_type(instance_type)
    for gpu in description.get("GpuInfo", {}).get("Gpus", []):
        if gpu["Manufacturer"] == image.vendor == "Habana":
            return Gaudi(gpu["Count"], driver=image.driver, name=gpu["Name"].removeprefix("Gaudi "))
        if gpu["Manufacturer"] == image.vendor == "NVIDIA":
            return Nvidia(gpu["Count"], driver=image.driver, name=f"NVIDIA {gpu['Name']}")
    for device in description.get("NeuronInfo", {}).get("NeuronDevices", []):
        if image.vendor == "Neuron":
            return Neuron(device["Count"], cores=device["CoreInfo"]["Count"])
    return None
