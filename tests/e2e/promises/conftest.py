from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun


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
