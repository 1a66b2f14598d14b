"""The demo's training, on all three targets."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import lab
from e2e.harness import ROOT, Result, Rrun
from e2e.launch.helpers import assert_says, docker_run
from lab.index import Index


def train(rrun: Rrun, *options: str) -> Result:
    shutil.copytree(
        ROOT / "examples/digits", rrun.project, dirs_exist_ok=True, ignore=shutil.ignore_patterns("rrun-results")
    )
    result = rrun.run("launch", *options)
    losses = [float(loss) for loss in re.findall(r"^epoch .* loss (\S+)  test accuracy", result.out, re.MULTILINE)]
    assert len(losses) == 20
    assert losses[-1] < losses[0] / 10
    results = rrun.results()
    assert results.keys() == {"model.joblib", "metrics.json", "metrics.jsonl"}
    assert json.loads(results["metrics.json"])["test_accuracy"] > 0.95
    assert b"MLPClassifier" in results["model.joblib"]
    assert_says(result.err, "startup", "execution", "termination", "total", "Estimated cost")
    assert rrun.processes() == []
    return result


def test_it_trains_on_this_computer(rrun: Rrun, index: Index) -> None:
    assert "Dependencies: requirements.txt" in train(rrun, "--wait-cleanup").err
    assert (rrun.show()["name"], rrun.show()["cost_usd"]) == ("digits", 0)


@pytest.mark.slow
def test_it_trains_in_a_container_on_an_ssh_host(
    rrun: Rrun, ssh_host: lab.SshHost, in_container: tuple[str, ...]
) -> None:
    train(rrun, *in_container, "--deps=none")
    run = rrun.show()["id"]
    assert "lab/python" in docker_run(ssh_host.host)
    assert run not in ssh_host.ssh("docker ps --all --no-trunc; find ~/.rrun; ps -eo args").stdout


@pytest.mark.slow
def test_it_trains_in_a_container_on_ec2(rrun: Rrun, account: lab.Account) -> None:
    result = train(rrun, "--on", "c6i.large", "--image", "lab/python", "--deps=none", "--wait-cleanup")
    (machine,) = account.machines
    assert "lab/python" in docker_run(machine.host)
    assert account.leftovers() == []
    assert result.err.index("$0.085/h") < result.err.index("Launched")
    record = rrun.show()
    billed_hours = max(60, record["seconds"]["total"]) / 3600
    assert record["cost_usd"] == pytest.approx(0.133 * billed_hours, rel=0.25)


@pytest.mark.slow
def test_optuna_drives_the_example_by_ask_and_tell(rrun: Rrun) -> None:
    shutil.copytree(ROOT / "examples/digits", rrun.project, dirs_exist_ok=True)
    rrun.write("rrun.yaml", json.dumps({"command": [sys.executable, "train.py"]}))
    env = rrun.env | {"PYTHONPATH": str(ROOT / "python"), "RRUN_PROGRAM": str(rrun.program)}
    search = [sys.executable, "search.py", "--trials", "3", "--epochs", "5"]
    said = subprocess.check_output(search, cwd=rrun.project, env=env, text=True)
    accuracies = {run["name"]: rrun.show(run["id"])["metrics"]["test_accuracy"] for run in rrun.json("ls")}
    assert len(accuracies) == 3
    named = said.splitlines()[-1].removeprefix("best: ").partition(",")[0]
    assert accuracies[named] == max(accuracies.values()), "two may be equally good"
