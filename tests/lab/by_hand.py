"""Launches and reaches instances with boto3 and ssh alone, for tests that need one which rrun did not make."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from lab.accounts import Account
from lab.ssh_host import make_key
from lab.system import wait_until


def ssh_rule(address: str) -> list[dict[str, Any]]:
    return [{"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": f"{address}/32"}]}]


def cloud_config(**config: object) -> str:
    return f"#cloud-config\n{json.dumps(config)}"


class Instance:
    """An instance with a security group of its own, and a pinned host key. `request` adds to RunInstances."""

    def __init__(self, account: Account, bootcmd: str = "true", image: str = "ubuntu", **request: object) -> None:
        ec2 = account.boto("ec2")
        self._folder = folder = Path(tempfile.mkdtemp(dir=account.home))
        client_public, host_public = make_key(folder / "key"), make_key(folder / "host_key")
        (folder / "known_hosts").write_text(f"* {host_public}\n")
        self.group_id = ec2.create_security_group(GroupName=folder.name, Description="by hand")["GroupId"]
        ec2.authorize_security_group_ingress(GroupId=self.group_id, IpPermissions=ssh_rule(account.public_address))
        user_data = cloud_config(
            bootcmd=[["sh", "-c", bootcmd]],
            ssh_keys={"ed25519_private": (folder / "host_key").read_text(), "ed25519_public": host_public},
            ssh_authorized_keys=[client_public],
        )
        defaults = {"InstanceType": "t3.micro", "SecurityGroupIds": [self.group_id], "UserData": user_data}
        reply = ec2.run_instances(ImageId=account.image_id(image), MinCount=1, MaxCount=1, **(defaults | request))
        self.id: str = reply["Instances"][0]["InstanceId"]
        self.machine = next(machine for machine in account.machines if machine.id == self.id)

    def ssh(self, command: str) -> subprocess.CompletedProcess[str]:
        options = ["-F/dev/null", f"-i{self._folder}/key", f"-oUserKnownHostsFile={self._folder}/known_hosts"]
        words = ["ssh", *options, "-oBatchMode=yes", "-oConnectTimeout=2", f"ubuntu@{self.machine.address}", command]
        return subprocess.run(words, input="", capture_output=True, text=True, timeout=120, check=False)

    def output(self, command: str) -> str:
        done = self.ssh(command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def wait_for_ssh(self, boots: int = 1) -> None:
        self.machine.wait_for("running")
        wait_until(lambda: self.machine.failure or self.machine.host.boots >= boots, what=f"boot {boots} of {self.id}")
        wait_until(lambda: self.machine.failure or self.ssh("true").returncode == 0, what=f"SSH to {self.id}")
        self.machine.wait_for("running")
