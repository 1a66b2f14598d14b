"""Runs in rm-runner 0.1.0's own environment: `launch AMI IMAGE`, or `upload ADDRESS KEY FOLDER`.

Two things are replaced, because the lab has neither its AMI nor DNS names. All waiting and sending is its own.
"""

import sys
from pathlib import Path

from rm_runner import EC2RemoteRunner, ec2_runner


class ByAddress(EC2RemoteRunner):
    def _setup_ssh_connection(self, key: str, instance_dns: str) -> object:  # noqa: ARG002
        return super()._setup_ssh_connection(key, self.instance.public_ip_address)


class UploadOnly(EC2RemoteRunner):
    def __init__(self, address: str, key: Path) -> None:
        self.ssh_client = self._setup_ssh_connection(key.read_text(), address)

    def upload(self, folder: str) -> None:
        self._upload_data(folder)


match sys.argv[1:]:
    case ["launch", ami, image]:
        ec2_runner.get_ami_id_for_region_and_instance_type = lambda *_: ami
        ByAddress(instance_type="t3.micro", container=image, region="us-east-1").launch("echo hello")
    case ["upload", address, key, folder]:
        UploadOnly(address, Path(key)).upload(folder)
    case _:
        sys.exit(__doc__)
