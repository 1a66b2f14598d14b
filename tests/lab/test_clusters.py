"""Shows with boto3 and ssh that the lab keeps AWS's rules for several instances that work together."""

import pytest

from lab import Account, SshHost
from lab.by_hand import Instance
from lab.test_lab import refused, request

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.account(capacity={"us-east-1a": 2})
def test_a_batch_has_at_least_min_count_instances_or_none(account: Account) -> None:
    ec2, zone = account.boto("ec2"), {"AvailabilityZone": "us-east-1a"}
    with refused("InsufficientInstanceCapacity"):
        ec2.run_instances(**request(account, MinCount=3, MaxCount=3, Placement=zone))
    assert account.machines == []
    reply = ec2.run_instances(**request(account, MinCount=1, MaxCount=3, Placement=zone))
    assert [instance["AmiLaunchIndex"] for instance in reply["Instances"]] == [1, 0]
    assert {listed["ReservationId"] for listed in ec2.describe_instances()["Reservations"]} == {reply["ReservationId"]}


def test_a_cluster_lies_in_one_zone_and_is_in_use_until_its_instances_are_gone(account: Account) -> None:
    ec2, tags = account.boto("ec2"), [{"Key": "owner", "Value": "ada"}]
    specification = [{"ResourceType": "placement-group", "Tags": tags}]
    ec2.create_placement_group(GroupName="close", Strategy="cluster", TagSpecifications=specification)
    for owner, count in {"ada": 1, "bob": 0}.items():
        found = ec2.describe_placement_groups(Filters=[{"Name": "tag:owner", "Values": [owner]}])
        assert len(found["PlacementGroups"]) == count

    def launch(instance_type: str, zone: str) -> None:
        place = {"GroupName": "close", "AvailabilityZone": zone}
        ec2.run_instances(**request(account, InstanceType=instance_type, Placement=place))

    with refused("InvalidParameterCombination"):
        launch("t3.micro", "us-east-1a")
    launch("m6i.large", "us-east-1a")
    with refused("InvalidParameterValue"):
        launch("m6i.large", "us-east-1b")
    with refused("InvalidPlacementGroup.InUse"):
        ec2.delete_placement_group(GroupName="close")
    ec2.terminate_instances(InstanceIds=account.computing())
    account.machines[0].wait_for("terminated")
    assert account.leftovers() == ["placement group close"]
    ec2.delete_placement_group(GroupName="close")
    assert account.leftovers() == []


def test_efa_needs_a_type_that_has_it_and_a_primary_interface_with_an_address(account: Account) -> None:
    def launch(instance_type: str, interface_type: str) -> None:
        interfaces = [{"DeviceIndex": 0, "InterfaceType": interface_type}]
        account.boto("ec2").run_instances(**request(account, InstanceType=instance_type, NetworkInterfaces=interfaces))

    with refused("InvalidParameterCombination"):
        launch("g5.xlarge", "efa")
    with refused("InvalidParameterValue"):
        launch("p4d.24xlarge", "efa-only")
    launch("p4d.24xlarge", "efa")
    assert [machine.launch.efa for machine in account.machines] == [True]


def test_a_group_that_is_open_to_itself_admits_its_members_alone(account: Account) -> None:
    server = Instance(account)
    member, stranger = Instance(account, SecurityGroupIds=[server.group_id]), Instance(account)
    for instance in (server, member, stranger):
        instance.wait_for_ssh()

    def reaches_the_server(client: Instance, seconds: int) -> bool:
        return client.ssh(f"timeout {seconds} bash -c ': </dev/tcp/{server.machine.address}/22'").returncode == 0

    assert not reaches_the_server(member, 1)
    itself = [{"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": server.group_id}]}]
    account.boto("ec2").authorize_security_group_ingress(GroupId=server.group_id, IpPermissions=itself)
    assert reaches_the_server(member, 30)
    assert not reaches_the_server(stranger, 1)


def test_the_mpi_image_reduces(ssh_host: SshHost) -> None:
    run = ssh_host.ssh("docker run --rm --net=host lab/mpi mpirun --allow-run-as-root --oversubscribe -n 2 all-reduce")
    assert sorted(run.stdout.splitlines()) == ["rank 0 of 2: sum 3", "rank 1 of 2: sum 3"], run.stderr
