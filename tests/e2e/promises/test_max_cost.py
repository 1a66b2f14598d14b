"""--max-cost bounds the whole bill. AWS bills at least a minute, so no cap is reached sooner."""

import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    CHECKPOINT,
    MODEL,
    PATIENCE,
    STUBBORN,
    TRAINING,
    Terminal,
    begin,
    launch_into_a_long_upload,
    on,
    open_gate,
)
from lab.aws.catalog import GP3_MONTHLY_USD, HOURLY_USD, MIBPS_MONTHLY_USD

pytestmark = pytest.mark.account(kind="light")

TYPE = "g5.xlarge"
CAP_USD = 0.02
ALL_IN_HOURLY_USD = HOURLY_USD[TYPE] + (150 * GP3_MONTHLY_USD + 292 * MIBPS_MONTHLY_USD) / 720 + 0.005
PAID_SECONDS = CAP_USD / ALL_IN_HOURLY_USD * 3600  # 70
CAPPED = (*on(TYPE), "--max-cost", str(CAP_USD), "--grace", "3s")


def test_the_job_is_warned_of_stopped_and_collected_within_the_cap(rrun: Rrun, account: lab.Account) -> None:
    terminal = Terminal(rrun, "launch", "--wait-cleanup", *CAPPED, *STUBBORN)
    terminal.wait_for_output("begun")
    said = terminal.finish(124).err
    record = rrun.show()
    assert "Worst case: $0.02" in said
    assert f"To allow more: rrun extend {record['id']} --max-cost" in said
    assert f"To give it more: rrun extend {record['id']} --max-cost" in said
    assert "stopped to stay within --max-cost $0.02" in said
    assert rrun.results() == CHECKPOINT
    assert record["state"] == "limit"
    (machine,) = account.machines
    assert machine.billed_seconds() <= PAID_SECONDS
    assert ALL_IN_HOURLY_USD / 60 * 0.999 <= record["cost_usd"] <= CAP_USD
    assert account.leftovers() == []


def test_the_cap_is_kept_with_no_client_however_long_the_hold(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *CAPPED, *STUBBORN)
    rrun.die()
    (machine,) = account.machines
    machine.wait_for("stopped", timeout=PATIENCE)
    assert machine.billed_seconds() <= PAID_SECONDS

    assert "--max-cost" in rrun.run("attach", "--wait-cleanup", "last", status=124).err
    assert rrun.results() == CHECKPOINT
    assert account.leftovers() == []


def test_the_cap_is_kept_by_an_instance_that_was_never_reached(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.callback("RunInstances", lambda _: account.change_public_address(), when="after"))
    terminal = Terminal(rrun, "launch", *CAPPED, *TRAINING)
    terminal.wait_for_event("Connecting")
    rrun.die()
    (machine,) = account.machines
    machine.wait_for("terminated", timeout=PATIENCE)
    assert machine.billed_seconds() <= PAID_SECONDS


@pytest.mark.slow
def test_a_raised_cap_is_known_to_the_machine(rrun: Rrun, account: lab.Account) -> None:
    run, _ = begin(rrun, account, *CAPPED, *TRAINING)
    rrun.run("extend", run, "--max-cost", "+1")
    rrun.die()
    (machine,) = account.machines
    time.sleep(max(0, PAID_SECONDS - machine.billed_seconds()))
    assert machine.state == "running"

    open_gate(machine.host)
    rrun.run("wait", "--wait-cleanup", "last")
    assert rrun.results() == MODEL
    assert rrun.show()["max_cost"] == 1.02


@pytest.mark.slow
def test_a_cap_that_is_raised_during_start_up_lets_the_job_start(rrun: Rrun, account: lab.Account) -> None:
    terminal = launch_into_a_long_upload(rrun, account, *CAPPED, "--", "true")
    rrun.run("extend", "last", "--max-cost", "+1")
    (machine,) = account.machines
    lab.wait_until(lambda: machine.state != "running" or machine.billed_seconds() > PAID_SECONDS, PATIENCE)
    assert machine.state == "running", terminal.err
    machine.host.slow(None)
    terminal.finish()
