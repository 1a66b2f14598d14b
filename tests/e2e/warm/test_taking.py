"""Which launch takes an idle instance, and what happens when it cannot."""

import time

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.launch import helpers
from e2e.promises.support import (
    MIB,
    MODEL,
    PATIENCE,
    TRAINING,
    Terminal,
    asleep,
    begin,
    deadline_of,
    gate,
    large_result,
    on,
    open_gate,
    sh,
    skip_the_hold,
    until,
    use_keys,
    wait_until_clean,
)
from e2e.warm.support import EC2, KEEP, idle_instance, instance_of, keep, listed, wait_for_no_process

pytestmark = pytest.mark.account(kind="light")


def test_successive_runs_share_one_instance_and_the_last_one_ends_it(rrun: Rrun, account: lab.Account) -> None:
    runs = []
    for number in range(2):
        assert keep(rrun, f"echo {number} | tee result{number}", *EC2).out == f"{number}\n"
        runs.append(rrun.show()["id"])
        assert (rrun.show()["state"], listed(rrun)["state"]) == ("succeeded", "idle")
        assert account.machines[0].launch.tags["rrun:run"] == runs[-1]

    assert helpers.sh(rrun, "echo last; exit 3", *EC2, status=3).out == "last\n"
    wait_until_clean(account)
    wait_for_no_process(rrun)
    assert account.actions().count("RunInstances") == 1
    assert [rrun.results(run) for run in runs] == [{"result0": b"0\n"}, {"result1": b"1\n"}]
    assert [rrun.run("logs", run).out for run in runs] == ["0\n", "1\n"]
    assert [(run["exit_code"], run["cleaned_up"]) for run in rrun.json("ls")] == [(0, True), (0, True), (3, True)]


@pytest.mark.parametrize(
    "other",
    [
        on("c6i.large"),
        (*EC2, "--region", "us-west-2"),
        (*EC2, "--disk", "333G"),
        (*EC2, "--spot"),
        (*EC2, "--ssh-cidr", "198.18.0.0/15"),
    ],
    ids=["type", "region", "disk", "market", "cidr"],
)
def test_a_launch_that_does_not_fit_leaves_it_idle(rrun: Rrun, account: lab.Account, other: tuple[str, ...]) -> None:
    _, machine = idle_instance(rrun, account)
    rrun.run("launch", *other, "--", "true")
    assert instance_of(rrun) != machine.id
    assert account.computing() == [machine.id]

    rrun.run("launch", *EC2, "--", "true")
    assert instance_of(rrun) == machine.id


def test_a_launch_under_another_account_does_not_take_it(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account)
    with lab.account(kind="light") as second:
        rrun.env |= second.env
        rrun.run("launch", *EC2, "--wait-cleanup", "--", "true")
        assert instance_of(rrun) == second.machines[0].id
    assert account.computing() == [machine.id]


def test_renewed_credentials_of_the_same_owner_take_it(rrun: Rrun, account: lab.Account) -> None:
    use_keys(rrun, first := account.temporary_keys(3600))
    _, machine = idle_instance(rrun, account)
    first.expire()
    use_keys(rrun, account.temporary_keys(3600))
    rrun.run("launch", *EC2, "--wait-cleanup", "--", "true")
    assert instance_of(rrun) == machine.id
    assert account.leftovers() == []


def test_a_dry_run_and_a_refused_launch_leave_it_idle(rrun: Rrun, account: lab.Account) -> None:
    run, _ = idle_instance(rrun, account)
    rrun.run("launch", *EC2, "--dry-run", "--", "true")
    rrun.run("launch", *EC2, "--secret", "NOT_SET", "--", "true", status=125)
    assert (listed(rrun)["run"], listed(rrun)["state"]) == (run, "idle")


@pytest.mark.slow
def test_of_racing_launches_one_takes_it(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account)
    racers = [rrun.start("launch", "--detach", *EC2, *sh(f"echo {n} >mine; {gate()}; cat mine")) for n in range(3)]
    runs = [finish(racer).out.strip() for racer in racers]

    assert len(account.machines) == 3
    assert {instance_of(rrun, run) for run in runs} == {each.id for each in account.machines}
    assert machine.state == "running"
    for each in account.machines:
        open_gate(each.host)
    assert [rrun.run("attach", run).out for run in runs] == ["0\n", "1\n", "2\n"]
    wait_until_clean(account)


