"""The search for capacity: zones, then alternatives, then regions, and what each refusal rules out."""

import re

import pytest

import lab
from e2e.account.helpers import BARE, asked, calls_of
from e2e.harness import Result, Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import Terminal, until
from lab.aws.catalog import offerings

pytestmark = pytest.mark.account(kind="light")

G_QUOTA = "L-DB2E81BA"


def launch(rrun: Rrun, on: str, *options: str, status: int = 0) -> Result:
    return rrun.run("launch", "--on", on, *BARE, *options, "--", "true", status=status)


def everywhere(instance_type: str, region: str = "us-east-1") -> list[tuple[str, str]]:
    return [(instance_type, zone) for zone in sorted(offerings(region, "availability-zone")[instance_type])]


@pytest.mark.account(capacity={"us-east-1": 0, "us-east-2 g5.xlarge": 0, "us-east-2a": 0})
def test_zones_come_first_then_alternatives_then_regions(rrun: Rrun, account: lab.Account) -> None:
    launch(rrun, "g5.xlarge,g4dn.xlarge", "--region", "us-east-1,us-east-2")
    assert asked(account) == [
        *everywhere("g5.xlarge"),
        *everywhere("g4dn.xlarge"),
        *everywhere("g5.xlarge", "us-east-2"),
        *everywhere("g4dn.xlarge", "us-east-2")[:2],
    ]
    tokens = [call.params["ClientToken"] for call in calls_of(account, "RunInstances")]
    assert len(set(tokens)) == len(tokens)
    record, (machine,) = rrun.show(), account.machines
    assert machine.launch.image.id("us-east-2") == record["instance"]["ami"]
    assert (record["instance"]["type"], record["instance"]["region"]) == ("g4dn.xlarge", "us-east-2")
    assert record["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.1)
    assert account.leftovers() == []


@pytest.mark.account(quotas={f"{G_QUOTA} us-east-1": 0}, capacity={"m6i.large": 0})
def test_a_quota_rules_out_its_types_in_its_region_alone(rrun: Rrun, account: lab.Account) -> None:
    launch(rrun, "g5.xlarge,g4dn.2xlarge,m6i.large", "--region", "us-east-1,us-west-2")
    assert asked(account) == [
        ("g5.xlarge", "us-east-1a"),
        *everywhere("m6i.large"),
        everywhere("g5.xlarge", "us-west-2")[0],
    ]
    assert account.leftovers() == []


@pytest.mark.account(quotas={G_QUOTA: 4})
def test_a_smaller_type_may_still_fit_the_quota(rrun: Rrun, account: lab.Account) -> None:
    launch(rrun, "g5.2xlarge,g5.xlarge")
    assert [instance_type for instance_type, _ in asked(account)] == ["g5.2xlarge", "g5.xlarge"]


@pytest.mark.parametrize(
    ("instance_type", "family", "code", "vcpus"),
    [("g5.2xlarge", "G and VT", "L-3819A6DF", 8), ("p5.48xlarge", "P5", "L-C4BD4855", 192)],
)
def test_the_quota_of_the_spot_market_is_named_as_such(
    rrun: Rrun, account: lab.Account, instance_type: str, family: str, code: str, vcpus: int
) -> None:
    account.settings.quotas = {code: 0}
    said = launch(rrun, instance_type, "--spot", "--wait-for-capacity", "1h", status=125).err
    assert_says(said, f"All {family} Spot Instance Requests", code, "us-east-1", f"{vcpus} vCPUs")
    assert len(asked(account)) == 1
    assert account.leftovers() == []


@pytest.mark.account(quotas={f"{G_QUOTA} us-east-2": 0}, capacity={"us-east-1": 0})
def test_when_all_fail_one_table_says_what_was_tried_and_why(rrun: Rrun, account: lab.Account) -> None:
    account.remove_default_vpc("eu-west-1")
    said = launch(rrun, "g5.xlarge", "--region", "us-east-1,us-east-2,eu-west-1", status=125).err
    _, table = re.split(r"REGION +TYPE +ZONE +WHY", said)
    for _, zone in everywhere("g5.xlarge"):
        assert re.search(rf"us-east-1 +g5\.xlarge +{zone} +InsufficientInstanceCapacity", table)
    assert re.search(rf"us-east-2 +g5\.xlarge .*{G_QUOTA}.*4 vCPUs", table)
    assert re.search(r"eu-west-1 +g5\.xlarge .*default VPC", table)
    assert_says(table, "--wait-for-capacity", "request-service-quota-increase")
    assert rrun.show()["cost_usd"] == 0
    assert account.leftovers() == []


@pytest.mark.parametrize("code", ["UnauthorizedOperation", "InvalidParameterCombination"])
def test_any_other_refusal_ends_the_search(rrun: Rrun, account: lab.Account, code: str) -> None:
    account.faults.append(lab.faults.error("RunInstances", code, times=None))
    launch(rrun, "t3.micro,t3.small", "--region", "us-east-1,us-east-2", "--wait-for-capacity", "1h", status=125)
    assert set(asked(account)) == {("t3.micro", "us-east-1a")}
    assert account.leftovers() == []


@pytest.mark.account(capacity={"us-east-1a": 0})
def test_a_lost_answer_is_asked_for_again_before_the_search_goes_on(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.lose_reply("RunInstances", skip=1))
    launch(rrun, "t3.micro,t3.small")
    assert [zone for _, zone in asked(account)] == ["us-east-1a", "us-east-1b", "us-east-1b"]
    assert len(account.machines) == 1


@pytest.mark.account(dies_pending={"us-east-1a": "Server.InsufficientInstanceCapacity"})
def test_an_instance_that_dies_in_pending_counts_as_a_full_zone(rrun: Rrun, account: lab.Account) -> None:
    launch(rrun, "g5.xlarge")
    assert [machine.launch.zone for machine in account.machines] == ["us-east-1a", "us-east-1b"]
    assert rrun.show()["attempts"] == 1
    assert rrun.show()["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.1)
    assert account.leftovers() == []


@pytest.mark.account(dies_pending={"": "Client.VolumeLimitExceeded"})
def test_one_that_dies_for_another_reason_is_explained(rrun: Rrun, account: lab.Account) -> None:
    assert_says(launch(rrun, "t3.micro", status=125).err, "VolumeLimitExceeded")
    assert len(account.machines) == 1
    assert account.leftovers() == []


@pytest.mark.account(capacity={"": 0})
def test_a_need_falls_back_only_on_fits_of_up_to_twice_the_price(rrun: Rrun, account: lab.Account) -> None:
    launch(rrun, "T4:1,t3.micro", status=125)
    assert list(dict.fromkeys(name for name, _ in asked(account))) == ["g4dn.xlarge", "g4dn.2xlarge", "t3.micro"]


@pytest.mark.account(capacity={"": 0})
class TestWaiting:
    def start(self, rrun: Rrun, account: lab.Account) -> Terminal:
        terminal = Terminal(
            rrun, "launch", "--on", "g5.xlarge", *BARE, "--wait-for-capacity", "1h", "--", "echo", "ran"
        )
        until(lambda: len(calls_of(account, "RunInstances")) > len(everywhere("g5.xlarge")), "a second round")
        return terminal

    def test_it_launches_once_there_is_room(self, rrun: Rrun, account: lab.Account) -> None:
        terminal = self.start(rrun, account)
        account.settings.capacity = {}
        result = terminal.finish()
        assert result.out == "ran\n"
        assert_says(result.err, "Waiting for capacity")
        assert len(account.machines) == len(calls_of(account, "CreateSecurityGroup")) == 1
        assert account.leftovers() == []

    def test_it_can_be_cancelled(self, rrun: Rrun, account: lab.Account) -> None:
        terminal = self.start(rrun, account)
        terminal.process.terminate()
        terminal.finish(130)
        assert account.leftovers() == account.machines == []

    def test_it_ends_with_the_table_and_outlasts_the_boot_timeout(self, rrun: Rrun, account: lab.Account) -> None:
        said = launch(rrun, "g5.xlarge", "--wait-for-capacity", "5s", "--boot-timeout", "1s", status=125).err
        _, table = re.split(r"REGION +TYPE +ZONE +WHY", said)
        assert table.count("InsufficientInstanceCapacity") == len(everywhere("g5.xlarge"))
        calls = calls_of(account, "RunInstances")
        assert calls[-1].at - calls[0].at >= 4
        assert account.leftovers() == []
