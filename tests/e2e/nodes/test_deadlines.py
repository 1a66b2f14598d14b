"""What the nodes do by themselves, when a peer or the laptop falls silent or the money runs out."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.support import CHECKPOINTS, begin, launch_and_die_after, let_park, pair
from e2e.promises.support import PATIENCE, STUBBORN, wait_until_clean
from lab.aws.catalog import GP3_MONTHLY_USD, HOURLY_USD

pytestmark = pytest.mark.account(kind="light")

BRIEF = (*pair(), "--grace", "2s")
CAP_USD = 0.05
NODE_HOURLY_USD = HOURLY_USD["g5.xlarge"] + 150 * GP3_MONTHLY_USD / 720 + 0.005


@pytest.mark.slow
def test_a_lost_node_ends_the_other_which_is_collected(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *BRIEF, *STUBBORN)
    account.machines[1].terminate()
    said = rrun.run("attach", "--wait-cleanup", "last", status=125).err
    assert "node 1" in said.lower()
    assert rrun.results() == {"checkpoint": b"saved\n"}
    assert account.leftovers() == []


@pytest.mark.slow
def test_a_lost_node_ends_the_other_with_no_client(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *BRIEF, *STUBBORN)
    rrun.die()
    account.machines[0].terminate()
    let_park(account.machines[1:])
    rrun.run("wait", "--wait-cleanup", "last", status=125)
    assert rrun.results() == {"node-1/checkpoint": b"saved\n"}
    assert account.leftovers() == []


@pytest.mark.slow
def test_nodes_that_lose_each_other_both_stop_and_keep_their_results(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *BRIEF, *STUBBORN)
    rrun.die()
    account.machines[1].host.link(up=False)
    let_park(account.machines)
    account.machines[1].host.link(up=True)
    rrun.run("wait", "--wait-cleanup", "last", status=125)
    assert rrun.results() == CHECKPOINTS
    assert account.leftovers() == []


def test_nodes_that_were_never_reached_terminate_themselves(rrun: Rrun, account: lab.Account) -> None:
    launch_and_die_after(rrun, account, "RunInstances", *BRIEF, "--boot-timeout", "30s", *STUBBORN)
    assert len(account.machines) == 2
    for machine in account.machines:
        machine.wait_for("terminated", timeout=PATIENCE)
    rrun.run("gc")
    wait_until_clean(account)


def test_nodes_whose_job_never_started_power_off_and_gc_ends_them(rrun: Rrun, account: lab.Account) -> None:
    options = (*BRIEF, "--boot-timeout", "30s", "--hold", "1s")
    launch_and_die_after(rrun, account, "ModifyInstanceAttribute", *options, *STUBBORN)
    for machine in account.machines:
        machine.wait_for("stopped", "terminated", timeout=PATIENCE)
    rrun.run("gc")
    wait_until_clean(account)


@pytest.mark.slow
def test_the_cap_is_divided_among_the_nodes(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *pair("g5.xlarge"), "--max-cost", str(CAP_USD), "--grace", "3s", *STUBBORN)
    rrun.die()
    for machine in account.machines:
        machine.wait_for("stopped", timeout=PATIENCE)
    assert sum(machine.billed_seconds() for machine in account.machines) / 3600 * NODE_HOURLY_USD <= CAP_USD

    assert "--max-cost" in rrun.run("attach", "--wait-cleanup", "last", status=124).err
    assert rrun.results() == CHECKPOINTS
    assert rrun.show()["cost_usd"] >= 2 * NODE_HOURLY_USD / 60, "a minute of each node"
    assert account.leftovers() == []
