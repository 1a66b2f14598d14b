from pathlib import Path

import pytest

from e2e.packages.installed import built, fresh_venv


@pytest.fixture(scope="session")
def wheel_bin(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The bin folder of a fresh virtual environment that holds the wheel and nothing else."""
    return fresh_venv(tmp_path_factory.mktemp("wheel"), built("rrun-*.whl"))
