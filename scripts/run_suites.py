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
    "tests/e2e/spot",
    "tests/e2e/account",
    "tests/e2e/data",
    "tests/e2e/warm",
    "tests/e2e/released",
    "tests/e2e/seeing",
    "tests/e2e/promises/test_*.py",
    "tests/e2e/nodes/test_*.py",
    "tests/e2e/devices",
    "tests/e2e/series/test_*.py",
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


def run(*targets: str) -> dict[str, str]:
    """The outcome of each test, by its id."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="rrun-") as scratch:
        report = Path(scratch, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--junitxml={report}", *targets]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        cases = ET.parse(report).findall(".//testcase") if report.exists() else []
    outcomes = {f"{case.attrib['classname'].replace('.', '/')}.py::{case.get('name')}": outcome(case) for case in cases}
    if result.returncode != 0 and "failed" not in outcomes.values():
        outcomes |= dict.fromkeys(targets, "failed")
    if set(outcomes.values()) != {"passed"}:
        print(result.stdout.decode(errors="replace"))
    print(f"{' '.join(targets)} ({time.monotonic() - began:.0f} s): {summary(outcomes)}", flush=True)
    return outcomes


def outcome(case: ET.Element) -> str:
    marks = {child.tag for child in case}
    return "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"


def summary(outcomes: dict[str, str]) -> str:
    counts = Counter(outcomes.values())
    return ", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped"))


def main() -> int:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = {test: result for part in pool.map(run, map(str, parts())) for test, result in part.items()}
    failed = [test for test, result in outcomes.items() if result == "failed"]
    for test in failed if len(failed) <= MOST_RUN_AGAIN else []:
        print(f"Once more, alone: {test}", flush=True)
        del outcomes[test]
        outcomes |= run(test)
    print(summary(outcomes))
    return 1 if "failed" in outcomes.values() else 0


if __name__ == "__main__":
    sys.exit(main())
