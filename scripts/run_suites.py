"""Runs the end-to-end suites as several pytest processes at once, each sealed in a lab of its own.

Most of these tests wait for machines and deadlines, so more processes run than there are cores. That can starve a test
of a deadline that the product really enforces, so a few failures are run once more on the idle machine, and named.
"""

import os
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AT_ONCE = 2 * min(os.cpu_count() or 1, 8)
MOST_RUN_AGAIN = 5
# A suite whose files take minutes gets a process for each. The longest come first.
SUITES = (
    "tests/e2e/crash/test_*.py",
    "tests/e2e/launch",
    "tests/e2e/dev",
    "tests/e2e/series",
    "tests/e2e/spot",
    "tests/e2e/account",
    "tests/e2e/data",
    "tests/e2e/warm",
    "tests/e2e/seeing",
    "tests/e2e/promises/test_*.py",
    "tests/e2e/nodes/test_*.py",
    "tests/e2e/devices",
    "tests/e2e/series/test_*.py",
    "tests/e2e/seeing",
    "tests/e2e/packages",
    "tests/e2e/python",
    "tests/lab",
)


def parts() -> list[Path]:
    found = [path for pattern in SUITES for path in sorted(Path().glob(pattern))]
    known = {*found, Path("tests/examples")}  # which scripts/test --examples runs
    if forgotten := [file for file in Path("tests").rglob("test_*.py") if not {file, *file.parents} & known]:
        sys.exit(f"{forgotten[0]} is in none of the suites of {__file__}")
    return found


def run(part: Path, scratch: Path, *options: str) -> Counter[str]:
    began = time.monotonic()
    folder = scratch / "-".join(part.parts)
    report = folder / "report.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--junitxml={report}", "-o", f"cache_dir={folder}"]
    result = subprocess.run([*command, *options, part], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    cases = ET.parse(report).findall(".//testcase") if report.exists() else []
    counts = Counter(outcome(case) for case in cases)
    if result.returncode != 0:
        counts["failed"] = max(counts["failed"], 1)
    if counts["failed"] or counts["skipped"]:
        print(result.stdout.decode(errors="replace"))
    print(f"{part} ({time.monotonic() - began:.0f} s): {summary(counts)}", flush=True)
    return counts


def outcome(case: ET.Element) -> str:
    marks = {child.tag for child in case}
    return "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped"))


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="rrun-") as scratch:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            results = dict(zip(parts(), pool.map(lambda part: run(part, Path(scratch)), parts()), strict=True))
        total = sum(results.values(), Counter[str]())
        for part, counts in results.items():
            if counts["failed"] and total["failed"] <= MOST_RUN_AGAIN:
                print(f"Running the failures of {part} once more, alone", flush=True)
                total += run(part, Path(scratch), "--last-failed")
                total["failed"] -= counts["failed"]
    print(summary(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
