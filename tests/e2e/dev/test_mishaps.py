"""A `fetch` that fails says so, and an edit arrives whenever it is made."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.dev.support import EC2, FOLDER, dev, settle, wait_there, wait_until_parked
from e2e.harness import Rrun, finish
from e2e.promises.support import gate, open_gate, until
from lab.system import run

pytestmark = pytest.mark.account(kind="light")


@contextlib.contextmanager
def read_only(folder: Path) -> Iterator[None]:
    """For root too. Only the lab's seal sees the mount."""
    run("mount", "--bind", "-o", "ro", folder, folder)
    try:
        yield
    finally:
        run("umount", "--lazy", folder)


def test_a_fetch_that_cannot_write_here_fails_and_parks_the_machine_again(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *EC2)
    rrun.die()
    (machine,) = account.machines
    machine.host.shell(f"runuser -u ubuntu -- sh -c 'echo cells >{FOLDER}/a.ipynb'")
    machine.stop()
    machine.wait_for("stopped")
    with read_only(rrun.project):
        assert "up to date" not in rrun.run("fetch", "last", status=125).err
        wait_until_parked(rrun, machine)
    rrun.run("fetch", "last")
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"


def test_a_resume_that_aws_refuses_leaves_the_machine_parked_and_its_files_here(
    rrun: Rrun, account: lab.Account
) -> None:
    dev(rrun, *EC2, "--idle-timeout", "2s")
    wait_until_parked(rrun, account.machines[0])
    fetches = []
    account.faults.append(lab.faults.callback("StartInstances", lambda _: fetches.append(rrun.run("fetch", "last"))))
    account.faults.append(lab.faults.deny("StartInstances"))
    assert "StartInstances" in rrun.run("dev", "--detach", status=125).err
    assert "parked, and all of its files are here" in fetches[0].err
    assert rrun.show()["state"] == "parked"
    assert account.computing() == []


@pytest.mark.slow
def test_a_file_that_arrived_during_setup_can_be_edited_afterwards(rrun: Rrun, account: lab.Account) -> None:
    command = rrun.start("dev", "--detach", *EC2, "--setup", f"echo begun; {gate()}")
    until(lambda: "begun" in rrun.run("logs", "last", status=None).err, "--setup to begin")
    host = account.machines[0].host
    rrun.write("new.py", "first")
    until(lambda: host.shell(f"cat {FOLDER}/new.py").stdout == "first", "the file to arrive")
    open_gate(host)
    finish(command)
    settle(rrun)
    rrun.write("new.py", "second")
    wait_there(rrun, "cat new.py", "second")
    assert sorted(file.name for file in rrun.project.glob("new*")) == ["new.py"]
