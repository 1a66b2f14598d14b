"""Shows with boto3 and ssh that what the lab adds to moto is real."""

import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError

import lab
from lab import Account, SshHost, faults, wait_until
from lab.by_hand import Instance, cloud_config, ssh_rule

light = pytest.mark.account(kind="light")

UNIT = r"""
echo boot >>/var/boots
printf '[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/sh /etc/watch\n' >/etc/systemd/system/watch.service
echo 'until rm /tmp/off 2>/dev/null; do sleep 0.1; done; systemctl poweroff --force' >/etc/watch
systemctl daemon-reload
systemctl --no-block start watch.service
"""


@contextmanager
def refused(code: str) -> Iterator[None]:
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code


def request(account: Account, image: str = "ubuntu", **more: object) -> dict[str, Any]:
    return {"ImageId": account.image_id(image), "InstanceType": "t3.micro", "MinCount": 1, "MaxCount": 1, **more}


def described(account: Account, instance: Instance) -> dict[str, Any]:
    return dict(account.boto("ec2").describe_instances(InstanceIds=[instance.id])["Reservations"][0]["Instances"][0])


def is_dropped(address: str) -> bool:
    try:
        socket.create_connection((address, 22), timeout=0.3).close()
    except TimeoutError:
        return True
    return False


def test_the_seal_has_no_route_out(account: Account) -> None:
    routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
    assert {route[0] for route in routes} == {"lab0"}
    assert "00000000" not in [route[1] for route in routes]


def test_identities_expiry_and_clock(account: Account) -> None:
    colleague = account.boto("sts", keys=account.add_user("ada")).get_caller_identity()
    assert (colleague["Account"], colleague["Arn"].rpartition("/")[2]) == (account.id, "ada")
    keys = account.temporary_keys(60)
    account.boto("ec2", keys=keys).describe_vpcs()
    keys.expire()
    with refused("RequestExpired"):
        account.boto("ec2", keys=keys).describe_vpcs()
    with refused("ExpiredToken"):
        account.boto("sts", keys=keys).get_caller_identity()
    with refused("ExpiredTokenException"):
        account.boto("ssm", keys=keys).get_parameter(Name="x")
    account.settings.clock_offset_seconds = 600
    with refused("AuthFailure"):
        account.boto("ec2").describe_vpcs()


@light
def test_faults_and_zonal_tokens(account: Account) -> None:
    ec2 = account.boto("ec2")
    account.faults += [faults.throttle("Run*"), faults.lose_reply("Run*"), faults.deny("GetProducts")]
    launch = request(account, ClientToken="once", Placement={"AvailabilityZone": "us-east-1a"})
    with refused("RequestLimitExceeded"):
        ec2.run_instances(**launch)
    with pytest.raises(ConnectionClosedError):
        ec2.run_instances(**launch)
    assert account.computing() == [ec2.run_instances(**launch)["Instances"][0]["InstanceId"]]
    ec2.run_instances(**launch | {"Placement": {"AvailabilityZone": "us-east-1b"}})
    assert len(account.computing()) == 2
    with refused("AccessDeniedException"):
        account.boto("pricing").get_products(ServiceCode="AmazonEC2")


@pytest.mark.account(kind="light", hidden_seconds=60, page_size=1, empty_pages=True)
def test_new_things_hide_and_lists_come_in_pages(account: Account) -> None:
    ec2 = account.boto("ec2")
    group = ec2.create_security_group(GroupName="new", Description="new")["GroupId"]
    with refused("InvalidGroup.NotFound"):
        ec2.run_instances(**request(account, SecurityGroupIds=[group]))
    ec2.run_instances(**request(account, MaxCount=2))
    with refused("InvalidInstanceID.NotFound"):
        ec2.terminate_instances(InstanceIds=account.computing())
    account.settings.hidden_seconds = 0
    assert [len(page["Reservations"]) for page in ec2.get_paginator("describe_instances").paginate()] == [0, 1, 0, 1]


