"""After the laptop has died, every node parks, and every node's results come back."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.support import MODELS, TRAINING, begin, lines, open_gates, pair, park
from e2e.promises.support import CHEAP_TYPE, files_in

pytestmark = pytest.mark.account(kind="light")
OUTPUT = ["[node 0] begun", "[node 0] ended", "[node 1] begun", "[node 1] ended"]


def test_attach_resumes_every_node_with_no_line_lost_or_repeated(rrun: Rrun, account: lab.Account) -> None:
    run, machines = begin(rrun, account, *pair(), *TRAINING)
    rrun.die()
    open_gates(machines)
    assert lines(rrun.run("attach", "--wait-cleanup", run).out) == OUTPUT
    assert rrun.results() == MODELS
    assert account.leftovers() == []


@pytest.mark.slow
def test_parked_nodes_leave_their_placement_group_and_start_as_a_cheap_type(rrun: Rrun, account: lab.Account) -> None:
    run, machines = park(rrun, account)
    rrun.run("gc")
    assert "$0.80 a day" in rrun.run("ls").err
    assert [machine.state for machine in machines] == ["stopped"] * 2

    rrun.run("fetch", "--wait-cleanup", run)
    assert [(machine.launch.type, machine.launch.placement_group) for machine in machines] == [(CHEAP_TYPE, "")] * 2
    assert rrun.results() == MODELS
    assert lines(rrun.run("logs", run).out) == OUTPUT
    assert rrun.show()["state"] == "succeeded"
    assert account.leftovers() == []


def test_nodes_with_efa_each_get_a_stand_in(rrun: Rrun, account: lab.Account) -> None:
    run, _ = park(rrun, account, *pair("p4d.24xlarge"))
    account.settings.capacity = {"p4d.24xlarge": 0}
    rrun.run("fetch", "--wait-cleanup", run)
    assert [machine.launch.type for machine in account.machines[2:]] == [CHEAP_TYPE] * 2
    assert rrun.results() == MODELS
    assert account.leftovers() == []


def test_a_node_that_fails_to_start_keeps_its_results_for_the_next_fetch(rrun: Rrun, account: lab.Account) -> None:
    run, machines = park(rrun, account)
    refusal = lab.faults.error("StartInstances", "InsufficientInstanceCapacity", times=None)
    second = machines[1].id
    account.faults.append(lambda call, proceed: refusal(call, proceed) if second in call.params.values() else None)
    assert machines[1].launch.volumes[0].id in rrun.run("fetch", "--wait-cleanup", run, status=125).err
    assert (machines[1].state, rrun.show()["state"]) == ("stopped", "parked")

    account.faults.clear()
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODELS
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_another_computer_fetches_every_node(rrun: Rrun, account: lab.Account, other_computer: Rrun) -> None:
    run, _ = park(rrun, account)
    account.change_public_address()
    other_computer.run("fetch", "--wait-cleanup", run)
    assert files_in(other_computer.project / "rrun-results" / run) == MODELS
    assert lines(other_computer.run("logs", run).out) == OUTPUT
    assert other_computer.show(run)["state"] == "succeeded"
    assert account.leftovers() == []


def test_gc_keeps_the_run_and_down_deletes_every_parked_node(rrun: Rrun, account: lab.Account) -> None:
    run, _ = park(rrun, account)
    assert [item["id"] for item in rrun.json("gc")["kept"]] == [run]
    assert "will be lost" in rrun.run("down", "--wait-cleanup", run).err
    assert "StartInstances" not in account.actions()
    assert account.leftovers() == []
