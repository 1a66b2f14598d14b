"""`gc` and `down` on the whole of a pinned ledger, with no run held."""

from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.promises.support import files_in
from e2e.released.pins import PINS, Pin
from e2e.released.world import ON_HOST, World

UNCOLLECTED = ("starting", "running", "ended")


def logs(world: World) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in world.computer.home.glob("runs/*/std*")}


@pytest.fixture(params=PINS, ids=str)
def pin(request: pytest.FixtureRequest) -> Pin:
    return request.param


@pytest.fixture
def world(pin: Pin, ssh_host: lab.SshHost) -> Iterator[World]:
    with pin.opened(ssh_host, pin.scenes) as opened:
        opened.let_go()
        yield opened


def test_gc_ends_only_what_holds_no_results_and_down_ends_the_rest(pin: Pin, world: World) -> None:
    rrun, account = world.computer, world.account
    runs = {run: facts for scene in pin.scenes.values() for run, facts in scene.items()}
    instances = {run["instance"]["id"]: run["id"] for run in pin.printed["ls --all"] if run["instance"]}
    files, said = files_in(rrun.project), logs(world)
    print(rrun.json("gc"))
    print(account.billing())
    print(rrun.run("down", "--all", "--wait-cleanup").err)
    print(account.leftovers())
    print([(r["name"], r["state"]) for r in rrun.json("ls") if not r["cleaned_up"]])
    assert 0
