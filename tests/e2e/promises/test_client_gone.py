"""With no client at all, an instance stops billing by itself, and keeps what is worth keeping."""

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
    begin,
    launch_into_a_long_upload,
    on,
    open_gate,
    use_keys,
)

pytestmark = pytest.mark.account(kind="light")

SHORT_HOLD = (*on(), "--hold", "1s")


def dies_while_the_job_runs(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *SHORT_HOLD, *TRAINING)
    rrun.die()


def test_after_the_job_the_instance_parks_and_fetch_collects_and_terminates_it(
    rrun: Rrun, account: lab.Account
) -> None:
    dies_while_the_job_runs(rrun, account)
    open_gate(account.machines[0].host)
    account.machines[0].wait_for("stopped", timeout=PATIENCE)
    assert "StopInstances" not in account.actions()
    assert rrun.show()["state"] == "parked"

    rrun.run("fetch", "--wait-cleanup", "last")
    assert rrun.results() == MODEL
    assert rrun.run("logs", "last").out == "begun\nended\n"
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("succeeded", 0)
    assert account.leftovers() == []


def test_expired_credentials_do_not_keep_the_instance_billing(rrun: Rrun, account: lab.Account) -> None:
    keys = account.temporary_keys(3600)
    use_keys(rrun, keys)
    _, machine = begin(rrun, account, *SHORT_HOLD, *TRAINING)
    keys.expire()
    rrun.die()
    open_gate(machine.host)
    account.machines[0].wait_for("stopped", timeout=PATIENCE)

    use_keys(rrun, account.temporary_keys(3600))
    rrun.run("fetch", "--wait-cleanup", "last")
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_the_time_limit_is_kept(rrun: Rrun, account: lab.Account) -> None:
    rrun.detach(*SHORT_HOLD, "--max-time", "10s", "--grace", "3s", *STUBBORN)
    rrun.die()
    account.machines[0].wait_for("stopped", timeout=PATIENCE)

    assert "--max-time 10s" in rrun.run("attach", "--wait-cleanup", "last", status=124).err
    assert rrun.results() == CHECKPOINT
    assert rrun.show()["state"] == "limit"
    assert account.leftovers() == []


@pytest.mark.slow
def test_before_the_job_the_instance_terminates_and_gc_removes_its_group(rrun: Rrun, account: lab.Account) -> None:
    launch_into_a_long_upload(rrun, account, *on(), "--boot-timeout", "30s", *TRAINING)
    rrun.die()
    account.machines[0].wait_for("terminated", timeout=PATIENCE)
    assert "TerminateInstances" not in account.actions()
    assert len(account.leftovers()) == 1

    rrun.run("gc")
    assert account.leftovers() == []
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("failed", 125)


def test_a_running_job_carries_on_and_attach_resumes_it(rrun: Rrun, account: lab.Account) -> None:
    dies_while_the_job_runs(rrun, account)
    (machine,) = account.machines
    longer_than_any_lease = rrun.show()["seconds"]["startup"] + 40
    time.sleep(max(0, longer_than_any_lease - machine.billed_seconds()))
    assert [state for state, _ in machine.history] == ["pending", "running"]

    open_gate(machine.host)
    assert rrun.run("attach", "--wait-cleanup", "last").out == "begun\nended\n"
    assert rrun.results() == MODEL
    assert account.leftovers() == []
