"""An idle instance is shown, stays under the guard and the budget, and can be ended."""

import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import MODEL, deadline_of, until, wait_until_clean
from e2e.warm.support import (
    EC2,
    KEEP,
    PRICED,
    PRICED_USD_PER_SECOND,
    idle_instance,
    keep,
    listed,
    wait_for_no_process,
)

pytestmark = pytest.mark.account(kind="light")
KEEP_SECONDS = 1200


def test_machines_shows_the_idle_time_left_and_its_cost(rrun: Rrun, account: lab.Account) -> None:
    began = time.time()
    run, machine = idle_instance(rrun, account, *PRICED, *KEEP)
    shown = listed(rrun)
    assert (shown["id"], shown["run"], shown["state"]) == (machine.id, run, "idle")
    assert KEEP_SECONDS - (time.time() - began) - 1 <= shown["idle_seconds_left"] <= KEEP_SECONDS
    assert shown["idle_cost_usd"] == pytest.approx(shown["idle_seconds_left"] * PRICED_USD_PER_SECOND, rel=0.01)
    assert_says(rrun.run("machines").out, machine.id, "idle", "$0.3")
    until(lambda: listed(rrun)["idle_seconds_left"] < shown["idle_seconds_left"], "the time to run down")


def test_the_guard_holds_the_end_of_the_idle_time_and_would_terminate(rrun: Rrun, account: lab.Account) -> None:
    began = time.time()
    _, machine = idle_instance(rrun, account)
    assert began + KEEP_SECONDS - 1 <= deadline_of(machine) <= time.time() + KEEP_SECONDS + 60
    until(lambda: machine.launch.shutdown_behavior == "terminate", "the shutdown behaviour to change")


def test_max_cost_cuts_the_idle_time_short(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account, *PRICED, "--keep", "10h", "--max-cost", "0.5")
    paid_seconds = 0.5 / PRICED_USD_PER_SECOND
    assert deadline_of(machine) <= machine.created_at + paid_seconds
    assert paid_seconds / 2 < listed(rrun)["idle_seconds_left"] < paid_seconds


def test_the_worst_bill_includes_the_idle_time(rrun: Rrun, account: lab.Account) -> None:
    def worst(*options: str) -> float:
        return rrun.json("launch", "--dry-run", *PRICED, "--max-time", "1h", *options, "--", "true")["worst_cost_usd"]

    for option in ("--keep", "--keep-on-failure"):
        assert worst(option, "10h") - worst() == pytest.approx(10 * 3600 * PRICED_USD_PER_SECOND, rel=0.01)


@pytest.mark.parametrize("by", ["run", "instance", "all"])
def test_down_ends_it_and_the_run_keeps_its_outcome(rrun: Rrun, account: lab.Account, by: str) -> None:
    keep(rrun, "echo weights >model", *EC2)
    result = rrun.run("down", {"run": rrun.show()["id"], "instance": account.machines[0].id, "all": "--all"}[by])
    assert account.billing() == []
    assert "lost" not in result.err
    assert (rrun.show()["state"], rrun.show()["exit_code"], rrun.results()) == ("succeeded", 0, MODEL)
    assert rrun.json("machines") == []
    wait_until_clean(account)
    wait_for_no_process(rrun)


def test_commands_on_the_ended_run_return_and_leave_it_idle(rrun: Rrun, account: lab.Account) -> None:
    keep(rrun, "echo done; exit 3", *EC2, status=3)
    assert rrun.run("attach", "last", status=3).out == "done\n"
    rrun.run("wait", "last", status=3)
    assert rrun.run("logs", "-f", "last").out == "done\n"
    rrun.run("gc")
    rrun.die()
    rrun.run("gc")
    assert (listed(rrun)["state"], account.computing()) == ("idle", [account.machines[0].id])


def test_another_computer_sees_it_and_can_end_it(rrun: Rrun, account: lab.Account, other_computer: Rrun) -> None:
    run, machine = idle_instance(rrun, account)
    rrun.die()
    assert (listed(other_computer)["id"], listed(other_computer)["run"]) == (machine.id, run)
    other_computer.run("down", machine.id)
    assert account.billing() == []
