"""Lets the laptop die at a moment that no command can wait for, such as between two stages of a run."""

import sqlite3
import threading
from collections.abc import Callable

from e2e.crash import commits
from e2e.harness import Rrun, finish
from e2e.promises.support import PATIENCE
from e2e.released import records

Moment = Callable[[list[records.Record]], object]


def die_when(
    rrun: Rrun,
    moment: Moment,
    *words: str,
    meanwhile: Callable[[], object] = tuple,
    at: str = "after",
    die: Callable[[], object] | None = None,
) -> None:
    """Runs a command until the ledger's runs show the moment, just `at` a commit: "after" it, or "before" the next."""
    has_died = threading.Event()

    def at_commit(now: str) -> int:
        if now == at and not has_died.is_set() and (runs := records.runs(rrun.home)) and moment(runs):
            (die or rrun.die)()
            has_died.set()
        return sqlite3.SQLITE_OK

    with commits.intercepted(at_commit) as env:
        command = rrun.start(*words, env=rrun.env | env)
        meanwhile()
        result = finish(command, None)
        assert has_died.wait(PATIENCE), f"the moment never came:\n{result.err}"


def in_stage(stage: str) -> Moment:
    """The newest run is in it."""
    return lambda runs: runs[-1]["stage"] == stage
