"""What the tests of dev machines share."""

import contextlib
import time
from pathlib import Path

import lab
from e2e.harness import Rrun
from e2e.promises.support import PATIENCE, on, until
from lab.status_tools import Nvidia

EC2 = on()
GPU = on("g5.xlarge")
FOLDER = "/home/ubuntu/work"
IDLE_SECONDS = 10
SOON_IDLE = ("--idle-timeout", f"{IDLE_SECONDS}s")
DEVICE_IS_IDLE = "/dev/shm/device-is-idle"


def dev(rrun: Rrun, *options: str | Path) -> str:
    """Starts, joins or resumes the folder's dev machine, and returns its run's id."""
    return rrun.run("dev", "--detach", *options).out.strip()


def there(rrun: Rrun, script: str) -> str:
    """Runs a script in the dev machine's folder, in its container if it has one."""
    return rrun.run("exec", "last", "--", "sh", "-c", script).out


def wait_there(rrun: Rrun, script: str, expected: str) -> None:
    with contextlib.suppress(TimeoutError):
        until(lambda: there(rrun, f"{script}; true") == expected, expected)
    assert there(rrun, script) == expected


def wait_here(rrun: Rrun, path: str, expected: str) -> None:
    file = rrun.project / path
    with contextlib.suppress(TimeoutError):
        until(lambda: file.is_file() and file.read_text() == expected, path)
    assert file.read_text() == expected


def settle(rrun: Rrun) -> None:
    """Returns when all that was changed before has had its turn, in both directions."""
    mark = str(time.monotonic_ns())
    rrun.write("ping", mark)
    wait_there(rrun, "cat ping", mark)
    there(rrun, "cp ping pong")
    wait_here(rrun, "pong", mark)


def wait_until_parked(rrun: Rrun, machine: lab.Machine) -> None:
    machine.wait_for("stopped", "terminated", timeout=PATIENCE)
    assert machine.state == "stopped"
    until(lambda: rrun.show()["state"] == "parked", "the run to show as parked")


def assert_stays_up(machine: lab.Machine) -> None:
    time.sleep(2.5 * IDLE_SECONDS)
    assert [state for state, _ in machine.history] == ["pending", "running"]


def add_busy_device(account: lab.Account) -> None:
    """Gives the next machine a GPU that works until `rest_device`, so that a test decides when idleness begins."""
    idle = Nvidia(1).script()
    busy = idle.replace("|0 %|", "|97 %|")
    assert busy != idle
    account.add_file(Nvidia.path, f"#!/bin/sh\nif [ -e {DEVICE_IS_IDLE} ]; then\n{idle}\nelse\n{busy}\nfi\n")


def rest_device(machine: lab.Machine) -> None:
    assert machine.host.shell(f"touch {DEVICE_IS_IDLE}").returncode == 0
