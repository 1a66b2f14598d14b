"""Private subnets. The AWS CLI is real; its Session Manager plugin and `open-tunnel` are stand-ins."""

import pytest

import lab
from e2e.account.helpers import BARE, calls_of, forget, only_programs, write_home
from e2e.harness import NOWHERE, Rrun
from e2e.launch.helpers import assert_only_read, assert_says, refused, sh
from e2e.promises.support import MODEL, TRAINING, on, park

pytestmark = pytest.mark.account(kind="light")

SSM = ("--tunnel", "ssm", "--instance-profile", "managed")


@pytest.fixture
def subnet(rrun: Rrun, account: lab.Account) -> str:
    rrun.env["RRUN_PUBLIC_IP_URL"] = NOWHERE
    account.add_instance_profile("managed")
    return account.add_subnet(routed=False)


@pytest.mark.slow
def test_ssm_needs_no_address_and_no_rule_and_uses_the_profile(rrun: Rrun, account: lab.Account, subnet: str) -> None:
    keys = account.add_user("ada")
    write_home(rrun, ".aws/credentials", "[my work]\n" + "".join(f"{k} = {v}\n" for k, v in keys.env.items()))
    forget(rrun)
    account.faults.append(lab.faults.error("StartSession", "TargetNotConnected"))
    rrun.write("data", "sent\n")
    result = sh(
        rrun, "cat data; cp data copy", "--on", "t3.micro", *BARE, "--subnet", subnet, *SSM, "--profile", "my work"
    )
    assert (result.out, rrun.results()) == ("sent\n", {"copy": b"sent\n"})
    assert {call.arn for call in account.calls if call.action == "StartSession"} == {keys.arn}
    assert not account.machines[0].launch.public_address
    assert calls_of(account, "AuthorizeSecurityGroupIngress") == []
    assert rrun.json("cost")[0]["address_usd"] == 0
    assert account.leftovers() == []


def test_an_endpoint_is_admitted_by_its_group_also_after_parking(rrun: Rrun, account: lab.Account, subnet: str) -> None:
    group = account.add_connect_endpoint(subnet)
    run, machine = park(rrun, account, *on(), "--subnet", subnet, "--tunnel", "eice", *TRAINING)
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert not machine.launch.public_address
    for call in calls_of(account, "AuthorizeSecurityGroupIngress"):
        assert call.params["IpPermissions.1.Groups.1.GroupId"] == group
        assert call.params["IpPermissions.1.FromPort"] == call.params["IpPermissions.1.ToPort"] == "22"
    assert account.leftovers() == []


def test_what_a_tunnel_lacks_is_named_before_launch(rrun: Rrun, account: lab.Account, subnet: str) -> None:
    def message(*options: str) -> str:
        return refused(rrun, "--on", "t3.micro", "--subnet", subnet, *options, "--", "true")

    assert_says(message("--ssh-cidr", "192.0.2.0/24"), "no route to the internet", "--tunnel")
    assert_says(message("--tunnel", "ssm"), "--instance-profile")
    assert_says(message("--tunnel", "vpn"), "vpn", "ssm", "eice")
    account.add_connect_endpoint(account.add_subnet(routed=False))
    assert_says(message("--tunnel", "eice"), "Instance Connect Endpoint", "create-instance-connect-endpoint")
    folder = only_programs(rrun, "aws")
    assert_says(message(*SSM), "session-manager-plugin")
    (folder / "aws").unlink()
    assert_says(message("--tunnel", "eice"), "AWS CLI")
    assert_only_read(account)


@pytest.mark.slow
def test_a_tunnel_that_never_opens_gives_its_own_reason(rrun: Rrun, account: lab.Account, subnet: str) -> None:
    account.faults.append(lab.faults.error("StartSession", "TargetNotConnected", times=None))
    result = sh(rrun, "true", "--on", "t3.micro", *BARE, "--subnet", subnet, *SSM, "--boot-timeout", "20s", status=125)
    assert_says(result.err, "TargetNotConnected")
    assert "--ssh-cidr" not in result.err
    assert account.leftovers() == []


def test_private_nodes_get_efa_on_every_network_card(rrun: Rrun, account: lab.Account, subnet: str) -> None:
    account.settings.capacity = {"": 0}
    sh(rrun, "true", "--on", "p4d.24xlarge", "--nodes", "2", *BARE, "--subnet", subnet, *SSM, status=125)
    (call,) = calls_of(account, "RunInstances")
    assert call.status == 500, "it is refused for capacity alone"
    cards = {
        call.params.get(f"{interface}.NetworkCardIndex", "0"): call.params[f"{interface}.InterfaceType"]
        for interface in call.members("NetworkInterface")
    }
    assert cards == {"0": "efa", "1": "efa-only", "2": "efa-only", "3": "efa-only"}
