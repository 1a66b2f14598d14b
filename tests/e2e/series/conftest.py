from pathlib import Path

import pytest

pytest.register_assert_rewrite("e2e.series.support", "e2e.launch.helpers")

from e2e.devices.boxes import LocalBox  # noqa: E402
from e2e.harness import Rrun  # noqa: E402
from e2e.series.support import Tally  # noqa: E402


@pytest.fixture
def local(rrun: Rrun, tmp_path: Path) -> LocalBox:
    return LocalBox(rrun, tmp_path)


@pytest.fixture
def tally(tmp_path: Path) -> Tally:
    return Tally(tmp_path / "tally")
