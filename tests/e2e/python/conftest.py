import pytest

from e2e.harness import PROGRAM, ROOT, Rrun


@pytest.fixture
def computer(rrun: Rrun) -> Rrun:
    """The `rrun` fixture under a name that leaves the module its own. Python programs started there find both."""
    rrun.env |= {"RRUN_PROGRAM": str(PROGRAM), "PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    return rrun


@pytest.fixture
def here(computer: Rrun, monkeypatch: pytest.MonkeyPatch) -> Rrun:
    """The same computer, with the test itself as the Python program that runs in its project folder."""
    for name, value in computer.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(computer.project)
    return computer
