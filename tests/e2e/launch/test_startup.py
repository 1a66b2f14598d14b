"""What shortens the time from a launch to the command, and what tells where it went."""

import os
import re

import pytest

import lab
from e2e.dev.support import GPU, dev, there, wait_until_parked
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says, plan, sh, variables
from e2e.project.support import INSTALLERS, VERSION_OF_TINY, locked
from e2e.promises.support import MIB, MODEL, TRAINING, on, park, until
from lab.index import Index
from lab.status_tools import Nvidia

pytestmark = pytest.mark.account(kind="light")

G5 = ("--on", "g5.xlarge", "--wait-cleanup")
NVME = "/opt/dlami/nvme"


def add_late_service(account: lab.Account, name: str, script: str) -> None:
    """One that is still at work when sshd is up."""
    unit = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c 'sleep 10; {script}'\n"
    account.add_file(f"/etc/systemd/system/{name}.service", unit, 0o644)
    wanted = f"/etc/systemd/system/multi-user.target.wants/{name}.service"
    account.before_boot(lambda host: host.path(wanted).symlink_to(f"../{name}.service"))


def test_the_disk_is_as_fast_as_the_type_can_use(rrun: Rrun, account: lab.Account) -> None:
    rates = {
        name: plan(rrun, "--on", name)["instance"]["disk_mibps"] for name in ("g5.xlarge", "p4d.24xlarge", "t3.micro")
    }
    assert rates == {"g5.xlarge": 417, "p4d.24xlarge": 600, "t3.micro": 125}
    assert plan(rrun, *G5)["hourly_usd"] == pytest.approx(1.006 + 0.005 + (150 * 0.08 + 292 * 0.04) / 720, abs=1e-5)


def test_a_parked_disk_gives_its_throughput_up(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account, *GPU, *TRAINING)
    (volume,) = machine.launch.volumes
    assert volume.mibps == 417
    assert_says(rrun.run("ls").err, "$0.40 a day")
    assert volume.mibps == 125
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert rrun.json("cost")[0]["disk_usd"] == pytest.approx(account.meter().disk_usd, rel=0.15)


def test_a_dev_machine_gets_it_back_and_can_still_grow_its_disk(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *GPU)
    (machine,) = account.machines
    seen = []
    for _ in range(2):
        rrun.run("dev", "--park")
        wait_until_parked(rrun, machine)
        seen.append(machine.launch.volumes[0].mibps)
        dev(rrun)
        seen.append(machine.launch.volumes[0].mibps)
    assert seen == [125, 417, 417, 417], "AWS allows four changes a day"


@pytest.mark.account(optimizing_seconds=600)
def test_a_volume_that_may_not_change_yet_stays_as_it_is(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *GPU)
    rrun.run("dev", "--park")
    dev(rrun)
    assert there(rrun, "echo up") == "up\n"
    assert rrun.show()["instance"]["disk_mibps"] == account.machines[0].launch.volumes[0].mibps == 125


def test_deps_on_nvidia_need_no_image(rrun: Rrun, account: lab.Account) -> None:
    assert plan(rrun, *G5, "--deps", "auto")["image"], "there is nothing to install"
    rrun.write("requirements.txt", "torch\n")
    assert plan(rrun, *G5, "--deps", "auto")["image"] is None
    for options in (("--image", "auto"), ("--docker-arg=--init",), ("--on", "inf2.xlarge")):
        assert plan(rrun, *G5, "--deps", "auto", *options)["image"]


@pytest.mark.parametrize("has_lock", [True, False])
def test_packages_come_while_the_folder_goes(rrun: Rrun, account: lab.Account, index: Index, has_lock: bool) -> None:
    locked(rrun, index, "tiny") if has_lock else rrun.write("requirements.txt", "tiny\n")
    rrun.write("data", os.urandom(64 * MIB))
    account.add_file("/usr/local/bin/uv", (INSTALLERS / "uv").read_bytes())  # or it would share the slow link
    index.asked.clear()
    slow = lab.faults.callback("RunInstances", lambda _: account.machines[0].host.slow(4 * MIB), when="after")
    account.faults.append(slow)
    launch = rrun.start("launch", *G5, "--deps", "auto", "--", *VERSION_OF_TINY)
    until(lambda: index.downloads("tiny"), "the download")
    assert rrun.show()["started_at"] is None
    account.machines[0].host.slow(None)
    result = finish(launch)
    assert (result.out, rrun.results()) == ("2.0\n", {})
    assert "GET /simple/tiny-2.0-py3-none-any.whl" in index.asked
    assert index.downloads("tiny") == 1
    assert re.search(r"Before the command: launch \S+, boot \S+, upload \S+, install \S+\n", result.err)


def test_the_time_before_the_command_is_accounted_for(rrun: Rrun, account: lab.Account) -> None:
    account.settings.pending_seconds, account.settings.dark_seconds = 2, 3
    sh(rrun, "true", *on(), "--setup", "sleep 1")
    shown = rrun.show()
    spent = shown["startup_seconds"]
    assert spent["launch"] >= 2 and spent["connect"] >= 2 and spent["setup"] >= 1  # noqa: PT018
    assert sum(spent.values()) <= shown["seconds"]["startup"] + shown["seconds"]["execution"] + 0.1
    assert "Before the command" not in sh(rrun, "true").err


@pytest.mark.account(kind="booted")
def test_the_default_image_takes_pip_and_has_git_and_a_compiler_to_call(rrun: Rrun, account: lab.Account) -> None:
    assert variables(rrun, *G5)["PIP_BREAK_SYSTEM_PACKAGES"] == "1"
    assert sh(rrun, "command -v git && command -v g++", *G5).out.split() == [
        f"/rrun/exchange/tools/{name}" for name in ("git", "g++")
    ]


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_the_amis_own_services_are_waited_for(rrun: Rrun, account: lab.Account) -> None:
    add_late_service(account, "dlami-nvme", f"mkdir -p {NVME}; mount -t tmpfs -o mode=1777 store {NVME}")
    add_late_service(account, "nvidia-fabricmanager", "sleep 5; touch /run/switches")
    account.add_file(Nvidia.path, Nvidia(2).script())
    assert sh(rrun, 'ls /run/switches; echo "$RRUN_SCRATCH"', *G5, "--image", "none").out.startswith(
        f"/run/switches\n{NVME}/"
    )


@pytest.mark.slow
@pytest.mark.account(kind="booted", disk_mib=600)
def test_an_image_goes_to_the_instance_store_and_is_not_needed_after_a_stop(rrun: Rrun, account: lab.Account) -> None:
    """It is larger than the root disk."""
    account.before_boot(lambda host: host.disk.add_instance_store(NVME, 3000))
    run, machine = park(rrun, account, "--on", "g5.xlarge", "--image", "lab/huge", *TRAINING)
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert [call[0] for call in machine.host.docker_calls()].count("pull") == 1


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_a_dev_container_outlasts_a_start_without_its_instance_store(rrun: Rrun, account: lab.Account) -> None:
    mount = f"[ -e /once ] || (touch /once; mkdir -p {NVME}; mount -t tmpfs -o mode=1777 store {NVME})"
    add_late_service(account, "dlami-nvme", mount)
    dev(rrun, "--on", "g5.xlarge", "--image", "busybox")
    assert there(rrun, 'touch /installed; echo "$RRUN_SCRATCH"').startswith(NVME)
    rrun.run("dev", "--park")
    dev(rrun)
    assert there(rrun, 'touch "$RRUN_SCRATCH/x" && ls /installed') == "/installed\n"
