"""Commands that only read: `ls` with a long history, and `--help`."""

import contextlib
import secrets
import sqlite3

from bench.rig import RM_RUNNER, Rig, computer
from bench.table import Row, against_the_best
from bench.timing import Time, in_turns, timed
from e2e.harness import PROGRAM, Rrun

PEER = "importing rm-runner"


def renamed(value: object, names: dict[str, str]) -> object:
    """The ids keep their length, so they can be replaced inside an encoded record."""
    for old, new in names.items():
        if isinstance(value, bytes):
            value = value.replace(old.encode(), new.encode())
        elif isinstance(value, str):
            value = value.replace(old, new)
    return value


def make_history(rrun: Rrun, count: int) -> None:
    """Runs one job, and copies its rows in the ledger under new ids."""
    rrun.run("launch", "--wait-cleanup", "--", "echo", "train.py", "--epochs", "3")
    first = rrun.show()["id"]
    with contextlib.closing(sqlite3.connect(rrun.home / "ledger.sqlite")) as ledger, ledger:
        ledger.row_factory = sqlite3.Row
        ids = {first, *(row[0] for row in ledger.execute("SELECT CAST(id AS TEXT) FROM machines"))}
        rows = {table: dict(ledger.execute(f"SELECT * FROM {table}").fetchone()) for table in ("runs", "machines")}
        del rows["runs"]["number"]
        for _ in range(count - 1):
            names = {old: secrets.token_hex(len(old))[: len(old)] for old in ids}
            for table, row in rows.items():
                insert = f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
                ledger.execute(insert, [renamed(value, names) for value in row.values()])
    if count > 1 and (rrun.show()["id"] == first or rrun.show()["state"] != "succeeded"):
        raise RuntimeError("rrun does not read the copied runs")


def measure(rig: Rig) -> list[Row]:
    count = rig.scaled(10_000)
    with computer() as rrun:
        make_history(rrun, count)
        lines = rrun.run("ls").out.count("\n")
        contenders = {
            f"`rrun ls` with {count:,} past runs, printing {lines:,} lines": [PROGRAM, "ls"],
            "`rrun --help`": [PROGRAM, "--help"],
            PEER: [*RM_RUNNER, "-c", "import rm_runner"],
        }
        runs = {
            name: lambda command=command: Time(timed(command, env=rrun.env)) for name, command in contenders.items()
        }
        times = in_turns(runs, 2 * rig.repeats)
    peers = {PEER: times.pop(PEER)}
    return [against_the_best(work, took, peers, 0.05) for work, took in times.items()]
