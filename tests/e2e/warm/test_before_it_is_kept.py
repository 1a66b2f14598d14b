"""The laptop dies when the results are here, and the machine is not yet on offer."""

import pytest

import lab
from e2e.crash.moments import die_when, in_stage
from e2e.harness import Rrun
from e2e.promises.support import MODEL, sh
from e2e.warm.support import EC2

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.parametrize(("option", "status"), [("--keep", 0), ("--keep-on-failure", 3)])
def test_down_ends_the_machine_and_does_not_keep_it(rrun: Rrun, account: lab.Account, option: str, status: int) -> None:
    die_when(rrun, in_stage("collected"), "launch", *EC2, option, "20m", *sh(f"echo weights >model; exit {status}"))
    assert account.computing() == [account.machines[0].id]
    rrun.run("down", "last", "--wait-cleanup")
    assert (account.leftovers(), rrun.json("machines")) == ([], [])
    assert (rrun.show()["exit_code"], rrun.results()) == (status, MODEL)
