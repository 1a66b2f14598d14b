"""Pins what a released program stores and offers, in the folder format-N beside this file. It needs the lab:

PYTHONPATH=tests python -m e2e.released.pin PROGRAM
"""

import argparse
import json
import lzma
import os
import sys
import tempfile
import time
from pathlib import Path

import lab
from e2e.harness import ROOT
from e2e.promises.support import DEADLINE, agents_on, until
from e2e.released import readings, records, surface
from e2e.released.pins import Pin
from e2e.released.scenes import KEPT_FOR_LONG, SCENES
from e2e.released.takes import Take
from e2e.released.world import World, empty_world
from lab import seal


def power_off(machine: lab.Machine) -> None:
    """As its guard would within minutes."""

    def is_idle() -> bool:
        return machine.state not in ("pending", "running") or not agents_on(machine.host)

    def is_off() -> bool:
        if machine.state == "running" and machine.host.path(DEADLINE).exists():
            machine.host.path(DEADLINE).write_text(f"{int(time.time())}\n")
        return machine.state in ("stopped", "terminated")

    until(is_idle, f"the job on {machine.id} to end")
    until(is_off, f"{machine.id} to power off")


def play_all(world: World) -> list[Take]:
    takes = []
    for scene in SCENES:
        print(scene.name, flush=True)
        takes.append(take := Take(world, scene.name, scene.settings))
        scene.play(take)
        take.finish()
    for scene, take in zip(SCENES, takes, strict=True):
        for machine in [] if scene.settings.get("keep") == KEPT_FOR_LONG["keep"] else world.instances(scene.name):
            power_off(machine)
        if scene.is_noticed:
            world.let_go(take.ids)
            take.rrun.run("ls")
            world.hold(take.ids)
    until(lambda: not agents_on(world.host.host), "the jobs on the SSH host to end")
    return takes


def describe(run: records.Record) -> dict[str, object]:
    marks = {"parked": run["life"]["parked"]} | {name: run[name] for name in ("only_in_store", "machine_was_taken")}
    return {"kind": run["kind"], "stage": run["stage"], "marks": [name for name, is_set in marks.items() if is_set]}


def pin_state(world: World) -> Pin:
    takes = play_all(world)
    pin = Pin(Path(__file__).with_name(f"format-{records.format_version(world.computer.home)}"))
    pin.folder.mkdir(exist_ok=True)
    world.save(pin.archive)
    saved_at, runs = int(time.time()) + 1, {run["id"]: run for run in records.runs(world.computer.home)}
    scenes = {take.scene: {run: describe(runs[run]) for run in take.ids} for take in takes}
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(scene)}" for name, scene in sorted(scenes.items()))
    pin.index_file.write_text(f'{{"saved_at": {saved_at}, "scenes": {{\n{rows}\n}}}}\n')
    return pin


def pin_readings(world: World, pin: Pin) -> None:
    """The logs of a run with a store are left out until it is settled, since they may be read from there."""
    world.let_go()
    rrun = readings.reader(world, pin.saved_at)
    listed = [run["id"] for run in rrun.json("ls")]
    commands = [*readings.ABOUT_ALL, *(f"{command} {run}" for run in listed for command in readings.ABOUT_ONE)]
    unsettled = [run for run in records.runs(rrun.home) if run["stage"] != "settled"]
    left_out = {f"logs {run['id']}" for run in unsettled if run["job"]["store"]}
    printed = readings.read(rrun, [command for command in commands if command not in left_out])
    pin.printed_file.write_bytes(lzma.compress(json.dumps(printed, indent=1).encode()))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m e2e.released.pin", description=__doc__)
    parser.add_argument("program", type=Path, help="the released rrun")
    parser.add_argument("--python", type=Path, default=ROOT / "python", help="the folder of its Python packages")
    arguments = parser.parse_args()
    if problem := seal.problem():
        parser.error(problem)
    if not seal.is_sealed():
        os.environ["RRUN_PROGRAM"] = str(arguments.program.resolve())
        return seal.run([sys.executable, "-m", "e2e.released.pin", *sys.argv[1:]])
    os.umask(0o022)
    sys.path.insert(0, str(arguments.python))
    with lab.SshHost() as host, empty_world(host) as world:
        pin = pin_state(world)
        pin_readings(world, pin)
    with tempfile.TemporaryDirectory() as folder:
        pin.surface_file.write_text(json.dumps(surface.observe(Path(folder)), indent=1, sort_keys=True) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
