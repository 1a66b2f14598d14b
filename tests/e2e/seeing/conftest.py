from collections.abc import Iterator
from pathlib import Path

import pytest
from selenium.webdriver import Chrome

pytest.register_assert_rewrite("e2e.seeing.support", "e2e.series.support", "e2e.launch.helpers")

import browser  # noqa: E402
from e2e.devices.boxes import LocalBox  # noqa: E402
from e2e.harness import Rrun  # noqa: E402


@pytest.fixture
def local(rrun: Rrun, tmp_path: Path) -> LocalBox:
    return LocalBox(rrun, tmp_path)


@pytest.fixture(scope="module")
def page() -> Iterator[Chrome]:
    with browser.chromium() as opened:
        yield opened
