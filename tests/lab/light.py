"""A machine that is up in a fraction of a second: sshd alone, with the lab playing cloud-init."""

import shlex
from typing import Any

import yaml

from lab.host import Host

# The guest must not be able to set the real clock or load modules; guest/light's init hides the rest.
ENTER = """
set -e
mount --rbind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs run
cp "$1" run/cloud-config.sh
hostname "$2"
pivot_root . mnt
exec setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-sys_boot /usr/local/sbin/lab-init
"""


class LightHost(Host):
    def __init__(self, *, disk_mib: int | None = None) -> None:
        super().__init__("bare", ["light"], disk_mib)

    def seed(self, instance_id: str, public_keys: list[str], user_data: bytes) -> None:
        config = _read_cloud_config(user_data)
        every_boot = [_as_shell(entry) for entry in config.get("bootcmd", [])]
        first_boot = _host_key_commands(config.get("ssh_keys", {})) if config.get("ssh_deletekeys", True) else []
        first_boot += _login_key_commands([*public_keys, *config.get("ssh_authorized_keys", [])])
        marker = f"/var/lib/cloud/{instance_id}"
        script = [*every_boot, f"if [ ! -e {marker} ]; then", *first_boot, f"mkdir -p {marker}", "fi", ""]
        (self.folder / "cloud-config.sh").write_text("\n".join(script))

    def _boot_command(self) -> list[str]:
        return [
            *("nsenter", f"--net={self.port.namespace}"),
            *("unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"),
            *("sh", "-c", ENTER, str(self.disk.root), str(self.folder / "cloud-config.sh"), self.name),
        ]


def _read_cloud_config(user_data: bytes) -> dict[str, Any]:
    """Like cloud-init, ignores what it cannot read and boots anyway."""
    try:
        config = yaml.safe_load(user_data) if user_data.startswith(b"#cloud-config") else None
    except yaml.YAMLError:
        config = None
    return config if isinstance(config, dict) else {}


def _as_shell(entry: str | list[object]) -> str:
    return shlex.join(["sh", "-c", entry] if isinstance(entry, str) else map(str, entry))


def _host_key_commands(host_keys: dict[str, str]) -> list[str]:
    commands = ["umask 077", "rm -f /etc/ssh/ssh_host_*"]
    for name, key in host_keys.items():
        algorithm, _, half = name.partition("_")
        suffix = "" if half == "private" else ".pub"
        commands.append(f"printf %s {shlex.quote(key)} >/etc/ssh/ssh_host_{algorithm}_key{suffix}")
    if not host_keys:
        commands.append("ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key")
    return commands


def _login_key_commands(authorized: list[str]) -> list[str]:
    return [
        "umask 077",
        "mkdir -p /home/ubuntu/.ssh",
        f"printf '%s\\n' {shlex.join(authorized)} >>/home/ubuntu/.ssh/authorized_keys",
        "chown -R ubuntu: /home/ubuntu/.ssh",
    ]
