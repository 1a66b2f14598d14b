"""What the tests of kept machines share."""

import re
from pathlib import Path
from typing import Any

import pytest

import lab
from e2e.harness import Result, Rrun
from e2e.promises.support import on, until
from lab.aws.catalog import GP3_MONTHLY_USD, HOURLY_USD, MIBPS_MONTHLY_USD

EC2 = on()
KEEP = ("--keep", "20m")
PRICED = (*on("g5.xlarge"), "--disk", "100G")
PRICED_USD_PER_SECOND = (
    HOURLY_USD["g5.xlarge"] + (100 * GP3_MONTHLY_USD + 292 * MIBPS_MONTHLY_USD) / 720 + 0.005
) / 3600  # with disk and address


@pytest.fixture(params=["local", "container"])
def place(request: pytest.FixtureRequest, rrun: Rrun) -> tuple[str, ...]:
    """The options for a job here or on the shared SSH host, where each test gets a folder of its own."""
    if request.param == "local":
        return ()
    host = request.getfixturevalue("ssh_host")
    image = ("--image", "busybox") if request.param == "container" else ()
    return ("--on", f"ssh://{host.alias}", "--remote-dir", f"/home/ubuntu/{rrun.home.parent.name}", *image)


def keep(rrun: Rrun, script: str, *options: str | Path, status: int = 0) -> Result:
    """Runs a script, and leaves its machine idle."""
    return rrun.run("launch", *KEEP, *options, "--", "sh", "-c", script, status=status)


def idle_instance(rrun: Rrun, account: lab.Account, *options: str) -> tuple[str, lab.Machine]:
    """Leaves an instance idle, and returns it with the id of the run that kept it."""
    rrun.run("launch", *(options or (*EC2, *KEEP)), "--", "true")
    return rrun.show()["id"], account.machines[-1]


def listed(rrun: Rrun) -> dict[str, Any]:
    """The only machine."""
    (machine,) = rrun.json("machines")
    return machine


def instance_of(rrun: Rrun, run: str = "last") -> str:
    return rrun.show(run)["instance"]["id"]


def files_sent(result: Result) -> int:
    match = re.search(r"Sent ([\d,]+) file", result.err)
    assert match, result.err
    return int(match[1].replace(",", ""))


def wait_for_no_process(rrun: Rrun) -> None:
    until(lambda: not rrun.processes(), "rrun's processes to end")