def test_images(account: Account) -> None:
    ec2, habana = account.boto("ec2"), [{"Name": "name", "Values": ["Deep Learning AMI Habana*"]}]
    assert [image["OwnerId"] for image in ec2.describe_images(Filters=habana)["Images"]] == ["666666666666"]
    assert len(ec2.describe_images(Filters=habana, Owners=["amazon"], IncludeDeprecated=True)["Images"]) == 3
    with refused("InvalidAMIID.NotFound"):
        account.boto("ec2", "us-west-2").run_instances(**request(account))
    small = [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 50}}]
    with refused("InvalidBlockDeviceMapping"):
        ec2.run_instances(**request(account, "large", BlockDeviceMappings=small))


@light
def test_networks_without_a_way_in(account: Account) -> None:
    ec2 = account.boto("ec2")
    account.remove_default_vpc()
    assert ec2.describe_vpcs()["Vpcs"] == ec2.describe_subnets()["Subnets"] == []
    with refused("VPCIdNotSpecified"):
        ec2.run_instances(**request(account))
    for routed in (True, False):
        (subnet,) = ec2.describe_subnets(SubnetIds=[account.add_subnet(routed=routed)])["Subnets"]
        group = ec2.create_security_group(GroupName="g", Description="g", VpcId=subnet["VpcId"])["GroupId"]
        ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=ssh_rule(account.public_address))
        interface = {"DeviceIndex": 0, "SubnetId": subnet["SubnetId"], "AssociatePublicIpAddress": True}
        ec2.run_instances(**request(account, NetworkInterfaces=[interface | {"Groups": [group]}]))
        wait_until(lambda: account.machines[-1].host.path("/etc/ssh/ssh_host_ed25519_key").exists())
        time.sleep(0.5)
        assert is_dropped(account.machines[-1].address) != routed


@light
def test_groups_filter_by_the_public_address(account: Account) -> None:
    ec2, instance = account.boto("ec2"), Instance(account)
    instance.wait_for_ssh()
    address = account.change_public_address()
    assert urlopen(account.env["RRUN_PUBLIC_IP_URL"]).read().decode().strip() == address
    assert is_dropped(instance.machine.address)
    ec2.authorize_security_group_ingress(GroupId=instance.group_id, IpPermissions=ssh_rule(address))
    assert instance.output("echo $SSH_CLIENT").split()[0] == address
    instance.machine.host.link(up=False)
    assert is_dropped(instance.machine.address)
    instance.machine.host.link(up=True)
    instance.machine.host.slow(200_000)
    started = time.monotonic()
    instance.output("head -c 200000 /dev/zero")
    assert time.monotonic() - started > 0.9
    ec2.revoke_security_group_ingress(GroupId=instance.group_id, IpPermissions=ssh_rule(address))
    assert is_dropped(instance.machine.address)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["light", "booted"])
