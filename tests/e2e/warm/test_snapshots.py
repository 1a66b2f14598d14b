"""A run on a kept machine sees exactly its own snapshot, and only what changed is sent."""

import io
import os
import shutil
import tarfile
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import write_all
from e2e.promises.support import MIB, until
from e2e.warm.support import EC2, files_sent, keep

Place = tuple[str, ...]
Tree = dict[str, tuple[bytes, int, bytes | str]]
EVERYTHING = "tar cf - ."


def tree_of(archive: bytes) -> Tree:
    """Each path's kind, mode, and content or target."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            each.name.removeprefix("./"): (
                each.type,
                each.mode & 0o7777,
                tar.extractfile(each).read() if each.isfile() else each.linkname,
            )
            for each in tar
            if each.name != "."
        }


def local_tree(rrun: Rrun) -> Tree:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(rrun.project, ".", filter=lambda each: None if "rrun-results" in each.name else each)
    return tree_of(archive.getvalue())


def bytes_received(machine: lab.Machine) -> int:
    return int(machine.host.shell("awk '/eth0/ { print $2 }' /proc/net/dev").stdout)


def test_only_what_changed_is_sent(rrun: Rrun, place: Place) -> None:
    write_all(rrun, *(f"src/{number}.py" for number in range(30)))
    assert files_sent(keep(rrun, "true", *place)) == 30
    assert files_sent(keep(rrun, "true", *place)) == 0

    rrun.write("src/7.py", "edited")
    rrun.write("new.py", "new")
    result = keep(rrun, "cat src/7.py new.py src/8.py", *place)
    assert (files_sent(result), result.out) == (2, "editednewsrc/8.py")
    assert rrun.results() == {}


def test_an_edit_that_keeps_size_and_time_is_seen(rrun: Rrun, place: Place) -> None:
    for content in ("lr = 1", "lr = 2", "lr = 3"):
        os.utime(rrun.write("config.py", content), (1e9, 1e9))
        assert keep(rrun, "cat config.py", *place).out == content


def test_every_kind_of_local_change_arrives(rrun: Rrun, place: Place) -> None:
    write_all(rrun, "deleted", "gone/deep/file", "to_folder", "to_file/x", "to_link", "moved", "run.sh", "same")
    (rrun.project / "retargeted").symlink_to("same")
    (rrun.project / "link_to_folder").symlink_to("gone")
    (rrun.project / "was_empty").mkdir()
    assert tree_of(keep(rrun, EVERYTHING, *place).stdout) == local_tree(rrun)

    for name in ("deleted", "to_folder", "to_link", "retargeted", "link_to_folder"):
        (rrun.project / name).unlink()
    for name in ("gone", "to_file", "was_empty"):
        shutil.rmtree(rrun.project / name)
    write_all(rrun, "to_folder/y", "to_file", "link_to_folder/z")
    (rrun.project / "to_link").symlink_to("same")
    (rrun.project / "retargeted").symlink_to("run.sh")
    (rrun.project / "moved").rename(rrun.project / "moved here")
    (rrun.project / "run.sh").chmod(0o755)
    (rrun.project / "now_empty").mkdir()
    assert tree_of(keep(rrun, EVERYTHING, *place).stdout) == local_tree(rrun)


def test_whatever_a_job_did_to_its_folder_is_undone(rrun: Rrun, place: Place) -> None:
    write_all(rrun, "edited", "disguised", "deleted", "mode", "swapped/file", "linked", "kept/file")
    mess = """
        echo more >>edited; rm deleted; chmod 700 mode kept; rm -r swapped; ln -s kept swapped
        cp -p disguised time; printf DISGUISED >disguised; touch -r time disguised
        ln -f edited linked; mkfifo pipe
        mkdir -p ckpt/1 __pycache__ .git locked; touch ckpt/1/model __pycache__/a.pyc .git/HEAD kept/new locked/x
        chmod 500 locked
    """
    keep(rrun, mess, *place, "--output", "ckpt")
    assert tree_of(keep(rrun, EVERYTHING, *place).stdout) == local_tree(rrun)


def test_a_file_that_is_now_excluded_is_gone(rrun: Rrun, place: Place) -> None:
    write_all(rrun, "a.py", "notes.txt")
    keep(rrun, "test -e notes.txt", *place)
    assert keep(rrun, "ls -A", *place, "--exclude", "*.txt").out == "a.py\n"
    assert keep(rrun, "ls -A", *place, "--no-source").out == ""


def test_another_project_sees_nothing_of_the_first(rrun: Rrun, place: Place, tmp_path: Path) -> None:
    (other := tmp_path / "other").mkdir()
    for file in (rrun.write("main.py", "one"), other / "main.py"):
        file.write_text(file.parent.name[:3])
        os.utime(file, (1e9, 1e9))
    rrun.write("only_here")
    keep(rrun, "true", *place)
    assert keep(rrun, "ls -A; cat main.py", *place, "--source", other).out == "main.py\noth"


def test_the_same_result_comes_back_from_each_run(rrun: Rrun, place: Place) -> None:
    rrun.write("log", "0")
    for _ in range(2):
        keep(rrun, "printf weights >model; printf 1 >>log", *place)
        assert rrun.results() == {"model": b"weights", "log": b"01"}


def test_variables_scratch_and_processes_do_not_carry_over(rrun: Rrun, place: Place) -> None:
    rrun.env["TOKEN"] = "hush"
    first = 'touch "$RRUN_SCRATCH/old"; setsid sleep 4321 >/dev/null 2>&1 &'
    keep(rrun, first, *place, "--env", "MINE=1", "--secret", "TOKEN")
    del rrun.env["TOKEN"]
    look = 'echo "$RRUN_RUN_ID $MINE$TOKEN."; ls -A "$RRUN_SCRATCH"; grep -las "^sleep.4321" /proc/*/cmdline; true'
    assert keep(rrun, look, *place).out == f"{rrun.show()['id']} .\n"


@pytest.mark.parametrize("place", ["container"], indirect=True)
def test_the_container_serves_again_with_an_empty_tmp(rrun: Rrun, place: Place, ssh_host: lab.SshHost) -> None:
    keep(rrun, "touch /tmp/old /tmp/.hidden", *place)
    before = len(ssh_host.host.docker_calls())
    assert keep(rrun, "ls -A /tmp", *place).out == ""
    assert not {"pull", "run", "create"} & {call[0] for call in ssh_host.host.docker_calls()[before:]}


@pytest.mark.slow
@pytest.mark.parametrize("place", ["container"], indirect=True)
@pytest.mark.parametrize("ending", ["down", "last_run", "time"])
def test_nothing_stays_on_a_host_afterwards(rrun: Rrun, place: Place, ssh_host: lab.SshHost, ending: str) -> None:
    rrun.write("my-source")
    rrun.run("launch", *place, "--keep", "2s" if ending == "time" else "20m", "--", "true")
    if ending == "down":
        rrun.run("down", "last")
    elif ending == "last_run":
        rrun.run("launch", *place, "--", "true")
    until(lambda: all(run["cleaned_up"] for run in rrun.json("ls")), "the clean-up")
    assert ssh_host.containers() == set()
    copies = f"find {rrun.home.parent.name} -name my-source"
    assert [path.split("/")[1] for path in ssh_host.ssh(copies).stdout.split()] == ["sources"], "but for the cache"
    rrun.run("gc")
    assert ssh_host.ssh(copies).stdout == ""


@pytest.mark.account(kind="light")
def test_caches_and_unchanged_files_and_inputs_stay_there(rrun: Rrun, account: lab.Account, tmp_path: Path) -> None:
    rrun.write("weights", os.urandom(4 * MIB))
    (data := tmp_path / "data").mkdir()
    (data / "train").write_bytes(os.urandom(4 * MIB))
    (data / "labels").write_text("cats")
    options = (*EC2, "--input", f"data={data}")
    keep(rrun, 'for cache in "$HF_HOME" "$PIP_CACHE_DIR"; do mkdir -p $cache; echo hit >$cache/x; done', *options)
    before = bytes_received(account.machines[0])

    look = 'cat "$HF_HOME/x" "$PIP_CACHE_DIR/x" "$RRUN_INPUT_DATA/labels"; cat weights "$RRUN_INPUT_DATA/train" | wc -c'
    assert keep(rrun, look, *options).out == f"hit\nhit\ncats{8 * MIB}\n"
    assert before > 8 * MIB
    assert bytes_received(account.machines[0]) - before < MIB

    (data / "labels").write_text("dogs")
    assert keep(rrun, 'cat "$RRUN_INPUT_DATA/labels"', *options).out == "dogs"
