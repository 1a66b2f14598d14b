"""Sweeps and pipelines on light instances: how many are launched, when, and what they cost."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import gate, on, open_gate, sh, skip_the_hold, until
from e2e.series.support import members, outputs, states, write_stages

pytestmark = pytest.mark.account(kind="light")
GPU = {"on": "g5.xlarge", "image": "none"}


def running(rrun: Rrun, count: int) -> None:
    until(lambda: states(rrun).count("running") == count, f"{count} trials to run")


def test_one_instance_serves_trial_after_trial_and_they_share_its_bill(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("launch", *on(), "--matrix", "n=0,5,0", "--wait-cleanup", *sh("touch model; exit {n}"), status=5)
    assert states(rrun) == ["succeeded", "failed", "succeeded"]
    assert rrun.results().keys() == {f"trial-{n}/model" for n in (1, 2, 3)}
    assert (len(account.machines), account.leftovers()) == (1, [])
    whole = rrun.show()
    assert whole["cost_usd"] == pytest.approx(0.117 * max(60, whole["seconds"]["total"]) / 3600, rel=0.25)
    assert 0 < sum(trial["cost_usd"] for trial in whole["trials"]) <= whole["cost_usd"] + 1e-5
    phases = {phase["phase"]: phase["cost_usd"] for phase in rrun.json("report", "last")["phases"]}
    assert sum(phases.values()) == pytest.approx(whole["cost_usd"], abs=1e-4)
    assert 0 < phases["run"] < sum(trial["cost_usd"] for trial in whole["trials"])
    assert sum(row["total_usd"] for row in rrun.json("cost")) == pytest.approx(whole["cost_usd"], rel=0.01)


def test_trials_of_one_device_are_packed_onto_one_instance(rrun: Rrun, account: lab.Account) -> None:
    script = f": {{n}}; echo $CUDA_VISIBLE_DEVICES; {gate()}"
    run = rrun.detach(*on("p4d.24xlarge"), "--matrix", "n=1,2,3,4", "--devices", "1", "--parallel", "2", *sh(script))
    running(rrun, 4)
    (machine,) = account.machines
    open_gate(machine.host)
    rrun.run("wait", run, "--wait-cleanup")
    assert len(set(outputs(rrun, run))) == 4
    assert account.leftovers() == []


@pytest.mark.slow
def test_cancel_ends_every_trial_and_instance(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(*on(), "--matrix", "n=1,2,3,4", "--parallel", "2", *sh(f"touch {{n}}; echo begun; {gate()}"))
    running(rrun, 2)
    for trial in members(rrun)[:2]:
        rrun.wait_for_output("begun", trial["id"])
    assert len(rrun.json("machines")) == 2
    rrun.run("cancel", run, "--wait-cleanup", status=None)
    assert rrun.show(run)["state"] == "cancelled"
    assert rrun.results(run).keys() == {"trial-1/1", "trial-2/2"}
    assert (len(account.machines), account.leftovers(), rrun.processes()) == (2, [], [])


@pytest.mark.slow
def test_sweeping_the_type_puts_speed_up_and_cost_side_by_side(rrun: Rrun, account: lab.Account) -> None:
    script = "sleep $((2 - RRUN_NUM_DEVICES))"
    rrun.run("launch", "--image", "none", "--matrix", "on=c6i.large,g5.xlarge", "--wait-cleanup", *sh(script))
    assert [machine.launch.type for machine in account.machines] == ["c6i.large", "g5.xlarge"]
    first, second = (machine.history for machine in account.machines)
    assert dict(first)["shutting-down"] <= dict(second)["pending"]  # --parallel is 1
    trials = members(rrun)
    seconds = [trial["seconds"]["execution"] for trial in trials]
    assert [trial["speedup"] for trial in trials] == [pytest.approx(max(seconds) / each, rel=0.05) for each in seconds]
    assert trials[1]["cost_usd"] > trials[0]["cost_usd"] > 0
    heading = next(line for line in rrun.run("show", "last").out.upper().splitlines() if "SPEED" in line)
    assert "COST" in heading


@pytest.mark.slow
def test_after_a_dead_laptop_the_instance_parks_and_the_sweep_goes_on_later(rrun: Rrun, account: lab.Account) -> None:
    script = f"echo {{n}} $$ | tee model; test {{n}} != 2 || {gate()}"
    run = rrun.detach(*on(), "--matrix", "n=1,2,3", "--hold", "1s", *sh(script))
    until(lambda: states(rrun)[:2] == ["succeeded", "running"], "the second trial")
    before = [trial["id"] for trial in members(rrun)[:2]]
    rrun.wait_for_output("2 ", before[1])
    rrun.die()
    open_gate(account.machines[0].host)
    skip_the_hold(account.machines[0])

    rrun.run("wait", run, "--wait-cleanup")
    assert [trial["id"] for trial in members(rrun)[:2]] == before
    assert rrun.results(run) == {f"trial-{n}/model": said.encode() for n, said in enumerate(outputs(rrun), 1)}
    assert account.leftovers() == []


def test_the_accelerator_is_not_launched_after_a_failed_stage(rrun: Rrun, account: lab.Account) -> None:
    write_stages(rrun, tokenise="exit 3", train=GPU | {"command": "true"})
    rrun.run("launch", "--wait-cleanup", status=3)
    assert "RunInstances" not in account.actions()
    assert (rrun.show()["cost_usd"], account.leftovers()) == (0, [])


def test_a_later_stage_that_cannot_be_launched_is_refused_before_the_first(rrun: Rrun, account: lab.Account) -> None:
    write_stages(rrun, tokenise="echo ran", train=GPU | {"command": "true", "on": "g5.enormous"})
    result = rrun.run("launch", status=125)
    assert ("g5.enormous" in result.err, result.out) == (True, "")
