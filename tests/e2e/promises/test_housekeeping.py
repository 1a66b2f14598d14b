"""`machines`, `down` and `gc` find all that is ours, with or without a ledger, and touch nothing else."""

import shutil

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import MODEL, TRAINING, Terminal, begin, on, open_gate, park, until, wait_until_clean
from lab.by_hand import Instance

pytestmark = pytest.mark.account(kind="light")


def listed(rrun: Rrun, *options: str) -> dict[str, bool]:
    return {machine["id"]: machine["in_ledger"] for machine in rrun.json("machines", *options)}


def leave_a_group_behind(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("DeleteSecurityGroup"))
    rrun.run("launch", *on(), "--", "true")
    until(lambda: not rrun.processes(), "the supervisor to give up")
    account.faults.clear()
    assert len(account.leftovers()) == 1


@pytest.mark.account(page_size=1, empty_pages=True)
def test_with_the_state_folder_deleted_ours_is_found_by_tag_and_theirs_is_untouched(
    rrun: Rrun, account: lab.Account, colleague: Rrun
) -> None:
    theirs_run, theirs = begin(colleague, account, *on(), *TRAINING)
    foreign = Instance(
        account, TagSpecifications=[{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": "rrun project"}]}]
    )
    not_ours = set(account.leftovers())
    run, ours = begin(rrun, account, *on(), *TRAINING)
    assert listed(rrun) == {ours.id: True}
    shutil.rmtree(rrun.home)

    assert listed(rrun) == {ours.id: False}
    assert [item["id"] for item in rrun.json("gc")["kept"]] == [ours.id]
    assert ours.state == "running"
    for reference in (theirs.id, theirs_run, foreign.id):
        rrun.run("down", reference, status=125)

    assert run in rrun.run("down", "--wait-cleanup", ours.id).err
    rrun.run("down", "--all", "--all-regions")
    rrun.run("gc", "--all-regions")
    assert set(account.leftovers()) == not_ours
    open_gate(theirs.host)
    colleague.run("wait", theirs_run)
    assert colleague.results() == MODEL


def test_all_regions_finds_and_ends_machines_from_a_new_laptop(
    rrun: Rrun, account: lab.Account, other_computer: Rrun
) -> None:
    _, near = park(rrun, account)
    _, far = begin(rrun, account, *on(), "--region", "ap-northeast-1", *TRAINING)
    rrun.die()
    assert listed(rrun) == {near.id: True, far.id: True}
    assert listed(other_computer) == {near.id: False}
    assert listed(other_computer, "--all-regions") == {near.id: False, far.id: False}
    assert {item["id"] for item in other_computer.json("gc", "--all-regions")["kept"]} == {near.id, far.id}
    assert account.billing() == [near.id, far.id]

    other_computer.run("down", "--all", "--all-regions", "--wait-cleanup")
    assert account.leftovers() == []
    assert rrun.json("gc")["failed"] == []
    assert [(run["state"], run["cleaned_up"]) for run in rrun.json("ls")] == [("lost", True)] * 2


def test_the_owner_can_be_named_and_is_no_pattern(rrun: Rrun, account: lab.Account, colleague: Rrun) -> None:
    rrun.env["RRUN_OWNER"] = "team"
    _, machine = begin(rrun, account, *on(), *TRAINING)
    colleague.env["RRUN_OWNER"] = "te*"
    colleague.run("down", "--all")
    assert machine.state == "running"
    colleague.env["RRUN_OWNER"] = "team"
    assert listed(colleague) == {machine.id: False}


def test_gc_only_lists_a_live_run_and_down_ends_it(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on(), *TRAINING)
    assert [item["id"] for item in rrun.json("gc")["kept"]] == [run]
    rrun.die()
    assert [item["id"] for item in rrun.json("gc")["kept"]] == [run]
    assert machine.state == "running"
    assert rrun.processes() == []

    rrun.run("down", "--wait-cleanup", run)
    assert account.leftovers() == []


@pytest.mark.account(dark_seconds=600)
def test_down_ends_a_run_that_another_terminal_is_still_starting(rrun: Rrun, account: lab.Account) -> None:
    terminal = Terminal(rrun, "launch", *on(), *TRAINING)
    terminal.wait_for_event("Connecting")
    rrun.run("down", "--all", "--wait-cleanup")
    assert "rrun down" in terminal.finish(130).err
    assert len(account.machines) == 1
    assert account.leftovers() == []


def test_a_group_of_the_users_own_is_neither_changed_nor_deleted(rrun: Rrun, account: lab.Account) -> None:
    foreign = Instance(account)
    foreign.machine.terminate()
    before = len(account.calls)
    rrun.run("launch", "--wait-cleanup", *on(), "--security-group", foreign.group_id, "--", "true")
    rrun.run("gc")
    assert [a for a in account.actions()[before:] if "SecurityGroup" in a and not a.startswith("Describe")] == []
    assert len(account.leftovers()) == 1


def test_a_launch_finishes_old_clean_ups(rrun: Rrun, account: lab.Account) -> None:
    leave_a_group_behind(rrun, account)
    rrun.run("launch", "--", "true")
    wait_until_clean(account)


def test_gc_on_a_new_laptop_deletes_a_group_whose_instance_is_gone(
    rrun: Rrun, account: lab.Account, other_computer: Rrun, colleague: Rrun
) -> None:
    leave_a_group_behind(rrun, account)
    assert colleague.json("gc")["cleaned"] == []
    assert [item["id"] for item in other_computer.json("gc")["cleaned"]] == account.machines[0].launch.group_ids
    assert account.leftovers() == []


def test_a_search_that_failed_is_not_reported_as_empty(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("DescribeInstances"))
    for words in (("machines",), ("gc",), ("down", "--all")):
        assert "ec2:DescribeInstances" in rrun.run(*words, status=125).err


def test_logs_are_pruned_only_when_asked_and_only_if_old_and_finished(rrun: Rrun) -> None:
    rrun.run("launch", "--wait-cleanup", "--name", "done", "--", "sh", "-c", "echo old; echo weights >model")
    live = rrun.detach("--", "sh", "-c", "echo live; sleep 1000")
    rrun.wait_for_output("live")
    rrun.run("gc")
    rrun.run("gc", "--prune-logs", "1h")
    assert rrun.run("logs", "done").out == "old\n"

    assert [item["id"] for item in rrun.json("gc", "--prune-logs", "0s")["cleaned"]] == [rrun.show("done")["id"]]
    assert rrun.run("logs", "done", status=None).out == ""
    assert rrun.results("done") == MODEL
    assert rrun.run("logs", live).out == "live\n"
