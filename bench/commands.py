"""Commands that only read: `ls` and `cost` with a long history, and `--help`."""

import contextlib
import secrets
import sqlite3
import subprocess
from pathlib import Path

import lab
from bench.extremes import memory_row
from bench.rig import CACHE, RM_RUNNER, Rig, computer, scratch_folder
from bench.table import Row, against_the_best, verdict
from bench.timing import Time, in_turns, timed
from e2e.harness import PROGRAM, Rrun

PEER = "importing rm-runner"
OTHER_TOOLS = {"SkyPilot": CACHE / "skypilot/bin/sky", "dstack": CACHE / "dstack/bin/dstack"}


def renamed(value: object, names: dict[str, str]) -> object:
    """The ids keep their length, so they can be replaced inside an encoded record."""
    for old, new in names.items():
        if isinstance(value, bytes):
            value = value.replace(old.encode(), new.encode())
        elif isinstance(value, str):
            value = value.replace(old, new)
    return value


def make_history(rrun: Rrun, count: int, *options: str) -> None:
    """Runs one job, and copies its rows in the ledger under new ids."""
    rrun.run("launch", "--wait-cleanup", *options, "--", "echo", "train.py", "--epochs", "3")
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
            **{f"`{program.name} --help`": [program, "--help"] for program in OTHER_TOOLS.values()},
        }
        rrun.env["SKYPILOT_DISABLE_USAGE_COLLECTION"] = "1"
        runs = {
            name: lambda command=command: Time(timed(command, env=rrun.env)) for name, command in contenders.items()
        }
        times = in_turns(runs, 2 * rig.repeats)
    (listing, listing_took), (helping, helping_took), *peers = times.items()
    return [
        against_the_best(listing, listing_took, {PEER: times[PEER]}, 0.04),
        against_the_best(helping, helping_took, dict(peers), 0.04),
        installed_size(),
    ]


def megabytes_in(*paths: Path) -> float:
    return int(subprocess.check_output(["du", "-sbc", *paths]).split()[-2]) / 1e6


def installed_size() -> Row:
    """What pip adds to an empty environment, against the program with the libraries that it can load."""
    with scratch_folder() as empty:
        timed(["/usr/bin/python3", "-m", "venv", empty])
        peers = {name: megabytes_in(program.parents[1]) - megabytes_in(empty) for name, program in OTHER_TOOLS.items()}
    libcurl = next(Path("/usr/lib").glob("*/libcurl.so.4"))
    loaded = subprocess.check_output(["ldd", PROGRAM, libcurl], text=True).split()
    ours = megabytes_in(
        PROGRAM, libcurl.resolve(), *{Path(word).resolve() for word in loaded if word.startswith("/lib")}
    )
    ratio = ours / min(peers.values())
    others = "; ".join(f"{name}: {each:.0f} MB" for name, each in peers.items())
    return Row("Installed size", f"{ours:.0f} MB", others, f"{ratio:.2f}x", "1x", verdict(ratio, 1))


def long_history(rig: Rig) -> list[Row]:
    """The runs are on instances, so that each has a cost."""
    count, rows = rig.scaled(20_000), []
    with lab.account() as account, computer(account) as rrun:
        make_history(rrun, count, "--on", "t3.micro", "--image", "none")
        for words in (["ls", "--json"], ["cost"]):
            report = rrun.home.with_name("peak")
            command = ["/usr/bin/time", "--format=%M", f"--output={report}", PROGRAM, *words]
            if subprocess.check_output(command, env=rrun.env).count(b"\n") < count:
                raise RuntimeError(f"rrun {words[0]} leaves runs out")
            rows.append(
                memory_row(f"`rrun {' '.join(words)}` with {count:,} runs", [int(report.read_text()) * 1024], 64)
            )
    return rows
