"""Nothing starts or keeps a paid machine past its cap or its idle time without a command. The limits are real."""

import subprocess

import pytest

import lab
from e2e.dev.support import EC2, FOLDER, dev, there, wait_until_parked
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import (
    MODEL,
    PATIENCE,
    TRAINING,
    asleep,
    begin,
    cut_connections,
    large_result,
    on,
    open_gate,
    skip_the_hold,
    small_disk,
    until,
)
from e2e.series.support import members
from lab.aws.images import IMAGES

pytestmark = pytest.mark.account(kind="light")

CAP_USD = 0.45  # 74 s of a type that has no cheap form with that AMI
NO_CHEAP_FORM = (*on("p4d.24xlarge"), "--ami", IMAGES["marketplace"].id("us-east-1"))
CAPPED = (*NO_CHEAP_FORM, "--max-cost", str(CAP_USD), "--grace", "1s")


def assert_stays_parked(rrun: Rrun, account: lab.Account) -> None:
    account.machines[0].wait_for("stopped", timeout=PATIENCE)
    until(lambda: not rrun.processes(), "all supervisors to give up")
    assert "StartInstances" not in account.actions()


def park_behind_its_back(rrun: Rrun, machine: lab.Machine) -> None:
    with asleep(rrun):
        cut_connections(machine)
        open_gate(machine.host)
        skip_the_hold(machine)


@pytest.mark.slow
def test_a_sweep_does_not_restart_what_its_cap_has_parked(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(*CAPPED, "--matrix", "n=1", "--env", "N={n}", *large_result(16))
    until(lambda: members(rrun)[0]["state"] == "running", "the trial")
    rrun.wait_for_output("begun", members(rrun)[0]["id"])
    (machine,) = account.machines
    machine.host.slow(100_000)
    open_gate(machine.host)
    assert_stays_parked(rrun, account)
    assert account.meter().total_usd <= CAP_USD
    assert "--max-cost" in rrun.show(run)["error"]

    account.faults.append(lab.faults.callback("StartInstances", lambda _: machine.host.slow(None), when="after"))
    rrun.run("fetch", run)
    assert rrun.results(run).keys() == {"trial-1/big"}
    assert account.billing() == []


@pytest.mark.slow
def test_a_run_that_its_cap_parks_while_the_link_is_down_stays_parked(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *CAPPED, *TRAINING)
    with asleep(rrun):
        cut_connections(machine)
        open_gate(machine.host)
        machine.wait_for("stopped", timeout=PATIENCE)
    assert_stays_parked(rrun, account)
    assert account.meter().total_usd <= CAP_USD
    rrun.run("fetch", run)
    assert rrun.results() == MODEL


def test_the_full_price_is_not_paid_unasked_when_the_cheap_type_is_refused(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on("g5.xlarge"), "--max-cost", "0.05", *TRAINING)
    account.faults.append(refusal := lab.faults.error("StartInstances", "InsufficientInstanceCapacity"))
    park_behind_its_back(rrun, machine)
    until(lambda: not rrun.processes(), "the supervisor to give up")
    assert (len(refusal.hits), account.actions().count("StartInstances"), machine.state) == (1, 1, "stopped")
    assert_says(rrun.show()["cure"], f"rrun fetch {run}")


def test_what_the_cap_still_pays_for_is_collected_unasked(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *NO_CHEAP_FORM, "--max-cost", "20", *TRAINING)
    park_behind_its_back(rrun, machine)
    machine.wait_for("terminated", timeout=PATIENCE)
    assert rrun.results() == MODEL


def test_a_dev_machine_that_has_parked_by_itself_waits_for_a_command(rrun: Rrun, account: lab.Account) -> None:
    run = dev(rrun, *EC2)
    (machine,) = account.machines
    with asleep(rrun):
        cut_connections(machine)
        machine.host.shell(f"runuser -u ubuntu -- sh -c 'echo cells >{FOLDER}/a.ipynb'")
        machine.stop()
        machine.wait_for("stopped")
    assert_stays_parked(rrun, account)
    rrun.run("fetch", run)
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"


def test_a_dev_machine_parks_although_a_file_cannot_come_back(rrun: Rrun, account: lab.Account) -> None:
    with small_disk(rrun.project.with_name("small"), 4) as rrun.project:
        rrun.write("train.py")
        run = dev(rrun, *EC2, "--idle-timeout", "10s")
        there(rrun, "head -c 6000000 /dev/urandom >big.pt; echo fits >small")
        wait_until_parked(rrun, account.machines[0])
        assert {path.name for path in rrun.project.iterdir()} == {"train.py", "small"}
        until(lambda: rrun.show()["error"], "the reason")
        assert_says(rrun.show()["error"], "big.pt", "no room")

        subprocess.run(["mount", "-o", "remount,size=16m", rrun.project], check=True)
        rrun.run("cancel", run)
        assert (rrun.project / "big.pt").stat().st_size == 6_000_000


def test_a_local_log_does_not_keep_a_dev_machine_up(rrun: Rrun, account: lab.Account) -> None:
    with subprocess.Popen(["sh", "-c", "while :; do echo step; sleep 0.1; done >local.out"], cwd=rrun.project) as log:
        try:
            dev(rrun, *EC2, "--idle-timeout", "10s")
            wait_until_parked(rrun, account.machines[0])
        finally:
            log.kill()
    assert rrun.show()["error"] is None
