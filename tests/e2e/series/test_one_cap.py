"""One --max-cost covers a whole sweep or pipeline. AWS bills at least a minute, so reaching a cap takes that long."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import PATIENCE, STUBBORN, on, until
from e2e.promises.test_max_cost import ALL_IN_HOURLY_USD, TYPE
from e2e.series.support import members, states, write_stages

pytestmark = pytest.mark.account(kind="light")
MINUTE_USD = ALL_IN_HOURLY_USD / 60


@pytest.mark.slow
def test_two_instances_keep_the_cap_between_them_with_no_client(rrun: Rrun, account: lab.Account) -> None:
    cap = round(2.6 * MINUTE_USD, 4)
    options = (*on(TYPE), "--matrix", "n=1,2,3,4", "--env", "N={n}", "--parallel", "2", "--grace", "1s")
    assert rrun.json("launch", "--dry-run", *options, "--max-cost", str(cap), *STUBBORN)["worst_cost_usd"] <= cap
    run = rrun.detach(*options, "--max-cost", str(cap), *STUBBORN)
    until(lambda: states(rrun).count("running") == 2, "two trials")
    rrun.die()
    for machine in account.machines:
        machine.wait_for("stopped", timeout=2 * PATIENCE)
    assert cap / 2 < sum(machine.billed_seconds() for machine in account.machines) / 60 * MINUTE_USD <= cap

    assert "--max-cost" in rrun.run("attach", run, "--wait-cleanup", status=124).err
    assert rrun.results(run) == {f"trial-{n}/checkpoint": b"saved\n" for n in (1, 2)}
    assert [trial["id"] for trial in members(rrun)[2:]] == [None, None]
    assert (len(account.machines), account.leftovers()) == (2, [])


def test_a_stage_is_not_launched_once_those_before_have_used_the_cap(rrun: Rrun, account: lab.Account) -> None:
    write_stages(rrun, {"on": TYPE, "image": "none", "grace": "1s"}, one="touch model", two="true")
    result = rrun.run("launch", "--max-cost", f"{1.9 * MINUTE_USD:.4f}", "--wait-cleanup", status=124)
    assert "--max-cost" in result.err
    assert (len(account.machines), rrun.results().keys()) == (1, {"one/model"})
