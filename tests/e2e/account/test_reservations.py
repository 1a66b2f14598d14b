"""Capacity reservations and Capacity Blocks."""

import time

import pytest

import lab
from e2e.account.helpers import BARE, asked
from e2e.dev.support import FOLDER, dev
from e2e.harness import Rrun
from e2e.launch.helpers import assert_only_read, assert_says, refused
from e2e.promises.support import CHECKPOINT, MODEL, STUBBORN, TRAINING, begin, on, park, until
from e2e.series.support import members

pytestmark = pytest.mark.account(kind="light", capacity={"": 0})


@pytest.mark.parametrize(("kind", "market"), [("default", None), ("capacity-block", "capacity-block")])
def test_a_reservation_gives_an_instance_where_there_is_no_other(
    rrun: Rrun, account: lab.Account, kind: str, market: str | None
) -> None:
    reservation = account.add_reservation("g5.xlarge", "us-east-1c", ReservationType=kind)
    result = rrun.run("launch", "--on", "g5.xlarge", *BARE, "--capacity-reservation", reservation, "--", "echo", "ran")
    assert result.out == "ran\n"
    assert asked(account) == [("g5.xlarge", "us-east-1c")]
    assert account.machines[0].launch.capacity_reservation == reservation
    assert account.machines[0].launch.request.get("InstanceMarketOptions.MarketType") == market
    assert account.leftovers() == []


def test_a_reservation_that_cannot_serve_is_refused_before_anything_is_made(rrun: Rrun, account: lab.Account) -> None:
    def message(reservation: str, *options: str) -> str:
        return refused(rrun, "--on", "g5.xlarge", "--capacity-reservation", reservation, *options, "--", "true")

    assert_says(message(account.add_reservation("p4d.24xlarge", "us-east-1a")), "p4d.24xlarge", "g5.xlarge")
    assert_says(message(account.add_reservation("g5.xlarge", "us-east-1a", State="scheduled")), "scheduled")
    assert_says(message(elsewhere := account.add_reservation("g5.xlarge", "us-west-2a")), elsewhere, "us-east-1")
    assert_says(message(account.add_reservation("g5.xlarge", "us-east-1a"), "--spot"), "--spot")
    assert_only_read(account)


def test_a_reservation_that_is_used_up_ends_clean(rrun: Rrun, account: lab.Account) -> None:
    options = ("--capacity-reservation", account.add_reservation("g5.xlarge", "us-east-1a", 0))
    assert_says(rrun.run("launch", "--on", "g5.xlarge", *BARE, *options, "--", "true", status=125).err, "eservation")
    assert account.leftovers() == account.machines == []


def test_a_job_is_stopped_and_collected_before_its_block_ends(rrun: Rrun, account: lab.Account) -> None:
    def block(seconds: float) -> tuple[str, ...]:
        facts = {"ReservationType": "capacity-block", "EndDate": time.time() + 40 * 60 + seconds}
        return ("--capacity-reservation", account.add_reservation("g5.xlarge", "us-east-1c", **facts))

    options = ("--on", "g5.xlarge", *BARE, "--max-time", "8h", "--grace", "2s")
    assert_says(refused(rrun, *options, *block(5), *STUBBORN), "ends too soon")
    said = rrun.run("launch", *options, *block(45), *STUBBORN, status=124).err
    assert_says(said, "prepaid", "before its reservation ends", "stopped because its reservation ends")
    assert rrun.results() == CHECKPOINT
    assert rrun.json("cost")[0]["compute_usd"] == 0


@pytest.mark.slow
def test_a_job_in_a_block_is_mirrored(rrun: Rrun, account: lab.Account) -> None:
    facts = {"ReservationType": "capacity-block", "EndDate": time.time() + 7200}
    block = ("--capacity-reservation", account.add_reservation("g5.xlarge", "us-east-1c", **facts))
    begin(rrun, account, *on("g5.xlarge"), *block, "--", "sh", "-c", "echo early >notes; echo begun; sleep 300")
    until(lambda: rrun.results() == {"notes": b"early\n"}, "the first copy")


def test_results_are_fetched_after_their_reservation_has_ended(rrun: Rrun, account: lab.Account) -> None:
    reservation = account.add_reservation("g5.xlarge", "us-east-1c")
    run, _ = park(rrun, account, *on("g5.xlarge"), "--capacity-reservation", reservation, *TRAINING)
    account.end_reservation(reservation)
    account.settings.capacity = {"g5.xlarge": 0}
    rrun.run("fetch", "--wait-cleanup", run)
    assert (rrun.results(), account.leftovers()) == (MODEL, [])


def test_a_dev_machine_whose_block_has_ended_names_the_way_to_its_files(rrun: Rrun, account: lab.Account) -> None:
    block = account.add_reservation("g5.xlarge", "us-east-1c", ReservationType="capacity-block")
    run = dev(rrun, *on("g5.xlarge"), "--capacity-reservation", block)
    (machine,) = account.machines
    rrun.die()
    machine.host.shell(f"echo late >{FOLDER}/notes").check_returncode()
    machine.stop()
    machine.wait_for("stopped")
    account.end_reservation(block)
    account.settings.capacity = {"g5.xlarge": 0}
    said = rrun.run("dev", "--detach", status=125).err
    assert_says(said, "Capacity Block", f"`rrun cancel {run}` brings its files back")
    rrun.run("cancel", "--wait-cleanup", run, status=None)
    assert ((rrun.project / "notes").read_text(), account.leftovers()) == ("late\n", [])


def test_a_sweep_ends_with_its_block(rrun: Rrun, account: lab.Account) -> None:
    facts = {"ReservationType": "capacity-block", "EndDate": time.time() + 40 * 60 + 40}
    block = ("--capacity-reservation", account.add_reservation("g5.xlarge", "us-east-1c", **facts))
    options = ("--on", "g5.xlarge", *BARE, *block, "--grace", "2s", "--matrix", "n=1,2", "--env", "N={n}")
    rrun.run("launch", *options, *STUBBORN, status=124)
    assert (rrun.show()["state"], account.leftovers()) == ("limit", [])
    assert "--max-cost" not in str([trial["error"] for trial in members(rrun)])
