"""Debian's Chromium, headless, driven through Selenium. It reaches loopback and files, and nothing else.

with browser.chromium() as page:
    page.get(report.as_uri())
    assert browser.element(page, "h1").text == "digits"
    assert browser.errors(page) == []
"""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator

import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE = 120
FLAGS = (
    "--headless",
    "--no-sandbox",  # the lab runs as root
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--window-size=1280,1000",
)


@contextlib.contextmanager
def chromium() -> Iterator[Chrome]:
    """A browser with a fresh profile. Skips the test if Chromium is not installed."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("the browser needs the packages in tests/packages.txt")
    with tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True) as profile:
        options = ChromeOptions()
        options.binary_location = program
        for flag in (*FLAGS, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        # Told where the driver is, Selenium downloads nothing and reports to nobody.
        with Chrome(options, ChromeService(driver)) as page:
            page.get("about:blank")
            requests(page)  # those of the browser's own start page
            yield page


def elements(page: Chrome, selector: str) -> list[WebElement]:
    """What matches the CSS selector now."""
    return page.find_elements(By.CSS_SELECTOR, selector)


def element(page: Chrome, selector: str) -> WebElement:
    """Waits for a visible match of the CSS selector."""

    def visible(_: Chrome) -> WebElement | None:
        return next((found for found in elements(page, selector) if found.is_displayed()), None)

    wait = WebDriverWait(page, PATIENCE, ignored_exceptions=[StaleElementReferenceException])
    return wait.until(visible, f"nothing visible matches {selector}")


def errors(page: Chrome) -> list[str]:
    """The console's errors since the last call: exceptions, and whatever failed to load."""
    return [entry["message"] for entry in page.get_log("browser") if entry["level"] == "SEVERE"]


def requests(page: Chrome) -> list[str]:
    """The addresses asked for since the last call, whether they answered or not."""
    events = (json.loads(entry["message"])["message"] for entry in page.get_log("performance"))
    return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
