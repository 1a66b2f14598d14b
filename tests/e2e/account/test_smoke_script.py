"""scripts/test-aws, against the lab."""

import os
import subprocess

import pytest

from e2e.harness import PROGRAM, ROOT
from e2e.launch.helpers import assert_says
from lab import paths


@pytest.mark.slow
def test_with_no_flag_it_passes_in_the_lab_and_leaves_nothing(sealed_lab: None) -> None:
    env = os.environ | {"RRUN_PROGRAM": str(PROGRAM)}
    del env[paths.SCRATCH_VARIABLE]  # It makes a lab of its own, inside this one's seal.
    done = subprocess.run([ROOT / "scripts/test-aws"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("PASSED\n")
    assert_says(done.stderr, "lab: left behind: nothing")