@pytest.mark.slow
def test_it_is_not_offered_while_its_job_runs_or_its_results_are_on_their_way(rrun: Rrun, account: lab.Account) -> None:
    first = Terminal(rrun, "launch", *EC2, *KEEP, *large_result(16))
    first.wait_for_output("begun")
    run, (machine,) = rrun.show()["id"], account.machines
    rrun.run("launch", *EC2, "--", "true")
    assert instance_of(rrun) != machine.id

    machine.host.slow(100_000)
    open_gate(machine.host)
    first.wait_for_event('"collect"')
    rrun.run("launch", *EC2, "--", "true")
    assert instance_of(rrun) != machine.id

    machine.host.slow(None)
    first.finish()
    assert len(rrun.results(run)["big"]) == 16 * MIB
    assert (listed(rrun)["id"], listed(rrun)["state"]) == (machine.id, "idle")


def test_one_that_has_just_powered_off_gives_way_to_a_fresh_one(rrun: Rrun, account: lab.Account) -> None:
    run, machine = idle_instance(rrun, account)
    with asleep(rrun):
        machine.host.shell("systemctl poweroff")
        machine.wait_for("terminated")
        second = Terminal(rrun, "launch", *EC2, *sh("echo weights >model"))
    second.finish()

    assert instance_of(rrun) == account.machines[1].id
    assert rrun.results() == MODEL
    assert (rrun.show(run)["state"], rrun.show()["attempts"]) == ("succeeded", 1)
    wait_until_clean(account)


def test_one_whose_agent_does_not_confirm_is_ended_and_replaced(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account)
    machine.host.link(up=False)  # AWS goes on showing it as running.
    assert helpers.sh(rrun, "echo fresh", *EC2).out == "fresh\n"
    assert instance_of(rrun) == account.machines[1].id
    wait_until_clean(account)


def test_it_is_taken_after_this_computer_has_restarted(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account)
    rrun.die()
    assert helpers.sh(rrun, "echo again", *EC2).out == "again\n"
    assert account.machines == [machine]
    wait_until_clean(account)


def test_the_taker_gets_a_deadline_of_its_own_and_parks_like_any_run(rrun: Rrun, account: lab.Account) -> None:
    _, machine = idle_instance(rrun, account, *EC2, "--keep", "10h")
    assert deadline_of(machine) > time.time() + 9 * 3600
    run, taken = begin(rrun, account, *EC2, "--max-time", "1h", *TRAINING)
    assert taken is machine
    assert deadline_of(machine) < time.time() + 3600
    assert machine.launch.shutdown_behavior == "stop"

    rrun.die()
    open_gate(machine.host)
    skip_the_hold(machine)
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_cancelling_the_run_that_kept_it_does_not_touch_the_taker(rrun: Rrun, account: lab.Account) -> None:
    keeper, machine = idle_instance(rrun, account)
    taker, _ = begin(rrun, account, *EC2, *TRAINING)
    for words in (("cancel", keeper), ("fetch", keeper), ("down", keeper), ("gc",)):
        rrun.run(*words, status=None)
    open_gate(machine.host)
    assert rrun.run("attach", taker).out == "begun\nended\n"
    assert rrun.results(taker) == MODEL


def test_keep_on_failure_keeps_only_after_a_failure_and_permits_reuse(rrun: Rrun, account: lab.Account) -> None:
    options = (*EC2, "--keep-on-failure", "20m")
    helpers.sh(rrun, "echo clue >trace; exit 4", *options, status=4)
    assert (rrun.show()["state"], listed(rrun)["state"]) == ("failed", "idle")
    assert rrun.results() == {"trace": b"clue\n"}
    assert rrun.run("exec", "last", "--", "cat", "trace").out == "clue\n"

    helpers.sh(rrun, "test ! -e trace", *options)
    (machine,) = account.machines
    machine.wait_for("terminated", timeout=PATIENCE)


def test_a_detached_run_keeps_its_machine_too(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(*EC2, *KEEP, *sh("echo weights >model"))
    rrun.run("wait", run)
    until(lambda: listed(rrun)["state"] == "idle", "an idle machine")
    assert rrun.results() == MODEL


@pytest.mark.parametrize(
    ("words", "named"),
    [(("--keep", "soon"), "soon"), (("--keep", "none"), "--keep"), ((*KEEP, "--nodes", "2"), "node")],
    ids=["no_duration", "for_ever", "many_nodes"],
)
def test_a_bad_keep_is_refused(rrun: Rrun, account: lab.Account, words: tuple[str, ...], named: str) -> None:
    assert named in helpers.refused(rrun, *EC2, *words, "--", "true")
    assert account.machines == []