def test_a_machine_reboots_parks_and_starts_as_another_type(account: Account, kind: Any) -> None:  # noqa: ANN401
    account.settings.kind = kind
    ec2, instance = account.boto("ec2"), Instance(account, UNIT, "gpu", InstanceType="g5.xlarge")
    instance.wait_for_ssh()
    first = described(account, instance)
    assert instance.output("nvidia-smi --query-gpu=driver_version --format=csv,noheader") == "570.172.08\n"
    with refused("IncorrectInstanceState"):
        ec2.modify_instance_attribute(InstanceId=instance.id, InstanceType={"Value": "t3.small"})
    instance.ssh("sudo reboot")
    instance.wait_for_ssh(boots=2)
    instance.ssh("touch /tmp/off")
    instance.machine.wait_for("stopped")
    assert described(account, instance)["StateReason"]["Code"] == "Client.InstanceInitiatedShutdown"
    assert (account.computing(), account.billing()) == ([], [instance.id])

    with refused("InvalidParameterValue"):
        ec2.modify_instance_attribute(InstanceId=instance.id, InstanceType={"Value": "t4g.small"})
    ec2.modify_instance_attribute(InstanceId=instance.id, InstanceType={"Value": "t3.small"})
    user_data = cloud_config(bootcmd=["echo replaced >>/var/boots"])
    ec2.modify_instance_attribute(InstanceId=instance.id, UserData={"Value": user_data.encode()})
    ec2.start_instances(InstanceIds=[instance.id])
    instance.wait_for_ssh(boots=3)
    assert instance.output("cat /var/boots").split() == ["boot", "boot", "replaced"]
    assert described(account, instance)["PublicIpAddress"] != first["PublicIpAddress"]

    with refused("DependencyViolation"):
        ec2.delete_security_group(GroupId=instance.group_id)
    ec2.terminate_instances(InstanceIds=[instance.id])
    instance.machine.wait_for("terminated")
    assert described(account, instance)["StateTransitionReason"].endswith(" GMT)")
    ec2.delete_security_group(GroupId=instance.group_id)
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.account(disk_mib=400)
def test_a_small_disk_fills_and_grows(account: Account) -> None:
    ec2, instance = account.boto("ec2"), Instance(account, image="habana-1.5", InstanceType="dl1.24xlarge")
    instance.wait_for_ssh()
    assert instance.output("hl-smi -Q driver_version -f csv,noheader") == "1.5.0-abc1234\n" * 8
    assert "no space left on device" in instance.ssh("docker pull lab/huge").stderr
    instance.machine.host.disk.fill()
    ec2.reboot_instances(InstanceIds=[instance.id])
    instance.wait_for_ssh(boots=2)
    assert "No space left" in instance.ssh("head -c 50M /dev/zero >/var/tmp/more").stderr
    ec2.modify_volume(VolumeId=instance.machine.launch.volumes[0].id, Size=200)
    assert instance.output("findmnt -no FSTYPE,TARGET -T ~").split() == ["xfs", "/home"]
    instance.output("sudo xfs_growfs /home && head -c 50M /dev/zero >/var/tmp/more")


@pytest.mark.slow
@pytest.mark.account(docker=False)
def test_docker_can_be_installed(account: Account) -> None:
    instance = Instance(account)
    instance.wait_for_ssh()
    assert instance.ssh("command -v docker").returncode != 0
    instance.output("sudo apt-get update && sudo apt-get install -y docker.io")
    assert instance.output("sudo docker run --rm alpine echo hello") == "hello\n"


@pytest.mark.slow
def test_ssh_host_and_registry(ssh_host: SshHost) -> None:
    assert ssh_host.ssh("id -un; sudo -n true || docker ps || echo neither", user="plain").stdout == "plain\nneither\n"
    run = ssh_host.ssh("docker run --rm --ulimit memlock=-1 lab/python bash -c 'python -c \"import sklearn.svm\"'")
    assert run.returncode == 0, run.stderr
    assert ssh_host.host.docker_calls()[-1][:4] == ["run", "--rm", "--ulimit", "memlock=-1"]
    for name, words in {"missing": "not found", "denied": "docker login", "private": "unauthorized"}.items():
        assert words in ssh_host.ssh(f"docker pull {name}").stderr
    assert ssh_host.ssh("timeout 1 docker pull registry.lab/hang").returncode == 124


@pytest.mark.slow
def test_accounts_work_side_by_side_and_leave_nothing(sealed_lab: None) -> None:
    def use(_: int) -> int:
        with lab.account(kind="light") as account:
            Instance(account).wait_for_ssh()
            return len(account.boto("ec2").describe_instances()["Reservations"])

    def traces() -> list[str]:
        return [*Path("/proc/mounts").read_text().splitlines(), *map(str, Path("/sys/fs/cgroup").glob("host*"))]

    use(0)
    before = traces()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(8))) == [1] * 8
    assert traces() == before
