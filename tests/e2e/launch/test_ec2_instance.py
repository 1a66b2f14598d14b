"""What is asked of EC2, and who can reach the instance."""

import base64
import shutil
from pathlib import Path

import pytest
import yaml

import lab
from e2e.harness import Rrun, finish
from e2e.launch.helpers import BARE_EC2, assert_only_read, assert_says, launch_requests, plan, sh
from lab.ssh_host import make_key

pytestmark = pytest.mark.account(kind="light")


def admitted(account: lab.Account, group: str) -> list[tuple[str, int, int, str]]:
    (described,) = account.boto("ec2").describe_security_groups(GroupIds=[group])["SecurityGroups"]
    return [
        (rule["IpProtocol"], rule["FromPort"], rule["ToPort"], source["CidrIp"])
        for rule in described["IpPermissions"]
        for source in rule["IpRanges"] + rule["Ipv6Ranges"]
    ]


def test_the_instance_is_safe_by_default(rrun: Rrun, account: lab.Account) -> None:
    rrun.detach("--on", "t3.micro", "--image", "none", "--", "sleep", "600")
    (request,), (machine,) = launch_requests(account), account.machines
    assert request["MetadataOptions.HttpTokens"] == "required"
    assert request["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert "KeyName" not in request
    assert not [action for action in account.actions() if "KeyPair" in action]
    (volume,) = machine.launch.volumes
    assert (volume.type, volume.size_gib, volume.delete_on_termination) == ("gp3", 150, True)
    (group,) = machine.launch.group_ids
    assert admitted(account, group) == [("tcp", 22, 22, f"{account.public_address}/32")]
    assert machine.host.shell("kill -0 $(cat /run/rrun-guard.pid)").returncode == 0
    assert rrun.home.stat().st_mode & 0o077 == 0
    rrun.run("cancel", "last")
    lab.wait_until(lambda: not account.leftovers(), 120)


def test_everything_is_tagged_as_it_is_created(rrun: Rrun, account: lab.Account) -> None:
    rrun.env["RRUN_OWNER"] = "ada"
    sh(rrun, "true", *BARE_EC2, "--tag", "team=R&D + vision=ü", "--tag", "Name=mine")
    calls = {call.action: call for call in account.calls}
    tag_sets = [calls["RunInstances"].tags(kind) for kind in ("instance", "volume", "network-interface")]
    for tags in [*tag_sets, calls["CreateSecurityGroup"].tags("security-group")]:
        assert (tags["team"], tags["Name"], tags["rrun:owner"]) == ("R&D + vision=ü", "mine", "ada")
        assert rrun.show()["id"] in tags.values()


@pytest.mark.slow
def test_each_run_has_fresh_keys_that_are_gone_afterwards(rrun: Rrun, account: lab.Account) -> None:
    for _ in range(2):
        sh(rrun, "true", *BARE_EC2)
    configs = [yaml.safe_load(base64.b64decode(request["UserData"])) for request in launch_requests(account)]
    keys = [key for c in configs for key in (*c["ssh_authorized_keys"], c["ssh_keys"]["ed25519_public"])]
    assert len(set(keys)) == 4
    assert {key.split()[0] for key in keys} == {"ssh-ed25519"}
    files = [file for file in rrun.home.rglob("*") if file.is_file() and "agent" not in str(file)]
    assert [file for file in files if b"PRIVATE KEY" in file.read_bytes()] == []


def test_a_machine_with_another_host_key_gets_nothing(rrun: Rrun, account: lab.Account, tmp_path: Path) -> None:
    make_key(tmp_path / "other")
    account.add_file("/etc/ssh/other_key", (tmp_path / "other").read_text(), 0o600)
    account.add_file("/etc/ssh/sshd_config.d/00-other.conf", "HostKey /etc/ssh/other_key\n", 0o644)
    complaints = rrun.write("../complaints")
    spy = rrun.write("../bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} "$@" 2>>{complaints}\n', 0o755)
    rrun.env["PATH"] = f"{spy.parent}:{rrun.env['PATH']}"
    launch = rrun.start("launch", *BARE_EC2, "--", "echo", "ran")
    lab.wait_until(lambda: "Host key verification failed" in complaints.read_text(), 120)
    assert not account.machines[0].host.path("/home/ubuntu/.rrun").exists()
    launch.terminate()
    assert finish(launch, 130).out == ""
    assert account.leftovers() == []


def test_a_given_security_group_is_used_unchanged(rrun: Rrun, account: lab.Account) -> None:
    ec2, cidr = account.boto("ec2"), f"{account.public_address}/32"
    vpc = ec2.describe_vpcs()["Vpcs"][0]["VpcId"]
    group = ec2.create_security_group(GroupName="team", Description="Ours", VpcId=vpc)["GroupId"]
    rule = {"IpProtocol": "tcp", "FromPort": 20, "ToPort": 30, "IpRanges": [{"CidrIp": cidr}]}
    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])
    sh(rrun, "true", *BARE_EC2, "--security-group", group)
    assert account.machines[0].launch.group_ids == [group]
    assert admitted(account, group) == [("tcp", 20, 30, cidr)]


