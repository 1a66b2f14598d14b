"""A dev machine parks when nobody uses it, and `rrun dev` resumes it. These wait for real idle times."""

import time

import pytest

import lab
from e2e.dev.jupyter import PIP_STAND_IN, Jupyter, with_jupyterlab
from e2e.dev.ssh import openssh
from e2e.dev.support import (
    DEVICE_IS_IDLE,
    EC2,
    FOLDER,
    GPU,
    IDLE_SECONDS,
    SOON_IDLE,
    add_busy_device,
    assert_stays_up,
    dev,
    rest_device,
    there,
    wait_here,
    wait_there,
    wait_until_parked,
)
from e2e.harness import Rrun
from e2e.promises.support import PATIENCE, deadline_of, gate, open_gate, wait_until_clean
from e2e.warm.support import PRICED, PRICED_USD_PER_SECOND, listed, wait_for_no_process
from e2e.warm.tmux import terminal

pytestmark = pytest.mark.account(kind="light")


def held_up(rrun: Rrun, account: lab.Account, *options: str) -> tuple[str, lab.Machine]:
    """A dev machine with a short idle time, which begins at `rest_device`. A restart makes the device busy again."""
    add_busy_device(account)
    return dev(rrun, *(options or GPU), *SOON_IDLE), account.machines[0]


@pytest.mark.slow
def test_it_resumes_with_its_files_and_what_was_installed(rrun: Rrun, account: lab.Account) -> None:
    account.settings.kind = "booted"
    rrun.write("train.py", "old")
    rrun.write("doomed.py")
    setup = ("--setup", "echo once >>/etc/set-up; export READY=yes")
    run, machine = held_up(rrun, account, "--on", "g5.xlarge", "--image", "busybox", *setup)
    there(rrun, "echo tool >/usr/bin/installed; mkdir __pycache__; echo cache >__pycache__/a; echo cells >a.ipynb")
    rest_device(machine)
    wait_until_parked(rrun, machine)
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"
    wait_for_no_process(rrun)

    rrun.write("train.py", "new\n")
    (rrun.project / "doomed.py").unlink()
    assert dev(rrun) == run
    assert (account.machines, machine.launch.type, rrun.show()["state"]) == ([machine], "g5.xlarge", "running")
    assert there(rrun, "cat /usr/bin/installed __pycache__/a train.py; echo $READY; ls") == (
        "tool\ncache\nnew\nyes\n__pycache__\na.ipynb\ntrain.py\n"
    )
    assert openssh(rrun, "ssh", "project", "cat work/train.py").stdout == "new\n", "at its new address"

    rest_device(machine)
    wait_until_parked(rrun, machine)


@pytest.mark.slow
def test_a_busy_device_is_not_idle_and_only_down_ends_a_parked_one(rrun: Rrun, account: lab.Account) -> None:
    run, machine = held_up(rrun, account)
    assert_stays_up(machine)
    rest_device(machine)
    wait_until_parked(rrun, machine)

    rrun.run("gc")
    assert "rrun dev" in rrun.run("exec", run, "--", "true", status=125).err
    assert listed(rrun)["id"] == machine.id
    assert "StartInstances" not in account.actions()
    rrun.run("fetch", run)
    assert account.billing() == [machine.id]
    rrun.run("down", run)
    wait_until_clean(account)


@pytest.mark.slow
def test_a_terminal_in_use_is_not_idle_and_a_forgotten_one_is(rrun: Rrun, account: lab.Account) -> None:
    _, machine = held_up(rrun, account)
    with terminal(rrun) as tmux:
        tmux.enter_shell("dev")
        rest_device(machine)
        for _ in range(int(2.5 * IDLE_SECONDS)):
            tmux.type("true")
            time.sleep(1)
        assert machine.state == "running"
        wait_until_parked(rrun, machine)
        tmux.status()


@pytest.mark.slow
def test_a_terminal_of_plain_ssh_is_not_idle(rrun: Rrun, account: lab.Account) -> None:
    _, machine = held_up(rrun, account)
    work = f"touch {DEVICE_IS_IDLE}; for n in $(seq {int(2.5 * IDLE_SECONDS)}); do echo $n; sleep 1; done"
    assert openssh(rrun, "ssh", "-tt", "project", work).returncode == 0
    assert machine.state == "running"
    wait_until_parked(rrun, machine)


@pytest.mark.slow
def test_a_busy_kernel_is_not_idle_and_a_resting_one_is(rrun: Rrun, account: lab.Account) -> None:
    account.settings.kind = "booted"
    add_busy_device(account)
    rrun.write("pip.py", PIP_STAND_IN)
    options = ("--on", "g5.xlarge", *SOON_IDLE, *with_jupyterlab(account))
    jupyter = Jupyter(rrun.run("dev", "--jupyter", *options))
    (machine,) = account.machines
    with jupyter.busy_kernel(f"import os; os.system({gate()!r})"):  # It waits, and so uses next to no processor time.
        rest_device(machine)
        assert_stays_up(machine)
        open_gate(machine.host)
    wait_until_parked(rrun, machine)

    assert Jupyter(rrun.run("dev", "--jupyter")).ask("kernels") == []


@pytest.mark.slow
def test_with_the_laptop_dead_it_parks_and_keeps_what_was_made(rrun: Rrun, account: lab.Account) -> None:
    add_busy_device(account)
    run, (machine,) = dev(rrun, *GPU, *SOON_IDLE, "--hold", "1s"), account.machines
    rrun.die()
    assert_stays_up(machine)
    machine.host.shell(f"runuser -u ubuntu -- sh -c 'echo cells >{FOLDER}/a.ipynb'")
    rest_device(machine)
    machine.wait_for("stopped", "terminated", timeout=PATIENCE)
    assert (machine.state, "StopInstances" in account.actions()) == ("stopped", False)
    assert rrun.show()["state"] == "parked"

    rrun.run("gc")
    rrun.run("fetch", run)
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"
    assert account.billing() == [machine.id]
    assert dev(rrun) == run
    assert machine.launch.type == "g5.xlarge"
    rrun.write("b.py", "more")
    wait_there(rrun, "cat a.ipynb b.py", "cells\nmore")


@pytest.mark.slow
def test_max_time_parks_it_however_busy(rrun: Rrun, account: lab.Account) -> None:
    _, machine = held_up(rrun, account, *GPU, "--max-time", "25s", "--grace", "2s")
    there(rrun, "echo cells >a.ipynb")
    wait_until_parked(rrun, machine)
    wait_here(rrun, "a.ipynb", "cells\n")

    dev(rrun, "--max-time", "2h")
    assert (rrun.show()["max_time"], there(rrun, "cat a.ipynb")) == (7200, "cells\n")


def test_by_default_it_has_half_an_hour_and_the_guard_would_stop_it(rrun: Rrun, account: lab.Account) -> None:
    said = rrun.run("dev", *EC2).err
    (machine,) = account.machines
    assert "30m" in said
    assert machine.launch.shutdown_behavior == "stop"
    assert deadline_of(machine) < time.time() + 3600


def test_max_cost_bounds_the_guards_deadline(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *PRICED, "--max-cost", "0.1", "--hold", "1h")
    (machine,) = account.machines
    assert deadline_of(machine) <= machine.created_at + 0.1 / PRICED_USD_PER_SECOND
