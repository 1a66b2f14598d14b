"""What the measurements share: an SSH host, folders to send, and fresh computers to send them from."""

import contextlib
import functools
import os
import shutil
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lab
from bench.table import MIB
from bench.timing import Time, phase_seconds, timed
from e2e.harness import PROGRAM, Rrun
from lab import paths

IMAGE = "busybox"
SOURCE_FILE_BYTES = 10_000
CACHE = Path(os.environ.get("BENCH_CACHE", "/nonexistent"))  # which scripts/bench fills
RELEASED = CACHE / "released/rrun"
RM_RUNNER = (CACHE / "rm-runner/bin/python", "-I", "-Wignore")
RM_RUNNER_PEER = (*RM_RUNNER, Path(__file__).with_name("rm_runner_peer.py"))


class Rig(contextlib.ExitStack):
    def __init__(self, scale: float, repeats: int) -> None:
        super().__init__()
        self.scale, self.repeats = scale, repeats
        self.source_files, self.large_bytes = self.scaled(5000), self.scaled(512 * MIB)

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.scale))

    @functools.cached_property
    def host(self) -> lab.SshHost:
        """It has the image and rrun's agent already, as it has rsync and tar."""
        host = self.enter_context(lab.SshHost())
        with computer() as rrun:
            rrun.run("launch", "--on", f"ssh://{host.alias}", "--image", IMAGE, "--wait-cleanup", "--", "true")
        return host

    @property
    def on_host(self) -> tuple[str, str]:
        return ("--on", f"ssh://{self.host.alias}")

    @functools.cached_property
    def source(self) -> Path:
        """Pieces of the installed Python packages, so that they compress as source code does."""
        folder, text = self.enter_context(scratch_folder()), bytearray()
        for file in sorted(Path(sysconfig.get_path("purelib")).rglob("*.py")):
            if len(text) < self.source_files * SOURCE_FILE_BYTES:
                text += file.read_bytes()
        for number in range(self.source_files):
            file = folder / f"package{number // 50}/module{number}.py"
            file.parent.mkdir(exist_ok=True)
            start = number * SOURCE_FILE_BYTES % (len(text) - SOURCE_FILE_BYTES + 1)
            file.write_bytes(text[start : start + SOURCE_FILE_BYTES])
        return folder

    @functools.cached_property
    def large(self) -> Path:
        """A folder with one file of random bytes, which the host has too, as ~/large/data."""
        folder = self.enter_context(scratch_folder())
        with (folder / "data").open("wb") as file:
            for start in range(0, self.large_bytes, MIB):
                file.write(os.urandom(min(MIB, self.large_bytes - start)))
        timed(["scp", "-r", folder, f"{self.host.alias}:large"])
        return folder

    def launch_afresh(self, phase: str, *words: str | Path, forgets: str = "sources") -> Time:
        """One launch from a computer with no state. The host first `forgets` those folders of its ~/.rrun."""
        on_host = self.on_host
        self.host.host.shell(f"cd /home/ubuntu/.rrun && rm -rf {forgets}")
        with computer() as rrun:
            events = rrun.home.with_name("events")
            os.sync()
            whole = launch(rrun, *on_host, "--events", events, *words)
            wait_for_clean_up(rrun)
            return Time(whole, phase_seconds(events, phase))


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(dir=paths.scratch()))
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def computer(account: lab.Account | None = None) -> Iterator[Rrun]:
    with scratch_folder() as folder:
        rrun = Rrun(folder, account)
        try:
            yield rrun
        finally:
            rrun.die()


def launch(rrun: Rrun, *words: str | Path, expect: str | None = None) -> float:
    return timed([PROGRAM, "launch", *words], expect, cwd=rrun.project, env=rrun.env)


def wait_for_clean_up(rrun: Rrun) -> None:
    """So that what rrun does in the background does not slow the next contender."""
    lab.wait_until(lambda: rrun.show()["cleaned_up"], 600, "rrun's clean-up")


def warmed_up(account: lab.Account) -> lab.Account:
    """The lab loads its catalogue at the first call, which no contender should pay for."""
    ec2 = account.boto("ec2")
    ec2.describe_subnets()
    ec2.describe_instance_types(InstanceTypes=["t3.micro"])
    ec2.describe_instance_type_offerings(LocationType="availability-zone", MaxResults=5)
    return account
