"""Files up, files down and output, over an SSH host's link as it is or with 80 ms round trips."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench.rig import RM_RUNNER_PEER, SOURCE_FILE_BYTES, Rig, computer, scratch_folder, wait_for_clean_up
from bench.table import Row, against_the_best, size
from bench.timing import Time, in_turns, pipeline, timed
from e2e.harness import PROGRAM
from lab.distance import far_away

# $1 is the folder, and $2 the host. ~/test is where rm-runner puts its upload.
RSYNC = 'rsync -a "$1/" "$2:test"'
TAR = 'tar -C "$1" -c . | ssh "$2" "mkdir test && tar -C test -x"'
TAR_AND_ZSTD = 'tar -C "$1" -c . | zstd -T0 | ssh "$2" "mkdir test && zstd -d | tar -C test -x"'
TAR_BACK = 'ssh "$2" tar -C large -c . | tar -C "$1" -x'
LARGE_THERE = "/home/ubuntu/large/data"
LONG_REPEATS = 3
RM_RUNNER_FAR_SECONDS = 20  # It takes round trips for each file, and would need many minutes.


def uploader(rig: Rig, script: str, folder: Path) -> Callable[[], Time]:
    def upload() -> Time:
        clear(rig)
        return Time(timed(pipeline(script, folder, rig.host.alias)))

    return upload


def clear(rig: Rig) -> None:
    rig.host.host.shell("rm -rf /home/ubuntu/test")
    os.sync()


def rm_runner_upload(rig: Rig, patience: float | None) -> Time:
    clear(rig)
    with scratch_folder() as folder:
        key = folder / "key"  # It reads only RSA keys.
        timed(["ssh-keygen", "-q", "-t", "rsa", "-N", "", "-f", key])
        with rig.host.host.path("/home/ubuntu/.ssh/authorized_keys").open("a") as authorized:
            authorized.write(key.with_suffix(".pub").read_text())
        try:
            return Time(timed([*RM_RUNNER_PEER, "upload", rig.host.address, key, rig.source], timeout=patience))
        except subprocess.TimeoutExpired as expired:
            return Time(expired.timeout, stopped=True)


def send_source(rig: Rig, work: str, repeats: int, patience: float | None) -> list[Row]:
    contenders = {
        "rrun": lambda: rig.launch_afresh("upload", "--source", rig.source, "--", "true"),
        "no agent": lambda: rig.launch_afresh("upload", "--source", rig.source, "--", "true", forgets="sources agents"),
        "rsync": uploader(rig, RSYNC, rig.source),
        "tar, zstd and ssh": uploader(rig, TAR_AND_ZSTD, rig.source),
    }
    times = in_turns(contenders, repeats) | {"rm-runner": rm_runner_upload(rig, patience)}
    with_agent, without = times.pop("rrun"), times.pop("no agent")
    return [
        against_the_best(work, with_agent, times, 0.9),
        against_the_best("The same, to a host that lacks the agent", without, times, 1.1),
    ]


def source_near(rig: Rig) -> list[Row]:
    work = f"First upload, {rig.source_files:,} source files, {rig.source_files * SOURCE_FILE_BYTES / 1e6:g} MB"
    return send_source(rig, work, rig.repeats, None)


def source_far(rig: Rig) -> list[Row]:
    with far_away(rig.host.host, rig.host.address):
        return send_source(rig, "80 ms away: the first upload", min(rig.repeats, LONG_REPEATS), RM_RUNNER_FAR_SECONDS)


def each_way(rig: Rig, folder: Path, work: str, repeats: int, most: float) -> list[Row]:
    def tar_back() -> Time:
        with scratch_folder() as back:
            os.sync()
            return Time(timed(pipeline(TAR_BACK, back, rig.host.alias)))

    ways = {
        "up": (lambda: rig.launch_afresh("upload", "--source", folder, "--", "true"), uploader(rig, TAR, folder)),
        "down": (lambda: rig.launch_afresh("collect", "--", "ln", LARGE_THERE, "."), tar_back),
    }
    rows = []
    for way, (ours, peer) in ways.items():
        times = in_turns({"rrun": ours, "tar over ssh": peer}, repeats)
        rows.append(against_the_best(f"{work}, {way}", times.pop("rrun"), times, most))
    return rows


def large_near(rig: Rig) -> list[Row]:
    return each_way(rig, rig.large, f"{size(rig.large_bytes)} incompressible", min(rig.repeats, LONG_REPEATS), 1)


def large_far(rig: Rig) -> list[Row]:
    folder = rig.large
    with far_away(rig.host.host, rig.host.address):
        return each_way(rig, folder, f"80 ms away: {size(rig.large_bytes)}", 1, 0.4)


def output(rig: Rig) -> list[Row]:
    total = 2 * (rig.large / "data").stat().st_size
    cat = ("cat", LARGE_THERE, LARGE_THERE)

    def counted(*command: str | Path, **options: object) -> Time:
        os.sync()
        return Time(timed(pipeline('"$@" | wc -c', *command), f"{total}\n", **options))

    def ours() -> Time:
        with computer() as rrun:
            took = counted(PROGRAM, "launch", *rig.on_host, "--", *cat, cwd=rrun.project, env=rrun.env)
            wait_for_clean_up(rrun)
            return took

    contenders = {"rrun": ours, "ssh cat": lambda: counted("ssh", rig.host.alias, *cat)}
    times = in_turns(contenders, min(rig.repeats, LONG_REPEATS))
    return [against_the_best(f"{size(total)} of job output", times.pop("rrun"), times, 1.3)]
