"""`rrun doctor` on an AWS account: each line a tick or a cure, and nothing created."""

import json

import pytest

import lab
from e2e.account.helpers import calls_of, forget, only_programs
from e2e.harness import Rrun
from e2e.launch.helpers import READ_ONLY_ACTIONS, assert_says

CHECKS = {"credentials", "clock", "ssh", "plan", "network", "permissions", "quota"}


def failed(rrun: Rrun, *options: str) -> dict[str, str]:
    """The finding and cure of each check that failed."""
    checks = json.loads(rrun.run("doctor", "--json", "--on", "g5.xlarge", *options, status=125).stdout)
    assert all(check["passed"] or check["cure"] for check in checks)
    return {check["name"]: f"{check['finding']} {check['cure']}" for check in checks if not check["passed"]}


def test_a_sound_account_passes_every_check_with_dry_runs_alone(rrun: Rrun, account: lab.Account) -> None:
    checks = rrun.json("doctor", "--on", "g5.xlarge")
    assert {check["name"] for check in checks if check["passed"]} == CHECKS
    assert_says(rrun.run("doctor", "--on", "g5.xlarge").out, account.keys.arn, *CHECKS)
    changes = [call for call in account.calls if not call.action.startswith(READ_ONLY_ACTIONS)]
    assert {(call.action, call.status) for call in changes} == {("RunInstances", 412), ("CreateSecurityGroup", 412)}


def test_with_no_target_aws_is_checked_only_if_there_are_credentials(rrun: Rrun, account: lab.Account) -> None:
    assert {check["name"] for check in rrun.json("doctor")} > CHECKS
    forget(rrun)
    assert "credentials" not in {check["name"] for check in rrun.json("doctor")}


def test_missing_credentials(rrun: Rrun, account: lab.Account) -> None:
    forget(rrun)
    assert_says(failed(rrun)["credentials"], "aws configure")


@pytest.mark.account(clock_offset_seconds=1200)
def test_a_wrong_clock(rrun: Rrun, account: lab.Account) -> None:
    assert_says(failed(rrun)["clock"], "behind")


def test_no_ssh(rrun: Rrun, account: lab.Account) -> None:
    (only_programs(rrun) / "ssh").unlink()
    assert failed(rrun).keys() == {"ssh"}


@pytest.mark.parametrize("action", ["RunInstances", "CreateSecurityGroup"])
def test_a_missing_permission(rrun: Rrun, account: lab.Account, action: str) -> None:
    account.faults.append(lab.faults.deny(action))
    ((name, text),) = failed(rrun).items()
    assert name == "permissions"
    assert_says(text, f"ec2:{action}", "iam-policy")


def test_no_way_in(rrun: Rrun, account: lab.Account) -> None:
    assert_says(failed(rrun, "--subnet", account.add_subnet(routed=False))["plan"], "no route to the internet")
    account.remove_default_vpc()
    assert_says(failed(rrun)["plan"], "default VPC", "--subnet")


@pytest.mark.account(quotas={"L-DB2E81BA": 4, "L-3819A6DF": 3})
def test_the_quota_is_that_of_the_type_and_market(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("doctor", "--on", "g5.xlarge")
    ((name, text),) = failed(rrun, "--spot").items()
    assert name == "quota"
    assert_says(text, "L-3819A6DF", "request-service-quota-increase")
    assert calls_of(account, "RunInstances")[-1].params["InstanceMarketOptions.MarketType"] == "spot"


def test_a_quota_that_may_not_be_read_is_no_failure(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(denial := lab.faults.deny("GetServiceQuota"))
    rrun.run("doctor", "--on", "g5.xlarge")
    assert denial.hits
