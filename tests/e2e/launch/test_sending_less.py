"""What a host has already is not sent again, holes stay holes, and a far link is used to the full."""

import hashlib
import mmap
import os
import shutil
import signal
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.launch.helpers import sh
from e2e.promises.support import until
from lab.distance import far_away

MIB = 1 << 20


@pytest.fixture
def place(ssh_host: lab.SshHost, tmp_path: Path) -> Path:
    """A --remote-dir of this test's own, as this computer sees it."""
    return ssh_host.host.path(f"/home/ubuntu/{tmp_path.name}")


@pytest.fixture
def there(on_host: tuple[str, ...], place: Path) -> tuple[str, ...]:
    return (*on_host, "--remote-dir", place.name)


def cached(place: Path) -> list[str]:
    return sorted(file.name for file in place.glob("sources/*/work/*"))


def test_a_rerun_sends_only_what_has_changed_until_gc(rrun: Rrun, there: tuple[str, ...], place: Path) -> None:
    for name in "abcd":
        rrun.write(name, name)
    sh(rrun, "echo job >a; echo secret >out", *there, "--image", "busybox")
    assert cached(place) == ["b", "c", "d"]
    assert (place / "sources").stat().st_mode & 0o777 == 0o700

    rrun.write("b", "B")
    (rrun.project / "c").unlink()
    again = sh(rrun, "cat *", *there)
    assert again.out == "aBd"
    assert "Sent 2 files (2 B); 1 there already" in again.err
    sh(rrun, "echo {n}", *there, "--matrix", "n=1,2")
    assert "3 there already" in (rrun.home / "runs" / rrun.show()["trials"][0]["id"] / "events.jsonl").read_text()
    assert cached(place) == ["a", "b", "d"]

    assert "deleted its cache of sources" in rrun.run("gc").out
    assert not (place / "sources").exists()
    assert not list((rrun.home / "cache/snapshots").iterdir())
    assert rrun.run("gc").out == "Nothing to clean up\n"
    sh(rrun, "true", *there, "--no-source-cache")
    assert not (place / "sources").exists()
    assert not list((rrun.home / "cache/snapshots").iterdir())


def test_another_file_at_the_same_path_is_noticed_on_both_sides(rrun: Rrun, there: tuple[str, ...]) -> None:
    files = [rrun.write(f"{name}/conf", name) for name in "ab"]
    # Until they have the same ctime, as files of one checkout do.
    until(
        lambda: [os.utime(file, (1, 1)) for file in files * 2] and len({f.stat().st_ctime_ns for f in files}) == 1,
        "twins",
    )
    assert sh(rrun, "cat a/conf; mv a c; mv b a; mv c b", *there).out == "a"
    assert sh(rrun, "cat a/conf", *there).out == "a"
    shutil.rmtree(rrun.project / "a")
    (rrun.project / "b").rename(rrun.project / "a")
    assert sh(rrun, "cat a/conf", *there).out == "b"


def test_writes_through_an_open_memory_map_are_sent(rrun: Rrun, there: tuple[str, ...]) -> None:
    with rrun.write("data", "AAAA").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        for content in (b"BBBB", b"CCCC"):
            memory[:] = content
            assert sh(rrun, "cat data", *there).stdout == content


@pytest.mark.parametrize("deed", ["chmod +t sub", "cd ..; mv work gone; ln -s ../../precious work"])
def test_what_a_job_does_to_its_folders_harms_nothing_later(
    rrun: Rrun, there: tuple[str, ...], place: Path, deed: str
) -> None:
    rrun.write("sub/file")
    sh(rrun, f"mkdir ../../../precious; echo 1 >../../../precious/model; {deed}", *there)
    assert sh(rrun, "ls; stat -c %a sub", *there).out == "sub\n755\n"
    assert (place / "precious/model").read_text() == "1\n"


