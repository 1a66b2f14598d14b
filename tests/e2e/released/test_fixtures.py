"""The fixtures themselves: they hold what they are meant to, and nothing of the computer that made them."""

import json
import re

import pytest

from e2e.released import trees
from e2e.released.pins import PINS, Pin
from e2e.released.records import STAGES

pytestmark = pytest.mark.parametrize("pin", PINS, ids=str)

FOREIGN = re.compile(
    rb"(?<![\w/.~}-])/(root|work|tmp|home/(?!ubuntu\b))\b|PRIVATE KEY|A[KS]IA[0-9A-F]{16}|ssh-ed25519 A"
)


def test_every_kind_of_run_is_there_in_every_stage(pin: Pin) -> None:
    runs = [(name.partition(".")[0], run) for name, scene in pin.scenes.items() for run in scene.values()]
    found = {(scene, run["kind"], run["stage"]) for scene, run in runs}
    of_runs = ("local", "ssh", "ec2", "kept", "spot", "nodes", "store", "sweep", "local-sweep", "pipeline")
    kinds = [*((scene, "run") for scene in of_runs), ("dev", "dev"), ("sweep", "holder")]
    series = [("sweep", "sweep"), ("local-sweep", "sweep"), ("pipeline", "pipeline")]
    wanted = {(*kind, stage) for kind in kinds for stage in STAGES}
    wanted |= {(*kind, stage) for kind in series for stage in ("running", "released", "settled")}
    assert wanted - found == set()
    assert {mark for _, run in runs for mark in run["marks"]} >= {"parked", "only_in_store", "machine_was_taken"}
    states = {"starting", "running", "succeeded", "failed", "cancelled", "limit", "parked", "lost"}
    assert {run["state"] for run in pin.printed["ls"]} == states


def test_it_holds_no_key_and_no_path_of_a_real_computer(pin: Pin) -> None:
    texts = {item.header.name: item.content + item.header.linkname.encode() for item in trees.load(pin.archive)}
    texts |= {"printed": json.dumps(pin.printed).encode(), "surface": pin.surface_file.read_bytes()}
    assert {name: found[0] for name, text in texts.items() if (found := FOREIGN.search(text))} == {}
