"""Limits are shown before the launch, refused if they cannot be kept, and kept on every target."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    on,
    sh,
)

pytestmark = pytest.mark.account(kind="light")


def test_a_job_that_exits_0_on_sigterm_was_still_ended_by_the_limit(rrun: Rrun) -> None:
    job = sh("trap 'exit 0' TERM; sleep 1000 & wait")
    rrun.run("launch", "--max-time", "1s", "--grace", "1h", *job, status=124)


def test_a_limit_that_passes_after_the_job_has_exited_leaves_it_its_status(rrun: Rrun) -> None:
    """What it left behind ignores SIGTERM, and so lives for six more seconds."""
    rrun.run("launch", "--max-time", "5s", *sh("trap '' TERM; sleep 1000 & exit 3"), status=3)


def test_launch_shows_the_worst_case_the_stop_and_how_to_extend(rrun: Rrun, account: lab.Account) -> None:
    options = (*on("p5.48xlarge"), "--max-time", "2h")
    worst = rrun.json("launch", "--dry-run", *options, "--", "true")["worst_cost_usd"]
    assert 2 * 55.04 < worst < 4 * 55.04

    said = rrun.run("launch", *options, "--", "true").err
    before_the_launch = said[: said.index(account.machines[0].id)]
    assert f"Worst case: ${worst:.2f}; the job is stopped after running 2h" in before_the_launch
    assert f"rrun extend {rrun.show()['id']} --max-time" in before_the_launch
    assert "$1.03 a day" in before_the_launch  # a disk of 150 GiB at 600 MiB/s


def test_an_instance_has_a_time_limit_unless_that_is_lifted(rrun: Rrun, account: lab.Account) -> None:
    assert rrun.json("launch", "--dry-run", *on(), "--", "true")["max_time"] == 24 * 3600
    assert "no limit" in rrun.run("launch", "--dry-run", *on(), "--max-time", "none", "--", "true").out


@pytest.mark.parametrize(
    ("instance_type", "cap", "reason"),
    [("p5.48xlarge", "0.90", "at least 60 s"), ("p5.48xlarge", "0", "--max-cost")],
)
def test_a_cap_that_cannot_be_kept_is_refused_before_anything_is_made(
    rrun: Rrun, account: lab.Account, instance_type: str, cap: str, reason: str
) -> None:
    said = rrun.run("launch", *on(instance_type), "--max-cost", cap, "--", "true", status=125).err
    assert "--max-cost" in said
    assert reason in said
    assert not {"CreateSecurityGroup", "RunInstances"} & set(account.actions())


def test_a_cap_is_refused_when_prices_may_not_be_read(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("GetProducts"))
    assert "pricing:GetProducts" in rrun.run("launch", *on(), "--max-cost", "5", "--", "true", status=125).err
    assert account.machines == []
