"""scripts/test-aws, against the lab."""

import os
import re
import subprocess
import sys

import pytest

import lab
from e2e.harness import PROGRAM, ROOT
from e2e.launch.helpers import assert_says
from lab import paths


@pytest.mark.slow
def test_it_passes_in_the_lab_and_leaves_nothing(sealed_lab: None) -> None:
    env = os.environ | {"RRUN_PROGRAM": str(PROGRAM)}
    del env[paths.SCRATCH_VARIABLE]  # It makes a lab of its own, inside this one's seal.
    done = subprocess.run([ROOT / "scripts/test-aws", "--gpu"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    steps = ["account", "launch", "spot", "dead client", "fetch", "store", "controller", "gpu", "nothing left"]
    assert re.findall(r"^passed +(\D+?) +\d", done.stdout, re.MULTILINE) == steps
    assert_says(done.stderr, "lab: left behind: nothing")


@pytest.mark.account(kind="light")
def test_a_failure_is_reported_without_anything_private(account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("DescribeSubnets"))
    env = account.env | {"RRUN_PROGRAM": str(PROGRAM)}
    command = [sys.executable, ROOT / "scripts/prove_account.py"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert_says(done.stdout, "FAILED  account", "ec2:DescribeSubnets", "User: ARN")
    assert not any(private in done.stdout for private in (account.id, "tester", *account.keys.env.values()))
    assert account.machines == []
