"""A whole machine: systemd, cloud-init, sshd and Docker under systemd-nspawn."""

import json

from lab.host import Host


class BootedHost(Host):
    def __init__(self, *, docker: bool = True, disk_mib: int | None = None) -> None:
        super().__init__("docker" if docker else "bare", ["docker", "booted"] if docker else ["booted"], disk_mib)
        (self.folder / "docker-calls").mkdir()
        (self.folder / "docker-calls").chmod(0o1777)

    def seed(self, instance_id: str, public_keys: list[str], user_data: bytes) -> None:
        meta_data = {"instance-id": instance_id, "local-hostname": self.name, "public-keys": public_keys}
        # Kept off the disk, like the real thing, so that it can be replaced when the disk is full.
        (self.folder / "seed").mkdir(exist_ok=True)
        (self.folder / "seed/meta-data").write_text(json.dumps(meta_data))
        (self.folder / "seed/user-data").write_bytes(user_data)
        # On EC2 cloud-init fetches user data at every boot; from a seed folder it would trust its cache.
        for cache in self.disk.root.glob("var/lib/cloud/instances/*/obj.pkl"):
            cache.unlink()

    def _boot_command(self) -> list[str]:
        return [
            *("env", "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1", "SYSTEMD_NSPAWN_TMPFS_TMP=0"),
            *("systemd-nspawn", "--boot", "--quiet", "--console=pipe"),
            *("--register=no", "--keep-unit", "--resolv-conf=off", "--timezone=off", "--link-journal=no"),
            *("--system-call-filter=@keyring bpf", "--capability=CAP_NET_ADMIN,CAP_IPC_LOCK"),
            f"--directory={self.disk.root}",
            f"--machine={self.name}",
            f"--network-namespace-path={self.port.namespace}",
            f"--bind={self.disk.docker_data}:/var/lib/docker",
            f"--bind={self.folder}/docker-calls:/var/log/docker-calls",
            f"--bind-ro={self.folder}/seed:/var/lib/cloud/seed/nocloud",
            *([f"--bind={self.disk.device}"] if self.disk.device else []),
        ]
