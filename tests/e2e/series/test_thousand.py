"""The largest sweep that is allowed takes time in proportion, with flat memory."""

import contextlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from e2e.harness import Rrun
from e2e.series.support import members, supervisors

DIGITS = "0,1,2,3,4,5,6,7,8,9"


@dataclass
class Effort:
    """Of the sweep's own supervisor. Processor time, unlike the clock's, does not depend on what else runs."""

    cpu_seconds: float = 0
    peak_kib: int = 0
    heap_kib: int = 0  # without the program's own pages, of which its last moments touch some megabytes more


def sweep(rrun: Rrun, names: str) -> Effort:
    matrix = [f"--matrix={name}={DIGITS}" for name in names]
    number = "1" + "".join(f"{{{name}}}" for name in names)
    script = f"""echo '{{"score": {number}}}' >metrics.jsonl"""
    run = rrun.detach(*matrix, "--parallel", "2", "--", "sh", "-c", script)
    process = Path("/proc", str(supervisors(rrun, run)[0]))
    effort = Effort()
    with contextlib.suppress(OSError, TypeError):  # until it is gone
        while True:
            status = (process / "status").read_text()
            effort.peak_kib = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
            effort.heap_kib = max(effort.heap_kib, int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
            ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:15]  # its own, and its children's
            effort.cpu_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            time.sleep(0.1)
    rrun.run("wait", run, "--wait-cleanup")
    return effort


@pytest.mark.timeout(1200)
@pytest.mark.slow
def test_a_thousand_trials_cost_ten_times_a_hundred(rrun: Rrun) -> None:
    hundred, thousand = sweep(rrun, "ab"), sweep(rrun, "abc")
    print(hundred, thousand)
    assert [trial["metrics"]["score"] for trial in members(rrun)] == list(range(1000, 2000))
    assert 0 < thousand.cpu_seconds < 20 * hundred.cpu_seconds
    assert 0 < thousand.heap_kib < hundred.heap_kib + 4096  # SQLite's cache alone grows to 2 MiB
    assert len(rrun.run("report", "last", "--out", "-").stdout) < 4 << 20
