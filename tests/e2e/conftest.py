from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.harness import Rrun


@pytest.fixture
def rrun(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Rrun]:
    """A fresh computer, with the credentials of the `account` fixture if the test has that too."""
    computer = Rrun(tmp_path, request.getfixturevalue("account") if "account" in request.fixturenames else None)
    yield computer
    computer.die()
