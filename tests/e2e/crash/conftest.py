"""Makes each cell a pytest case. A test file defines `cells()` and `play(cell)`."""

import fcntl
import pickle
from pathlib import Path
from types import ModuleType

import pytest

from e2e.crash.cells import Cell
from e2e.crash.trial import Outcome
from lab import paths, seal


def recorded(module: ModuleType, config: pytest.Config) -> list[Cell]:
    """Two recordings can differ, and all workers must collect the same tests. So the first records for all."""
    folder = getattr(config, "workerinput", {}).get("shared_folder") or paths.scratch()
    with Path(folder, module.__name__).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (saved := file.read()):
            file.write(saved := pickle.dumps(module.cells()))
    return pickle.loads(saved)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "cell" not in metafunc.fixturenames:
        return
    if problem := seal.problem():
        metafunc.parametrize("cell", [pytest.param(None, marks=pytest.mark.skip(reason=problem))])
    else:
        metafunc.parametrize("cell", recorded(metafunc.module, metafunc.config), ids=str)


@pytest.fixture
def matrix(sealed_lab: None, request: pytest.FixtureRequest) -> list[Cell]:
    return recorded(request.module, request.config)


@pytest.fixture
def outcome(cell: Cell, request: pytest.FixtureRequest) -> Outcome:
    played = request.module.play(cell)
    print(played.transcript)
    return played
