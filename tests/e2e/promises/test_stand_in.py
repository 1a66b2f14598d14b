"""A parked instance with several network cards gives its disk to a small one, and needs no capacity of its own type."""

import pytest

import lab
from e2e.away.support import worker_that_said
from e2e.dev.support import dev, there, wait_until_parked
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import CHEAP_TYPE, MODEL, TRAINING, on, open_gate, park, skip_the_hold, wait_until_clean
from lab.audit import printed_policy
from lab.machine import BY_USER

pytestmark = pytest.mark.account(kind="light")

P4D = "p4d.24xlarge"
# Each is a call of the move, and how many of its kind come before it.
STEPS = [("RunInstances", 0), ("StopInstances", 0), ("DetachVolume", 0), ("DetachVolume", 1), ("AttachVolume", 0)]


def park_p4d(rrun: Rrun, account: lab.Account) -> tuple[str, lab.Machine]:
    account.keys.policy = printed_policy()
    parked = park(rrun, account, *on(P4D), *TRAINING)
    account.settings.capacity = {P4D: 0}
    return parked


def die_after(rrun: Rrun, account: lab.Account, run: str, action: str, skip: int) -> None:
    account.faults.append(lab.faults.callback(action, lambda _: rrun.die(), when="after", skip=skip))
    rrun.run("fetch", run, status=-9)


def test_results_come_back_for_the_price_of_a_small_type(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park_p4d(rrun, account)
    assert_says(rrun.run("fetch", "--wait-cleanup", run).err, f"Moving the disk of {machine.id} to a {CHEAP_TYPE}")
    assert (rrun.results(), rrun.run("logs", run).out) == (MODEL, "begun\nended\n")
    assert [state for state, _ in machine.history].count("running") == 1
    assert account.leftovers() == []
    assert rrun.show()["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.02)


@pytest.mark.parametrize(("action", "skip"), STEPS)
def test_another_computer_finishes_a_move_that_was_cut_short(
    rrun: Rrun, account: lab.Account, other_computer: Rrun, action: str, skip: int
) -> None:
    run, _ = park_p4d(rrun, account)
    die_after(rrun, account, run, action, skip)
    assert [(each["run"], each["state"]) for each in other_computer.json("machines")] == [(run, "parked")]
    other_computer.run("fetch", "--wait-cleanup", run)
    assert (other_computer.results(run), account.leftovers()) == (MODEL, [])
    assert rrun.show(run)["state"] == "elsewhere"


@pytest.mark.parametrize(("action", "skip"), STEPS)
def test_down_in_the_middle_of_a_move_leaves_nothing(rrun: Rrun, account: lab.Account, action: str, skip: int) -> None:
    run, _ = park_p4d(rrun, account)
    die_after(rrun, account, run, action, skip)
    rrun.run("down", "--yes", run)
    wait_until_clean(account)


def test_a_stand_in_parks_with_the_results_and_the_launcher_finds_it(
    rrun: Rrun, account: lab.Account, other_computer: Rrun
) -> None:
    run, _ = park_p4d(rrun, account)
    die_after(other_computer, account, run, "StartInstances", 0)
    stand_in = account.machines[-1]
    stand_in.wait_for("running")
    lab.wait_until(lambda: stand_in.host.path(f"/var/lib/cloud/{stand_in.id}").exists())
    skip_the_hold(stand_in)
    rrun.run("fetch", "--wait-cleanup", run)
    assert (rrun.results(run), account.leftovers(), len(account.machines)) == (MODEL, [], 2)


def test_without_the_permission_the_instance_starts_as_itself(rrun: Rrun, account: lab.Account) -> None:
    run, _ = park(rrun, account, *on(P4D), *TRAINING)
    account.faults += [lab.faults.deny("DetachVolume"), lab.faults.deny("DeleteVolume")]
    assert_says(rrun.run("fetch", "--wait-cleanup", run).err, "DetachVolume", f"as {P4D} ($21.96/h)")
    assert (rrun.results(), account.leftovers()) == (MODEL, [])


def test_a_dev_machine_gets_its_disk_back(rrun: Rrun, account: lab.Account) -> None:
    run = dev(rrun, *on(P4D))
    (machine,) = account.machines
    rrun.die()
    machine.host.shell("echo late >/home/ubuntu/work/notes; echo mine >/home/ubuntu/installed").check_returncode()
    machine.stop()
    machine.wait_for("stopped")
    rrun.run("fetch", run)
    assert (rrun.project / "notes").read_text() == "late\n"
    wait_until_parked(rrun, account.machines[1])
    assert dev(rrun) == run
    assert there(rrun, "cat ~/installed; echo $RRUN_NUM_DEVICES") == "mine\n8\n"
    assert account.billing() == [machine.id]
    rrun.run("down", "--yes", run)
    wait_until_clean(account)


def test_results_outlast_the_end_of_their_instance_in_the_middle_of_a_move(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park_p4d(rrun, account)
    die_after(rrun, account, run, "DetachVolume", 1)
    machine.vanish(BY_USER)
    rrun.run("fetch", "--wait-cleanup", run)
    assert (rrun.results(), account.leftovers()) == (MODEL, [])


def test_a_volume_that_has_outlasted_both_is_named(rrun: Rrun, account: lab.Account, other_computer: Rrun) -> None:
    run, machine = park_p4d(rrun, account)
    die_after(rrun, account, run, "DetachVolume", 1)
    for each in account.machines:
        each.vanish(BY_USER)
    said = other_computer.run("gc", status=125)
    assert_says(said.out + said.err, machine.launch.volumes[0].id, "still billed", "delete-volume")
    assert account.leftovers() == [machine.launch.volumes[0].id]


def test_another_computer_knows_the_key_and_that_a_block_is_prepaid_and_over(
    rrun: Rrun, account: lab.Account, other_computer: Rrun
) -> None:
    block = account.add_reservation(P4D, "us-east-1a", ReservationType="capacity-block")
    run, _ = park(rrun, account, *on(P4D), "--capacity-reservation", block, "--kms-key", "alias/x", *TRAINING)
    account.end_reservation(block)
    account.settings.capacity = {CHEAP_TYPE: 0}
    assert_says(other_computer.run("fetch", run, status=125).err, "Capacity Block", "has ended", "results are safe")
    account.settings.capacity = {}
    other_computer.run("fetch", "--wait-cleanup", run)
    assert account.machines[1].launch.volumes[0].kms_key == "alias/x"
    assert (other_computer.results(run), account.leftovers()) == (MODEL, [])
    assert other_computer.show(run)["cost_usd"] < 0.01


def test_the_fetch_of_a_sweep_says_what_it_starts(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(*on(P4D), "--matrix", "n=1", "--env", "N={n}", *TRAINING)
    machine = worker_that_said(account, "begun")
    rrun.die()
    open_gate(machine.host)
    lab.wait_until(lambda: list(machine.host.path("/home/ubuntu/.rrun").rglob("model")))
    machine.stop()
    machine.wait_for("stopped")
    assert_says(rrun.run("fetch", run).err, "Moving the disk", f"as {CHEAP_TYPE} ($0.0208/h)")
    assert rrun.results(run) == {"trial-1/model": MODEL["model"]}
