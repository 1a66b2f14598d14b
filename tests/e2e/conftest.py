from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.harness import Rrun

pytest.register_assert_rewrite(
    "e2e.crash.promises",
    "e2e.dev.support",
    "e2e.devices.boxes",
    "e2e.kube.support",
    "e2e.launch.helpers",
    "e2e.nodes.support",
    "e2e.project.support",
    "e2e.promises.support",
    "e2e.released.stories",
    "e2e.seeing.support",
    "e2e.series.support",
    "e2e.slurm.support",
    "e2e.warm.support",
    "e2e.warm.tmux",
)

from e2e.project.support import index  # noqa: E402 (once its assertions are to be rewritten)

__all__ = ["index"]


@pytest.fixture
def rrun(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Rrun]:
    """A fresh computer, with the credentials of the `account` fixture if the test has that too."""
    computer = Rrun(tmp_path, request.getfixturevalue("account") if "account" in request.fixturenames else None)
    yield computer
    computer.die()
