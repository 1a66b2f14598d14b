"""A computer of a cluster. Its daemons confine jobs with control groups, so it gets some of its own, of version 1."""

import contextlib
import os
import subprocess
from pathlib import Path

from lab import network, paths
from lab.host import GUEST_PATH, Host
from lab.system import once, run, wait_until

CONTROLLERS = ("memory", "devices", "freezer")
NEEDS_OTHER_KERNEL = "the cluster lab needs a kernel with cgroup v1 controllers"

# The kernel is this computer's, so all of its settings are read-only. $1 holds commands that mount more.
ENTER = f"""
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
for name in {" ".join(CONTROLLERS)}; do mount -m -t cgroup -o $name none sys/fs/cgroup/$name; done
mount -t proc proc proc
for knob in proc/sys proc/sysrq-trigger; do [ ! -e $knob ] || mount --bind -o ro $knob $knob; done
eval "$1"
pivot_root . mnt
cd /
exec setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-sys_boot \\
  tini -- sh -c 'umount --lazy /mnt && mkdir -m 1777 /run/lock && touch /run/booted && exec sleep infinity'
"""


def problem() -> str | None:
    """Why this computer cannot run a cluster, if it cannot."""
    present = {line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().splitlines()}
    return None if present.issuperset(CONTROLLERS) else NEEDS_OTHER_KERNEL


@once
def _hierarchies() -> list[Path]:
    """The seal's own groups, whose limits thus hold for the nodes too. What killed labs left in them goes."""
    folders = [paths.scratch() / "cgroups" / name for name in CONTROLLERS]
    for folder in folders:
        run("mount", "-m", "-t", "cgroup", "-o", folder.name, "none", folder)
        for group in folder.glob("rrun-lab.*"):
            if not (paths.CACHE / group.name.split(".")[1]).exists():
                _remove_group(group)
    return folders


def _remove_group(group: Path) -> bool:
    for folder, _, _ in sorted(os.walk(group), key=lambda found: -len(found[0])):
        with contextlib.suppress(OSError):
            Path(folder).rmdir()
    return not group.exists()


class ClusterNode(Host):
    def __init__(self, name: str, image: Path, caller: network.Caller) -> None:
        super().__init__(str(image), [], None)
        self.host_name = name
        self.address = caller.allocate()
        self.mounts: dict[str, Path] = {}  # folders of this computer, by their place on the node
        self._groups = [folder / f"rrun-lab.{paths.scratch().name}.{self.name}" for folder in _hierarchies()]

    def seed(self, instance_id: str, public_keys: list[str], user_data: bytes) -> None:
        raise NotImplementedError("no cloud tells a cluster's node anything")

    def power_on(self) -> None:
        for group in self._groups:
            group.mkdir(exist_ok=True)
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
        (self._groups[CONTROLLERS.index("freezer")] / "freezer.state").write_text("FROZEN" if is_frozen else "THAWED")

    def destroy(self) -> None:
        if self._groups[-1].exists():
            self.freeze(is_frozen=False)
        super().destroy()
        wait_until(lambda: all(map(_remove_group, self._groups)), what=f"the groups of {self.host_name} to empty")

    def _has_booted(self) -> bool:
        if self.exit_status() is not None:
            raise RuntimeError(f"{self.host_name} does not boot:\n{self.console()}")
        with contextlib.suppress(RuntimeError, OSError):
            return Path(f"/proc/{self._init_pid()}/root/run/booted").exists()
        return False

    def _in_groups(self, command: list[str]) -> list[str]:
        joins = "".join(f"echo $$ >{group}/cgroup.procs && " for group in [*self._groups, self._cgroup])
        return ["sh", "-c", joins + 'exec "$@"', "sh", *command]

    def _boot_command(self) -> list[str]:
        mounts = "; ".join(f"mount -m --bind {folder} .{place}" for place, folder in self.mounts.items())
        return self._in_groups(
            [
                *("nsenter", f"--net={self.port.namespace}"),
                *("unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"),
                *("sh", "-c", ENTER, str(self.disk.root), mounts, self.host_name),
            ]
        )
