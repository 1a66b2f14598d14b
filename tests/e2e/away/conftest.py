from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from lab.hook import Hook


@pytest.fixture
def hook(sealed_lab: None) -> Iterator[Hook]:
    with Hook() as fresh:
        yield fresh


@pytest.fixture
def computer(tmp_path: Path, account: lab.Account) -> Iterator[Callable[[], Rrun]]:
    """Makes further computers, which have the user's AWS keys and nothing else."""
    made: list[Rrun] = []

    def make() -> Rrun:
        made.append(Rrun(tmp_path / f"computer-{len(made)}", account))
        return made[-1]

    yield make
    for each in made:
        each.die()


@pytest.fixture
def other(computer: Callable[[], Rrun]) -> Rrun:
    return computer()


@pytest.fixture
def set_up(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("setup", "aws", "--yes")
