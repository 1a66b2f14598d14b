"""A limit or a full disk is warned of in time, and `extend` makes room."""

import re
import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    MIB,
    MODEL,
    TRAINING,
    Terminal,
    begin,
    gate,
    on,
    open_gate,
    sh,
)

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.slow
def test_a_limit_is_warned_of_and_an_extended_one_is_outlived(rrun: Rrun, account: lab.Account) -> None:
    warned = Terminal(rrun, "launch", "--name", "warned", "--quiet", "--max-time", "16s", "--", "sleep", "1000")
    run, machine = begin(rrun, account, *on(), "--max-time", "15s", *TRAINING)
    first_limit = time.time() + 15
    assert "after running 1h" in rrun.run("extend", run, "--max-time", "+1h").err

    said = warned.finish(124).err
    assert re.search(rf"stops the job in \S+ To give it more: rrun extend {rrun.show('warned')['id']} --max-time", said)

    time.sleep(max(0, first_limit + 1 - time.time()))
    open_gate(machine.host)
    rrun.run("wait", run)
    assert rrun.results(run) == MODEL
    assert rrun.show(run)["max_time"] == 3615


def test_extend_only_raises_and_only_while_the_job_runs(rrun: Rrun) -> None:
    run = rrun.detach("--max-time", "2h", "--", "sleep", "1000")
    assert "only raises" in rrun.run("extend", run, "--max-time", "1h", status=125).err
    assert "EC2" in rrun.run("extend", run, "--max-time", "3h", "--disk", "+1G", status=125).err
    assert rrun.show()["max_time"] == 7200
    rrun.run("cancel", run)
    assert "over" in rrun.run("extend", run, "--max-time", "3h", status=125).err


def test_an_extension_that_comes_too_late_is_not_recorded(rrun: Rrun) -> None:
    job = sh("trap 'echo stopping' TERM; until [ -e done ]; do sleep 0.2 & wait; done")
    run = rrun.detach("--max-time", "4s", "--grace", "1h", *job)
    rrun.wait_for_output("stopping")
    assert "too late" in rrun.run("extend", run, "--max-time", "+1h", status=125).err
    assert rrun.show()["max_time"] == 4


@pytest.mark.slow
@pytest.mark.account(kind="booted", disk_mib=400)
def test_a_filling_disk_is_warned_of_and_extend_grows_it(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"echo begun; {gate()}; head -c {100 * MIB} /dev/zero >big && rm big && echo weights >model")
    terminal = Terminal(rrun, "launch", *on(), "--disk", "20G", *job)
    terminal.wait_for_output("begun")
    (machine,) = account.machines
    machine.host.disk.fill(leave_bytes=10 * MIB)
    terminal.wait_for_event(f"rrun extend {rrun.show()['id']} --disk")

    rrun.run("extend", "last", "--disk", "+20G")
    assert machine.launch.volumes[0].size_gib == 40
    open_gate(machine.host)
    assert "nearly full" in terminal.finish().err
    assert rrun.results() == MODEL


def test_an_extension_that_fails_changes_nothing(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on(), *TRAINING)
    account.faults.append(lab.faults.deny("ModifyVolume"))
    assert "ec2:ModifyVolume" in rrun.run("extend", run, "--disk", "200G", "--max-time", "+1h", status=125).err
    assert (rrun.show()["instance"]["disk_gib"], rrun.show()["max_time"]) == (150, 24 * 3600)
    open_gate(machine.host)
    rrun.run("wait", run)
