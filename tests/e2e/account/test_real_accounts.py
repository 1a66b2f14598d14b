"""What accounts have that a fresh one in the lab lacks: tight quotas and policies, keys, and AMIs of their own."""

import json
import time

import pytest

import lab
from e2e.account.helpers import BARE, calls_of, let_time_pass
from e2e.dev.support import dev
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_only_read, assert_says, launch_requests, plan, refused, sh
from e2e.promises.support import MODEL, TRAINING, begin, on, open_gate, until, wait_until_clean
from lab.audit import printed_policy
from lab.machine import BY_SPOT

pytestmark = pytest.mark.account(kind="light")

G5 = ("--on", "g5.xlarge", *BARE)
ONE_G5 = {"L-DB2E81BA": 4, "L-3819A6DF": 4}


def hold_the_quota(account: lab.Account, launches: int) -> None:
    """An instance that shuts down takes until so many more launches have been asked for."""
    account.settings.shutting_down_seconds = 600
    account.faults.append(
        lab.faults.callback(
            "RunInstances", lambda _: setattr(account.settings, "shutting_down_seconds", 0), skip=launches
        )
    )


@pytest.mark.account(quotas=ONE_G5, shutting_down_seconds=8)
@pytest.mark.parametrize("market", [(), ("--spot",)], ids=["on demand", "spot"])
def test_a_second_launch_waits_for_the_first_to_leave_the_quota(
    rrun: Rrun, account: lab.Account, market: tuple[str, ...]
) -> None:
    sh(rrun, "pyhton", *on("g5.xlarge"), *market, status=127)
    hold_the_quota(account, 2)
    second = sh(rrun, "echo ran", *G5, *market)
    assert second.out == "ran\n"
    assert_says(second.err, f"Waiting for your earlier instance {account.machines[0].id}")


@pytest.mark.account(quotas=ONE_G5, shutting_down_seconds=600)
def test_a_relaunch_has_a_wait_for_the_quota_of_its_own(rrun: Rrun, account: lab.Account) -> None:
    sh(rrun, "true", *on("g5.xlarge"), "--spot")
    hold_the_quota(account, 1)
    launch = rrun.start("launch", *on("g5.xlarge"), "--spot", *TRAINING)
    until(lambda: "begun" in rrun.run("logs", "last").out, "the job to begin")
    hold_the_quota(account, 1)
    account.machines[1].terminate(BY_SPOT)
    until(lambda: rrun.run("logs", "last").out.count("begun") == 2, "the job to begin again")
    open_gate(account.machines[2].host)
    assert finish(launch).err.count("Waiting for your earlier instance") == 2


@pytest.mark.account(quotas=ONE_G5, shutting_down_seconds=600)
def test_a_wait_for_capacity_is_announced_after_one_for_the_quota(rrun: Rrun, account: lab.Account) -> None:
    sh(rrun, "true", *on("g5.xlarge"))
    hold_the_quota(account, 2)
    account.faults.append(lab.faults.error("RunInstances", "PendingVerification", skip=1))
    said = sh(rrun, "true", *G5, "--wait-for-capacity", "5m").err
    assert_says(said, "Waiting for your earlier instance", "Waiting for capacity")


@pytest.mark.account(quotas=ONE_G5)
def test_a_quota_that_a_running_instance_holds_is_not_waited_for(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *on("g5.xlarge"), *TRAINING)
    assert_says(sh(rrun, "true", *G5, status=125).err, "quota", "request-service-quota-increase")
    assert len(launch_requests(account)) == 2


@pytest.mark.account(quotas=ONE_G5)
def test_a_dev_machine_waits_too_and_a_type_that_can_never_fit_does_not(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *on("g5.xlarge"))
    rrun.run("dev", "--park")
    account.machines[0].wait_for("stopped")
    account.settings.shutting_down_seconds = 600
    sh(rrun, "true", *on("g5.xlarge"))
    assert "Waiting" not in sh(rrun, "true", *on("g5.2xlarge"), status=125).err
    account.faults.append(
        lab.faults.callback("StartInstances", lambda _: setattr(account.settings, "shutting_down_seconds", 0), skip=1)
    )
    assert_says(rrun.run("dev", "--detach").err, f"Waiting for your earlier instance {account.machines[1].id}")


def test_an_instance_that_aws_has_forgotten_settles_under_our_policy(rrun: Rrun, account: lab.Account) -> None:
    account.keys.policy = printed_policy()
    account.faults.append(lab.faults.callback("TerminateInstances", lambda _: rrun.die()))
    sh(rrun, "true", *on(), status=-9)
    (machine,) = account.machines
    machine.wait_for("terminated")
    machine.forgotten = True
    account.boto("ec2").delete_security_group(GroupId=machine.launch.group_ids[0])
    let_time_pass(rrun, account, 7200)
    assert "billing" not in rrun.run("gc").out
    assert [call.status for call in calls_of(account, "TerminateInstances")][-1] == 403
    assert (rrun.show()["cleaned_up"], rrun.json("machines")) == (True, [])


@pytest.mark.account(hidden_seconds=2)
def test_what_is_too_new_to_show_its_tags_is_asked_for_again(rrun: Rrun, account: lab.Account) -> None:
    account.keys.policy = printed_policy()
    account.faults.append(lab.faults.deny("AuthorizeSecurityGroupIngress", times=2))
    assert sh(rrun, "echo ran", *G5).out == "ran\n"
    assert account.leftovers() == []


