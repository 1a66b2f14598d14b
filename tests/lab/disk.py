"""A machine's disk: a copy-on-write view of the image, optionally on a small file system of its own."""

import os
import shutil
from pathlib import Path

from lab.system import run

MIB = 1 << 20
SMALLEST_MIB = 300  # mkfs.xfs makes nothing smaller


class Disk:
    """A small disk is XFS, because growing a mounted ext4 takes CAP_SYS_RESOURCE, which sandboxes often lack.

    The guest sees it at /home, and the writable layer of / and Docker's data hide in /home/.lab. So all three
    share its space, and `findmnt` names a real device for the home folder.
    """

    def __init__(self, folder: Path, layers: list[Path], size_mib: int | None) -> None:
        self.root = folder / "root"
        self.device: str | None = None
        self._folder = folder / "disk"
        self._file = folder / "disk.img"
        self._mounts: list[Path] = []
        self.root.mkdir()
        self._folder.mkdir()
        if size_mib:
            self._make_file_system(size_mib)
            run("cp", "-a", f"{layers[-1]}/home/.", self._folder)
        hidden = self._folder / ".lab"
        hidden.mkdir(mode=0o700)
        for part in ("upper", "work", "docker"):
            (hidden / part).mkdir()
            (hidden / part).chmod(0o755)
        self.docker_data = hidden / "docker"
        # `volatile` skips syncs, which would otherwise flush all of the real disk at each unmount.
        options = f"lowerdir={':'.join(map(str, layers))},upperdir={hidden}/upper,workdir={hidden}/work"
        self._mount(self.root, "-t", "overlay", "overlay", "-o", options if size_mib else f"{options},volatile")
        if size_mib:
            self._mount(self.root / "home", "--bind", self._folder)

    def enlarge(self, factor: float) -> None:
        """Enlarges the device. As on EC2, growing the file system is left to the guest."""
        if self.device:
            os.truncate(self._file, round(self._file.stat().st_size * factor / MIB) * MIB)
            run("losetup", "--set-capacity", self.device)

    def share(self, folder: Path, at: str | None = None) -> None:
        """Shows a folder of this computer, read-only and by default at the same path, from the next boot on."""
        self._mount(self._mount_point(at or str(folder)), "--bind", "-o", "ro", folder)

    def add_file_system(self, at: str) -> None:
        """Mounts an empty one that all may write to, from the next boot on."""
        self._mount(self._mount_point(at), "-t", "tmpfs", "-o", "mode=1777", "tmpfs")

    def add_instance_store(self, at: str, size_mib: int) -> None:
        """The same on a disk of its own, which Docker can keep images on."""
        file = self._file.with_name("store.img")
        file.touch()
        os.truncate(file, size_mib * MIB)
        run("mkfs.xfs", "-q", file)
        self._mount(target := self._mount_point(at), "-o", "loop", file)
        target.chmod(0o1777)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def fill(self, leave_bytes: int = 0) -> None:
        """Takes the free space with a file that the guest sees as /home/ballast."""
        if not self.device:
            raise RuntimeError("only a small disk can be filled: set disk_mib")
        with (self._folder / "ballast").open("ab") as ballast:
            step = 64 * MIB
            while step >= 4096:
                try:
                    if self.free_bytes() - step < leave_bytes:
                        step //= 2
                    else:
                        os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, step)
                except OSError:
                    step //= 2

    def destroy(self) -> None:
        while self._mounts:
            run("umount", "--lazy", self._mounts.pop())
        self.device = None
        shutil.rmtree(self._folder, ignore_errors=True)
        for file in self._file.parent.glob("*.img"):
            file.unlink()

    def _make_file_system(self, size_mib: int) -> None:
        if size_mib < SMALLEST_MIB:
            raise ValueError(f"disk_mib must be at least {SMALLEST_MIB}; `disk.fill` leaves less free")
        self._file.touch()
        os.truncate(self._file, size_mib * MIB)
        run("mkfs.xfs", "-q", self._file)
        self._mount(self._folder, "-o", "loop", self._file)  # The loop device frees itself with its last mount.
        self.device = run("findmnt", "-no", "SOURCE", self._folder).strip()

    def _mount_point(self, path: str) -> Path:
        target = self.root / path.lstrip("/")
        target.mkdir(parents=True, exist_ok=True)
        return target

    def _mount(self, target: Path, *arguments: str | Path) -> None:
        run("mount", *arguments, target)
        self._mounts.append(target)
