"""Makes each cell a pytest case. A test file defines `cells()`, `play(cell)` and how many play `AT_ONCE`."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from e2e.crash.cells import Cell
from e2e.crash.trial import Outcome
from lab import seal

pytest.register_assert_rewrite("e2e.crash.promises")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "cell" not in metafunc.fixturenames:
        return
    if problem := seal.problem():
        metafunc.parametrize("cell", [pytest.param(None, marks=pytest.mark.skip(reason=problem))])
    else:
        metafunc.parametrize("cell", metafunc.module.cells(), ids=str)


@pytest.fixture(scope="module")
def plays(request: pytest.FixtureRequest) -> Iterator[dict[Cell, Future[Outcome]]]:
    """Plays the file's chosen cells ahead of their tests, since a cell spends most of its time waiting."""
    items = [item for item in request.session.items if item.path == request.path and "cell" in item.fixturenames]
    cells = [item.callspec.params["cell"] for item in items]
    pool = ThreadPoolExecutor(request.module.AT_ONCE)
    yield {cell: pool.submit(request.module.play, cell) for cell in cells}
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def outcome(cell: Cell, plays: dict[Cell, Future[Outcome]]) -> Outcome:
    played = plays[cell].result()
    print(played.transcript)
    return played
