"""What is ended or given up stays so: a series does not pay for another instance in its place."""

import pytest

import lab
from e2e.crash.moments import die_when
from e2e.harness import Rrun
from e2e.promises.support import gate, on, sh, until, wait_until_clean
from e2e.released.records import Record
from e2e.series.support import members, states, write_stages
from e2e.spot.support import LINGER, NOTICE_SECONDS, SPOT, said
from lab.machine import BY_GUEST, BY_USER

pytestmark = pytest.mark.account(kind="light")

SAVING = f"echo saved >checkpoint; {LINGER}"


def sweep_in_its_first_trial(rrun: Rrun) -> tuple[str, str]:
    sweep = rrun.detach(*on(), "--matrix", "n=1,2", *sh(f"echo begun {{n}}; {gate()}"))
    said(rrun, "begun 1")
    return sweep, members(rrun)[0]["id"]


@pytest.mark.parametrize("client", ["alive", "dead"])
def test_down_on_a_sweeps_instance_names_and_ends_the_trial_on_it(
    rrun: Rrun, account: lab.Account, client: str
) -> None:
    sweep, trial = sweep_in_its_first_trial(rrun)
    if client == "dead":
        rrun.die()
    down = rrun.run("down", account.machines[0].id)
    assert trial in next(line for line in down.err.splitlines() if "will be lost" in line)
    assert (rrun.show(trial)["state"], account.billing()) == ("cancelled", [])
    rrun.run("wait", sweep, "--wait-cleanup", status=130)
    assert members(rrun, sweep)[1]["id"] is None
    assert (len(account.machines), account.leftovers()) == (1, [])


def test_down_on_a_sweeps_instance_that_is_gone_already_launches_no_other(rrun: Rrun, account: lab.Account) -> None:
    sweep, _ = sweep_in_its_first_trial(rrun)
    rrun.die()
    account.machines[0].vanish(BY_USER)
    rrun.run("down", account.machines[0].id)
    rrun.run("wait", sweep, "--wait-cleanup", status=130)
    assert members(rrun, sweep)[1]["id"] is None
    assert (len(account.machines), account.leftovers()) == (1, [])


def is_relaunching(runs: list[Record]) -> bool:
    return runs[-1]["attempts"] == 2


def has_its_second_instance(runs: list[Record]) -> bool:
    instance = runs[-1]["machine"]["instance"]
    return (instance["attempt"], instance["state"]) == (2, "running")


@pytest.mark.parametrize("ended_by", ["gc", "the guard"])
def test_a_stage_that_is_left_alone_in_its_second_attempt_goes_on_from_its_checkpoint(
    rrun: Rrun, account: lab.Account, ended_by: str
) -> None:
    def reclaim() -> None:
        until(lambda: account.machines, "the instance")
        said(rrun, "begun")
        account.machines[0].reclaim(NOTICE_SECONDS)

    write_stages(rrun, train=f"if [ -e checkpoint ]; then cp checkpoint model; exit; fi; {SAVING}")
    die_when(rrun, is_relaunching if ended_by == "gc" else has_its_second_instance, "launch", *SPOT, meanwhile=reclaim)
    if ended_by == "gc":
        rrun.run("gc")
    else:
        account.machines[1].vanish(BY_GUEST)
    (before,) = members(rrun)
    rrun.run("wait", "last", "--wait-cleanup")
    assert [(stage["id"], stage["state"]) for stage in members(rrun)] == [(before["id"], "succeeded")]
    assert rrun.results() == {"train/checkpoint": b"saved\n", "train/model": b"saved\n"}
    wait_until_clean(account)


def test_a_trial_whose_next_instance_cannot_be_had_is_not_run_again_from_nothing(
    rrun: Rrun, account: lab.Account
) -> None:
    sweep = rrun.detach(*SPOT, "--matrix", "n=1", *sh(f": {{n}}; {SAVING}"))
    said(rrun, "begun")
    (before,) = members(rrun)
    account.faults.append(lab.faults.deny("RunInstances"))
    account.machines[0].reclaim(NOTICE_SECONDS)
    rrun.run("wait", sweep, "--wait-cleanup", status=125)
    assert ([trial["id"] for trial in members(rrun)], states(rrun)) == ([before["id"]], ["lost"])
    assert (rrun.results(before["id"]), account.leftovers()) == ({"checkpoint": b"saved\n"}, [])