def test_every_aws_option_also_comes_from_the_job_file(rrun: Rrun, account: lab.Account) -> None:
    region = "us-west-2"
    ami, subnet = account.image_id("large", region), account.add_subnet(region=region)
    cidr = f"{account.public_address}/32"
    rrun.env["RRUN_PUBLIC_IP_URL"] = "http://127.0.0.1:9"
    rrun.write(
        "rrun.yaml",
        f"on: t3.micro\nimage: none\nregion: {region}\nami: {ami}\nsubnet: {subnet}\ndisk: 200G\nssh_user: root\n"
        f"ssh_cidr: {cidr}\ntag:\n  version: 3.10\nboot_timeout: 5m\nwait_cleanup: yes\ncommand: id -un\n",
    )
    assert rrun.run("launch").out == "root\n"
    launch = account.machines[0].launch
    assert (launch.region, launch.image.id(region), launch.subnet_id) == (region, ami, subnet)
    assert [(volume.device, volume.size_gib) for volume in launch.volumes] == [("/dev/xvda", 200)]
    assert launch.tags["version"] == "3.10"
    assert account.billing() == []


def test_a_failed_address_look_up_never_opens_the_group_to_all(rrun: Rrun, account: lab.Account) -> None:
    rrun.env["RRUN_PUBLIC_IP_URL"] = "http://127.0.0.1:9"
    assert_says(sh(rrun, "true", *BARE_EC2, status=125).err, "--ssh-cidr")
    assert_only_read(account)


def test_the_users_ssh_config_cannot_break_the_connection(rrun: Rrun, account: lab.Account, ssh_config: Path) -> None:
    ssh_config.write_text("Host *\n  ProxyCommand false\n  User nobody\n  Port 1\n  RequestTTY force\n  NoSuchWord 1\n")
    before = {file: file.read_bytes() for file in ssh_config.parent.iterdir()}
    rrun.env["RRUN_HOME"] = str(rrun.home / "with space and %h")
    assert sh(rrun, "echo ran", *BARE_EC2).out == "ran\n"
    assert {file: file.read_bytes() for file in ssh_config.parent.iterdir()} == before


def test_a_dry_run_shows_plan_price_and_upload_and_creates_nothing(rrun: Rrun, account: lab.Account) -> None:
    rrun.write("train.py", "12345")
    text = rrun.run("launch", "--on", "g5.xlarge", "--dry-run", "--", "python", "train.py").out
    assert_says(text, "python train.py", "A10G", "$1.006/h", account.image_id("gpu"), "pytorch/", "1 file, 5 B")
    planned = plan(rrun, "--on", "g5.xlarge")
    assert (planned["instance"]["hourly_usd"], planned["upload"]["bytes"]) == (1.006, 5)
    assert_only_read(account)
    assert not rrun.home.exists()
    assert [path.name for path in rrun.project.iterdir()] == ["train.py"]
