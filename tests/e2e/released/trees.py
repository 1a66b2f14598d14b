"""Keeps folders in an archive, with the owners, modes and exact times that git would drop.

No program can set a ctime, and rrun tells the versions of a file apart by it. So the archive notes each file's, and
`carry_ctimes_over` puts that of the unpacked file in its place in rrun's lists of files.
"""

import functools
import io
import os
import stat
import tarfile
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

LEFT_OUT = ("agents", "ballast")  # large, and made again when they are missing
LISTS_OF_FILES = ("manifest", "receipt", "here", "there", "baseline", "restored", "uploaded", "uploaded.sealed")
TYPES = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}

Version = tuple[str, int, int]  # a file's name, mtime and ctime


@dataclass
class Item:
    header: tarfile.TarInfo
    content: bytes = b""

    def nanoseconds(self, which: str) -> int:
        return int(self.header.pax_headers[which].replace(".", ""))


def document(name: str, content: bytes) -> Item:
    return Item(tarfile.TarInfo(name), content)


def gather(path: Path, name: str) -> Iterator[Item]:
    """A file or a whole folder, if it exists, under the name that it is to have in the archive."""
    if not os.path.lexists(path) or path.name in LEFT_OUT or stat.S_ISSOCK((status := path.lstat()).st_mode):
        return
    header = tarfile.TarInfo(name)
    header.type, header.mode = TYPES[stat.S_IFMT(status.st_mode)], stat.S_IMODE(status.st_mode)
    header.uid, header.gid = status.st_uid, status.st_gid
    header.linkname = str(path.readlink()) if header.issym() else ""
    times = {"mtime": status.st_mtime_ns, "ctime": status.st_ctime_ns}
    header.pax_headers = {which: f"{time // 10**9}.{time % 10**9:09}" for which, time in times.items()}
    yield Item(header, path.read_bytes() if header.isreg() else b"")
    for child in sorted(path.iterdir()) if header.isdir() else ():
        yield from gather(child, f"{name}/{child.name}")


def save(archive: Path, items: list[Item]) -> None:
    with tarfile.open(archive, "w:xz", format=tarfile.PAX_FORMAT) as tar:
        for item in items:
            item.header.size = len(item.content)
            tar.addfile(item.header, io.BytesIO(item.content))


@functools.cache
def load(archive: Path) -> list[Item]:
    with tarfile.open(archive) as tar:
        return [Item(header, tar.extractfile(header).read() if header.isreg() else b"") for header in tar]


def unpack(items: list[Item], top: str, root: Path) -> dict[Path, Item]:
    """Makes all that is under `top` in the archive, and returns what went where."""
    chosen = (item for item in items if item.header.name.startswith(f"{top}/"))
    placed = {root / PurePosixPath(item.header.name).relative_to(top): item for item in chosen}
    for path, item in placed.items():
        header = item.header
        path.parent.mkdir(parents=True, exist_ok=True)
        if header.isdir():
            path.mkdir(exist_ok=True)
        elif header.issym():
            path.symlink_to(header.linkname)
        elif header.isfifo():
            os.mkfifo(path)
        else:
            path.write_bytes(item.content)
        os.chown(path, header.uid, header.gid, follow_symlinks=False)
        if not header.issym():
            path.chmod(header.mode)
    for path, item in placed.items():
        os.utime(path, ns=(item.nanoseconds("mtime"),) * 2, follow_symlinks=False)
    return placed


def carry_ctimes_over(machines: list[dict[Path, Item]]) -> None:
    """A list may name the files of another machine. Where two have a version alike, it means its own."""
    new_ctimes = [
        {
            (path.name, item.nanoseconds("mtime"), item.nanoseconds("ctime")): path.lstat().st_ctime_ns
            for path, item in placed.items()
        }
        for placed in machines
    ]
    for placed, own in zip(machines, new_ctimes, strict=True):
        for path, item in placed.items():
            if path.name in LISTS_OF_FILES:
                path.write_bytes(_with_ctimes(item.content, ChainMap(own, *new_ctimes)))


def _with_ctimes(packed: bytes, new_ctimes: Mapping[Version, int]) -> bytes:
    """An entry is a path, a link's target, and five numbers of which the two times are the last."""
    source, changed = io.BytesIO(packed), bytearray(packed)
    while source.tell() < len(packed):
        path, _ = (source.read(_number(source)) for _ in range(2))
        *_, mtime, ctime = (_number(source) for _ in range(5))
        if new := new_ctimes.get((Path(os.fsdecode(path)).name, mtime, ctime)):
            # Every moment from 1973 to 2262 takes nine bytes.
            changed[source.tell() - 9 : source.tell()] = (new >> 7 * n & 0x7F | 0x80 * (n < 8) for n in range(9))
    return bytes(changed)


def _number(source: io.BytesIO) -> int:
    byte = source.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | _number(source) << 7
