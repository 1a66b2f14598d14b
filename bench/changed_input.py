"""A large input that the host has already, sent again after a small change."""

import os
import random
from collections.abc import Callable
from pathlib import Path

from bench.rig import Rig, computer, launch, scratch_folder, wait_for_clean_up
from bench.table import MIB, Row, against_the_best, size, verdict
from bench.timing import Time, timed

PLACES = 100


def change_in_places(file: Path) -> None:
    length = file.stat().st_size
    with file.open("r+b") as data:
        for start in random.sample(range(length - length // 100), PLACES):
            data.seek(start)
            data.write(os.urandom(length // 100 // PLACES))


def append(file: Path) -> None:
    with file.open("ab") as data:
        data.write(os.urandom(file.stat().st_size // 100))


def bytes_so_far(rig: Rig) -> int:
    """In both directions, as the host's network card counts them."""
    lines = rig.host.host.shell("cat /proc/net/dev").stdout.splitlines()[2:]
    counts = [line.partition(":")[2].split() for line in lines if not line.strip().startswith("lo:")]
    return sum(int(each[0]) + int(each[8]) for each in counts)


def time_and_bytes(rig: Rig, send: Callable[[], float]) -> tuple[Time, int]:
    os.sync()
    before = bytes_so_far(rig)
    return Time(send()), bytes_so_far(rig) - before


def measure(rig: Rig) -> list[Row]:
    length, rows = rig.scaled(2048 * MIB), []
    with scratch_folder() as folder, computer() as rrun:
        file = folder / "data"
        with file.open("wb") as data:
            for start in range(0, length, MIB):
                data.write(os.urandom(min(MIB, length - start)))

        def ours() -> float:
            took = launch(rrun, *rig.on_host, "--input", f"DATA={file}", "--", "true")
            wait_for_clean_up(rrun)
            return took

        def rsync() -> float:
            return timed(["rsync", "-a", file, f"{rig.host.alias}:input"])

        ours()
        rsync()
        for how, change in ((f"changed in {PLACES} places", change_in_places), ("appended", append)):
            change(file)
            (took, sent), (peer_took, peer_sent) = time_and_bytes(rig, ours), time_and_bytes(rig, rsync)
            rows.append(against_the_best(f"An input of {size(length)} again, 1% {how}", took, {"rsync": peer_took}, 1))
            ratio = sent / peer_sent
            rows.append(
                Row(
                    "The same, in bytes",
                    size(sent),
                    f"rsync: {size(peer_sent)}",
                    f"{ratio:.2f}x",
                    "1x",
                    verdict(ratio, 1),
                )
            )
        rig.host.host.shell("cd /home/ubuntu && cmp input .rrun/inputs/*/*/tree/data").check_returncode()
    rig.host.host.shell("cd /home/ubuntu && rm -rf input .rrun/inputs")
    return rows
