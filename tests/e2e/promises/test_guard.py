"""The guard under real systemd and cloud-init."""

import time
from collections.abc import Callable

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    MODEL,
    PATIENCE,
    agents_on,
    begin,
    deadline_of,
    gate,
    on,
    open_gate,
    sh,
    until,
)

ENDLESS = sh("echo weights >model; sync; echo begun; sleep 1000")


def abandon(rrun: Rrun, account: lab.Account, job: tuple[str, ...], hold: str = "1s") -> lab.Machine:
    _, machine = begin(rrun, account, *on(), "--hold", hold, *job)
    rrun.die()
    return machine


def reboot(machine: lab.Machine) -> None:
    machine.host.shell("systemctl --no-block reboot")
    lab.wait_until(lambda: machine.host.boots == 2, PATIENCE, "a second boot")


def is_granted_and_guarded(machine: lab.Machine) -> bool:
    try:
        return machine.host.shell("test -e /run/rrun-granted && systemctl is-active rrun-guard").returncode == 0
    except (RuntimeError, OSError):  # It has no process 1 yet.
        return False


def rebooted(rrun: Rrun, account: lab.Account) -> None:
    reboot(abandon(rrun, account, ENDLESS))


def without_its_agent(rrun: Rrun, account: lab.Account) -> None:
    host = abandon(rrun, account, ENDLESS).host
    host.shell(f"kill -KILL {' '.join(agents_on(host))} $(systemctl show -P MainPID rrun-guard)")


def test_a_reboot_grants_nothing_and_logins_work_up_to_the_deadline(rrun: Rrun, account: lab.Account) -> None:
    machine = abandon(rrun, account, sh(f"echo begun; {gate()}; echo weights >model"), hold="4m")
    open_gate(machine.host)
    until(lambda: not agents_on(machine.host), "the job to end")
    deadline = deadline_of(machine)
    assert deadline < time.time() + 300, "closer than the five minutes in which `shutdown` would refuse logins"

    reboot(machine)
    until(lambda: is_granted_and_guarded(machine), "the boot")
    assert deadline_of(machine) == deadline

    rrun.run("attach", "--wait-cleanup", "last")
    assert rrun.results() == MODEL
    assert "StartInstances" not in account.actions()


@pytest.mark.slow
@pytest.mark.account(disk_mib=300)
def test_a_full_disk_parks_and_can_be_fetched_from(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"echo weights >model; echo begun; {gate()}; echo last words; exit 3")
    host = abandon(rrun, account, job).host
    host.disk.fill()
    open_gate(host)
    until(lambda: not agents_on(host), "the job to end")
    host.disk.fill()
    account.machines[0].wait_for("stopped", timeout=PATIENCE)

    assert rrun.run("attach", "--wait-cleanup", "last", status=3).out == "begun\nlast words\n"
    assert rrun.results() == MODEL
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.parametrize("story", [rebooted, without_its_agent])
def test_a_broken_run_parks_and_keeps_what_the_job_wrote(
    rrun: Rrun, account: lab.Account, story: Callable[..., None]
) -> None:
    story(rrun, account)
    account.machines[0].wait_for("stopped", timeout=PATIENCE)

    done = rrun.run("attach", "--wait-cleanup", "last", status=125)
    assert done.out == "begun\n", "the job is not started again"
    assert "interrupted" in done.err
    assert rrun.results() == MODEL
    assert rrun.show()["state"] == "lost"
    assert account.leftovers() == []
