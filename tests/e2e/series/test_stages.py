"""Pipelines on this computer: order, hand-over of files, and which stages run again."""

import shutil
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, refused
from e2e.series.support import Tally, members, outputs, states, write_stages


def write_pipeline(rrun: Rrun, tally: Tally, rate: int = 1) -> None:
    write_stages(
        rrun,
        tokenise=f"{tally.sign('tokenise')}; tr a-z A-Z <text >tokens",
        train={"command": f"{tally.sign('train')}; echo $(cat tokens) $RATE >model", "env": {"RATE": rate}},
        evaluate=f"{tally.sign('evaluate')}; cat tokens model | tee score",
    )


@pytest.fixture
def ran_once(rrun: Rrun, tally: Tally) -> None:
    rrun.write("text", "abc\n")
    write_pipeline(rrun, tally)
    assert rrun.run("launch").out == "ABC\nABC 1\n"


def test_stages_run_in_order_and_each_finds_what_the_earlier_wrote(rrun: Rrun, tally: Tally, ran_once: None) -> None:
    assert tally.signed == ["tokenise", "train", "evaluate"]
    assert rrun.results() == {"tokenise/tokens": b"ABC\n", "train/model": b"ABC 1\n", "evaluate/score": b"ABC\nABC 1\n"}
    assert [(run["kind"], run["state"]) for run in rrun.json("ls")] == [("pipeline", "succeeded")]


def test_unchanged_stages_are_not_run_again_unless_asked(rrun: Rrun, tally: Tally, ran_once: None) -> None:
    rrun.run("launch")
    assert (len(tally.signed), states(rrun)) == (3, ["cached"] * 3)
    assert Path(rrun.show()["results"], "train/model").read_text() == "ABC 1\n"
    rrun.run("launch", "--rerun")
    assert (len(tally.signed), states(rrun)) == (6, ["succeeded"] * 3)


def test_a_changed_setting_runs_that_stage_and_those_after_it(rrun: Rrun, tally: Tally, ran_once: None) -> None:
    write_pipeline(rrun, tally, rate=2)
    assert rrun.run("launch").out == "ABC\nABC 2\n"
    assert tally.signed[3:] == ["train", "evaluate"]


def test_a_changed_file_runs_the_stages_again(rrun: Rrun, ran_once: None) -> None:
    rrun.write("text", "xyz\n")
    assert rrun.run("launch").out == "XYZ\nXYZ 1\n"


@pytest.mark.parametrize("damage", ["deleted", "edited"])
def test_a_stage_whose_results_were_damaged_runs_again(rrun: Rrun, tally: Tally, ran_once: None, damage: str) -> None:
    folder = rrun.project / "rrun-results" / rrun.show()["id"] / "tokenise"
    if damage == "deleted":
        shutil.rmtree(folder)
    else:
        (folder / "tokens").write_text("other words\n")
    rrun.run("launch")
    assert tally.signed[3] == "tokenise"
    assert rrun.results()["tokenise/tokens"] == b"ABC\n"


def test_a_failure_ends_the_pipeline_and_the_next_launch_goes_on_from_there(rrun: Rrun, tally: Tally) -> None:
    write_stages(rrun, one=tally.sign("one"), two=f"touch half; {tally.is_open()} || exit 7", three=tally.sign("three"))
    assert "two" in rrun.run("launch", status=7).err
    assert states(rrun) == ["succeeded", "failed", "skipped"]
    assert rrun.results().keys() == {"two/half"}
    tally.open()
    rrun.run("launch")
    assert (states(rrun), tally.signed) == (["cached", "succeeded", "succeeded"], ["one", "three"])


def test_a_slow_hand_over_arrives_whole(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    remote = {"on": f"ssh://{ssh_host.alias}", "command": "sha256sum data"}
    write_stages(rrun, make="head -c 8000000 /dev/urandom >data; sha256sum data", use=remote)
    ssh_host.host.slow(3_000_000)
    try:
        made, used = rrun.run("launch", "--wait-cleanup").out.splitlines()
    finally:
        ssh_host.host.slow(None)
    assert made == used


def test_a_failed_stage_is_diagnosed(rrun: Rrun) -> None:
    write_stages(rrun, train="echo CUDA out of memory >&2; exit 1")
    said = rrun.run("launch", status=1).err
    assert rrun.show(members(rrun)[0]["id"])["diagnosis"][0]["cure"] in said


def test_a_stages_keys_win_over_the_files_and_flags_over_both(rrun: Rrun) -> None:
    shared = {"command": "echo $A $B $C", "env": {"A": "file", "B": "file", "C": "file"}}
    write_stages(rrun, shared, plain={}, own={"env": {"B": "stage", "C": "stage"}})
    rrun.run("launch", "--env", "C=flag")
    assert outputs(rrun) == ["file file flag\n", "file stage flag\n"]


def test_cancel_ends_the_running_stage_and_starts_no_other(rrun: Rrun, tally: Tally) -> None:
    write_stages(rrun, one=f"{tally.sign('one')}; {tally.wait()}", two=tally.sign("two"))
    run = rrun.detach()
    tally.wait_for(1)
    rrun.run("cancel", run, "--wait-cleanup", status=None)
    assert (rrun.show(run)["state"], members(rrun, run)[0]["state"]) == ("cancelled", "cancelled")
    assert (tally.signed, rrun.processes()) == (["one"], [])


@pytest.mark.parametrize(
    ("stages", "facts"),
    [
        ("[{command: x}]", ("name",)),
        ("[{name: a, command: x}, {name: a, command: y}]", ("'a'",)),
        ("[{name: ../up, command: x}]", ("../up",)),
        ("[{name: a, command: x}, {name: b}]", ("stage b", "command")),
        ("[{name: a, command: x}, {name: b, comand: x}]", ("comand", "command")),
        ("[{name: a, command: x}]\nmatrix: {n: [1]}", ("stages", "matrix")),
        ("{name: a}", ("list",)),
    ],
)
def test_a_mistake_in_any_stage_is_refused_before_the_first_runs(
    rrun: Rrun, stages: str, facts: tuple[str, ...]
) -> None:
    rrun.write("rrun.yaml", f"stages: {stages}\n")
    assert_says(refused(rrun), *facts)
