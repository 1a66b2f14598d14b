"""--max-cost bounds the whole bill. AWS bills at least a minute, so the runs that reach their cap share one wait."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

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
from lab.aws.catalog import GP3_MONTHLY_USD, HOURLY_USD

TYPE = "g5.xlarge"
CAP_USD = 0.02
ALL_IN_HOURLY_USD = HOURLY_USD[TYPE] + 150 * GP3_MONTHLY_USD / 720 + 0.005
PAID_SECONDS = CAP_USD / ALL_IN_HOURLY_USD * 3600  # 70
CAPPED = (*on(TYPE), "--max-cost", str(CAP_USD), "--grace", "3s")


@dataclass
class Case:
    rrun: Rrun
    account: lab.Account
    terminal: Terminal | None = None

    @property
    def machine(self) -> lab.Machine:
        (machine,) = self.account.machines
        return machine


def attended(case: Case) -> None:
    case.terminal = Terminal(case.rrun, "launch", "--wait-cleanup", *CAPPED, *STUBBORN)
    case.terminal.wait_for_output("begun")


def unattended(case: Case) -> None:
    begin(case.rrun, case.account, *CAPPED, *STUBBORN)
    case.rrun.die()


def extended(case: Case) -> None:
    run, _ = begin(case.rrun, case.account, *CAPPED, *TRAINING)
    case.rrun.run("extend", run, "--max-cost", "+1")
    case.rrun.die()


def extended_while_uploading(case: Case) -> None:
    case.terminal = launch_into_a_long_upload(case.rrun, case.account, *CAPPED, "--", "true")
    case.rrun.run("extend", "last", "--max-cost", "+1")


def unreachable(case: Case) -> None:
    case.account.faults.append(
        lab.faults.callback("RunInstances", lambda _: case.account.change_public_address(), when="after")
    )
    terminal = Terminal(case.rrun, "launch", *CAPPED, *TRAINING)
    terminal.wait_for_event("Connecting")
    case.rrun.die()


@pytest.fixture(scope="module")
def cases(new_user: Callable[..., tuple[Rrun, lab.Account]]) -> dict[Callable[[Case], None], Case]:
    made = {
        story: Case(*new_user()) for story in (attended, unattended, extended, extended_while_uploading, unreachable)
    }
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda story: story(made[story]), made))
    return made


def test_the_job_is_warned_of_stopped_and_collected_within_the_cap(cases: dict) -> None:
    case = cases[attended]
    said = case.terminal.finish(124).err
    record = case.rrun.show()
    assert "Worst case: $0.02" in said
    assert f"To allow more: rrun extend {record['id']} --max-cost" in said
    assert f"To give it more: rrun extend {record['id']} --max-cost" in said
    assert "stopped to keep --max-cost $0.02" in said
    assert case.rrun.results() == CHECKPOINT
    assert record["state"] == "limit"
    assert case.machine.billed_seconds() <= PAID_SECONDS
    assert ALL_IN_HOURLY_USD / 60 * 0.999 <= record["cost_usd"] <= CAP_USD
    assert case.account.leftovers() == []


def test_the_cap_is_kept_with_no_client_however_long_the_hold(cases: dict) -> None:
    case = cases[unattended]
    case.machine.wait_for("stopped", timeout=PATIENCE)
    assert case.machine.billed_seconds() <= PAID_SECONDS

    assert "--max-cost" in case.rrun.run("attach", "--wait-cleanup", "last", status=124).err
    assert case.rrun.results() == CHECKPOINT
    assert case.account.leftovers() == []


def test_the_cap_is_kept_by_an_instance_that_was_never_reached(cases: dict) -> None:
    machine = cases[unreachable].machine
    machine.wait_for("terminated", timeout=PATIENCE)
    assert machine.billed_seconds() <= PAID_SECONDS


def test_a_raised_cap_is_known_to_the_machine(cases: dict) -> None:
    case = cases[extended]
    time.sleep(max(0, PAID_SECONDS - case.machine.billed_seconds()))
    assert case.machine.state == "running"

    open_gate(case.machine.host)
    case.rrun.run("wait", "--wait-cleanup", "last")
    assert case.rrun.results() == MODEL
    assert case.rrun.show()["max_cost"] == 1.02


def test_a_cap_that_is_raised_during_start_up_lets_the_job_start(cases: dict) -> None:
    case = cases[extended_while_uploading]
    lab.wait_until(lambda: case.machine.state != "running" or case.machine.billed_seconds() > PAID_SECONDS, PATIENCE)
    assert case.machine.state == "running", case.terminal.err
    case.machine.host.slow(None)
    case.terminal.finish()
