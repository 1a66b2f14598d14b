from collections.abc import Iterator

import pytest

import lab
from e2e.promises.conftest import other_computer  # noqa: F401


@pytest.fixture(scope="session")
def second_host(sealed_lab: None) -> Iterator[lab.SshHost]:
    with lab.SshHost() as host:
        yield host


@pytest.fixture
def two_hosts(ssh_host: lab.SshHost, second_host: lab.SshHost) -> tuple[str, ...]:
    return ("--on", f"ssh://{ssh_host.alias},ssh://{second_host.alias}")
