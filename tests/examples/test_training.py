"""The training examples, launched from their own folders, on CPU and offline. make_data.py describes the data."""

import itertools
import json
import math
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import lab
from e2e.harness import ROOT, Result, Rrun
from e2e.manual.pages import DOCS, Step, follow, steps_of
from e2e.project.support import INSTALLERS, SYSTEM_PATH

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TORCH = USER_CACHE / "rrun/torch"
MODELS = os.environ.get("HF_HUB_CACHE") or Path(os.environ.get("HF_HOME") or USER_CACHE / "huggingface") / "hub"
PATH = f"{TORCH}/bin:/usr/local/bin:/usr/bin:/bin"
ENVIRONMENT = {"PATH": PATH, "HF_HUB_CACHE": str(MODELS), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
OWN_PYTHON = ("--deps", "none")  # which has Open MPI and DeepSpeed too
FOR_DEPS = {"PATH": f"{INSTALLERS}:{SYSTEM_PATH}", "UV_CACHE_DIR": str(USER_CACHE / "rrun/uv"), "UV_OFFLINE": "1"}

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    assert TORCH.is_dir(), "run tests/examples/prepare"
    folder = tmp_path_factory.mktemp("data")
    subprocess.run(["python3", Path(__file__).with_name("make_data.py"), folder], env=ENVIRONMENT, check=True)
    return folder


@pytest.fixture
def rrun(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Rrun]:
    computer = Rrun(tmp_path, request.getfixturevalue("account") if "account" in request.fixturenames else None)
    computer.env |= ENVIRONMENT
    yield computer
    computer.die()
    shutil.rmtree(tmp_path)  # Checkpoints are too large to leave to pytest, which keeps three runs.


def copy_example(rrun: Rrun, name: str, data: Path) -> None:
    leftovers = shutil.ignore_patterns("output", "node-*", "rrun-results")
    shutil.copytree(ROOT / "examples" / name, rrun.project, ignore=leftovers, dirs_exist_ok=True)
    shutil.copytree(data / name, rrun.project / "data")


def launch(rrun: Rrun, *options: str, status: int = 0, **params: object) -> Result:
    flags = [f"--params={name.replace('_', '-')}={value}" for name, value in {"dataset": "data", **params}.items()]
    process = rrun.start("launch", "--wait-cleanup", *options, *flags)
    stdout, stderr = process.communicate()  # The harness's own time limit is too short for training.
    result = Result(process.returncode, stdout, stderr)
    assert result.status == status, result.err[-4000:]
    return result


def metrics(rrun: Rrun) -> dict[str, Any]:
    """Of the last run. They are printed for docs/internals/testing.md: see them with pytest -s."""
    (file,) = Path(rrun.show()["results"]).glob("output/**/metrics.json")
    print(found := json.loads(file.read_text()))
    return found


def tear(file: Path) -> None:
    os.truncate(file, file.stat().st_size // 2)


def test_the_tutorials_script_learns_and_resumes(rrun: Rrun) -> None:
    """Its further parts run in tests/e2e/manual, with a stand-in for the script."""
    rrun.env |= FOR_DEPS
    here = itertools.takewhile(lambda step: "gpu-box" not in step.script, steps_of(DOCS / "tutorial.md", {}))
    output = follow(rrun, [*here, Step("rrun launch --resume last --params epochs=4")]).out

    epochs = re.findall(r"^epoch (\d) on cpu: accuracy (.*)", output, re.MULTILINE)
    assert [epoch for epoch, _ in epochs] == ["1", "2", "3", "4"]
    assert float(epochs[-1][1]) > 0.85


def test_mnist_on_two_ranks_ends_with_equal_weights_and_the_accuracy_of_one(rrun: Rrun, data: Path) -> None:
    copy_example(rrun, "mnist", data)
    launch(rrun, *OWN_PYTHON, epochs=10)
    one = metrics(rrun)
    launch(rrun, *OWN_PYTHON, "--launcher", "mpi", "--procs", "2", epochs=10)
    two = metrics(rrun)

    first, second = two["weights_sha256_by_rank"]
    assert first == second
    assert one["accuracy"] > 0.93
    # Two standard errors of an accuracy of 96% on 454 images.
    assert two["accuracy"] == pytest.approx(one["accuracy"], abs=0.018)


def test_mnist_passes_over_a_torn_checkpoint_and_ends_with_the_same_weights(rrun: Rrun, data: Path) -> None:
    copy_example(rrun, "mnist", data)
    options = (*OWN_PYTHON, "--results", ".", "--launcher", "torchrun", "--procs", "2")
    launch(rrun, *options, epochs=3)
    unbroken = metrics(rrun)
    tear(rrun.project / "output/checkpoint-0003.pt")
    (rrun.project / "output/metrics.json").unlink()

    log = launch(rrun, *options, epochs=3).out
    assert "resuming from output/checkpoint-0002.pt" in log
    assert [line.split()[1] for line in log.splitlines() if line.startswith("epoch")] == ["3/3"]
    assert metrics(rrun) == unbroken


def test_pretrained_distilbert_learns_to_judge_reviews(rrun: Rrun, data: Path) -> None:
    copy_example(rrun, "text-classification", data)
    launch(rrun, *OWN_PYTHON, "--output", "**/*.json", max_length=8, batch_size=16, max_steps=16, log_steps=4)

    result = metrics(rrun)
    assert result["training_loss_by_step"]["16"] < result["training_loss_by_step"]["4"] * 0.6
    assert result["accuracy"] > 0.9
    assert result["f1"] > 0.9
    assert json.loads(rrun.results()["output/imdb/model/config.json"])["id2label"] == {"0": "bad", "1": "good"}


def test_the_three_stages_hand_on_tokens_and_model(rrun: Rrun, data: Path) -> None:
    copy_example(rrun, "text-classification", data)
    rrun.env |= FOR_DEPS
    launch(rrun, "-f", "stages.yaml", "--on", "local", max_length=8, batch_size=16, max_steps=16, log_steps=4)

    tokenise, train, evaluate = rrun.show()["stages"]
    assert tokenise["metrics"] == {}
    assert train["metrics"]["loss"] < math.log(2) * 0.6
    assert evaluate["metrics"]["accuracy"] > 0.9
    assert not list(Path(train["results"]).rglob("checkpoint-*"))


def test_pretrained_vit_learns_to_tell_three_digits_apart(rrun: Rrun, data: Path) -> None:
    copy_example(rrun, "image-classification", data)
    rrun.env |= FOR_DEPS
    launch(rrun, "--output", "**/*.json", batch_size=3, max_steps=12, log_steps=3, learning_rate=1e-4)

    result = metrics(rrun)
    assert result["training_loss_by_step"]["12"] < result["training_loss_by_step"]["3"] * 0.6
    assert result["loss"] < math.log(3) * 0.6  # that of guessing


def test_trainer_on_two_nodes_passes_over_a_torn_checkpoint(rrun: Rrun, account: lab.Account, data: Path) -> None:
    copy_example(rrun, "text-classification", data)
    shutil.copytree(data / "tiny-model", rrun.project / "tiny")
    account.share_folder(TORCH)
    options = (
        *OWN_PYTHON,
        *("--on", "m6i.large", "--nodes", "2", "--launcher", "torchrun", "--results", ".", "--image", "lab/python"),
        *(f"--docker-arg=--volume={TORCH}:{TORCH}:ro", f"--docker-arg=--env={PATH=!s}", "--env", "HF_HUB_OFFLINE"),
    )
    params = {"model": "tiny", "max_length": 8, "batch_size": 8, "max_steps": 8, "save_steps": 4, "log_steps": 2}
    launch(rrun, *options, **params)
    unbroken = metrics(rrun)
    assert unbroken["loss"] == pytest.approx(math.log(2), abs=0.02)  # that of guessing, and not once for each rank
    last = "output/imdb/checkpoint-8/model.safetensors"
    weights = (rrun.project / last).read_bytes()
    tear(rrun.project / last)
    shutil.rmtree(rrun.project / "node-1")

    assert "[node 0] resuming from output/imdb/checkpoint-4" in launch(rrun, *options, **params).out
    assert (rrun.project / last).read_bytes() == weights
    # transformers writes weights on the first node only.
    state = json.loads((rrun.project / "node-1/output/imdb/checkpoint-8/trainer_state.json").read_text())
    assert state["global_step"] == 8


def test_a_uv_project_that_is_killed_and_retried_ends_with_the_weights_of_an_unbroken_run(
    rrun: Rrun, data: Path
) -> None:
    copy_example(rrun, "text-classification", data)
    for name in ("pyproject.toml", "uv.lock"):
        shutil.copy(USER_CACHE / "rrun/uv-project" / name, rrun.project)
    rrun.env |= FOR_DEPS
    params = {"model": "sentence-transformers/all-MiniLM-L6-v2", "max_length": 8, "max_steps": 60, "save_steps": 10}
    weights = "output/imdb/model/model.safetensors"
    assert "Dependencies: uv.lock" in launch(rrun, **params).err
    unbroken = rrun.results()[weights]

    flags = [f"--params={name.replace('_', '-')}={value}" for name, value in {"dataset": "data", **params}.items()]
    killed = rrun.detach(*flags)
    second = rrun.home / "local/runs" / killed / "work/output/imdb/checkpoint-20"
    lab.wait_until(second.exists, 600)
    os.kill(int((second.parents[3] / "exchange/pid").read_text()), signal.SIGKILL)
    rrun.run("wait", killed, status=128 + signal.SIGKILL)
    assert weights not in rrun.results(killed)

    assert "resuming from output/imdb/checkpoint-" in rrun.run("retry", killed).out
    assert rrun.results()[weights] == unbroken
    assert rrun.show()["packages"]["torch"] in (rrun.project / "uv.lock").read_text()


def test_a_push_without_a_token_is_refused_before_training(rrun: Rrun, data: Path) -> None:
    copy_example(rrun, "text-classification", data)
    assert "launch with --secret HF_TOKEN" in launch(rrun, *OWN_PYTHON, status=2, push_to_hub="someone/reviews").err
    assert rrun.results() == {}


@pytest.mark.parametrize(
    "writer", ["lightning csv", "lightning events", "keras csv", "transformers events", "transformers state"]
)
def test_the_real_writers_files_give_the_numbers_that_the_trainer_has(rrun: Rrun, writer: str) -> None:
    rrun.write("writers.py", Path(__file__).with_name("writers.py").read_text())
    said = rrun.run("launch", "--", "python3", "writers.py", *writer.split()).out
    ((name, value),) = json.loads(said.splitlines()[-1]).items()
    assert rrun.show()["metrics"][name] == pytest.approx(value)
    assert len(rrun.show()["curves"][name]["points"]) == 3
    assert [metric["name"] for metric in rrun.json("report", "last")["metrics"] if metric["ranks"]] == [name]
