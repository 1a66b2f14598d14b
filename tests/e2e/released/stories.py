"""A story is a function that does something to one scene of a pinned format, and checks what comes of it."""

import fnmatch
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lab
from e2e.harness import Result
from e2e.launch.helpers import events
from e2e.promises.support import files_in
from e2e.released import job
from e2e.released.pins import PINS, Pin
from e2e.released.world import ON_HOST, World


class Scene:
    def __init__(self, world: World, pin: Pin, name: str) -> None:
        self.world, self.pin, self.name, self.rrun = world, pin, name, world.at(name)
        self.kind, _, self.moment = name.partition(".")
        self.runs = pin.scenes[name]
        self.id = [run["id"] for run in pin.printed["ls"] if run["id"] in self.runs][-1]
        self.before = self.after = pin.printed[f"show {self.id}"]
        self._old_instances = world.instances(name)

    def do(self, command: str, *options: str, status: int | None = 0) -> Result:
        """Afterwards `after` is the run as the command has left it."""
        file = self.rrun.home.parent / f"{self.name}.events"
        result = self.rrun.run(command, self.id, "--wait-cleanup", "--events", file, *options, status=status)
        self.after = events(file)[-1]["record"]
        return result

    def members(self) -> list[dict[str, Any]]:
        return members_of(self.rrun.show(self.id))

    def results(self) -> dict[str, bytes]:
        return files_in(Path(self.before["results"]))

    def launched(self) -> list[lab.Machine]:
        return [machine for machine in self.world.instances(self.name) if machine not in self._old_instances]

    def edit_the_folder(self) -> None:
        """Whatever still has to run must get the folder as it was at the launch."""
        self.rrun.write("data", "edited since\n")

    def right_results(self) -> dict[str, bytes]:
        return job.results() | (under("node-1", job.results()) if self.kind == "nodes" else {})

    def assert_nothing_is_left(self) -> None:
        runs = {*self.runs, *(machine.launch.tags["rrun:machine"] for machine in self.launched())}
        assert [name for name in self.world.account.leftovers() if any(run in name for run in runs)] == []
        assert {machine.state for machine in self.world.instances(self.name)} <= {"shutting-down", "terminated"}
        for machine in (self.rrun.home / "local", self.world.host.host.path(ON_HOST)):
            assert [path for run in self.runs for path in machine.glob(f"*/{run}/*")] == []
        assert self.after["cleaned_up"]


Story = Callable[[Scene], None]


@dataclass(frozen=True)
class Case:
    pin: Pin
    scene: str
    story: Story

    def __str__(self) -> str:
        return f"{self.pin}-{self.scene}-{self.story.__name__}"

    def play(self, host: lab.SshHost) -> None:
        with self.pin.opened(host, {self.scene}) as world:
            scene = Scene(world, self.pin, self.scene)
            world.let_go(scene.runs)
            self.story(scene)


def cases(stories: dict[Story, str]) -> list[Case]:
    """Each story has patterns of names, with spaces between them. A scene goes to the first story that names it."""
    found: dict[tuple[Pin, str], Case] = {}
    for story, patterns in stories.items():
        for pattern in patterns.split():
            fitting = [Case(pin, name, story) for pin in PINS for name in fnmatch.filter(pin.scenes, pattern)]
            assert fitting, f"no scene is named like {pattern}"
            for case in fitting:
                found.setdefault((case.pin, case.scene), case)
    return list(found.values())


def members_of(shown: dict[str, Any]) -> list[dict[str, Any]]:
    return shown["trials" if shown["kind"] == "sweep" else "stages"]


def under(folder: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {f"{folder}/{name}": content for name, content in files.items()}


def trials(*numbers: int) -> dict[str, bytes]:
    return {name: body for n in numbers for name, body in under(f"trial-{n}", job.results(n)).items()}
