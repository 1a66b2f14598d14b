from pathlib import Path

import pytest

from e2e.devices.boxes import LocalBox
from e2e.harness import Rrun
from e2e.series.support import Tally


@pytest.fixture
def local(rrun: Rrun, tmp_path: Path) -> LocalBox:
    return LocalBox(rrun, tmp_path)


@pytest.fixture
def tally(tmp_path: Path) -> Tally:
    return Tally(tmp_path / "tally")
