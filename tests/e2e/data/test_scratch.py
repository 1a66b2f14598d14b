"""$RRUN_SCRATCH, and where it, inputs and caches lie on instances with disks of their own."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import sh
from lab.system import run

pytestmark = pytest.mark.account(kind="light")

G5 = ("--on", "g5.xlarge", "--wait-cleanup")
PLACES = 'for p in "$RRUN_SCRATCH" "$RRUN_INPUT_DATA" "$HF_HOME" "$PIP_CACHE_DIR"; do echo "$p"; done'
LSBLK = """#!/bin/sh
case $* in
  *MODEL*) printf '/dev/nvme%s\\n' '0n1 Amazon Elastic Block Store' '1n1 Amazon EC2 NVMe Instance Storage' \\
    '2n1 Amazon EC2 NVMe Instance Storage' ;;
  *nvme1n1) echo /dev/nvme1n1 LVM2_member ;;
  *) for disk; do :; done; echo "$disk " ;;
esac
"""


def places(rrun: Rrun, script: str = "true", image: str = "none") -> list[str]:
    rrun.write("../data/part", "x")
    options = (*G5, "--image", image, "--input", "data=../data")
    return sh(rrun, f'set -e; touch "$RRUN_SCRATCH/x"; {PLACES}; {script}', *options).out.splitlines()


@pytest.mark.parametrize("image", ["none", "busybox"])
def test_scratch_starts_empty_is_no_result_and_goes(rrun: Rrun, ssh_host: lab.SshHost, image: str) -> None:
    options = ("--on", f"ssh://{ssh_host.alias}", "--image", image, "--wait-cleanup")
    for _ in range(2):
        assert sh(rrun, 'ls -A "$RRUN_SCRATCH" && touch "$RRUN_SCRATCH/scribble"', *options).out == ""
        assert rrun.results() == {}
    assert ssh_host.ssh("find ~/.rrun -name scribble").stdout == ""


def test_without_a_local_disk_all_is_on_the_root_disk(rrun: Rrun, account: lab.Account) -> None:
    assert [path.startswith("/home/ubuntu/.rrun/") for path in places(rrun)] == [True] * 4


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_the_disk_that_a_deep_learning_ami_has_mounted_is_used(rrun: Rrun, account: lab.Account) -> None:
    account.before_boot(lambda host: host.disk.add_file_system("/opt/dlami/nvme"))
    script = 'mkdir -p "$HF_HOME" "$PIP_CACHE_DIR"; stat -f -c %T "$RRUN_SCRATCH" "$RRUN_INPUT_DATA" "$HF_HOME" .'
    *on_nvme, results = places(rrun, script, "busybox")[4:]
    assert on_nvme == ["tmpfs"] * 3
    assert results != "tmpfs", "results must survive a stop"


@pytest.fixture
def blank_disk(tmp_path: Path, sealed_lab: None) -> Iterator[int]:
    """The number of a block device."""
    file = tmp_path / "disk"
    file.touch()
    os.truncate(file, 64 << 20)
    device = run("losetup", "--find", "--show", file).strip()
    yield Path(device).stat().st_rdev
    run("losetup", "--detach", device)


def test_an_unused_instance_store_is_formatted_and_no_other(rrun: Rrun, account: lab.Account, blank_disk: int) -> None:
    account.add_file("/usr/local/bin/lsblk", LSBLK)
    account.add_file("/usr/local/sbin/mkfs.ext4", '#!/bin/sh\necho "$*" >>/tmp/formatted\nexec /sbin/mkfs.ext4 "$@"\n')
    account.before_boot(lambda host: os.mknod(host.path("/dev/nvme2n1"), stat.S_IFBLK | 0o600, blank_disk))
    *paths, device, formatted = places(rrun, 'findmnt -no SOURCE -T "$RRUN_SCRATCH"; grep -o "/dev/.*" /tmp/formatted')
    assert [path.startswith("/mnt/rrun/") for path in paths] == [True] * 4
    assert device == formatted == "/dev/nvme2n1"
