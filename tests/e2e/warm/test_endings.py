"""How idle time ends, and who pays for it. These wait for real deadlines, and for AWS's minimum of a minute."""

import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import MODEL, PATIENCE, TRAINING, begin, deadline_of, open_gate, sh, until, wait_until_clean
from e2e.warm.support import EC2, KEEP, PRICED, PRICED_USD_PER_SECOND, idle_instance, wait_for_no_process

pytestmark = pytest.mark.account(kind="light")

SHORT = (*EC2, "--keep", "20s")


def states(machine: lab.Machine) -> list[str]:
    return [state for state, _ in machine.history]


def seconds_billed_to(rrun: Rrun, run: str) -> float:
    return rrun.show(run)["cost_usd"] / PRICED_USD_PER_SECOND


def assert_the_bills_add_up(rrun: Rrun, account: lab.Account) -> None:
    """rrun learns of a start and an end between asking and being answered, so its sum has that much room."""
    wait_until_clean(account)
    wait_for_no_process(rrun)
    (machine,) = account.machines
    billed = sum(seconds_billed_to(rrun, run["id"]) for run in rrun.json("ls"))
    assert billed == pytest.approx(max(machine.billed_seconds(), 60), abs=8)


def test_the_supervisor_ends_it_on_time(rrun: Rrun, account: lab.Account) -> None:
    began = time.time()
    _, machine = idle_instance(rrun, account, *SHORT)
    wait_until_clean(account)
    assert dict(machine.history)["shutting-down"] >= began + 20
    wait_for_no_process(rrun)
    assert (rrun.show()["state"], rrun.show()["cleaned_up"]) == ("succeeded", True)


def test_with_the_laptop_dead_it_terminates_and_never_parks(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", *SHORT, *sh("echo weights >model"))
    rrun.die()
    (machine,) = account.machines
    machine.wait_for("terminated", "stopped", timeout=PATIENCE)
    assert states(machine) == ["pending", "running", "shutting-down", "terminated"]
    assert "TerminateInstances" not in account.actions()

    rrun.run("gc")
    assert account.leftovers() == []
    assert (rrun.show()["state"], rrun.results()) == ("succeeded", MODEL)


@pytest.mark.slow
def test_with_wait_cleanup_no_process_stays_and_the_guard_ends_it(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account, *SHORT, "--wait-cleanup")
    assert rrun.processes() == []
    machine.wait_for("terminated", "stopped", timeout=PATIENCE)
    assert (machine.state, "TerminateInstances" in account.actions()) == ("terminated", False)

    rrun.run("launch", *EC2, "--", "true")
    assert len(account.machines) == 2
    rrun.run("gc")
    wait_until_clean(account)


@pytest.mark.slow
def test_the_taker_outlives_the_idle_time(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account, *EC2, "--keep", "40s")
    old_deadline = deadline_of(machine)
    run, taken = begin(rrun, account, *EC2, *TRAINING)
    assert taken is machine
    until(lambda: time.time() > old_deadline + 5, "the old deadline to pass")
    assert states(machine) == ["pending", "running"]
    open_gate(machine.host)
    assert rrun.run("attach", run).out == "begun\nended\n"


def test_quick_runs_pay_the_minimum_once(rrun: Rrun, account: lab.Account) -> None:
    for options in (KEEP, KEEP, ()):
        rrun.run("launch", *PRICED, *options, "--", "true")
    assert_the_bills_add_up(rrun, account)


@pytest.mark.slow
def test_idle_time_is_billed_to_the_run_that_kept_it(rrun: Rrun, account: lab.Account) -> None:
    first, _ = idle_instance(rrun, account, *PRICED, *KEEP)
    time.sleep(20)
    second, _ = idle_instance(rrun, account, *PRICED, *KEEP)
    time.sleep(45)
    began = time.time()
    rrun.run("launch", *PRICED, "--", "sleep", "5")
    lasted = time.time() - began

    assert_the_bills_add_up(rrun, account)
    assert seconds_billed_to(rrun, first) >= 20
    assert seconds_billed_to(rrun, second) >= 45
    assert 5 <= seconds_billed_to(rrun, "last") <= lasted + 1
