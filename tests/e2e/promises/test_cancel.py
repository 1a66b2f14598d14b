"""A run can be cancelled at any moment, and then nothing of it goes on."""

import signal

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    CHECKPOINT,
    MODEL,
    STUBBORN,
    TRAINING,
    Terminal,
    begin,
    gate,
    launch_into_a_long_upload,
    on,
    open_gate,
    sh,
)

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.parametrize(
    "action",
    [
        "GetCallerIdentity",
        "CreateSecurityGroup",
        "AuthorizeSecurityGroupIngress",
        "RunInstances",
        "DescribeInstances",
        "ModifyInstanceAttribute",
    ],
)
def test_ctrl_c_during_a_call_to_aws(rrun: Rrun, account: lab.Account, action: str) -> None:
    def press(_: lab.Call) -> None:
        terminal.process.send_signal(signal.SIGINT)

    account.faults.append(lab.faults.callback(action, press, when="after"))
    terminal = Terminal(rrun, "launch", "--wait-cleanup", *on(), *TRAINING)
    terminal.finish(130)
    assert account.leftovers() == []


@pytest.mark.parametrize(
    ("event", "options"),
    [
        pytest.param("Launching", on(), marks=pytest.mark.account(pending_seconds=600), id="pending"),
        pytest.param("Connecting", on(), marks=pytest.mark.account(dark_seconds=600), id="boot"),
        pytest.param(
            "Pulling", (*on()[:2], "--image", "lab/hang"), marks=pytest.mark.account(kind="booted"), id="pull"
        ),
        pytest.param("Running", (*on(), "--setup", "sleep 1000"), id="setup"),
    ],
)
def test_ctrl_c_in_a_phase_of_start_up(rrun: Rrun, account: lab.Account, event: str, options: tuple[str, ...]) -> None:
    terminal = Terminal(rrun, "launch", "--wait-cleanup", *options, *TRAINING)
    terminal.wait_for_event(event)
    lab.wait_until(lambda: account.machines)
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish(130).out == ""
    assert rrun.show()["state"] == "cancelled"
    assert account.leftovers() == []


def test_ctrl_c_during_the_upload(rrun: Rrun, account: lab.Account) -> None:
    terminal = launch_into_a_long_upload(rrun, account, "--wait-cleanup", *on(), *TRAINING)
    terminal.process.send_signal(signal.SIGINT)
    terminal.finish(130)
    assert account.leftovers() == []


@pytest.mark.account(disk_mib=300)
def test_a_job_on_a_full_disk_can_be_reached_and_cancelled(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on(), *sh(f"echo weights >model; echo begun; {gate()}; yes"))
    rrun.die()
    machine.host.disk.fill()
    open_gate(machine.host)
    rrun.run("cancel", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert rrun.show()["state"] == "cancelled"
    assert account.leftovers() == []


def test_sigterm_cancels_a_running_job_and_collects(rrun: Rrun, account: lab.Account) -> None:
    terminal = Terminal(rrun, "launch", "--wait-cleanup", *on(), "--grace", "2s", *STUBBORN)
    terminal.wait_for_output("begun")
    terminal.process.terminate()
    terminal.finish(130)
    assert rrun.results() == CHECKPOINT
    assert account.leftovers() == []
