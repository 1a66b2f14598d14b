"""Which trials a matrix makes, and what each is given."""

import json

import pytest

from e2e.devices.boxes import LocalBox
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, refused, sh
from e2e.series.support import members, outputs
from lab.status_tools import Nvidia

AWKWARD = ["a b", "$(touch hit)`touch hit`", "x'; touch hit; '", 'y"; touch hit; "', "*", "{other}", "1,2\n\\"]


def test_every_combination_runs_and_has_a_results_folder(rrun: Rrun) -> None:
    sh(rrun, "echo {lr} {model} >seen", "--matrix", "lr=1e-5,3e-5", "--matrix", "model=a,b")
    pairs = [(lr, model) for lr in ("1e-5", "3e-5") for model in "ab"]
    assert [trial["params"] for trial in members(rrun)] == [{"lr": lr, "model": model} for lr, model in pairs]
    assert rrun.results() == {f"trial-{n}/seen": f"{lr} {model}\n".encode() for n, (lr, model) in enumerate(pairs, 1)}
    (listed,) = rrun.json("ls")
    assert (listed["kind"], listed["state"], listed["exit_code"]) == ("sweep", "succeeded", 0)
    assert {trial["id"] for trial in members(rrun)} < {run["id"] for run in rrun.json("ls", "--all")}


def test_a_name_is_replaced_in_variables_setup_params_and_other_options(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "matrix: {size: [1.10, 010]}\nenv: {SIZE: 'is-{size}'}\nsetup: export SET={size}\n")
    rrun.write("job", '#!/bin/sh\necho "$SIZE $SET $*"; touch 1.10 010', 0o755)
    rrun.run("launch", "--params", "width={size}", "--output", "{size}", "--", "./job", "{not-a-name}")
    assert outputs(rrun) == [f"is-{size} {size} {{not-a-name}} --width {size}\n" for size in ("1.10", "010")]
    assert rrun.results().keys() == {"trial-1/1.10", "trial-2/010"}


@pytest.mark.parametrize(
    "command",
    [
        ["printf", "[%s]", "{word}", "{word}", "{word}"],
        """printf '[%s]' {word} "{word}" '{word}'""",
        ["sh", "-c", """printf '[%s]' {word} "{word}" '{word}'"""],
        ["env", "-i", "/bin/bash", "-eu", "-c", """printf %s "$(printf '[%s]' {word})[${u:-{word}}]" [{word}]"""],
    ],
    ids=["words", "line", "sh-c", "wrapped"],
)
def test_a_value_is_text_and_never_shell_syntax(rrun: Rrun, command: str | list[str]) -> None:
    job = {"command": command, "env": {"O": "{other}"}, "matrix": {"word": AWKWARD, "other": ["wrong"]}, "parallel": 2}
    rrun.write("rrun.yaml", json.dumps(job))
    rrun.run("launch")
    assert outputs(rrun) == [f"[{word}]" * 3 for word in AWKWARD]
    assert rrun.results() == {}


def test_a_folder_named_like_a_token_is_none(rrun: Rrun) -> None:
    rrun.run("launch", "--matrix", "lr=1", "--", "echo", "hf_mistral7b", "{lr}")
    assert outputs(rrun) == ["hf_mistral7b 1\n"]


def test_a_flag_replaces_the_files_values_for_its_name(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "matrix: {a: [1, 2], b: [x, y]}\ncommand: echo {a}{b}\n")
    rrun.run("launch", "--matrix", "a=3")
    assert outputs(rrun) == ["3x\n", "3y\n"]


def test_the_name_of_an_option_sets_it_and_devices_give_a_speed_up(local: LocalBox) -> None:
    local.fit(Nvidia(2))
    local.sh("echo $RRUN_NUM_DEVICES; sleep $((2 - RRUN_NUM_DEVICES))", "--matrix", "devices=1,2")
    assert outputs(local.rrun) == ["1\n", "2\n"]
    seconds = [trial["seconds"]["execution"] for trial in members(local.rrun)]
    expected = [pytest.approx(max(seconds) / each, rel=0.1) for each in seconds]
    assert [trial["speedup"] for trial in members(local.rrun)] == expected


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        (("--matrix", "lr=1,2", "--matrix", "unused=1"), ("{unused}",)),
        (("--matrix", "lr"), ("lr", "--matrix")),
        (("--matrix", "lr="), ("lr", "--matrix")),
        (("--matrix", "lr=1m,soon", "--max-time", "{lr}"), ("lr=soon", "duration")),
        (("--matrix", "lr=1,2", "--parallel", "0"), ("--parallel",)),
        (("--matrix", f"lr={','.join(map(str, range(1001)))}"), ("1001", "1000")),
        ([f"--matrix=n{axis}=0,1,2,3,4,5,6,7,8,9" for axis in range(30)], ("1000 trials",)),
    ],
    ids=["unused", "no-values", "empty", "one-bad-trial", "parallel", "one-too-many", "astronomic"],
)
def test_a_bad_matrix_is_refused_before_anything_runs(
    rrun: Rrun, options: tuple[str, ...], facts: tuple[str, ...]
) -> None:
    assert_says(refused(rrun, *options, "--", "echo", "{lr}"), *facts)


def test_a_dry_run_counts_the_trials_and_runs_none(rrun: Rrun) -> None:
    result = rrun.run("launch", "--dry-run", "--matrix", "a=1,2,3", "--matrix", "b=1,2", "--", "echo", "{a}{b}")
    assert "6 trials" in result.out + result.err
    assert rrun.json("ls") == []
