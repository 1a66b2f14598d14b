"""Several instances come all at once or not at all, close together and open to each other."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_only_read, launch_requests
from e2e.nodes.support import MODELS, TRAINING, begin, launch_and_die_after, lines, open_gates, pair
from e2e.promises.support import on, sh, wait_until_clean

pytestmark = pytest.mark.account(kind="light")
JOB = sh("echo weights $RRUN_NODE_RANK >model")
ZONES = [f"us-east-1{letter}" for letter in "abcdef"]


@pytest.mark.slow
def test_three_nodes_share_a_request_a_subnet_and_a_placement_group(rrun: Rrun, account: lab.Account) -> None:
    job = sh("echo $RRUN_NODE_RANK $RRUN_NUM_NODES $RRUN_NODE_IPS; hostname >name")
    output = rrun.run("launch", "--wait-cleanup", *on(), "--nodes", "3", *job).out

    (request,) = launch_requests(account)
    assert (request["MinCount"], request["MaxCount"]) == ("3", "3")
    (group,) = (call for call in account.calls if call.action == "CreatePlacementGroup")
    assert (group.params["GroupName"], group.params["Strategy"]) == (request["Placement.GroupName"], "cluster")
    assert group.tags("placement-group")["rrun:run"] == rrun.show()["id"]
    assert not any(machine.launch.efa for machine in account.machines)

    addresses = ",".join(machine.address for machine in account.machines)
    assert lines(output) == [f"[node {node}] {node} 3 {addresses}" for node in range(3)]
    names = [f"{machine.host.name}\n".encode() for machine in account.machines]
    assert rrun.results() == dict(zip(("name", "node-1/name", "node-2/name"), names, strict=True))
    assert (len(rrun.json("ls")), rrun.show()["nodes"]) == (1, 3)
    assert account.leftovers() == []


def test_efa_is_one_interface_in_a_group_that_is_open_to_itself_alone(rrun: Rrun, account: lab.Account) -> None:
    run, machines = begin(rrun, account, *pair("p4d.24xlarge"), *TRAINING)
    (request,) = launch_requests(account)
    assert request["NetworkInterface.1.InterfaceType"] == "efa"
    assert not any(name.startswith("NetworkInterface.2") for name in request)
    assert "AllocateAddress" not in account.actions()

    (group,) = account.boto("ec2").describe_security_groups(GroupIds=machines[0].launch.group_ids)["SecurityGroups"]
    for direction in ("IpPermissions", "IpPermissionsEgress"):
        peers = [peer for rule in group[direction] if rule["IpProtocol"] == "-1" for peer in rule["UserIdGroupPairs"]]
        assert [peer["GroupId"] for peer in peers] == [group["GroupId"]]
    outsiders = [(rule.get("ToPort"), span["CidrIp"]) for rule in group["IpPermissions"] for span in rule["IpRanges"]]
    assert outsiders == [(22, f"{account.public_address}/32")]
    for near, far in (machines, machines[::-1]):
        assert "refused" in near.host.shell(f"timeout 30 bash -c ': </dev/tcp/{far.address}/9'").stderr

    open_gates(machines)
    rrun.run("wait", "--wait-cleanup", run)
    assert account.leftovers() == []


def test_burstable_types_do_without_a_placement_group(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", "--wait-cleanup", *pair("t3.micro"), *JOB)
    assert "CreatePlacementGroup" not in account.actions()
    assert rrun.results() == MODELS
    assert account.leftovers() == []


def test_zones_with_room_for_only_some_are_passed_over(rrun: Rrun, account: lab.Account) -> None:
    account.settings.capacity = dict.fromkeys(ZONES, 1) | {"us-east-1d": 2}
    rrun.run("launch", "--wait-cleanup", *pair(), *JOB)
    assert [machine.launch.zone for machine in account.machines] == ["us-east-1d"] * 2
    assert rrun.results() == MODELS
    assert account.leftovers() == []


def test_with_no_zone_that_has_room_for_all_nothing_is_launched_or_left(rrun: Rrun, account: lab.Account) -> None:
    account.settings.capacity = dict.fromkeys(ZONES, 1)
    assert "capacity" in rrun.run("launch", "--wait-cleanup", *pair(), *JOB, status=125).err.lower()
    assert account.machines == []
    assert account.leftovers() == []


@pytest.mark.account(pending_seconds=2)
def test_an_instance_that_dies_before_the_start_takes_the_other_along(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.callback("RunInstances", lambda _: account.machines[1].terminate(), when="after"))
    assert rrun.run("launch", "--wait-cleanup", *pair(), *TRAINING, status=125).out == ""
    assert len(account.machines) == 2
    assert account.leftovers() == []


@pytest.mark.account(hidden_seconds=3, page_size=1, empty_pages=True)
def test_lost_replies_hidden_resources_and_short_pages_launch_one_batch(rrun: Rrun, account: lab.Account) -> None:
    actions = ("CreatePlacementGroup", "AuthorizeSecurityGroupEgress", "DeletePlacementGroup")
    losses = [*map(lab.faults.lose_reply, actions), lab.faults.lose_reply("RunInstances", times=3)]
    account.faults += losses
    rrun.run("launch", "--wait-cleanup", *pair(), *JOB)
    assert all(loss.hits for loss in losses)
    assert len(account.machines) == 2
    assert rrun.results() == MODELS
    assert account.leftovers() == []


@pytest.mark.parametrize("action", ["CreatePlacementGroup", "RunInstances", "TerminateInstances"])
def test_gc_after_a_kill_leaves_nothing(rrun: Rrun, account: lab.Account, action: str) -> None:
    launch_and_die_after(rrun, account, action, *pair(), *JOB)
    rrun.run("gc")
    if account.billing():  # the other node may not have been collected yet, and gc never deletes results
        assert action == "TerminateInstances"
        rrun.run("fetch", "--wait-cleanup", "last")
        assert rrun.results() == MODELS
    wait_until_clean(account)


def test_gc_on_a_new_laptop_finds_a_placement_group_by_its_tag(
    rrun: Rrun, account: lab.Account, other_computer: Rrun
) -> None:
    account.boto("ec2").create_placement_group(GroupName="theirs", Strategy="cluster")
    account.faults.append(lab.faults.deny("DeletePlacementGroup"))
    rrun.run("launch", "--wait-cleanup", *pair(), *JOB, status=None)
    rrun.die()
    account.faults.clear()
    assert f"placement group {account.machines[0].launch.placement_group}" in account.leftovers()

    other_computer.run("gc")
    assert account.leftovers() == ["placement group theirs"]


def test_the_worst_case_counts_every_node(rrun: Rrun, account: lab.Account) -> None:
    one, three = (rrun.json("launch", "--dry-run", *on(), "--nodes", count, *JOB) for count in "13")
    assert three["worst_cost_usd"] == pytest.approx(3 * one["worst_cost_usd"], rel=0.001)
    assert_only_read(account)
