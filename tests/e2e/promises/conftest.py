import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import Target, on


@pytest.fixture
def other_computer(tmp_path: Path, account: lab.Account) -> Iterator[Rrun]:
    """The same owner's credentials, and nothing else."""
    computer = Rrun(tmp_path / "other", account)
    yield computer
    computer.die()


@pytest.fixture
def colleague(tmp_path: Path, account: lab.Account) -> Iterator[Rrun]:
    computer = Rrun(tmp_path / "colleague", account)
    computer.env |= account.add_user("colleague").env
    yield computer
    computer.die()


@pytest.fixture(params=["local", "ssh", "ssh-container", "ec2", "ec2-container"])
def target(request: pytest.FixtureRequest, account: lab.Account) -> Target:
    place, _, container = request.param.partition("-")
    image = ("--image", "busybox" if container else "none")
    if place == "local":
        return Target((), subprocess.getoutput)
    if place == "ssh":
        host = request.getfixturevalue("ssh_host")
        return Target(("--on", f"ssh://{host.alias}", *image), lambda script: host.host.shell(script).stdout)
    account.settings.kind = "booted" if container else "light"
    return Target((*on()[:2], *image), lambda script: account.machines[-1].host.shell(script).stdout)
