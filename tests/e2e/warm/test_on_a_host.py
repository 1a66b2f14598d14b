"""Taking and ending runs on an SSH host, where the connection is what is kept."""

import shutil
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.promises.support import until
from e2e.warm.support import keep

pytestmark = pytest.mark.parametrize("place", ["host"], indirect=True)


def test_a_launch_that_comes_too_late_for_the_kept_connection_makes_its_own(
    rrun: Rrun, place: tuple[str, ...], tmp_path: Path
) -> None:
    keep(rrun, "true", *place)
    git = tmp_path / "slow/git"
    git.parent.mkdir()
    git.write_text(
        f'#!/bin/sh\n: >"$0.called"\nuntil [ -e "$0.go" ]; do sleep 0.05; done\nexec {shutil.which("git")} "$@"'
    )
    git.chmod(0o755)
    path = rrun.env["PATH"]
    rrun.env["PATH"] = f"{git.parent}:{path}"
    late = rrun.start("launch", *place, "--wait-cleanup", "--", "echo", "late")
    rrun.env["PATH"] = path
    until(git.with_suffix(".called").exists, "the folder to be listed")

    rrun.run("launch", *place, "--wait-cleanup", "--", "true")
    git.with_suffix(".go").touch()
    assert finish(late).out == "late\n"


def test_down_ends_a_running_job_and_says_so(rrun: Rrun, place: tuple[str, ...], ssh_host: lab.SshHost) -> None:
    run = rrun.run("launch", *place, "--detach", "--", "sleep", "100").out.strip()
    assert f"Run {run} is ended" in rrun.run("down", run).err
    assert ssh_host.host.shell(f"ls {place[-1]}/runs").stdout == ""


def test_a_container_that_could_not_start_its_job_leaves_nothing_of_root(
    rrun: Rrun, place: tuple[str, ...], ssh_host: lab.SshHost
) -> None:
    ssh_host.host.shell("tar -c -T /dev/null | docker import - without-a-shell:1")
    rrun.write("requirements.txt", "tiny\n")
    words = ("--image", "without-a-shell:1", "--deps", "auto", "--wait-cleanup", "--", "/program")
    assert "--deps needs a shell" in rrun.run("launch", *place, *words, status=125).err
    assert ssh_host.host.shell(f"ls {place[-1]}/runs").stdout == ""
