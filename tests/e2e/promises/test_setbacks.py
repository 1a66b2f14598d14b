"""Trouble that passes is waited out, and ends no run. Each call to AWS is retried for a minute first."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import (
    MODEL,
    PATIENCE,
    TRAINING,
    Terminal,
    asleep,
    begin,
    cut_connections,
    on,
    open_gate,
    sh,
    until,
    use_keys,
)
from e2e.series.support import members, states, supervisors, write_stages
from e2e.spot.support import NOTICE_SECONDS, SPOT, attempts, end

pytestmark = pytest.mark.account(kind="light")

RESUMES = attempts("echo saved >state", "cat state")


def wait_for_setback(rrun: Rrun, text: str) -> None:
    until(lambda: text in (rrun.show()["error"] or ""), f"show to name {text}")


@pytest.mark.slow
def test_a_relaunch_outlasts_throttling(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *SPOT, *RESUMES)
    account.faults.append(lab.faults.throttle("CreateSecurityGroup", times=None))
    machine.reclaim(NOTICE_SECONDS)
    wait_for_setback(rrun, "RequestLimitExceeded")
    account.faults.clear()
    result = rrun.run("attach", "--wait-cleanup", "last")
    assert result.out == "begun\nsaved\n"
    assert_says(result.err, "trying again", "RequestLimitExceeded")
    assert (rrun.show()["error"], account.leftovers()) == (None, [])


@pytest.mark.slow
def test_a_relaunch_outlasts_an_expired_login_and_another_launch(rrun: Rrun, account: lab.Account) -> None:
    use_keys(rrun, keys := account.temporary_keys(3600))
    run, machine = begin(rrun, account, *SPOT, *RESUMES)
    account.faults.append(lab.faults.callback("TerminateInstances", lambda _: keys.expire(), when="after"))
    machine.reclaim(NOTICE_SECONDS)
    wait_for_setback(rrun, "xpired")
    rrun.die()

    use_keys(rrun, account.temporary_keys(3600))
    rrun.run("launch", "--wait-cleanup", "--", "true")
    rrun.run("gc")
    assert rrun.run("attach", "--wait-cleanup", run).out == "begun\nsaved\n"
    assert account.leftovers() == []


def test_a_relaunch_whose_instance_gave_up_waiting_costs_no_retry(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *SPOT, "--retries", "1", *RESUMES)
    account.faults.append(
        lab.faults.callback("DescribeInstances", lambda _: len(account.machines) == 2 and rrun.die(), times=None)
    )
    machine.reclaim(NOTICE_SECONDS)
    until(lambda: len(account.machines) == 2 and not rrun.processes(), "the laptop to die")
    account.faults.clear()
    account.machines[1].terminate()
    assert end(rrun, account) == "begun\nsaved\n"
    assert (rrun.show()["attempts"], len(account.machines)) == (2, 3)


@pytest.mark.slow
def test_a_wait_can_be_cancelled(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.throttle("AuthorizeSecurityGroupIngress", times=None))
    terminal = Terminal(rrun, "launch", *on(), "--wait-cleanup", "--", "true")
    terminal.wait_for_event("trying again")
    rrun.run("cancel", "last")
    terminal.finish(130)
    assert (account.machines, account.leftovers()) == ([], [])


@pytest.mark.slow
def test_a_termination_is_tried_until_it_works(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.throttle("TerminateInstances", times=None))
    assert "may still be billing" in rrun.run("launch", *on(), "--", "true", status=125).err
    account.faults.clear()
    account.machines[0].wait_for("terminated", timeout=PATIENCE)
    until(lambda: rrun.show()["cleaned_up"], "the clean-up")


@pytest.mark.slow
def test_a_pipeline_waits_for_aws_between_two_stages(rrun: Rrun, account: lab.Account) -> None:
    go = rrun.project.with_name("go")
    write_stages(
        rrun,
        one=f"until [ -e {go} ]; do sleep 0.1; done",
        two={"on": "m6i.large", "image": "none", "command": "echo weights >model"},
    )
    run = rrun.detach()
    account.faults.append(lab.faults.throttle("Describe*", times=None))
    go.touch()
    wait_for_setback(rrun, "RequestLimitExceeded")
    account.faults.clear()
    until(lambda: rrun.show()["state"] == "succeeded", "the pipeline to go on by itself")
    assert rrun.results(run) == {"two/model": b"weights\n"}


@pytest.mark.slow
def test_a_pipeline_waits_for_a_host_that_it_has_reached_before(rrun: Rrun, sealed_lab: None) -> None:
    with lab.SshHost(docker=False) as host:
        go = rrun.project.with_name("go")
        remote = {"on": f"ssh://{host.alias}", "command": "true"}
        write_stages(rrun, one=remote, two=f"until [ -e {go} ]; do sleep 0.1; done", three=remote)
        run = rrun.detach()
        until(lambda: states(rrun)[1] == "running", "the second stage")
        host.host.link(up=False)
        go.touch()
        wait_for_setback(rrun, "cannot connect")
        host.host.link(up=True)
        rrun.run("wait", "--wait-cleanup", run)


def park_with_expired_keys(rrun: Rrun, account: lab.Account, *words: str) -> str:
    use_keys(rrun, keys := account.temporary_keys(3600))
    run = rrun.detach(*on(), *words)
    until(lambda: states(rrun) == ["running"], "the job")
    rrun.wait_for_output("begun", members(rrun)[0]["id"])
    (machine,) = account.machines
    with asleep(rrun):
        cut_connections(machine)
        open_gate(machine.host)
        machine.host.shell("until find /home/ubuntu/.rrun -name reclaimed | grep -q .; do sleep 0.1; done; sleep 1")
        machine.stop()
        machine.wait_for("stopped")
        keys.expire()
    wait_for_setback(rrun, "xpired")
    assert supervisors(rrun, run)
    use_keys(rrun, account.temporary_keys(3600))
    return run


@pytest.mark.slow
def test_fresh_keys_reach_the_instance_of_a_sweep(rrun: Rrun, account: lab.Account) -> None:
    run = park_with_expired_keys(rrun, account, "--matrix", "n=1", "--env", "N={n}", *TRAINING)
    rrun.run("attach", "--wait-cleanup", run)
    assert (rrun.results(run), account.leftovers()) == ({"trial-1/model": MODEL["model"]}, [])


def test_fresh_keys_reach_a_stage(rrun: Rrun, account: lab.Account) -> None:
    write_stages(rrun, train=TRAINING[-1])
    run = park_with_expired_keys(rrun, account)
    rrun.run("cancel", "--wait-cleanup", run)
    assert (rrun.results(run), account.leftovers()) == ({"train/model": MODEL["model"]}, [])


@pytest.mark.slow
def test_a_kept_machine_that_another_computer_has_ended_is_replaced(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", *on(), "--keep", "5m", "--", "true")
    Rrun(rrun.project.with_name("other"), account).run("down", "--all", "--wait-cleanup")
    rrun.run("launch", *on(), "--wait-cleanup", *sh("echo weights >model"))
    assert (rrun.results(), len(account.machines), account.leftovers()) == (MODEL, 2, [])
