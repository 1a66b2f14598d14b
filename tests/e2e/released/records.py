"""Reads a ledger's records without the program, to tell when a run has come to the moment that is wanted."""

import contextlib
import functools
import io
import sqlite3
import struct
from pathlib import Path
from typing import Any

STAGES = ("preparing", "starting", "running", "ended", "collected", "released", "settled")
KINDS = ("run", "dev", "sweep", "pipeline", "holder")

Record = dict[str, Any]


def format_version(state: Path) -> int:
    return _query(state, "PRAGMA user_version")[0][0]


def runs(state: Path) -> list[Record]:
    """Oldest first, each with its machine's record as `machine`, and with names for its stage and kind."""
    if not (state / "ledger.sqlite").exists() or not format_version(state):
        return []
    sql = "SELECT runs.record, machines.record FROM runs JOIN machines USING (id) ORDER BY number"
    rows = [[_decoded(record) for record in row] for row in _query(state, sql)]
    return [
        run | {"machine": machine, "stage": STAGES[run["life"]["stage"]], "kind": KINDS[run["kind"]]}
        for run, machine in rows
    ]


def _query(state: Path, sql: str) -> list[tuple[Any, ...]]:
    with contextlib.closing(sqlite3.connect(f"file:{state}/ledger.sqlite?mode=ro", uri=True, timeout=60)) as ledger:
        ledger.text_factory = bytes
        return ledger.execute(sql).fetchall()


@functools.lru_cache(4096)  # Nearly all are the same from one commit to the next.
def _decoded(record: bytes) -> Record:
    return _decode(io.BytesIO(record))


def _decode(cbor: io.BytesIO) -> Any:  # noqa: ANN401
    major, minor = divmod(cbor.read(1)[0], 32)
    argument = cbor.read(1 << (minor - 24)) if minor >= 24 else bytes([minor])
    number = int.from_bytes(argument)
    match major:
        case 0 | 1:
            return -1 - number if major else number
        case 2 | 3:
            return cbor.read(number).decode(errors="surrogateescape")
        case 4:
            return [_decode(cbor) for _ in range(number)]
        case 5:
            return {_decode(cbor): _decode(cbor) for _ in range(number)}
        case 7 if minor > 24:
            return struct.unpack(">" + "efd"[minor - 25], argument)[0]
        case _:
            return {20: False, 21: True, 22: None}[minor]
