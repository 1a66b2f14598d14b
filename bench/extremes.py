"""Very many files, and a very large one: time in proportion, and bounded memory."""

from pathlib import Path

from bench import memory
from bench.rig import IMAGE, Rig, scratch_folder
from bench.table import MIB, Row, seconds, size, verdict

PARTS = 10
PROPORTION = 1.1  # the most that a file or a byte may take, against one in a job of a tenth the size


def memory_row(work: str, readings: list[int], most_mb: int) -> Row:
    peak_mb = max(readings) / 1e6
    return Row(f"{work}: the largest process", f"{peak_mb:.0f} MB", "", "", f"{most_mb} MB", verdict(peak_mb, most_mb))


def in_proportion(rig: Rig, work: str, whole: Path, tenth: Path) -> list[Row]:
    small = rig.launch_afresh("upload", "--source", tenth, "--", "true").whole
    with memory.watching() as readings:
        large = rig.launch_afresh("upload", "--source", whole, "--", "true").whole
    ratio = large / (PARTS * small)
    peer = f"rrun with a tenth: {seconds(small)}"
    return [
        Row(work, seconds(large), peer, f"{ratio:.2f}x ten tenths", f"{PROPORTION}x", verdict(ratio, PROPORTION)),
        memory_row(work, readings, 300),
    ]


def many_files(rig: Rig) -> list[Row]:
    each = rig.scaled(500_000 // PARTS)
    with scratch_folder() as folder:
        for part in range(PARTS):
            for first in range(0, each, 500):
                (leaf := folder / f"part{part}/class{first}").mkdir(parents=True)
                for number in range(first, min(each, first + 500)):
                    (leaf / f"sample{number}.txt").write_bytes(b"sample %d of part %d\n" % (number, part))
        return in_proportion(rig, f"{PARTS * each:,} small files", folder, folder / "part0")


def huge_file(rig: Rig) -> list[Row]:
    length = rig.scaled(20 * 1024 * MIB)
    with scratch_folder() as whole, scratch_folder() as tenth:
        for folder, count in ((whole, length), (tenth, length // PARTS)):
            with (folder / "data").open("wb") as file:
                file.truncate(count)
        return in_proportion(rig, f"A sparse file of {size(length)}", whole, tenth)


def usual_job(rig: Rig) -> list[Row]:
    job = f"seq 100000; head -c {rig.scaled(100 * MIB)} /dev/urandom >model; sleep 1"
    with memory.watching() as readings:
        rig.launch_afresh("run", "--source", rig.source, "--image", IMAGE, "--", "sh", "-c", job)
    return [memory_row("A usual job", readings, 64)]
