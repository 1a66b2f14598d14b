"""A `fetch` that fails says so, and an edit arrives whenever it is made."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.dev.support import EC2, FOLDER, dev, settle, wait_there, wait_until_parked
from e2e.harness import Rrun, finish
from e2e.promises.support import PATIENCE, gate, open_gate, until
from e2e.released import records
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


def test_a_fetch_that_waits_for_a_resume_fails_with_it(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *EC2, "--idle-timeout", "2s")
    wait_until_parked(rrun, account.machines[0])
    fetches = []

    def fetch_meanwhile(_: lab.Call) -> None:
        fetches.append(rrun.start("fetch", "last"))
        lab.wait_until(lambda: records.runs(rrun.home)[0]["fetch"]["asked"], PATIENCE, "the request to fetch")

    account.faults.append(lab.faults.callback("StartInstances", fetch_meanwhile))
    account.faults.append(lab.faults.deny("StartInstances"))
    rrun.run("dev", "--detach", status=125)
    fetch = finish(fetches[0], 125)
    assert ("StartInstances" in fetch.err, "up to date" in fetch.err) == (True, False)
    assert account.computing() == []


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
