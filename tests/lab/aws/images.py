"""The public machine images, and the SSM parameters that name them."""

import hashlib
import re
from dataclasses import dataclass

from lab.aws.catalog import LICENCES
from lab.aws.listing import select
from lab.aws.wire import AwsError, Call, Data

AMAZON, CANONICAL, MARKETPLACE, STRANGER = "898082745236", "099720109477", "679593333241", "666666666666"
# Canonical is a verified provider, whose images carry Amazon's alias.
ALIASES = {AMAZON: "amazon", CANONICAL: "amazon", MARKETPLACE: "aws-marketplace"}
DATA_DEVICE = "/dev/sdf"
FILTERS = {
    "name": "Name",
    "image-id": "ImageId",
    "image-type": "ImageType",
    "is-public": "Public",
    "state": "State",
    "architecture": "Architecture",
    "owner-id": "OwnerId",
    "owner-alias": "ImageOwnerAlias",
    "root-device-type": "RootDeviceType",
    "virtualization-type": "VirtualizationType",
}


@dataclass(frozen=True)
class Image:
    name: str
    owner: str
    size_gib: int
    architecture: str = "x86_64"
    root_device: str = "/dev/sda1"
    vendor: str = ""
    driver: str = ""
    deprecated: bool = False
    product_code: str = ""
    operation: str = "RunInstances"
    data_disk_gib: int = 0  # at DATA_DEVICE, and kept at termination unless a launch says otherwise

    @property
    def licence_usd(self) -> float:
        return LICENCES.get(self.operation, 0)

    def id(self, region: str) -> str:
        return "ami-0" + hashlib.sha256(f"{region} {self.owner} {self.name}".encode()).hexdigest()[:16]

    def product_codes(self) -> list[Data]:
        return [{"ProductCodeId": self.product_code, "ProductCodeType": "marketplace"}] if self.product_code else []

    def describe(self, region: str) -> Data:
        year, month, day = int(self.name[-8:-4]), self.name[-4:-2], self.name[-2:]
        ebs = {"VolumeSize": self.size_gib, "VolumeType": "gp2", "DeleteOnTermination": True}
        data = {
            "DeviceName": DATA_DEVICE,
            "Ebs": ebs | {"VolumeSize": self.data_disk_gib, "DeleteOnTermination": False},
        }
        return {
            "UsageOperation": self.operation,
            "ImageId": self.id(region),
            "Name": self.name,
            "OwnerId": self.owner,
            "ImageOwnerAlias": ALIASES.get(self.owner),
            "Architecture": self.architecture,
            "CreationDate": f"{year}-{month}-{day}T00:00:00.000Z",
            "DeprecationTime": f"{year + 2}-{month}-{day}T00:00:00.000Z" if self.deprecated else None,
            "State": "available",
            "Public": True,
            "ImageType": "machine",
            "VirtualizationType": "hvm",
            "RootDeviceType": "ebs",
            "RootDeviceName": self.root_device,
            # Ubuntu's images list instance-store mappings too, and nothing promises that the root comes first.
            "BlockDeviceMappings": [
                {"DeviceName": "/dev/sdb", "VirtualName": "ephemeral0"},
                {"DeviceName": self.root_device, "Ebs": ebs},
                *([data] if self.data_disk_gib else []),
            ],
            "ProductCodes": self.product_codes() or None,
        }


def _habana(pytorch: str, synapse: str, date: str, owner: str = AMAZON) -> Image:
    name = f"Deep Learning AMI Habana PyTorch {pytorch} SynapseAI {synapse} (Ubuntu 20.04) {date}"
    return Image(name, owner, 100, vendor="Habana", driver=f"{synapse}-abc1234", deprecated=owner == AMAZON)


def _nvidia(flavour: str, architecture: str) -> Image:
    name = f"Deep Learning {flavour} OSS Nvidia Driver GPU AMI (Ubuntu 24.04) 20260101"
    return Image(name, AMAZON, 75, architecture, vendor="NVIDIA", driver="570.172.08")


# The newest Habana image is neither first nor last, because AWS's results are unordered.
IMAGES = {
    "ubuntu": Image("ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260101", CANONICAL, 8),
    "ubuntu-arm64": Image("ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260101", CANONICAL, 8, "arm64"),
    "gpu": _nvidia("Base", "x86_64"),
    "gpu-arm64": _nvidia("ARM64 Base", "arm64"),
    "neuron": Image("Deep Learning Base Neuron AMI (Ubuntu 24.04) 20260101", AMAZON, 35, vendor="Neuron"),
    "habana-1.4": _habana("1.10.2", "1.4.1", "20220510"),
    "habana-1.5": _habana("1.11.0", "1.5.0", "20220701"),
    "habana-impostor": _habana("1.12.0", "1.6.0", "20260101", STRANGER),
    "habana-1.3": _habana("1.10.1", "1.3.0", "20220304"),
    "large": Image("Lab Large Image 20260101", AMAZON, 150, root_device="/dev/xvda"),
    "workstation": Image("Lab Workstation 20260101", STRANGER, 30, data_disk_gib=500),
    "rhel": Image("Lab Licensed Image 20260101", AMAZON, 10, operation="RunInstances:0010"),
    "marketplace": Image("Lab Marketplace Image 20260101", MARKETPLACE, 8, product_code="labproductcode"),
}
PARAMETERS = {
    r"canonical/ubuntu/server/(24\.04|noble)/stable/current/amd64/hvm/ebs-gp3/ami-id": "ubuntu",
    r"canonical/ubuntu/server/(24\.04|noble)/stable/current/arm64/hvm/ebs-gp3/ami-id": "ubuntu-arm64",
    r"deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-2[24]\.04/latest/ami-id": "gpu",
    r"deeplearning/ami/arm64/base-oss-nvidia-driver-gpu-ubuntu-2[24]\.04/latest/ami-id": "gpu-arm64",
    r"neuron/dlami/(base|multi-framework)/ubuntu-24\.04/latest/image_id": "neuron",
}


def find(region: str, image_id: str) -> Image:
    if not re.fullmatch(r"ami-([0-9a-f]{8}|[0-9a-f]{17})", image_id):
        raise AwsError("InvalidAMIID.Malformed", f'Invalid id: "{image_id}" (expecting "ami-...")')
    for image in IMAGES.values():
        if image.id(region) == image_id:
            return image
    raise AwsError("InvalidAMIID.NotFound", f"The image id '[{image_id}]' does not exist")


def describe_images(call: Call) -> Data:
    deprecated_too, owners = call.params.get("IncludeDeprecated") == "true", set(call.values("Owner"))
    images = [find(call.region, image_id) for image_id in call.values("ImageId")]
    images = images or [image for image in IMAGES.values() if deprecated_too or not image.deprecated]
    images = [image for image in images if not owners or owners & {image.owner, ALIASES.get(image.owner)}]
    return {"Images": select(call, (image.describe(call.region) for image in images), FILTERS)}


def get_parameter(call: Call) -> Data:
    name = call.json.get("Name", "")
    for pattern, key in PARAMETERS.items():
        if re.fullmatch(f"/aws/service/{pattern}", name):
            return {"Parameter": {"Name": name, "Type": "String", "Value": IMAGES[key].id(call.region), "Version": 1}}
    raise AwsError("ParameterNotFound")
