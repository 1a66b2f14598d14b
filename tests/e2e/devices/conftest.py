import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.devices.boxes import KERNEL_WORDS, LocalBox, SshBox
from e2e.harness import Rrun


@pytest.fixture
def local(rrun: Rrun, tmp_path: Path) -> LocalBox:
    return LocalBox(rrun, tmp_path)


@pytest.fixture
def remote(rrun: Rrun, ssh_host: lab.SshHost) -> Iterator[SshBox]:
    box = SshBox(rrun, ssh_host)
    yield box
    box.remove_cards()


@pytest.fixture
def kernel(tmp_path: Path) -> Iterator[int]:
    """The pid of a process on this computer that looks like a notebook's kernel."""
    (tmp_path / "ipykernel_launcher.py").write_text("print(flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["python3", "-S", *KERNEL_WORDS], executable=sys.executable, cwd=tmp_path, **pipes) as python:
        python.stdout.readline()
        yield python.pid
        python.kill()
