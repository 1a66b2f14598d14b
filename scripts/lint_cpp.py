"""Runs clang-tidy on each folder that has not passed in its present form.

clang-tidy spends nearly all its time in library headers, so a folder's files are checked as one unit. A pass is
remembered by the content of those files and of the project's headers that they include, so it holds in any clone.
"""

import functools
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOTS = (Path("src"), Path("tests/unit"))
COMPILER_FLAGS = ("-std=c++20", *(f"-I{root.resolve()}" for root in ROOTS), '-DRRUN_VERSION=""', '-DSOURCE_FOLDER=""')
ALONE = Path("src/base/fmt_runtime.cpp")  # it configures a header that the others include too


@functools.cache
def includes(file: Path) -> tuple[Path, ...]:
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
    return tuple(root / name for name in names for root in (file.parent, *ROOTS) if (root / name).exists())


def with_headers(files: list[Path]) -> list[Path]:
    found, pending = set(), list(files)
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += includes(each)
    return sorted(found)


def units() -> list[list[Path]]:
    files = {*Path("src").rglob("*.cpp"), *Path("tests").rglob("*.cpp")} - {ALONE}
    folders = sorted({file.parent for file in files}, reverse=True)  # the slow ones first
    return [*(sorted(file for file in files if file.parent == folder) for folder in folders), [ALONE]]


def tidy(files: list[Path], settings: bytes, passes: Path) -> bool:
    contents = b"".join(bytes(part) + part.read_bytes() for part in with_headers(files))
    mark = passes / hashlib.sha256(settings + contents).hexdigest()
    if mark.exists():
        return True
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file.resolve()}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
        unit.flush()
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", unit.name, "--", *COMPILER_FLAGS]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(passes: Path) -> int:
    passes.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host CPU")[0]
    settings = version + Path(".clang-tidy").read_bytes() + Path(__file__).read_bytes()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda files: tidy(files, settings, passes), units()))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
