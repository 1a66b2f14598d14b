"""Sweeps that stop their losers, and stages that run only what has changed."""

import csv
import io
from pathlib import Path

from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import sh
from e2e.series.support import Tally, learner, members, states, write_stages


def test_trials_that_are_behind_are_stopped_with_their_results(rrun: Rrun) -> None:
    done = rrun.run("launch", "--stop-early", "--matrix", "q=5,1,9,2", *sh(learner(40)))
    assert states(rrun) == ["succeeded", "stopped", "succeeded", "stopped"]
    assert_says(done.out, "STEP", "SAVED")
    assert_says(done.err, "Best: trial-3 (q=9), with the highest val_acc", "Stopping 2 trials early has saved about")
    shown = rrun.show()
    loser = shown["trials"][1]
    assert shown["ranked_by"] == {"name": "val_acc", "better": "max"}
    assert (loser["step"] < 40, loser["saved_seconds"] > 0, "its val_acc was 1" in loser["why_stopped"]) == (True,) * 3
    assert rrun.results()["trial-2/model"].startswith(b"1 ")
    assert "saved_seconds" in next(csv.reader(io.StringIO(rrun.run("show", "last", "--csv").out)))
    assert "nothing to run again" in rrun.run("retry", shown["id"]).err


def test_a_metric_says_what_is_better_and_a_wrong_name_is_told_of(rrun: Rrun) -> None:
    sweep = ("launch", "--matrix", "q=5,1", *sh("""echo '{"val_acc": {q}, "spread": {q}}' >metrics.jsonl"""))
    assert (
        "Best: trial-2 (q=1), with the lowest spread, 1\n"
        in rrun.run(sweep[0], "--metric", "spread:min", *sweep[1:]).err
    )
    said = rrun.run(sweep[0], "--metric", "val_ac:max", "--stop-early", *sweep[1:]).err
    assert_says(said, "had nothing to go by in trial-1", "not ranked", "Did you mean val_acc?")
    assert "is for sweeps" in rrun.run("launch", "--stop-early", "--", "true", status=125).err


def test_a_stage_is_cached_by_its_sources(rrun: Rrun, tally: Tally) -> None:
    for name in ("README.md", "src/train.py", "eval.py"):
        rrun.write(name)
    write_stages(
        rrun, train={"command": f"{tally.sign('train')}; touch model", "sources": ["src/"]}, eval=tally.sign("eval")
    )
    for changed in ("README.md", "eval.py", "src/new.py"):
        rrun.write(changed, "changed")
        rrun.run("launch")
    assert tally.signed == ["train", "eval", "eval", "train", "eval"]
    write_stages(rrun, train={"command": "true", "sources": ["scr"]})
    assert "'scr' matches no file" in rrun.run("launch", status=125).err


def test_from_stage_runs_todays_code_on_the_last_results(rrun: Rrun, tally: Tally) -> None:
    write_stages(rrun, train=f"{tally.sign('train')}; echo trained; echo w >model", eval="sh eval.sh")
    rrun.write("eval.sh", "cta model")
    assert "got past the stage train" in rrun.run("launch", "--from-stage", "eval", status=125).err
    assert "--from-stage eval" in rrun.run("launch", status=127).err
    assert "what follows is replayed" in rrun.run("retry", "last", status=127).err
    rrun.write("eval.sh", "cat model")
    assert rrun.run("launch", "--from-stage", "eval").out == "w\n"
    assert (states(rrun), tally.signed, rrun.results()) == (["cached", "succeeded"], ["train"], {"train/model": b"w\n"})
    rrun.run("launch")  # What was only taken does not pass for today's.
    assert tally.signed == ["train", "train"]
    Path(rrun.show()["results"], "train/model").unlink()
    assert "are not all in" in rrun.run("launch", "--from-stage", "eval", status=125).err


def test_prepare_sweep_and_evaluate_are_one_file(rrun: Rrun, tally: Tally) -> None:
    def launch(*values: int, status: int = 0) -> str:
        train = f"test -e data && {tally.sign('{q}')} && {{ [ {{q}} != 9 ] || {tally.is_open()}; }} && {learner(1, 0)}"
        stage = {"command": train, "matrix": {"q": values}}
        write_stages(rrun, prepare="touch data", train=stage, evaluate="cat data model; echo $RRUN_BEST_Q")
        return rrun.run("launch", status=status).out

    assert launch(2, 5, 3) == "5 1\n5\n"
    assert [stage["name"] for stage in members(rrun) if stage["is_best"]] == ["train/trial-2"]
    assert "train/trial-3/model" in rrun.results()
    assert launch(2, 5, 3, 9, status=1) == ""  # The best is the same, and so is its evaluation.
    assert states(rrun) == ["cached"] * 4 + ["failed", "cached"]
    tally.open()
    assert rrun.run("retry", "last").out == "9 1\n9\n"
    assert tally.signed == ["2", "5", "3", "9", "9"]