@pytest.mark.account(customer_key=True, metadata_disabled=True)
def test_the_policy_serves_an_account_with_a_key_of_its_own_and_no_metadata(rrun: Rrun, account: lab.Account) -> None:
    account.keys.policy = json.loads(json.dumps(printed_policy()).replace("kms:CreateGrant", "kms:Other"))
    assert_says(sh(rrun, "true", *G5, status=125).err, "Client.InternalError", "KMS key", "rrun iam-policy")
    account.keys.policy = printed_policy()
    assert sh(rrun, "echo ran", *G5, "--kms-key", "alias/research").out == "ran\n"
    sh(rrun, "true", *G5, "--kms-key", "default")
    asked = [
        [each.get(f"BlockDeviceMapping.1.Ebs.{key}") for key in ("Encrypted", "KmsKeyId")]
        for each in launch_requests(account)
    ]
    assert asked == [[None, None], ["true", "alias/research"], ["true", None]]
    assert account.leftovers() == []


def test_a_region_that_is_being_verified_is_passed_over_or_waited_for(rrun: Rrun, account: lab.Account) -> None:
    def launch(*options: str, status: int = 0) -> str:
        account.faults.append(lab.faults.error("RunInstances", "PendingVerification"))
        return sh(rrun, "true", *G5, *options, status=status).err

    assert_says(launch(status=125), "PendingVerification", "--wait-for-capacity")
    launch("--region", "us-east-1,us-west-2")
    launch("--wait-for-capacity", "1m")
    assert [machine.launch.region for machine in account.machines] == ["us-west-2", "us-east-1"]


@pytest.mark.account(blocks_public_access=True)
def test_a_vpc_that_blocks_public_access_is_refused(rrun: Rrun, account: lab.Account) -> None:
    assert_says(refused(rrun, *G5, "--", "true"), "Block Public Access", "--tunnel")
    assert_only_read(account)


@pytest.mark.parametrize(("image", "more_usd"), [("workstation", 500 * 0.08 / 720), ("rhel", 0.06)])
def test_an_amis_volumes_and_licence_are_billed_and_nothing_stays(
    rrun: Rrun, account: lab.Account, image: str, more_usd: float
) -> None:
    options = (*on(), "--ami", account.image_id(image))
    assert plan(rrun, *options)["hourly_usd"] == pytest.approx(plan(rrun, *on())["hourly_usd"] + more_usd, abs=1e-5)
    sh(rrun, "true", *options, "--wait-cleanup")
    assert account.leftovers() == []
    assert rrun.show()["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.02)


def test_a_marketplace_fee_is_said_to_be_missing(rrun: Rrun, account: lab.Account) -> None:
    said = rrun.run("launch", "--dry-run", *on(), "--ami", account.image_id("marketplace"), "--", "true").err
    assert_says(said, "warning", "Marketplace", "in no price")


def test_a_t_type_is_not_slowed_by_a_cap_and_its_surcharge_is_billed(rrun: Rrun, account: lab.Account) -> None:
    """The job makes the kernel's count say that it has kept a processor busy for two hours."""
    count = "/sys/fs/cgroup/cpu.stat"
    account.add_file(count, "usage_usec 1000000\n", 0o666)
    options = (*on("t3.micro"), "--max-cost", "0.2")
    run, machine = begin(rrun, account, *options, *TRAINING)
    assert "CreditSpecification.CpuCredits" not in machine.launch.request
    assert_says(rrun.run("extend", run, "--max-cost", "0.244").err, "stopped 1h4")  # two hours at $0.122
    machine.host.write(count, "usage_usec 7201000000\n")
    time.sleep(2.5)
    open_gate(machine.host)
    rrun.run("wait", run)
    assert rrun.show()["cost_usd"] == pytest.approx(account.meter().total_usd + 0.1, abs=0.001)
    assert rrun.json("cost")[0]["compute_usd"] > 0.099


def test_a_capped_spot_run_can_spend_its_cap(rrun: Rrun, account: lab.Account) -> None:
    def launch(*limits: str) -> tuple[str, str | None]:
        said = sh(rrun, "true", *G5, "--spot", *limits).err
        return said, launch_requests(account)[-1].get("InstanceMarketOptions.SpotOptions.MaxPrice")

    said, limit = launch("--max-cost", "3")
    assert limit == f"{1.1 * 0.3018:.6f}"
    assert_says(said, "stopped 7h5", "passes $0.332/h")  # and 2h36m at the price on demand
    assert float(launch("--max-cost", "3", "--max-time", "3h")[1]) == pytest.approx(0.61, abs=0.01)
    assert launch("--max-cost", "30", "--max-time", "3h")[1] is None
    assert launch()[1] is None


@pytest.mark.parametrize(("cap", "limit"), [("3.1", f"{2.2 * 0.3018:.6f}"), ("none", None)])
def test_a_relaunch_sets_its_limit_afresh(rrun: Rrun, account: lab.Account, cap: str, limit: str | None) -> None:
    run, machine = begin(rrun, account, *on("g5.xlarge"), "--spot", "--max-cost", "3", *TRAINING)
    rrun.run("extend", run, "--max-cost", cap)
    account.settings.price_factors = {"spot": 2}
    machine.vanish()
    lab.wait_until(lambda: rrun.run("logs", run).out.count("begun") == 2, 120)
    assert launch_requests(account)[-1].get("InstanceMarketOptions.SpotOptions.MaxPrice") == limit
    open_gate(account.machines[-1].host)
    rrun.run("wait", run)
    assert rrun.results() == MODEL
    wait_until_clean(account)