def test_a_kept_machine_heeds_no_source_cache(rrun: Rrun, there: tuple[str, ...], place: Path) -> None:
    rrun.write("private")
    sh(rrun, "true", *(word for word in there if word != "--wait-cleanup"), "--keep", "1m")
    sh(rrun, "true", *there, "--no-source-cache")
    assert cached(place) == []


def test_gc_remembers_a_host_for_as_long_as_any_run_is_there(rrun: Rrun, there: tuple[str, ...], place: Path) -> None:
    rrun.write("file")
    first = rrun.detach(*(word for word in there if word != "--wait-cleanup"), "--", "sleep", "99")
    sh(rrun, "true", *there)
    rrun.run("gc")
    rrun.run("cancel", first)
    rrun.run("wait", "--wait-cleanup", first, status=130)
    assert cached(place) == ["file"]
    rrun.run("gc")
    assert cached(place) == []


def test_a_login_that_hangs_is_ended_with_the_run(rrun: Rrun, tmp_path: Path) -> None:
    (tmp_path / "ssh").write_text(f'#!/bin/sh\ncase "$*" in *-G*) exit; esac; touch {tmp_path}/begun; exec sleep 999\n')
    (tmp_path / "ssh").chmod(0o755)
    rrun.env["PATH"] = f"{tmp_path}:{rrun.env['PATH']}"
    client = rrun.start("launch", "--on", "ssh://nowhere.invalid", "--", "true")
    until(lambda: (tmp_path / "begun").exists() and rrun.json("ls"), "the login")
    client.send_signal(signal.SIGINT)
    finish(client, 130)
    until(lambda: not rrun.processes(), "ssh to end")


def test_a_large_input_is_patched(rrun: Rrun, there: tuple[str, ...], tmp_path: Path) -> None:
    data, file = os.urandom(20 * MIB), tmp_path / "data"
    for content in (data, data[:MIB] + b"inserted" + data[MIB:] + b"appended"):
        file.write_bytes(content)
        done = sh(rrun, 'sha256sum <"$RRUN_INPUT_DATA"', *there, "--input", f"DATA={file}")
        assert done.out.split()[0] == hashlib.sha256(content).hexdigest()
    assert "KiB had to travel" in done.err


def test_sparse_files_stay_sparse_both_ways(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    for name, size in (("small", 8 * MIB), ("large", 1024 * MIB)):
        os.truncate(rrun.write(name, "start"), size)
    done = sh(rrun, "du -kc small large | tail -1; echo start >out; dd of=out bs=1M seek=999 count=0", *anywhere)
    assert int(done.out.split()[0]) < 100
    result = Path(rrun.show()["results"], "out")
    assert (result.stat().st_size, result.stat().st_blocks < 200) == (999 * MIB, True)


def lanes_of(rrun: Rrun) -> list[int]:
    def is_lane(pid: int) -> bool:
        try:
            return b"ControlMaster=no" in Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return False

    return list(filter(is_lane, rrun.processes()))


@pytest.mark.slow
def test_far_away_a_large_file_takes_several_connections_and_outlasts_the_loss_of_one(
    rrun: Rrun, sealed_lab: None
) -> None:
    data = os.urandom(300 * MIB)
    rrun.write("data", data)
    with lab.SshHost() as host, far_away(host.host, host.address):
        client = rrun.start("launch", "--on", f"ssh://{host.alias}", "--wait-cleanup", "--", "cp", "data", "back")
        until(lambda: host.host.shell("pgrep -cf '/agents/.* serve'").stdout == "7\n", "five lanes beside the first")
        until(
            lambda: next(host.host.path("/home/ubuntu").glob(".rrun/runs/*/work/data")).stat().st_size > 100 * MIB,
            "a third",
        )
        os.kill(lanes_of(rrun)[0], signal.SIGKILL)
        assert "Connected again" in finish(client, 0).err
    assert rrun.results() == {"back": data}
    assert lanes_of(rrun) == []
