"""Watches the AWS calls and ledger writes of one command, and strikes at one of them."""

import collections
import contextlib
import os
import signal
import sqlite3
import subprocess
import threading
import time

import lab
from e2e.crash.cells import LEDGER_WRITE, Cell, Point
from e2e.harness import Rrun
from lab.faults import Proceed
from lab.web import Reply

BAD_REPLIES = {
    "500": lambda: lab.faults.error("*", status=500),
    "throttle": lambda: lab.faults.throttle("*"),
    "lost": lambda: lab.faults.lose_reply("*", when="before"),
    "kill": lambda: lab.faults.lose_reply("*", when="before"),
}
BAD_RESULTS = {
    "full": sqlite3.SQLITE_FULL,
    "busy": sqlite3.SQLITE_BUSY,
    "ioerr": sqlite3.SQLITE_IOERR,
}


class Saboteur:
    """With no cell it only records."""

    def __init__(self, account: lab.Account, computer: Rrun, cell: Cell | None) -> None:
        self.points: list[Point] = []
        self.has_struck = False
        self._account, self._computer, self._cell = account, computer, cell
        self._counts: collections.Counter[str] = collections.Counter()
        self._lock = threading.Lock()

    def start(self, *words: str, env: dict[str, str]) -> subprocess.Popen[bytes]:
        with self._lock:  # The first step could otherwise come before the process is known.
            self._foreground = self._computer.start(*words, env=self._computer.env | env, start_new_session=True)
        return self._foreground

    def at_call(self, call: lab.Call, proceed: Proceed) -> Reply | None:
        occurrence = self._count(call.action)
        for moment in ("before", "after"):
            if (fault := self._reach(call.action, occurrence, moment)) in BAD_REPLIES:
                return BAD_REPLIES[fault]()(call, proceed)
            proceed()
        return None

    def at_commit(self, moment: str) -> int:
        if moment == "before":
            self._count(LEDGER_WRITE)
        fault = self._reach(LEDGER_WRITE, self._counts[LEDGER_WRITE], moment)
        return BAD_RESULTS.get(fault, sqlite3.SQLITE_OK)

    def _count(self, step: str) -> int:
        with self._lock:
            self._counts[step] += 1
            return self._counts[step]

    def _reach(self, step: str, occurrence: int, moment: str) -> str | None:
        """Notes the point. If it is the cell's, does what the fault does to processes and returns its name."""
        point = Point(step, occurrence, moment, computing=bool(self._account.computing()))
        with self._lock:
            self.points.append(point)
            if not self._cell or point != self._cell.point or self.has_struck:
                return None
            self.has_struck = True
        if self._cell.fault == "kill":
            self._computer.die()
        elif self._cell.fault == "sigint":
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._foreground.pid, signal.SIGINT)  # as a terminal does
            time.sleep(0.2)  # Lets the signal arrive within the step. A later arrival must end just as well.
        return self._cell.fault
