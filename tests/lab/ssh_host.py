"""A computer of the user's own: always on, reached through ~/.ssh/config."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Self

from lab import network, seal
from lab.booted import BootedHost
from lab.host import Host
from lab.system import run, wait_until

TIDY = r"""
left() { { find /proc/[0-9]*/exe -lname '*/agents/*'; grep -l RRUN_JOB= /proc/[0-9]*/environ; } 2>&- | cut -d/ -f3; }
while pids=$(left) && [ "$pids" ]; do kill -KILL $pids; done
containers=$(ls /var/lib/docker/containers)
[ -z "$containers" ] || /usr/bin/docker rm --force $containers
for home in /home/*/.rrun; do
  [ ! -d "$home" ] || find "$home" -mindepth 1 -maxdepth 1 ! -name agents -exec rm -rf {} + || exit
done
"""


def make_key(path: Path) -> str:
    """Writes a new private key, and returns its public half."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", path)
    return Path(f"{path}.pub").read_text().strip()


class SshHost:
    """`ssh ALIAS` logs in as `ubuntu` (Docker and sudo), and `ssh plain@ALIAS` as a user with neither."""

    def __init__(
        self, *, docker: bool = True, disk_mib: int | None = None, before_boot: Callable[[Host], None] | None = None
    ) -> None:
        self.host = BootedHost(docker=docker, disk_mib=disk_mib)
        self._caller = network.Caller()
        self.address = self._caller.allocate()
        self.alias = self.host.name
        self.key = self.host.folder / "key"
        self.known_hosts = self.host.folder / "known_hosts"
        self.config = (
            f"Host {self.alias} {self.address}\n  HostName {self.address}\n  User ubuntu\n"
            f"  IdentityFile {self.key}\n  UserKnownHostsFile {self.known_hosts}\n  StrictHostKeyChecking yes\n"
        )
        self._seed()
        if before_boot:
            before_boot(self.host)
        self.host.port.plug(self.address)
        self.host.boot()
        self.install_config()
        wait_until(lambda: self.ssh("true").returncode == 0, what=f"SSH to {self.alias}")
        if docker:
            wait_until(lambda: self.ssh("/usr/bin/docker version").returncode == 0, what=f"Docker on {self.alias}")

    def install_config(self) -> None:
        """Adds this host to the seal's private ~/.ssh/config, unless it is there."""
        file = seal.ssh_folder() / "config"
        file.touch(mode=0o600)
        if self.config not in file.read_text():
            with file.open("a") as config:
                config.write(self.config)

    def ssh(self, command: str, user: str = "ubuntu") -> subprocess.CompletedProcess[str]:
        """Works whatever a test has done to ~/.ssh/config."""
        options = ["-F", str(self.host.folder / "ssh_config"), "-oBatchMode=yes", "-oConnectTimeout=5", "-l", user]
        words = ["ssh", *options, self.alias, command]
        return subprocess.run(words, input="", capture_output=True, text=True, timeout=120, check=False)

    def containers(self) -> set[str]:
        """Running or not."""
        return set(self.ssh("docker ps -aq").stdout.split())

    def tidy(self) -> None:
        """Takes away all that runs have left. Agents and images stay, since they are slow to send again."""
        self.host.shell(TIDY).check_returncode()

    def close(self) -> None:
        self.host.destroy()
        self._caller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _seed(self) -> None:
        host_key = self.host.folder / "host_key"
        client_public, host_public = make_key(self.key), make_key(host_key)
        self.known_hosts.write_text(f"{self.address} {host_public}\n")
        (self.host.folder / "ssh_config").write_text(self.config)
        config = {
            "ssh_keys": {"ed25519_private": host_key.read_text(), "ed25519_public": host_public},
            "users": ["default", {"name": "plain", "ssh_authorized_keys": [client_public]}],
        }
        self.host.seed(self.alias, [client_public], f"#cloud-config\n{json.dumps(config)}".encode())