def test_a_stage_is_not_given_a_guess_for_the_best_trial(rrun: Rrun, tally: Tally) -> None:
    train = {"command": f"""{tally.sign("{q}")}; echo '{{"spread": {{q}}}}' >metrics.json""", "matrix": {"q": [2, 1]}}
    write_stages(rrun, train=train, evaluate="cat metrics.json")
    assert_says(rrun.run("launch", status=125).err, "needs the best trial of train", "They have logged spread")
    assert rrun.run("launch", "--metric", "spread:min").out == '{"spread": 1}\n'
    assert tally.signed == ["2", "1"]


def test_a_stopped_trial_is_cached_only_with_the_one_that_beat_it(rrun: Rrun) -> None:
    def launch(*values: int) -> list[str]:
        train = {"command": learner(40), "matrix": {"q": values}, "stop_early": True}
        write_stages(rrun, train=train, evaluate="echo $RRUN_BEST_Q")
        assert rrun.run("launch").out in (f"{max(values)}\n", "")
        return states(rrun)

    assert launch(9, 5) == ["succeeded", "stopped", "succeeded"]
    assert launch(9, 5) == ["cached"] * 3
    assert launch(5, 1) == ["succeeded", "stopped", "succeeded"]


def test_links_and_the_script_in_the_command_count_as_sources(rrun: Rrun, tally: Tally) -> None:
    for name in ("README.md", "run.sh", "shared/utils.py", "src/train.py"):
        rrun.write(name, "")
    (rrun.project / "src/shared").symlink_to("../shared")
    write_stages(rrun, train={"command": f"{tally.sign('train')}; sh ./run.sh", "sources": ["src"]})
    for changed, runs in (("src/train.py", 1), ("README.md", 1), ("shared/utils.py", 2), ("run.sh", 3)):
        rrun.write(changed, "# changed")
        rrun.run("launch")
        assert len(tally.signed) == runs


def test_from_stage_takes_neither_a_failed_runs_files_nor_an_outdated_loan(rrun: Rrun) -> None:
    def write(data: str, train: str) -> None:
        write_stages(rrun, prepare=f"echo {data} >data", train=train, evaluate="cat data model")

    write("old", "echo good >model")
    rrun.run("launch")
    write("new", "false")
    rrun.run("launch", status=1)
    assert rrun.run("launch", "--from-stage", "evaluate").out == "old\ngood\n"
    write("new", "echo mended >model")
    assert rrun.run("launch", "--from-stage", "train", "--results", "out").out == "new\nmended\n"
    write("new", "echo half >model; false")
    rrun.run("launch", "--results", "out", status=1)
    assert "has replaced the results of train" in rrun.run("launch", "--from-stage", "evaluate", status=125).err


def test_retry_leaves_the_trials_before_from_stage(rrun: Rrun, tally: Tally) -> None:
    train = {"command": f"{tally.sign('{q}')} && [ {{q}} = 2 ] && {learner(1, 0)}", "matrix": {"q": [2, 1]}}
    write_stages(rrun, train=train, evaluate="exit 4")
    rrun.run("launch", status=1)
    rrun.run("launch", "--from-stage", "evaluate", status=4)
    rrun.run("retry", "last", status=4)
    assert tally.signed == ["2", "1"]


def test_trials_whose_budget_is_their_time_are_compared(rrun: Rrun) -> None:
    sweep = ("--stop-early", "--max-time", "3s", "--matrix", "q=5,1", *sh(learner(4000)))
    assert "Best: trial-1 (q=5)" in rrun.run("launch", *sweep, status=124).err
    assert states(rrun) == ["limit", "stopped"]


def test_retry_runs_the_stopped_trials_if_their_better_has_failed(rrun: Rrun) -> None:
    sweep = ("--stop-early", "--parallel", "2", "--matrix", "q=5,1", *sh(f"{learner(60)}; [ {{q}} = 1 ]"))
    rrun.run("launch", *sweep, status=1)
    before = members(rrun)[1]["id"]
    assert states(rrun) == ["failed", "stopped"]
    rrun.run("retry", "last", status=1)
    assert members(rrun)[1]["id"] != before


def test_a_metric_that_is_nan_everywhere_is_not_called_missing(rrun: Rrun) -> None:
    script = """echo '{"val_loss": NaN, "q": {q}}' >metrics.jsonl"""
    said = rrun.run("launch", "--metric", "val_loss:min", "--matrix", "q=1,2", *sh(script)).err
    assert "has ended as NaN in all" in said
