"""Rows of results, their verdicts, and how they are written."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

from bench.timing import Time

MIB = 1 << 20


@dataclass
class Row:
    work: str
    ours: str
    peers: str
    ratio: str
    target: str
    verdict: str


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.2f} s" if value < 10 else f"{value:.1f} s"


def size(count: int) -> str:
    return f"{count / MIB / 1024:.3g} GiB" if count >= 1024 * MIB else f"{count / MIB:.3g} MiB"


def verdict(value: float, most: float) -> str:
    return "met" if value <= most else f"**missed** by {value / most - 1:.0%}"


def against_the_best(work: str, ours: Time, peers: dict[str, Time], most: float) -> Row:
    """The verdict is on the whole command. rrun's own phase, if it has one, is shown in brackets."""
    best = min(peer.whole for peer in peers.values())
    took, ratio = seconds(ours.whole), f"{ours.whole / best:.2f}x"
    if ours.phase is not None:
        took, ratio = f"{took} ({seconds(ours.phase)})", f"{ratio} ({ours.phase / best:.2f}x)"
    others = (f"{name}: {'stopped after ' * peer.stopped}{seconds(peer.whole)}" for name, peer in peers.items())
    return Row(work, took, "; ".join(others), ratio, f"{most:g}x", verdict(ours.whole / best, most))


def markdown(rows: Iterable[Row]) -> str:
    lines = [f"| {' | '.join(astuple(row))} |" for row in rows]
    return "\n".join(["| Work | rrun | Peers | Ratio | Target, at most | Verdict |", "|---" * 6 + "|", *lines])


def conditions(scale: float, took: float) -> str:
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / MIB / 1024
    command = "scripts/bench" if scale == 1 else f"scripts/bench --scale {scale:g}"
    return (
        f"Measured by `{command}` on {time.strftime('%Y-%m-%d')}, in {took / 60:.0f} min, on {os.cpu_count()} cores "
        f"({processor[1] if processor else os.uname().machine}) with {memory_gib:.0f} GiB."
    )
