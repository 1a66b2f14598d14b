"""Checks the layering of src/, and runs clang-tidy on each file that has not passed in its present form.

A pass is remembered by the content of the file and of the project's headers that it includes, so it holds in any clone.
"""

import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LAYERS = ("base", "job", "sync", "wire", "accel", "agent", "aws", "ledger", "provider", "run", "cli")
TIDY = ("clang-tidy", "-p", "build", "--quiet", "--extra-arg=-Wno-unknown-warning-option")


@functools.cache
def includes(file: Path) -> tuple[Path, ...]:
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
    return tuple(file.parent / name if (file.parent / name).exists() else Path("src", name) for name in names)


def with_headers(file: Path) -> frozenset[Path]:
    found, pending = set(), [file]
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += includes(each)
    return frozenset(found)


def layering_faults() -> list[str]:
    return [
        f"{file}: includes {header}, which is of a later layer"
        for file in sorted(Path("src").glob("*/*.?pp"))
        for header in includes(file)
        if LAYERS.index(header.parent.name) > LAYERS.index(file.parent.name)
    ]


def tidy(file: Path, settings: bytes, passes: Path) -> bool:
    contents = b"".join(bytes(part) + part.read_bytes() for part in sorted(with_headers(file)))
    mark = passes / hashlib.sha256(settings + contents).hexdigest()
    if not mark.exists():
        result = subprocess.run([*TIDY, file], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        mark.touch()
    return True


def main(passes: Path) -> int:
    passes.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host CPU")[0]
    settings = version + Path(".clang-tidy").read_bytes() + Path("cmake/Settings.cmake").read_bytes()
    files = sorted([*Path("src").glob("*/*.cpp"), *Path("tests").glob("*/*.cpp")])
    faults = layering_faults()
    print(*faults, sep="\n", end="\n" if faults else "")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda file: tidy(file, settings, passes), files))
    print(f"clang-tidy: {sum(passed)} of {len(files)} files are clean")
    return 0 if all(passed) and not faults else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
