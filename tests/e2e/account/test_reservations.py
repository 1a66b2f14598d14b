"""Capacity reservations and Capacity Blocks."""

import pytest

import lab
from e2e.account.helpers import BARE, asked
from e2e.harness import Rrun
from e2e.launch.helpers import assert_only_read, assert_says, refused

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
