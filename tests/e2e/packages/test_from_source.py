"""`pip install git+file://...`, which builds the last commit in a clone of its own."""

import shutil
import subprocess
from pathlib import Path

import pytest

import lab
from e2e.harness import ROOT, Rrun
from e2e.packages.installed import assert_trains_the_demo, built, fresh_venv, run

# The time is for a build that finds nothing in ccache.
pytestmark = [pytest.mark.timeout(1800), pytest.mark.xdist_group("from_source")]


@pytest.fixture(scope="module")
def source_bin(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """As on a computer with no cross compiler, whatever this one has."""
    no_arm = "--config-settings=cmake.define.RRUN_CROSS_AGENT=OFF"
    return fresh_venv(tmp_path_factory.mktemp("source"), no_arm, f"git+{ROOT.as_uri()}")


def test_it_trains_the_demo_from_python(rrun: Rrun, source_bin: Path) -> None:
    assert_trains_the_demo(rrun, source_bin / "python", "-c", "import rm_runner, rrun; rrun.launch().check()")


def test_with_no_agent_for_arm_no_arm_instance_is_launched(account: lab.Account, rrun: Rrun, source_bin: Path) -> None:
    result = run(rrun, source_bin / "rrun", "launch", "--on", "t4g.micro", "--", "true", status=125)
    assert "has no agent for Linux on arm64, only for Linux on x86_64" in result.err
    assert account.machines == []
    assert not account.leftovers()


def test_a_client_is_built_around_agents_that_are_ready_made(rrun: Rrun, tmp_path: Path) -> None:
    """As on a Mac. The folder lies as deep as build/, so that ccache has most of it."""
    folder = ROOT / "build-client"
    agents = ";".join(f"{name}={built('rrun-agent-' + name)}" for name in ("x86_64", "aarch64"))
    settings = ("-DRRUN_TESTS=OFF", "-DRRUN_CLIENT_ONLY=ON", f"-DRRUN_AGENT_FILES={agents}")
    subprocess.run(["cmake", "--preset", "release", "-B", folder, *settings], cwd=ROOT, check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    assert list(folder.rglob("rrun-agent")) == []
    rrun.program = Path(shutil.copy(folder / "bin/rrun", tmp_path))
    shutil.rmtree(folder)
    assert rrun.run("launch", "--", "echo", "hello").out == "hello\n"
