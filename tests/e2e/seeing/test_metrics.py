"""Metrics as they are logged, and only the run's own."""

import json
import sys
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, until_exists
from e2e.promises import support as ec2
from e2e.promises.support import sh, until
from e2e.series.support import members, write_stages
from lab.hook import Hook

TENSORBOARD = """
import os, sys, time
from tensorboard.summary import Writer
writer = Writer("runs/today")
for step in range(1, 4):
    writer.add_scalar("val/loss", 0.9 / step, step * 10)
writer.flush()
while not os.path.exists(sys.argv[1]):
    time.sleep(0.1)
"""


def test_tensorboards_open_file_shows_in_show_top_and_the_report(rrun: Rrun, tmp_path: Path) -> None:
    run = rrun.detach("--", sys.executable, "-c", TENSORBOARD, tmp_path / "go")
    until(lambda: rrun.show()["step"] == 30, "the last step")
    curve = {"axis": "step", "points": [[10, 0.9], [20, 0.45], [30, 0.3]]}
    assert (rrun.show()["metrics"], rrun.show()["curves"]) == ({"val/loss": 0.3}, {"val/loss": curve})
    for command in ("show", "top"):
        assert_says(rrun.run(command, run).out, "Metrics at step 30", "val/loss  0.3  █▃▁")
    assert rrun.json("top", run)["metrics"] == {"val/loss": 0.3}
    assert rrun.json("report", run)["parts"][0]["curves"] == [{"name": "val/loss", **curve}]
    (tmp_path / "go").touch()
    assert rrun.json("wait", run)["metrics"] == {"val/loss": 0.3}


def test_a_run_has_no_numbers_of_its_folder_of_an_earlier_stage_or_of_the_run_it_resumes(rrun: Rrun) -> None:
    rrun.write("lightning_logs/version_0/metrics.csv", "step,old\n1,1\n")
    rrun.write("metrics.jsonl", '{"older": 1}\n')
    rrun.run("launch", *sh("""echo '{"first": 1}' >>metrics.jsonl"""))
    assert rrun.show()["metrics"] == {"first": 1}
    rrun.run("launch", "--resume", "last", "--", "true")
    assert rrun.show()["metrics"] == {}
    write_stages(rrun, a="""echo '{"a": 1}' >>metrics.jsonl""", b="""echo '{"b": 2}' >>metrics.jsonl""")
    rrun.run("launch")
    assert [stage["metrics"] for stage in members(rrun)] == [{"a": 1}, {"b": 2}]


@pytest.mark.account(kind="light")
@pytest.mark.parametrize("matrix", [(), ("--matrix", "n=1")], ids=["run", "trial"])
def test_a_loss_that_turns_nan_is_told_of_once(rrun: Rrun, account: lab.Account, matrix: tuple[str, ...]) -> None:
    script = f": {{n}}; printf 'epoch,loss\\n0,2\\n1,nan\\n2,nan\\n' >history.csv; {ec2.gate()}"
    with Hook() as hook:
        run = rrun.detach(*ec2.on(), "--notify", hook.url, *matrix, *sh(script))
        until(lambda: hook.events == ["diverged"], "the notice")
        ec2.open_gate(account.machines[0].host)
        assert rrun.run("attach", run).err.count("loss has turned NaN") == 1
        until(lambda: hook.events == ["diverged", "ended"], "the notice of the end")
    assert hook.notices[0]["run"] == run


def test_runs_are_compared_by_what_differed(rrun: Rrun) -> None:
    rrun.write("same.py")
    runs = []
    for lr, code in (("0.1", "old"), ("0.1", "new"), ("0.3", "new")):
        rrun.write("model.py", code)
        rrun.write("train.sh", """echo "{\\"val_acc\\": $2}" >metrics.jsonl""")
        runs.append(rrun.json("launch", "--env", "A=1", "--", "sh", "train.sh", "--lr", lr, "--batch=8")["id"])
    report = rrun.json("report", *runs)
    assert report["differences"] == {
        "parameters": [{"name": "lr", "values": ["0.1", "0.1", "0.3"]}],
        "options": [],
        "code": [{"name": "model.py", "values": ["version 1", "version 2", "version 2"]}],
        "packages": [],
        "commit_diffs": ["", "", ""],
    }
    assert [(part["id"], part["is_best"]) for part in report["parts"]] == list(
        zip(runs, [False, False, True], strict=True)
    )
    assert "no run" in rrun.run("report", runs[0], "nowhere", status=125).err


@pytest.mark.slow
def test_a_million_points_are_read_and_stay_small(rrun: Rrun, tmp_path: Path) -> None:
    write = 'for step in range(10**6): print(\'{"step": %d, "loss": %d}\' % (step, step))'
    rrun.write("write.py", write)
    run = rrun.detach(*sh(f"python3 write.py >metrics.jsonl; {until_exists(tmp_path / 'go')}"))
    until(lambda: rrun.show()["step"] == 999_999, "the last step")
    assert len(json.dumps(rrun.show()["curves"])) < 10_000
    assert (rrun.home / "runs" / run / "metrics").stat().st_size < 200_000
    (tmp_path / "go").touch()
