"""Has every command print its JSON, events and CSV, with as few nulls as can be, and notes the fields' types."""

import csv
import json
from collections import defaultdict
from typing import Any

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import events
from e2e.promises.support import on, sh, until
from e2e.spot.support import LINGER

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
GPU = (*on("g5.xlarge"), "--max-cost", "50")
METRICS = """for step in 1 2; do echo '{"step": '$step', "loss": 0.5}'; done >metrics.jsonl"""
OUT_OF_MEMORY = "echo 'torch.OutOfMemoryError: CUDA out of memory' >&2; exit 3"
TRIALS = ("--matrix", "n=1,2")
STAGES = {"stages": [{"name": "train", "command": METRICS}]}


class Notes:
    def __init__(self, rrun: Rrun) -> None:
        self._rrun = rrun
        self.types: dict[str, set[str]] = defaultdict(set)

    def json(self, command: str, *words: str, status: int | None = 0) -> Any:  # noqa: ANN401
        printed = json.loads(self._rrun.run(*command.split(), "--json", *words, status=status).stdout)
        self._add(f"{command} --json: ", printed)
        return printed

    def events(self, *words: str, status: int | None = 0) -> None:
        file = self._rrun.project.parent / "events"
        self._rrun.run("launch", "--events", file, *words, status=status)
        for event in events(file):
            self._add(f"event {event['type']}: ", event)
            if event["type"] == "begin":
                self.types[f"event begin: phase {event['phase']}"].add("value")

    def csv(self, command: str, *words: str) -> None:
        for column in next(csv.reader(self._rrun.run(command, "--csv", *words).out.splitlines())):
            self.types[f"{command} --csv: {column}"].add("column")

    def _add(self, place: str, value: object) -> None:
        self.types[place.strip()] |= set() if value is None else {TYPES[type(value)]}
        if isinstance(value, dict):
            for name, child in value.items():
                self._add(f"{place}.{name}", child)
        for child in value if isinstance(value, list) else ():
            self._add(f"{place}[]", child)


def fields(rrun: Rrun, account: lab.Account) -> dict[str, str]:
    rrun.write("data", "some")
    rrun.write(".rrunignore", "ignored")
    rrun.write("ignored/file")
    notes = Notes(rrun)
    _container(account, notes)
    for part in (_plans, _single_runs, _machines, _series, _the_rest):
        part(rrun, notes)
    return {place: " or ".join(sorted(types)) or "null" for place, types in notes.types.items()}


def _container(account: lab.Account, notes: Notes) -> None:
    """The only instance that has to boot."""
    notes.events("--on", "m6i.large", "--image", "busybox", "--wait-cleanup", *sh("true"))
    notes.json("show", "last")
    account.settings.kind = "light"


def _plans(rrun: Rrun, notes: Notes) -> None:
    stages = rrun.project.parent / "stages.yaml"
    stages.write_text(json.dumps(STAGES))
    one = ("--on", "g5.xlarge", "--max-cost", "50")
    for words in ((*one, *sh("true")), (*one, *TRIALS, *sh("exit {n}")), ("--file", str(stages))):
        notes.json("launch --dry-run", *words)
        notes.events("--dry-run", *words)
    notes.json("dev --dry-run", *one)


def _single_runs(rrun: Rrun, notes: Notes) -> None:
    notes.events(*GPU, "--input", "set=data", "--wait-cleanup", *sh(f"{METRICS}; {OUT_OF_MEMORY}"), status=3)
    for command in ("show", "attach", "wait", "logs", "report"):
        notes.json(command, "last", status=None)
    notes.events("--max-time", "soon", *sh("true"), status=125)
    notes.events("--max-time", "1s", "--output", "nothing", *sh(LINGER), status=124)
    notes.json("show", "last")
    notes.events("--on", "ssh://127.0.0.1:9", *sh("true"), status=125)
    notes.json("show", "last")
    notes.events("--detach", *sh("sleep 1"))
    rrun.run("wait", "last")

    run = notes.json("launch", *GPU, "--detach", *sh(f"{METRICS}; {LINGER}"))["id"]
    until(lambda: (rrun.json("report", run)["waste"] or {}).get("advice"), "enough samples to judge")
    notes.json("extend", run, "--max-time", "+1h")
    for command in ("top", "fetch", "cancel", "report"):
        notes.json(command, run)


def _machines(rrun: Rrun, notes: Notes) -> None:
    notes.json("launch", *GPU, "--keep", "20m", *sh("true"))
    notes.events(*GPU, "--keep", "20m", *sh("true"))
    notes.json("machines")
    notes.json("gc")
    notes.json("down", "last", "--wait-cleanup")
    notes.json("dev", *on())
    rrun.run("down", "last", "--wait-cleanup")


def _series(rrun: Rrun, notes: Notes) -> None:
    sweep = notes.json("launch", *TRIALS, *sh(f"{METRICS}; test {{n}} = 1"), status=1)["id"]
    notes.json("retry", sweep, status=1)
    notes.csv("show", sweep)
    notes.json("show", rrun.show(sweep)["trials"][0]["id"])
    pipeline = notes.json("launch", "--file", str(rrun.project.parent / "stages.yaml"))["id"]
    speed_ups = rrun.json("launch", "--matrix", "on=local,m6i.large", "--image", "none", *sh("true"))["id"]
    notes.csv("show", speed_ups)
    for run in (sweep, pipeline, speed_ups):
        notes.json("show", run)
        notes.json("report", run)
    rrun.run("wait", speed_ups, "--wait-cleanup")


def _the_rest(_: Rrun, notes: Notes) -> None:
    notes.json("ls", "--all")
    notes.json("cost")
    notes.csv("cost")
    notes.json("offers", "A10G:1")
    notes.json("doctor", "--devices", "64", status=None)
    notes.json("gc", "--prune-logs", "0s")
    notes.json("init")
