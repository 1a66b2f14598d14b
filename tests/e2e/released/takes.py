"""Brings one scene's runs to a chosen moment, and lets the laptop die there."""

import contextlib
import json
import signal
import time
from collections.abc import Callable
from pathlib import Path

import lab
from e2e.crash.moments import Moment, die_when
from e2e.harness import PROGRAM
from e2e.promises.support import PATIENCE, signal_all
from e2e.released import job, records
from e2e.released.records import Record
from e2e.released.world import World


class Take:
    def __init__(self, world: World, scene: str, settings: dict[str, object]) -> None:
        self.world, self.scene, self.rrun = world, scene, world.at(scene)
        self.ids: list[str] = []  # of its runs, once it is finished
        self._earlier_runs = len(records.runs(self.rrun.home))
        for path, content in (job.FILES | {"rrun.yaml": json.dumps(settings)}).items():
            self.rrun.write(path, content)

    def runs(self) -> list[Record]:
        return records.runs(self.rrun.home)[self._earlier_runs :]

    def cut(self, when: Moment, *words: str, late: bool = False, meanwhile: Callable[[], object] = tuple) -> None:
        """Runs a command up to the first commit that makes `when` true; if `late`, up to just before the next one."""

        def die() -> None:
            time.sleep(late)  # If this commit is another run's, the one that is meant gets to its own.
            self.kill_client()

        def has_come(runs: list[Record]) -> object:
            return (own := runs[self._earlier_runs :]) and when(own)

        die_when(self.rrun, has_come, *words, meanwhile=meanwhile, at="before" if late else "after", die=die)

    def kill_client(self) -> None:
        """Unlike `Rrun.die`, this spares a job on `local`."""
        while pids := {pid for pid in self.rrun.processes() if _program(pid) in (PROGRAM.resolve().name, "ssh")}:
            signal_all(pids, signal.SIGSTOP)
            signal_all(pids, signal.SIGKILL)

    def finish(self) -> None:
        self.kill_client()
        lab.wait_until(lambda: not self.rrun.processes(), PATIENCE, "local jobs to end")
        self.ids = [run["id"] for run in self.runs()]
        self.world.hold(self.ids)


def _program(pid: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink().name
    return ""
