from collections.abc import Iterator
from pathlib import Path

import pytest
from selenium.webdriver import Chrome

import browser
from e2e.devices.boxes import LocalBox
from e2e.harness import Rrun


@pytest.fixture
def local(rrun: Rrun, tmp_path: Path) -> LocalBox:
    return LocalBox(rrun, tmp_path)


@pytest.fixture(scope="module")
def page() -> Iterator[Chrome]:
    with browser.chromium() as opened:
        yield opened
