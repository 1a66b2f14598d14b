"""Whatever ends one node ends them all, and all are collected and released."""

import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.support import CHECKPOINTS, MODELS, TRAINING, begin, let_park, open_gates, pair
from e2e.promises.support import STUBBORN, deadline_of, gate, open_gate, sh

pytestmark = pytest.mark.account(kind="light")
BRIEF = (*pair(), "--grace", "2s")


def failing_on(node: int) -> tuple[str, ...]:
    failure = f"echo begun; {gate()}; echo saved >checkpoint; exit 7"
    return sh(f"if [ $RRUN_NODE_RANK = {node} ]; then {failure}; fi; {STUBBORN[-1]}")


@pytest.mark.parametrize("node", [0, 1])
def test_a_failed_node_ends_the_other_and_gives_its_status(rrun: Rrun, account: lab.Account, node: int) -> None:
    run, machines = begin(rrun, account, *BRIEF, *failing_on(node))
    open_gate(machines[node].host)
    rrun.run("wait", "--wait-cleanup", run, status=7)
    assert rrun.show()["state"] == "failed"
    assert rrun.results() == CHECKPOINTS
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.parametrize("node", [0, 1])
def test_a_failed_node_ends_the_other_with_no_client(rrun: Rrun, account: lab.Account, node: int) -> None:
    run, machines = begin(rrun, account, *BRIEF, *failing_on(node))
    rrun.die()
    open_gate(machines[node].host)
    let_park(machines)

    rrun.run("wait", "--wait-cleanup", run, status=7)
    assert rrun.results() == CHECKPOINTS
    assert account.leftovers() == []


def test_cancel_stops_collects_and_releases_all(rrun: Rrun, account: lab.Account) -> None:
    run, _ = begin(rrun, account, *BRIEF, *STUBBORN)
    rrun.run("cancel", "--wait-cleanup", run)
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("cancelled", 130)
    assert rrun.results() == CHECKPOINTS
    assert account.leftovers() == []
    assert rrun.processes() == []


@pytest.mark.slow
def test_the_time_limit_stops_collects_and_releases_all(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", "--wait-cleanup", *BRIEF, "--max-time", "5s", *STUBBORN, status=124)
    assert rrun.show()["state"] == "limit"
    assert rrun.results() == CHECKPOINTS
    assert account.leftovers() == []


def test_machines_lists_every_node_and_down_ends_them(rrun: Rrun, account: lab.Account) -> None:
    run, machines = begin(rrun, account, *BRIEF, *STUBBORN)
    listed = [(machine["id"], machine["in_ledger"]) for machine in rrun.json("machines")]
    assert sorted(listed) == sorted((machine.id, True) for machine in machines)
    rrun.run("down", "--wait-cleanup", run)
    assert account.leftovers() == []


@pytest.mark.slow
def test_down_on_a_new_laptop_ends_every_node(rrun: Rrun, account: lab.Account, other_computer: Rrun) -> None:
    run, _ = begin(rrun, account, *BRIEF, *STUBBORN)
    rrun.die()
    other_computer.run("down", "--wait-cleanup", run)
    assert account.leftovers() == []


@pytest.mark.slow
def test_extend_reaches_every_node(rrun: Rrun, account: lab.Account) -> None:
    run, machines = begin(rrun, account, *BRIEF, "--max-time", "20s", *TRAINING)
    first_limit = time.time() + 20
    rrun.run("extend", run, "--max-time", "+1h")
    rrun.die()
    time.sleep(max(0, first_limit + 3 - time.time()))
    assert all(deadline_of(machine) > time.time() for machine in machines)

    open_gates(machines)
    rrun.run("wait", "--wait-cleanup", run)
    assert rrun.results() == MODELS
    assert rrun.show()["max_time"] == 3620
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.account(kind="booted", disk_mib=300)
def test_extend_grows_every_disk(rrun: Rrun, account: lab.Account) -> None:
    run, machines = begin(rrun, account, *BRIEF, "--disk", "20G", *TRAINING)
    rrun.run("extend", run, "--disk", "+20G")
    assert [machine.launch.volumes[0].size_gib for machine in machines] == [40, 40]
    assert all(machine.host.disk.free_bytes() > 300 << 20 for machine in machines)
