"""From the launch of a real PyTorch project on a new GPU instance to its first training step."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import lab
from bench.rig import CACHE, RELEASED, Rig, computer, warmed_up
from bench.table import MIB, Row, against_the_best
from bench.timing import Time, in_turns
from e2e.harness import PROGRAM, finish
from lab import registry
from lab.index import Index
from lab.status_tools import Nvidia
from lab.system import run

PREPARED = CACHE / "first-step"  # by bench/prepare-first-step
PROJECT = Path(__file__).with_name("project")
DISK_MIB = 30 * 1024
DRIVER = "620.70"  # of the Deep Learning AMI, for which uv takes the default index's torch
THROTTLES = Path("/run/blkio")
MOST_UNWRITTEN_BYTES = 1024 * MIB  # Linux starts to hold writers back at about a tenth of a g5.xlarge's free memory


@contextlib.contextmanager
def limited(device: str, mibps: int) -> Iterator[None]:
    """Only the first kind of control group has a limit that holds for the kernel's own writing too."""
    number = Path(device).stat().st_rdev
    name = f"{os.major(number)}:{os.minor(number)}"
    if not THROTTLES.exists():
        THROTTLES.mkdir()
        run("mount", "-t", "cgroup", "-o", "blkio", "none", THROTTLES)

    def set_limits(rate: int, unwritten: tuple[str, int], strict: int) -> None:
        for direction in ("read", "write"):
            (THROTTLES / f"blkio.throttle.{direction}_bps_device").write_text(f"{name} {rate}")
        Path("/sys/class/bdi", name, unwritten[0]).write_text(str(unwritten[1]))
        Path("/sys/class/bdi", name, "strict_limit").write_text(str(strict))

    set_limits(mibps * MIB, ("max_bytes", MOST_UNWRITTEN_BYTES), 1)
    try:
        yield
    finally:
        set_limits(0, ("max_ratio", 100), 0)


def first_step(program: Path, index: Index, *options: str) -> Time:
    with (
        lab.account(disk_mib=DISK_MIB) as account,
        computer(warmed_up(account)) as rrun,
        contextlib.ExitStack() as limits,
    ):

        def limit_the_disk(_: lab.Call) -> None:
            machine = account.machines[0]
            limits.enter_context(limited(str(machine.host.disk.device), machine.launch.volumes[0].mibps))

        account.add_file(Nvidia.path, Nvidia(1, name="NVIDIA A10G", driver=DRIVER).script())
        account.faults.append(lab.faults.callback("RunInstances", limit_the_disk, when="after"))
        shutil.copytree(PROJECT, rrun.project, dirs_exist_ok=True)
        rrun.program = program
        variables = [f"--env={name}={value}" for name, value in index.env.items()]
        os.sync()
        began = time.perf_counter()
        launch = rrun.start("launch", "--on", "g5.xlarge", *variables, *options, "--", "python", "train.py")
        line = launch.stdout.readline() if launch.stdout else b""
        took = time.perf_counter() - began
        said = finish(launch).err
        if not line.startswith(b"step 1"):
            raise RuntimeError(f"the job printed {line!r}:\n{said}")
        print(*(line for line in said.splitlines() if "Before the command" in line), file=sys.stderr)
        return Time(took)


def measure(rig: Rig) -> Iterator[Row]:
    registry.LAYERS["pytorch/pytorch"] = PREPARED / "image.blob"
    with Index() as index:
        index.add_folder(PREPARED / "wheels")
        times = in_turns(
            {
                "ours": lambda: first_step(PROGRAM, index, "--deps", "auto"),
                "format 1": lambda: first_step(RELEASED, index, "--setup", "pip install -r requirements.txt"),
            },
            min(rig.repeats, 3),
        )
    work = "Launch to the first training step, a model"
    return iter([against_the_best(work, times["ours"], {"rrun of commit e83dcdc": times["format 1"]}, 0.4)])
