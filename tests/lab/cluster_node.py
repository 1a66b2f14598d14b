"""A computer of a cluster. Its daemons confine jobs with control groups, so it gets some of its own, of version 1."""

import contextlib
import functools
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from lab import network, paths
from lab.host import GUEST_PATH, Host
from lab.system import run, wait_until

CONTROLLERS = ("memory", "devices", "freezer")
FOR_KUBELET = (*CONTROLLERS, "cpu", "cpuacct", "cpuset", "pids", "blkio", "systemd")
NEEDS_OTHER_KERNEL = "the cluster lab needs a kernel with cgroup v1 controllers"

# The kernel is this computer's, so all of its settings are read-only. $1 holds commands that mount more.
ENTER = """
set -e
mount --rbind "$0" "$0"
cd "$0"
hostname "$2"
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/stdin /dev/stdout /dev/stderr dev
mknod -m 666 dev/fuse c 10 229
ln -s pts/ptmx dev/ptmx
mount -m -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
mount -m -t tmpfs tmpfs dev/shm
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
mount -t proc proc proc
for knob in proc/sys proc/sysrq-trigger; do [ ! -e $knob ] || mount --bind -o ro $knob $knob; done
eval "$1"
pivot_root . mnt
cd /
exec setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-sys_boot \\
  tini -- sh -c 'umount --lazy /mnt && mkdir -m 1777 /run/lock && touch /run/booted && exec sleep infinity'
"""


def problem(controllers: Iterable[str] = CONTROLLERS) -> str | None:
    """Why this computer cannot run a cluster, if it cannot."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    present = {name for line in lines for name in line.split(":")[1].removeprefix("name=").split(",")}
    return None if present.issuperset(controllers) else NEEDS_OTHER_KERNEL


def _options_for(controller: str) -> str:
    return "none,name=systemd" if controller == "systemd" else controller


@functools.cache
def _hierarchy(controller: str) -> Path:
    """The seal's own group, whose limits thus hold for the nodes too. What killed labs left in it goes."""
    folder = paths.scratch() / "cgroups" / controller
    run("mount", "-m", "-t", "cgroup", "-o", _options_for(controller), "none", folder)
    for group in folder.glob("rrun-lab.*"):
        if not (paths.CACHE / group.name.split(".")[1]).exists():
            _remove_group(group)
    return folder


def _remove_group(group: Path) -> bool:
    for folder, _, _ in sorted(os.walk(group), key=lambda found: -len(found[0])):
        with contextlib.suppress(OSError):
            Path(folder).rmdir()
    return not group.exists()


class ClusterNode(Host):
    def __init__(
        self, name: str, image: Path, caller: network.Caller, controllers: tuple[str, ...] = CONTROLLERS
    ) -> None:
        super().__init__(str(image), [], None)
        self.host_name = name
        self.address = caller.allocate()
        self.mounts: dict[str, Path] = {}  # folders of this computer, by their place on the node
        self.before_boot = ""  # more commands, in its root folder and with its mounts
        self._groups = {name: _hierarchy(name) / f"rrun-lab.{paths.scratch().name}.{self.name}" for name in controllers}

    def seed(self, instance_id: str, public_keys: list[str], user_data: bytes) -> None:
        raise NotImplementedError("no cloud tells a cluster's node anything")

    def power_on(self) -> None:
        for group in self._groups.values():
            group.mkdir(exist_ok=True)
        for file in ("cpuset.cpus", "cpuset.mems") if "cpuset" in self._groups else ():
            (self._groups["cpuset"] / file).write_text((self._groups["cpuset"].parent / file).read_text())
        self.port.plug(self.address)
        self.boot()
        wait_until(self._has_booted, what=f"{self.host_name} to boot")

    def run(self, script: str) -> str:
        """As root. Raises if it fails."""
        done = self.shell(script)
        if done.returncode != 0:
            raise RuntimeError(f"{script} failed on {self.host_name}: {done.stderr}")
        return done.stdout

    def entrance(self) -> list[str]:
        """The words before a command that is to run there, as root."""
        return ["nsenter", "--all", f"--target={self._init_pid()}"]

    def start_daemon(self, line: str) -> None:
        """In the node's control groups, with its output in the node's console."""
        enter = [*self.entrance(), "sh", "-c", f"cd /; {line} &"]
        with (self.folder / "console.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            subprocess.run(self._in_groups(enter), **streams, env={"PATH": GUEST_PATH}, umask=0o022, check=True)

    def freeze(self, *, is_frozen: bool) -> None:
        """All of its processes stand still, as on a node that hangs."""
        (self._groups["freezer"] / "freezer.state").write_text("FROZEN" if is_frozen else "THAWED")

    def destroy(self) -> None:
        if self._groups["freezer"].exists():
            self.freeze(is_frozen=False)
        super().destroy()
        wait_until(
            lambda: all(map(_remove_group, self._groups.values())), what=f"the groups of {self.host_name} to empty"
        )

    def _has_booted(self) -> bool:
        if self.exit_status() is not None:
            raise RuntimeError(f"{self.host_name} does not boot:\n{self.console()}")
        with contextlib.suppress(RuntimeError, OSError):
            return Path(f"/proc/{self._init_pid()}/root/run/booted").exists()
        return False

    def _in_groups(self, command: list[str]) -> list[str]:
        joins = "".join(f"echo $$ >{group}/cgroup.procs && " for group in [*self._groups.values(), self._cgroup])
        return ["sh", "-c", joins + 'exec "$@"', "sh", *command]

    def _boot_command(self) -> list[str]:
        groups = (f"mount -m -t cgroup -o {_options_for(name)} none sys/fs/cgroup/{name}" for name in self._groups)
        folders = (f"mount -m --bind {folder} .{place}" for place, folder in self.mounts.items())
        mounts = "\n".join([*groups, *folders, self.before_boot])
        return self._in_groups(
            [
                *("nsenter", f"--net={self.port.namespace}"),
                *("unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"),
                *("sh", "-c", ENTER, str(self.disk.root), mounts, self.host_name),
            ]
        )
