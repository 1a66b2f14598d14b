"""Sweeps and pipelines, which Slurm gets whole."""

import json

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says
from e2e.promises.support import sh, until
from e2e.series.support import learner
from e2e.slurm.support import ON, WAIT, assert_nothing_is_left, launch, let_go, wait_until_queue_is_empty, wrap
from lab.hook import Hook


def write_stages(rrun: Rrun, *commands: str) -> None:
    stages = [{"name": f"s{number}", "command": command} for number, command in enumerate(commands, 1)]
    rrun.write("rrun.yaml", json.dumps({"on": "slurm://login", "stages": stages}))


def states(rrun: Rrun, key: str) -> list[str]:
    return [member["state"] for member in rrun.show()[key]]


@pytest.mark.site(has_internet=True)
def test_a_sweep_is_one_array_that_runs_with_no_client(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("seed", "x")
    other = cluster.occupy()
    with Hook() as hook:
        options = ("--devices", "1", "--parallel", "3", "--notify", hook.url, "--matrix", "n=1,2,3,4,5,6,7,8,9")
        run = rrun.detach(*ON, *options, *sh("echo {n} >>seed; echo trial {n}; [ {n} != 5 ]"))
        assert cluster.admin("squeue -h -u alice -o %i") == f"{int(other) + 1}_[0-8%3]\n"
        assert states(rrun, "trials") == ["queued"] * 9
        assert len([line for line in cluster.processes() if " serve " in line]) <= 5
        rrun.die()
        cluster.admin(f"scancel {other}")
        wait_until_queue_is_empty(cluster)
        assert [(notice["event"], notice["state"]) for notice in hook.notices] == [("ended", "failed")]
        rrun.run("attach", run, status=1)
    assert states(rrun, "trials") == ["succeeded"] * 4 + ["failed"] + ["succeeded"] * 4
    seeds = sorted(text for name, text in rrun.results().items() if name.endswith("seed"))
    assert seeds == [f"x{n}\n".encode() for n in range(1, 10)]
    assert_nothing_is_left(cluster)


def test_trials_that_no_connection_follows_show_their_state_and_are_cancelled(rrun: Rrun, cluster: lab.Slurm) -> None:
    script = f"echo {{n}} >made; printf 'step,n\\n1,{{n}}\\n' >log.csv; {WAIT}"
    run = rrun.detach(*ON, "--cpus", "2", "--matrix", "n=0,1,2,3,4,5,6,7,8,9", *sh(script))
    until(lambda: [trial["metrics"].get("n") for trial in rrun.show()["trials"][:8]] == [*range(8)], "their metrics")
    until(lambda: states(rrun, "trials") == ["running"] * 8 + ["queued"] * 2, "eight trials to be seen running")
    rrun.run("cancel", run)
    assert states(rrun, "trials") == ["cancelled"] * 10
    assert len([name for name in rrun.results() if name.endswith("made")]) == 8
    assert_nothing_is_left(cluster)


def test_trials_that_ask_for_different_things_get_arrays_of_their_own(rrun: Rrun, cluster: lab.Slurm) -> None:
    launch(rrun, "--matrix", "devices=1,2", "--matrix", "n=a,b", *sh("echo {n} $RRUN_NUM_DEVICES >made"))
    assert sorted(rrun.results().values())[:4] == [b"a 1\n", b"a 2\n", b"b 1\n", b"b 2\n"]
    assert len(set(cluster.jobs("%F", states="all"))) == 2


def test_stages_wait_for_each_other_in_the_queue_and_are_cached(rrun: Rrun, cluster: lab.Slurm) -> None:
    write_stages(rrun, f"{WAIT}; echo one >a", "echo two >>a; cp a b", "cat a b >c")
    run = rrun.detach()
    assert sorted(cluster.jobs("%i %E")) == ["1 (null)", "2 afterok:1(unfulfilled)", "3 afterok:2(unfulfilled)"]
    rrun.die()
    let_go(cluster)
    wait_until_queue_is_empty(cluster)
    rrun.run("attach", run)
    assert rrun.results() == {"s1/a": b"one\n", "s2/a": b"one\ntwo\n", "s2/b": b"one\ntwo\n", "s3/c": b"one\ntwo\n" * 2}
    assert_nothing_is_left(cluster)

    write_stages(rrun, f"{WAIT}; echo one >a", "echo three >>a", "cat a")
    assert rrun.run("launch").out.endswith("one\nthree\n")
    assert states(rrun, "stages") == ["cached", "succeeded", "succeeded"]


def test_a_stage_that_fails_takes_the_later_ones_out_of_the_queue(rrun: Rrun, cluster: lab.Slurm) -> None:
    write_stages(rrun, "echo one >a", "sleep 2; test -e ~/go", "cat a")
    rrun.run("launch", "--wait-cleanup", status=1)
    assert states(rrun, "stages") == ["succeeded", "failed", "skipped"]
    assert_nothing_is_left(cluster)
    let_go(cluster)
    assert rrun.run("retry", "last").out.endswith("one\n")


def test_fetch_and_extend_leave_no_connection_for_each_trial(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = rrun.detach(*ON, "--parallel", "1", "--matrix", f"n={','.join(map(str, range(12)))}", *sh(f": {{n}}; {WAIT}"))
    rrun.run("extend", run, "--max-time", "2d")
    rrun.run("fetch", run)
    until(lambda: sum(" serve " in line for line in cluster.processes()) <= 5, "the connections to close")
    rrun.die()
    let_go(cluster)
    wait_until_queue_is_empty(cluster)
    assert "All results are in" in rrun.run("fetch", run).err
    assert rrun.show()["state"] == "succeeded"
    assert_nothing_is_left(cluster)


def test_cancelling_the_trial_that_submits_spares_the_others(rrun: Rrun, cluster: lab.Slurm) -> None:
    wrap(cluster, "apptainer", f'touch ~/converting; {WAIT}; exec /opt/apptainer/bin/apptainer "$@"')
    cluster.admin("ln -s /opt/apptainer/bin/*squash* /usr/local/bin")
    launching = rrun.start("launch", *ON, "--image", "busybox", "--matrix", "n=1,2,3", *sh("echo {n} >made"))
    until((cluster.home / "alice/converting").exists, "the first trial to make all ready")
    rrun.run("cancel", rrun.show()["trials"][0]["id"])
    let_go(cluster)
    finish(launching, status=130)
    assert states(rrun, "trials") == ["cancelled", "succeeded", "succeeded"]


def test_a_detached_pipeline_tells_of_a_later_stage_that_is_refused(rrun: Rrun, cluster: lab.Slurm) -> None:
    stages = [{"name": name, "command": WAIT, "slurm_arg": ["--bogus"] * (name == "b")} for name in "abc"]
    rrun.write("rrun.yaml", json.dumps({"on": "slurm://login", "stages": stages}))
    said = rrun.run("launch", "--detach").err
    assert "b will not run: Slurm refuses the job" in said
    assert "Check --slurm-arg." in said
    let_go(cluster)
    rrun.run("wait", "last", status=125)


def test_trials_stop_early_with_no_client(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = rrun.detach(*ON, "--stop-early", "--parallel", "1", "--matrix", "q=5,1", *sh(learner(40, 0.25)))
    rrun.die()
    wait_until_queue_is_empty(cluster)
    assert "Stopping 1 trial early has saved" in rrun.run("attach", run).err
    assert states(rrun, "trials") == ["succeeded", "stopped"]
    assert rrun.results()["trial-2/model"].startswith(b"1 ")
    assert_nothing_is_left(cluster)


@pytest.mark.slow
def test_a_stage_has_the_best_of_an_array(rrun: Rrun, cluster: lab.Slurm) -> None:
    train = {"command": f"test -e data && {learner(1)}", "matrix": {"q": [2, 5, 3]}}
    stages = [
        {"name": "a", "command": "touch data"},
        {"name": "b", **train},
        {"name": "c", "command": "cat data model"},
    ]
    rrun.write("rrun.yaml", json.dumps({"stages": stages}))
    assert_says((done := launch(rrun)).err, "keep it awake")
    assert done.out == "5 1\n"
    assert_nothing_is_left(cluster)
