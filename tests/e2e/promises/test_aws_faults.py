"""AWS answers late, wrongly or not at all, and still one instance is launched and that one is ended."""

import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import MODEL, PATIENCE, on, sh, until, wait_until_clean

pytestmark = pytest.mark.account(kind="light")
JOB = (*on(), *sh("echo weights >model"))


def calls_of(account: lab.Account, action: str) -> list[lab.Call]:
    return [call for call in account.calls if call.action == action]


@pytest.mark.account(hidden_seconds=3, page_size=1, empty_pages=True)
def test_lost_replies_hidden_resources_and_short_pages_launch_once(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.lose_reply("CreateSecurityGroup"))
    lost = lab.faults.lose_reply("RunInstances", times=3)
    account.faults.append(lost)
    rrun.run("launch", "--wait-cleanup", *JOB)
    assert len(lost.hits) == 3
    assert len({call.params["ClientToken"] for call in calls_of(account, "RunInstances")}) == 1
    assert len(account.machines) == 1
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_errors_are_retried_moved_on_from_or_final_by_their_code(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.throttle("RunInstances", times=2))
    account.faults.append(lab.faults.error("RunInstances", "InsufficientInstanceCapacity"))
    account.faults.append(lab.faults.deny("RunInstances"))
    assert "allow ec2:RunInstances" in rrun.run("launch", "--wait-cleanup", *JOB, status=125).err
    subnets = [next(v for k, v in call.params.items() if "Subnet" in k) for call in calls_of(account, "RunInstances")]
    assert subnets[0] == subnets[1] == subnets[2] != subnets[3]
    assert len(set(subnets)) == 2  # a denial is tried again in place, as the group may not show its tags yet
    assert (rrun.show()["state"], rrun.show()["job_exit_code"]) == ("failed", None)
    assert account.leftovers() == []


@pytest.mark.account(hidden_seconds=10)
def test_gc_right_after_a_kill_ends_an_instance_that_aws_still_hides(rrun: Rrun, account: lab.Account) -> None:
    def die_once_launched(_: lab.Call) -> None:
        if account.machines and not killed:
            killed.append(True)
            rrun.die()

    killed = []
    account.faults.append(lab.faults.callback("RunInstances", die_once_launched, when="after", times=None))
    rrun.run("launch", *JOB, status=-9)
    rrun.run("gc")
    (machine,) = account.machines
    assert rrun.show()["instance"]["id"] == machine.id
    assert account.leftovers() == []


def test_an_unconfirmed_termination_gives_the_id_the_region_and_the_command(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("TerminateInstances"))
    said = rrun.run("launch", *JOB, status=125).err
    (machine,) = account.machines
    assert f"aws ec2 terminate-instances --region us-east-1 --instance-ids {machine.id}" in said
    assert f"rrun down {machine.id}" in said
    assert "Terminated" not in said
    assert rrun.results() == MODEL
    assert f"{machine.id} of run {rrun.show()['id']} may still be billing" in rrun.run("ls").err
    assert machine.id in rrun.run("gc", status=125).err

    account.faults.clear()
    assert f"Terminated {machine.id}" in rrun.run("down", "--wait-cleanup", machine.id).err
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("succeeded", 0)
    assert account.leftovers() == []


@pytest.mark.account(shutting_down_seconds=600)
def test_rrun_returns_at_shutting_down_and_the_group_goes_afterwards(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", *JOB)
    assert account.machines[0].state == "shutting-down"
    assert len(account.leftovers()) == 1
    assert rrun.json("machines") == []

    account.settings.shutting_down_seconds = 0
    wait_until_clean(account)
    until(lambda: not rrun.processes(), "the supervisor to end")
    assert rrun.show()["cleaned_up"]


@pytest.mark.slow
def test_a_group_that_is_still_in_use_does_not_hinder_a_run_of_the_same_name(rrun: Rrun, account: lab.Account) -> None:
    in_use = lab.faults.error("DeleteSecurityGroup", "DependencyViolation", times=None)
    account.faults.append(in_use)
    for _ in range(2):
        rrun.run("launch", "--name", "same", *JOB)
        assert rrun.results("same") == MODEL
    assert len(account.leftovers()) == 2

    lab.wait_until(lambda: in_use.hits and time.time() > in_use.hits[0].at + 30, PATIENCE)
    account.faults.clear()
    wait_until_clean(account)
