"""The packages are strictly typed, and their types help those who call them."""

import subprocess
import sys
from pathlib import Path

from e2e.harness import ROOT

# With --strict, an ignore that hides no error is an error itself.
CALLER = """
from datetime import timedelta
from pathlib import Path
from typing_extensions import assert_type

import rrun
from rm_runner import EC2RemoteRunner

run = rrun.launch(["python", Path("train.py"), 3], params={"lr": 3e-5, "fp16": True}, max_time=timedelta(hours=1))
assert_type(run, rrun.Run)
assert_type(run.wait().seconds.total, float)
assert_type(rrun.launch("true", dry_run=True), rrun.Plan)
assert_type(EC2RemoteRunner().launch("true", Path("."))["total_time"], int)

rrun.launch("true", imgae="debian")  # type: ignore[call-overload]
rrun.launch("true", detach="soon")  # type: ignore[call-overload]
run.state == "finished"  # type: ignore[comparison-overlap]
"""


def test_mypy_passes_the_packages_and_finds_a_callers_mistakes(tmp_path: Path) -> None:
    (tmp_path / "caller.py").write_text(CALLER)
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", tmp_path, "python", tmp_path / "caller.py"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
