"""What every lab computer has: a disk, a network port and a power switch."""

import itertools
import os
import shutil
import subprocess
import threading
from abc import ABC, abstractmethod
from pathlib import Path

from lab import network, paths, registry
from lab.disk import Disk
from lab.system import once, remove_cgroup

REBOOT_STATUS = 133  # systemd-nspawn's convention, which light machines follow
GUEST_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_numbers = itertools.count(1)


@once
def _guest_layers() -> Path:
    """A copy of guest/ with fixed modes, since the checkout's owner and umask must not reach the machines."""
    copy = paths.scratch() / "guest"
    shutil.copytree(paths.SOURCE / "guest", copy, copy_function=shutil.copyfile)
    for path in copy.rglob("*"):
        path.chmod(0o755 if path.is_dir() or path.read_bytes().startswith(b"#!") else 0o644)
    return copy


class Host(ABC):
    def __init__(self, image: str, layers: list[str], disk_mib: int | None) -> None:
        self.name = f"host{next(_numbers)}"
        self.folder = paths.scratch() / self.name
        self.folder.mkdir()
        self.port = network.Port()
        self.disk = Disk(self.folder, [*(_guest_layers() / layer for layer in layers), paths.IMAGE / image], disk_mib)
        self.boots = 0
        self.environment: dict[str, str] = {}
        self._cgroup = Path("/sys/fs/cgroup") / self.name
        self._process: subprocess.Popen[bytes] | None = None
        self._power = threading.RLock()
        self.write("/etc/ssl/certs/lab.pem", registry.start())
        self.write("/etc/hosts", f"127.0.0.1 localhost {self.name}\n{network.GATEWAY} {' '.join(registry.NAMES)}\n")

    def path(self, path: str) -> Path:
        """Where a file of the guest lies, whether or not the machine runs."""
        return self.disk.root / path.lstrip("/")

    def write(self, path: str, content: str | bytes, mode: int = 0o644) -> None:
        target = self.path(path)
        for parent in reversed(target.parents):
            if not parent.exists():
                parent.mkdir()
                parent.chmod(0o755)
        target.unlink(missing_ok=True)  # A guest's symbolic link would be followed outside the guest.
        target.write_bytes(content.encode() if isinstance(content, str) else content)
        target.chmod(mode)

    def set_environment(self, name: str, value: str) -> None:
        """Sets the one variable that logins and services alike get."""
        self.environment = {name: value}
        self.write("/etc/environment", f"{name}={value}\n")
        self.write("/etc/systemd/system.conf.d/lab.conf", f"[Manager]\nDefaultEnvironment={name}={value}\n")

    def link(self, *, up: bool) -> None:
        self.port.link(up=up)

    def slow(self, bytes_per_second: int | None) -> None:
        self.port.slow(bytes_per_second)

    def shell(self, script: str, timeout: float = 60) -> subprocess.CompletedProcess[str]:
        """Runs a script as root in the running guest, without SSH."""
        command = ["nsenter", "--all", f"--target={self._init_pid()}", "sh", "-c", script]
        env = {"PATH": GUEST_PATH, "HOME": "/root"}
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=timeout, check=False, env=env)

    def console(self) -> str:
        return (self.folder / "console.log").read_text(errors="replace")

    def docker_calls(self) -> list[list[str]]:
        """The arguments of every `docker` command so far, oldest first. They outlast the machine."""
        records = sorted(self.folder.glob("docker-calls/*"))
        return [[os.fsdecode(word) for word in record.read_bytes().split(b"\0")[:-1]] for record in records]

    @abstractmethod
    def seed(self, instance_id: str, public_keys: list[str], user_data: bytes) -> None:
        """Sets what the next boot learns from the cloud."""

    def boot(self) -> None:
        with self._power:
            self._kill()
            self._cgroup.mkdir()
            self._cgroup.chmod(0o755)
            join_cgroup = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self._cgroup)]
            with (self.folder / "console.log").open("ab") as log:
                self._process = subprocess.Popen(
                    [*join_cgroup, *self._boot_command()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    umask=0o022,
                    env={"PATH": GUEST_PATH},
                )
            self.boots += 1

    def exit_status(self) -> int | None:
        """None unless the guest has ended by itself; `REBOOT_STATUS` if it wants to boot again."""
        process = self._process
        return process.poll() if process else None

    def cut_power(self) -> None:
        """The cable goes first, so that clients get silence and not a reset. The disk stays."""
        with self._power:
            self.port.unplug()
            self._kill()

    def destroy(self) -> None:
        with self._power:
            self.cut_power()
            self.disk.destroy()

    @abstractmethod
    def _boot_command(self) -> list[str]:
        """A program whose one child becomes the guest's process 1."""

    def _init_pid(self) -> int:
        """Found by its root folder, so that a script can never run outside a guest that is still being set up."""
        process = self._process
        if process and process.poll() is None:
            for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
                if Path(f"/proc/{child}/root").samefile(self.disk.root):
                    return int(child)
        raise RuntimeError(f"{self.name} is not running")

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()  # It may not have joined its group yet.
            process.wait()
            remove_cgroup(self._cgroup)
