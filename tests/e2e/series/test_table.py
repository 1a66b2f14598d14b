"""The table of a sweep, while it runs and afterwards."""

import csv
import io
import json
import re

import pytest

from e2e.harness import Result, Rrun
from e2e.launch.helpers import sh
from e2e.launch.test_display import on_terminal
from e2e.series.support import members

FILES = {
    "trainer/out/checkpoint-90/trainer_state.json": {"log_history": [{"step": 90, "eval_f1": 0.1}]},
    "trainer/out/checkpoint-100/trainer_state.json": {"log_history": [{"step": 100, "eval_f1": 0.7}]},
    "summary/all_results.json": {"eval_f1": 0.9, "model": "text"},
    "lines/logs/metrics.jsonl": {"step": 1, "eval_f1": 0.8},
    "diverged/metrics.jsonl": {"step": 1, "eval_f1": float("nan")},
}


@pytest.fixture
def launched(rrun: Rrun) -> Result:
    for path, content in FILES.items():
        rrun.write(path, json.dumps(content) + "\n")
    return sh(rrun, "cp -r {source}/. .", "--matrix", "source=diverged,summary,trainer,lines")


def test_metrics_come_from_what_jobs_already_write(rrun: Rrun, launched: Result) -> None:
    assert [trial["metrics"] for trial in members(rrun)] == [{}, {"eval_f1": 0.9}, {"eval_f1": 0.7}, {"eval_f1": 0.8}]
    assert re.search(r"(?i)source .*eval_f1 .*time .*cost", launched.err + launched.out)
    assert re.search(r"summary .*0\.9", launched.err + launched.out)


def test_it_sorts_either_way_with_missing_values_last(rrun: Rrun, launched: Result) -> None:
    assert [trial["number"] for trial in members(rrun, "last", "--sort", "eval_f1")] == [3, 4, 2, 1]
    table = rrun.run("show", "last", "--sort", "-eval_f1").out
    assert re.findall(r" (diverged|summary|trainer|lines) ", table) == ["summary", "lines", "trainer", "diverged"]
    assert "eval_f1" in rrun.run("show", "last", "--sort", "eval_f2", status=125).err


def test_csv_keeps_awkward_values_and_has_plain_numbers(rrun: Rrun) -> None:
    words = ['say "hi", twice', "two\nlines"]
    job = {"matrix": {"word": words}, "command": """: {word}; echo '{"loss": 0.123456789}' >metrics.jsonl"""}
    rrun.write("rrun.yaml", json.dumps(job))
    rrun.run("launch")
    rows = list(csv.DictReader(io.StringIO(rrun.run("show", "last", "--csv").out)))
    assert [row["word"] for row in rows] == words
    assert [float(row["loss"]) for row in rows] == [0.123456789] * 2
    assert [float(row["cost_usd"]) for row in rows] == [0, 0]
    assert all(float(row["seconds"]) >= 0 for row in rows)


def test_a_terminal_shows_the_table_while_trials_run(rrun: Rrun) -> None:
    words = ("--matrix", "nap=0,200,201", "--", "sleep", "{nap}")
    written = on_terminal(rrun, *words, stop_at=r"(?s) 200 [^\n]*running|running[^\n]* 200\b", status=130)
    assert "succeeded" in written
    assert "pending" in written
