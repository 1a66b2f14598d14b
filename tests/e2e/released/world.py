"""A computer, an SSH host and an AWS account whose paths and names are the same wherever the lab runs."""

import contextlib
import copy
import fcntl
import functools
import json
import shutil
import time
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import IO

import lab
from e2e.account.helpers import let_time_pass
from e2e.harness import Rrun
from e2e.promises.support import DEADLINE, deadline_of
from e2e.released import keys, trees
from lab import aws_cli, seal

COMPUTER = Path("/run/pinned")  # /run is private to the seal
HOST_ALIAS, ON_HOST = "box", "home/ubuntu/pinned"
ACCOUNT_ID, BUCKET, PROFILE = "111122223333", "pinned", "worker"
ON_AN_INSTANCE = (
    "home/ubuntu/.rrun",
    "home/ubuntu/work",
    "var/lib/rrun",
    "etc/systemd/system/rrun-guard.service",
    "etc/systemd/system/sysinit.target.wants/rrun-guard.service",
)
LEAST_AGE = 600  # by which AWS hides no new instance any more, and a short --keep is over


def clock(setting: str) -> dict[str, str]:
    """The variables for libfaketime: `+N` or `-N` seconds, or a moment at which the clock stands still."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {"LD_PRELOAD": str(library), "FAKETIME": setting, "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}


def _scene(tags: dict[str, str]) -> str:
    return tags["rrun:name"].partition("/")[0]


@functools.cache
def _items(archive: Path) -> list[trees.Item]:
    return keys.put_in(trees.load(archive))


class World:
    def __init__(self, account: lab.Account, host: lab.SshHost) -> None:
        self.account, self.host = account, host
        self.computer = Rrun(COMPUTER, account)
        tools = shutil.copytree(aws_cli.TOOLS, "/run/pinned-tools", dirs_exist_ok=True)
        self.computer.env |= {"PATH": f"{tools}:/usr/local/bin:/usr/bin:/bin", "HOME": f"{COMPUTER}/user", "TZ": "UTC"}
        self._locks: dict[str, IO[bytes]] = {}
        account.add_bucket(BUCKET)
        account.add_instance_profile(PROFILE)
        account.add_aws_cli()

    def at(self, scene: str, **variables: str) -> Rrun:
        """The computer, in a scene's own project folder."""
        there = copy.copy(self.computer)
        there.project, there.env = self.computer.project / scene, self.computer.env | {"FAILING": "none"} | variables
        return there

    def hold(self, runs: Iterable[str]) -> None:
        """Passes for these runs' supervisors, so that commands about others leave them as they are."""
        for run in runs:
            self._locks[run] = (self.computer.home / "runs" / run / "supervisor.lock").open("ab")
            fcntl.flock(self._locks[run], fcntl.LOCK_EX)

    def let_go(self, runs: Iterable[str] | None = None) -> None:
        for run in list(self._locks if runs is None else runs):
            with self._locks.pop(run) as lock:
                fcntl.flock(lock, fcntl.LOCK_UN)  # A child that another thread is starting may share the file.

    def instances(self, scene: str) -> list[lab.Machine]:
        return [each for each in self.account.machines if _scene(each.launch.tags) == scene]

    def save(self, archive: Path) -> None:
        inventory = self.account.inventory()
        items = [trees.document("account.json", json.dumps(inventory, indent=1).encode())]
        items += (trees.document(f"store/{key}", body) for key, body in self.account.objects(BUCKET).items())
        for folder in (self.computer.home, self.computer.project):
            items += trees.gather(folder, f"computer/{folder.name}")
        items += trees.gather(self.host.host.path(ON_HOST), f"host/{ON_HOST}")
        for machine in (machine for machine in self.account.machines if machine.id in inventory["machines"]):
            for path in ON_AN_INSTANCE:
                items += trees.gather(machine.host.path(path), f"{machine.id}/{path}")
        trees.save(archive, keys.take_out(items))

    def restore(self, archive: Path, saved_at: float, scenes: Container[str]) -> None:
        """To save time, only these scenes get their instances and groups. AWS has forgotten those that had ended."""
        items = _items(archive)
        contents = {item.header.name: item.content for item in items}
        placed = [trees.unpack(items, "computer", COMPUTER), trees.unpack(items, "host", self.host.host.path("/"))]

        def fill_disk(machine: lab.Machine) -> None:
            placed.append(trees.unpack(items, machine.id, machine.host.path("/")))
            if machine.state == "running":  # Its time in the archive does not count.
                machine.host.path(DEADLINE).write_text(f"{deadline_of(machine) + int(time.time() - saved_at)}\n")

        inventory = json.loads(contents["account.json"])
        machines = {name: it for name, it in inventory["machines"].items() if _scene(it["launch"]["tags"]) in scenes}
        groups = [it for it in inventory["groups"] if _scene({t["Key"]: t["Value"] for t in it["Tags"]}) in scenes]
        self.account.restore(inventory | {"machines": machines, "groups": groups}, fill_disk)
        trees.carry_ctimes_over(placed)
        s3 = self.account.boto("s3")
        for name in (name for name in contents if name.startswith("store/")):
            s3.put_object(Bucket=BUCKET, Key=name.removeprefix("store/"), Body=contents[name])
        if (too_young_by := round(saved_at + LEAST_AGE - time.time())) > 0:
            let_time_pass(self.computer, self.account, too_young_by)


@contextlib.contextmanager
def empty_world(host: lab.SshHost) -> Iterator[World]:
    """There can be only one at a time."""
    config = seal.ssh_folder() / "config"
    entry = host.config.replace(f"Host {host.alias} {host.address}", f"Host {HOST_ALIAS}")
    config.write_text(entry + config.read_text())
    with lab.account(kind="light", account_id=ACCOUNT_ID) as account:
        world = World(account, host)
        try:
            yield world
        finally:
            world.computer.die()
            world.let_go()
            config.write_text(config.read_text().replace(entry, ""))
            for folder in (COMPUTER, host.host.path(ON_HOST)):
                shutil.rmtree(folder, ignore_errors=True)
