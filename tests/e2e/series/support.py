"""What the tests of sweeps and stages share."""

import contextlib
import json
from pathlib import Path
from typing import Any

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import until_exists


def write_stages(rrun: Rrun, shared: dict[str, object] | None = None, **stages: str | dict[str, object]) -> None:
    """Each stage is a shell line, or its keys."""
    keys = [{"name": name} | ({"command": it} if isinstance(it, str) else it) for name, it in stages.items()]
    rrun.write("rrun.yaml", json.dumps({**(shared or {}), "stages": keys}))


def members(rrun: Rrun, run: str = "last", *options: str) -> list[dict[str, Any]]:
    shown = rrun.json("show", run, *options)
    return shown["trials" if shown["kind"] == "sweep" else "stages"]


def states(rrun: Rrun, run: str = "last") -> list[str]:
    return [member["state"] for member in members(rrun, run)]


def outputs(rrun: Rrun, run: str = "last") -> list[str]:
    return [rrun.run("logs", member["id"]).out for member in members(rrun, run)]


def supervisors(rrun: Rrun, run: str = "") -> list[int]:
    """The process ids of all, or of one run's. The oldest is first, since for a moment its children look like it."""
    found = []
    for pid in rrun.processes():
        with contextlib.suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_text()
            if "__supervise" in words and run in words:
                found.append((int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]), pid))
    return [pid for _, pid in sorted(found)]


class Tally:
    """A folder outside the project in which local jobs sign in and wait, so a test need not take rrun's word."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir()
        (folder / "signed").touch()

    def sign(self, word: str) -> str:
        return f"echo {word} >>{self._folder}/signed"

    def wait(self, name: str = "go") -> str:
        return until_exists(self._folder / name)

    def is_open(self, name: str = "go") -> str:
        return f"test -e {self._folder / name}"

    def open(self, name: str = "go") -> None:
        (self._folder / name).touch()

    @property
    def signed(self) -> list[str]:
        return (self._folder / "signed").read_text().split()

    def wait_for(self, count: int) -> None:
        lab.wait_until(lambda: len(self.signed) >= count, 120, f"{count} jobs to sign in")


def learner(steps: int = 60, pause: float = 0.1) -> str:
    """A shell line whose val_acc is the trial's {q} at each step. It leaves its step in `model`, also if stopped."""
    record = '{\\"step\\": $i, \\"val_acc\\": {q}}'
    return f'for i in $(seq {steps}); do echo "{record}" >>metrics.jsonl; echo {{q}} $i >model; sleep {pause}; done'
