from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from lab import seal


@pytest.fixture
def on_host(ssh_host: lab.SshHost) -> tuple[str, ...]:
    """The options for a bare job on the shared SSH host."""
    return ("--on", f"ssh://{ssh_host.alias}", "--wait-cleanup")


@pytest.fixture
def in_container(on_host: tuple[str, ...]) -> tuple[str, ...]:
    return (*on_host, "--image", "lab/python")


@pytest.fixture(params=["local", "on_host", "in_container"])
def anywhere(request: pytest.FixtureRequest) -> tuple[str, ...]:
    """Each way that a job can run without a cloud."""
    return () if request.param == "local" else request.getfixturevalue(request.param)


@pytest.fixture
def ssh_config(sealed_lab: None) -> Iterator[Path]:
    """The user's ~/.ssh/config, put back afterwards. Ask for `ssh_host` before this."""
    file = seal.ssh_folder() / "config"
    file.touch(mode=0o600)
    before = file.read_bytes()
    yield file
    file.write_bytes(before)
