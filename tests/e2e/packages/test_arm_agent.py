"""The packages' agent for aarch64, under qemu-user."""

import shutil
from pathlib import Path

import pytest

from e2e.harness import Rrun
from e2e.packages.installed import run

ELF_MACHINE, AARCH64 = slice(18, 20), (183).to_bytes(2, "little")

# Since Linux 6.7 a user namespace has a binfmt_misc of its own, so the rule ends with the command and nothing outside
# sees it. On an older kernel the mount fails.
WITH_RULE = 'mount -t binfmt_misc none "$0" && printf %s "$1" >"$0/register" && shift && exec "$@"'


def pretend_host(computer: Rrun, folder: Path, architecture: str) -> None:
    """Makes `ssh` open a shell on this computer, where `uname` names the architecture."""
    folder.mkdir()
    uname = f'{shutil.which("uname")} "$@" | sed "s/$({shutil.which("uname")} -m)/{architecture}/"'
    for name, script in {"ssh": "exec sh", "uname": uname}.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    computer.env["PATH"] = f"{folder}:{computer.env['PATH']}"


@pytest.mark.usefixtures("sealed_lab")
def test_an_arm_host_runs_a_job_from_upload_to_results(rrun: Rrun, wheel_bin: Path, tmp_path: Path) -> None:
    pretend_host(rrun, tmp_path / "bin", "aarch64")
    data = bytes(range(256)) * 4000
    rrun.write("data", data)
    (tmp_path / "binfmt").mkdir()
    rule = rf":aarch64:M:18:\xb7\x00::{shutil.which('qemu-aarch64')}:"
    emulated = ["unshare", "--map-root-user", "--mount", "sh", "-c", WITH_RULE, tmp_path / "binfmt", rule]
    launch = [wheel_bin / "rrun", "launch", "--on=ssh://arm", "--wait-cleanup", "--remote-dir", tmp_path / "remote"]

    result = run(rrun, *emulated, *launch, "--", "sh", "-c", "cat data data | tee twice; exit 3", status=3)
    assert result.stdout == data * 2
    assert rrun.results() == {"twice": data * 2}
    assert [agent.read_bytes()[ELF_MACHINE] for agent in (tmp_path / "remote/agents").iterdir()] == [AARCH64]


def test_a_host_that_no_agent_fits_is_told_which_there_are(rrun: Rrun, wheel_bin: Path, tmp_path: Path) -> None:
    pretend_host(rrun, tmp_path / "bin", "riscv64")
    result = run(rrun, wheel_bin / "rrun", "launch", "--on=ssh://board", "--", "true", status=125)
    assert "has no agent for Linux on riscv64, only for Linux on aarch64 and x86_64" in result.err
