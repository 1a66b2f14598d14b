"""The job has succeeded, the laptop has died, and AWS takes the instance with the results."""

import pytest

import lab
from e2e.crash.moments import die_when, in_stage
from e2e.harness import Rrun
from e2e.promises.support import MODEL, on, sh
from e2e.spot.support import end

pytestmark = pytest.mark.account(kind="light")


@pytest.fixture(autouse=True)
def taken_with_its_results(rrun: Rrun, account: lab.Account) -> None:
    die_when(rrun, in_stage("ended"), "launch", *on(), "--spot", *sh("echo weights >model"))
    account.machines[0].vanish()


def test_the_next_command_runs_it_again(rrun: Rrun, account: lab.Account) -> None:
    end(rrun, account)
    assert (rrun.results(), rrun.show()["attempts"], len(account.machines)) == (MODEL, 2, 2)


def test_cancel_does_not(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("cancel", "last", "--wait-cleanup")
    assert (rrun.show()["state"], rrun.show()["attempts"]) == ("lost", 1)
    assert (len(account.machines), account.leftovers()) == (1, [])
