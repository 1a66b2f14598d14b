"""`rrun.launch`: what reaches the job, and what comes back."""

import contextlib
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import rrun
from e2e.harness import Rrun, finish
from e2e.python.programs import PRINT_ARGUMENTS, run_python, start_python, wait_for

pytestmark = pytest.mark.usefixtures("here")

AWKWARD_WORDS = [
    "",
    " a  b ",
    "$(touch x); '\"\\",
    "null",
    "~",
    "# no: {x}",
    "é😀",
    "\t\r\n\x04\x1b\x7f\x85\u2028\ufeff",
]


def arguments(run: rrun.Run) -> list[str]:
    return run.logs().split("\0")[:-1]


def test_a_job_runs_on_the_folder_and_its_files_come_back(here: Rrun, capsys: pytest.CaptureFixture[str]) -> None:
    here.write("data.txt", "digits\n")
    run = rrun.launch("cat data.txt; echo careful >&2; echo weights >model", quiet=True)
    assert capsys.readouterr() == ("digits\n", "careful\n")
    assert (run.state, run.exit_code, run.error, run.done) == ("succeeded", 0, None, True)
    assert run.results == here.project / "rrun-results" / run.id
    assert (run.results / "model").read_text() == "weights\n"


def test_the_run_says_what_the_command_line_shows(here: Rrun) -> None:
    run = rrun.launch("true", name="first", wait_cleanup=True)
    shown = here.show()
    assert (run.id, run.name, run.cost_usd, run.attempts) == (shown["id"], "first", 0, 1)
    assert run.seconds._asdict() == shown["seconds"]
    assert {**run.record, "metrics": {}, "step": None, "curves": {}} == shown


def test_words_arrive_as_they_are() -> None:
    assert arguments(rrun.launch([*PRINT_ARGUMENTS, *AWKWARD_WORDS, Path("a/b"), 3])) == [*AWKWARD_WORDS, "a/b", "3"]


def test_a_word_that_is_not_utf8_arrives_too(capsysbinary: pytest.CaptureFixture[bytes]) -> None:
    rrun.launch([*PRINT_ARGUMENTS, os.fsdecode(b"caf\xe9")])
    assert capsysbinary.readouterr().out == b"caf\xe9\0"


def test_params_become_flags() -> None:
    params = {"lr": 3e-5, "fp16": True, "debug": False, "seed": None, "layers": (64, 32), "mode": "true", "shift": -1}
    expected = ["--lr", "3e-05", "--fp16", "--layers", "64", "32", "--mode", "true", "--shift=-1"]
    assert arguments(rrun.launch(PRINT_ARGUMENTS, params=params)) == expected


def test_params_are_safe_after_a_shell_command() -> None:
    run = rrun.launch(r"printf '%s\0'", params={"prompt": AWKWARD_WORDS})
    assert arguments(run) == ["--prompt", *AWKWARD_WORDS]
    assert run.record["result_files"] == 0


def test_params_take_the_numbers_of_numpy() -> None:
    params = {"lr": np.float32(0.5), "steps": np.int64(7), "fp16": np.True_, "sizes": np.array([1, 2])}
    expected = ["--lr", "0.5", "--steps", "7", "--fp16", "--sizes", "1", "2"]
    assert arguments(rrun.launch(PRINT_ARGUMENTS, params=params)) == expected


def test_arguments_win_over_the_job_file(here: Rrun) -> None:
    here.write("rrun.yaml", json.dumps({"command": "echo $A $B", "name": "filed", "env": {"A": 1, "B": 2}}))
    run = rrun.launch(env={"B": "mine"}, name=None)
    assert (run.name, run.logs()) == ("filed", "1 mine\n")


def test_params_merge_with_those_of_the_job_file(here: Rrun) -> None:
    here.write("rrun.yaml", "command: echo\nparams: {lr: 0.1, fp16: true, epochs: 3}")
    assert rrun.launch(params={"lr": 0.2, "fp16": False}).logs() == "--lr 0.2 --epochs 3\n"


def test_another_job_file_or_none_can_be_named(here: Rrun) -> None:
    here.write("rrun.yaml", "name: usual")
    other = here.write("other.yaml", "name: other")
    names = [rrun.launch("true", file=file, dry_run=True).record["name"] for file in (None, other, os.devnull)]
    assert names == ["usual", "other", "project"]


@pytest.mark.parametrize("limit", ["90s", 90, timedelta(minutes=1.5)])
def test_a_dry_run_returns_the_plan_and_creates_nothing(limit: str | int | timedelta) -> None:
    plan = rrun.launch(["echo", "a b"], max_time=limit, dry_run=True)
    assert (plan.on, plan.command, plan.image, plan.worst_cost_usd) == ("local", "echo 'a b'", None, 0)
    assert plan.record["max_time"] == 90
    assert rrun.runs() == []


def test_events_go_to_the_file_that_is_named(tmp_path: Path) -> None:
    run = rrun.launch("true", events=tmp_path / "events")
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    assert (events[0]["type"], events[-1]["type"], events[-1]["record"]) == ("created", "finished", run.record)


def test_output_is_exact_and_in_order_with_the_programs_own(here: Rrun) -> None:
    payload = os.urandom(3_000_000)
    here.write("payload", payload)
    result = run_python(here, "import rrun; print('before'); rrun.launch('cat payload'); print('after')")
    assert result.stdout == b"before\n" + payload + b"after\n"


def test_output_comes_while_the_job_runs(here: Rrun, tmp_path: Path) -> None:
    command = f"printf early; {wait_for(tmp_path / 'gate')}; echo late"
    program = start_python(here, f"import rrun; rrun.launch({command!r})")
    assert os.read(program.stdout.fileno(), 5) == b"early"
    (tmp_path / "gate").touch()
    assert finish(program).out == "late\n"


def test_a_text_stream_gets_whole_characters(here: Rrun) -> None:
    text = "€" * 100_000  # longer than a pipe, and of a width that does not divide its size
    here.write("text", text.encode() + b"\xff")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        rrun.launch("cat text")
    assert output.getvalue() == text + "\ufffd"


def test_threads_launch_side_by_side(tmp_path: Path) -> None:
    def meet(number: int) -> rrun.Run:
        return rrun.launch(f"touch {tmp_path}/{number}; {wait_for(tmp_path / str((number + 1) % 4))}; echo {number}")

    with ThreadPoolExecutor(4) as pool:
        assert [run.logs() for run in pool.map(meet, range(4))] == ["0\n", "1\n", "2\n", "3\n"]


def test_no_descriptor_is_left_open() -> None:
    before = set(Path("/proc/self/fd").iterdir())
    rrun.launch("true").wait().logs()
    with pytest.raises(rrun.Error):
        rrun.launch("true", max_time="soon")
    assert set(Path("/proc/self/fd").iterdir()) <= before
