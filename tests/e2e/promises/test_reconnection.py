"""The job outlives its connection, and no byte of its output is lost or repeated."""

import signal

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    CHEAP_TYPE,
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
    signal_all,
    skip_the_hold,
    until,
    use_keys,
)

pytestmark = pytest.mark.account(kind="light")

# Numbers its lines on both streams until the gate opens, and leaves their count.
COUNTING = sh(
    "n=0; until [ -e /dev/shm/go ]; do n=$((n + 1)); echo line $n; echo also $n >&2; sleep 0.1; done; echo $n >count"
)


def count_in_foreground(rrun: Rrun, account: lab.Account, *options: str) -> tuple[Terminal, lab.Machine]:
    terminal = Terminal(rrun, "launch", "--wait-cleanup", *on(), *options, *COUNTING)
    terminal.wait_for_output("line 3\n")
    return terminal, account.machines[0]


def assert_every_line_came_once(rrun: Rrun, terminal: Terminal) -> None:
    done = terminal.finish()
    numbers = range(1, int(rrun.results()["count"]) + 1)
    assert done.out == "".join(f"line {n}\n" for n in numbers)
    assert [line for line in done.err.splitlines() if line.startswith("also")] == [f"also {n}" for n in numbers]


def test_a_silent_link_and_a_new_public_address_are_both_survived(rrun: Rrun, account: lab.Account) -> None:
    terminal, machine = count_in_foreground(rrun, account, "--hold", "1s")
    machine.host.link(up=False)
    terminal.wait_for_event("No connection")
    address = account.change_public_address()
    machine.host.link(up=True)
    terminal.wait_for_event("Connected again")

    (group,) = account.boto("ec2").describe_security_groups(GroupIds=machine.launch.group_ids)["SecurityGroups"]
    assert [r["CidrIp"] for rule in group["IpPermissions"] for r in rule["IpRanges"]] == [f"{address}/32"]
    open_gate(machine.host)
    assert_every_line_came_once(rrun, terminal)
    assert "StartInstances" not in account.actions()
    assert account.leftovers() == []


def test_connections_that_break_again_and_again_are_made_again(rrun: Rrun, account: lab.Account) -> None:
    terminal, machine = count_in_foreground(rrun, account)
    for losses in range(1, 7):
        cut_connections(machine)
        until(lambda losses=losses: terminal.err.count("Connected again") >= losses, "a new connection")
    open_gate(machine.host)
    assert_every_line_came_once(rrun, terminal)


def test_a_laptop_that_sleeps_past_the_hold_wakes_the_instance_itself(rrun: Rrun, account: lab.Account) -> None:
    terminal, machine = count_in_foreground(rrun, account, "--hold", "1s")
    with asleep(rrun):
        cut_connections(machine)
        open_gate(machine.host)
        machine.wait_for("stopped", timeout=PATIENCE)
        account.change_public_address()
    assert_every_line_came_once(rrun, terminal)
    assert machine.launch.type == CHEAP_TYPE
    assert account.leftovers() == []


def test_a_killed_supervisor_is_replaced_by_the_command_that_follows_it(rrun: Rrun, account: lab.Account) -> None:
    terminal, machine = count_in_foreground(rrun, account)
    signal_all(set(rrun.processes()) - {terminal.process.pid}, signal.SIGKILL)
    open_gate(machine.host)
    assert_every_line_came_once(rrun, terminal)
    assert len(account.machines) == 1


def test_renewed_credentials_are_used_by_the_next_call(rrun: Rrun, account: lab.Account) -> None:
    old, new = account.temporary_keys(3600), account.temporary_keys(3600)
    login = rrun.project.parent / "login"
    login.write_text(old.process_output())
    rrun.write("../bin/aws", f"#!/bin/sh\ncat {login}\n", 0o755)
    config = rrun.write("../config", f"[default]\nsso_account_id = {account.id}\nsso_role_name = lab\n")
    rrun.env = {name: value for name, value in rrun.env.items() if name not in account.keys.env}
    rrun.env |= {"AWS_CONFIG_FILE": str(config), "PATH": f"{rrun.project.parent}/bin:{rrun.env['PATH']}"}
    terminal, machine = count_in_foreground(rrun, account)

    old.expire()
    login.write_text(new.process_output())
    open_gate(machine.host)
    assert_every_line_came_once(rrun, terminal)
    assert account.leftovers() == []


def test_with_expired_credentials_results_come_and_the_instance_stops_by_itself(
    rrun: Rrun, account: lab.Account
) -> None:
    keys = account.temporary_keys(3600)
    use_keys(rrun, keys)
    run, machine = begin(rrun, account, *on(), *TRAINING)
    keys.expire()
    open_gate(machine.host)
    assert f"rrun down {machine.id}" in rrun.run("wait", run, status=125).err
    assert rrun.results() == MODEL

    skip_the_hold(machine)
    use_keys(rrun, account.temporary_keys(3600))
    rrun.run("gc")
    assert "StartInstances" not in account.actions()
    assert account.leftovers() == []
    assert rrun.show()["state"] == "succeeded"


def test_fresh_credentials_take_over_from_a_supervisor_whose_own_have_expired(rrun: Rrun, account: lab.Account) -> None:
    keys = account.temporary_keys(3600)
    use_keys(rrun, keys)
    run, machine = begin(rrun, account, *on(), *TRAINING)
    with asleep(rrun):
        cut_connections(machine)
        open_gate(machine.host)
        skip_the_hold(machine)
        keys.expire()

    use_keys(rrun, account.temporary_keys(3600))
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_a_reboot_under_a_client_ends_the_run_with_its_results(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on(), *sh("echo weights >>model; echo begun; sleep 1000"))
    machine.host.shell("systemctl reboot")
    assert "interrupted" in rrun.run("attach", "--wait-cleanup", run, status=125).err
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_an_instance_that_someone_terminates_is_reported_lost(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on(), *TRAINING)
    rrun.die()
    machine.terminate()
    done = rrun.run("attach", "--wait-cleanup", run, status=125)
    assert (done.out, rrun.show()["state"]) == ("begun\n", "lost")
    assert "terminated" in done.err
    assert account.leftovers() == []
