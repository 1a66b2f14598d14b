"""`gc` and `down` on the whole of a pinned ledger, with no run held."""

from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.promises.support import files_in
from e2e.released.pins import PINS, Pin
from e2e.released.world import World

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


@pytest.mark.slow
def test_gc_ends_only_what_holds_no_results_and_down_ends_the_rest(pin: Pin, world: World) -> None:
    rrun, account = world.computer, world.account
    runs = {run: facts for scene in pin.scenes.values() for run, facts in scene.items()}
    instances = {run["id"]: run["instance"]["id"] for run in pin.printed["ls --all"] if run["instance"]}
    files, said, before = files_in(rrun.project), logs(world), set(account.billing())

    rrun.run("gc")
    stored = {run for name, scene in pin.scenes.items() for run in scene if name.startswith("store.")}
    holding = {instances.get(run) for run, facts in runs.items() if facts["stage"] in UNCOLLECTED and run not in stored}
    worthless = {instances.get(run) for run, facts in runs.items() if facts["stage"] in ("preparing", "collected")}
    assert set() < holding & before <= set(account.billing())
    assert set() < worthless & before <= before - set(account.billing())

    rrun.run("down", "--all", "--wait-cleanup")
    assert (account.billing(), account.leftovers()) == ([], [])
    assert files_in(rrun.project).items() >= files.items()
    assert logs(world).items() >= said.items()
