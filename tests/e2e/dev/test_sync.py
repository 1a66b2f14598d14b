"""Edits flow both ways, and none is lost."""

import os
import re
import shutil
from pathlib import Path

import pytest

import lab
from e2e.dev.support import EC2, FOLDER, dev, settle, there, wait_here, wait_there
from e2e.harness import Rrun
from e2e.launch.helpers import write_all
from e2e.promises.support import MIB, asleep, cut_connections, until

pytestmark = pytest.mark.account(kind="light")


@pytest.fixture
def machine(rrun: Rrun, account: lab.Account) -> lab.Machine:
    write_all(rrun, "train.py", "lib/model.py", "data/large", "debug.log")
    rrun.write(".gitignore", "data/\n*.log\n")
    dev(rrun, *EC2)
    return account.machines[0]


def meanwhile_there(machine: lab.Machine, script: str) -> None:
    """Needs no rrun, which may be asleep."""
    assert machine.host.shell(f"cd {FOLDER} && runuser -u ubuntu -- sh -ec '{script}'").returncode == 0


def conflict_copies(rrun: Rrun) -> dict[str, str]:
    return {file.name: file.read_text() for file in rrun.project.rglob("*.conflict-*")}


@pytest.mark.slow
def test_local_edits_arrive_as_they_are_saved(rrun: Rrun, machine: lab.Machine) -> None:
    assert there(rrun, "cat train.py") == "train.py"
    for version in ("lr = 1", "lr = 2"):
        rrun.write("train.py.tmp", version).rename(rrun.project / "train.py")  # as editors save
        wait_there(rrun, "cat train.py", version)

    rrun.write("new folder/deep/é.sh", "#!/bin/sh\necho ran", 0o755)
    (rrun.project / "link").symlink_to("train.py")
    wait_there(rrun, "'new folder/deep/é.sh'; readlink link", "ran\ntrain.py\n")
    assert conflict_copies(rrun) == {}


@pytest.mark.slow
def test_local_deletions_and_renames_are_passed_on(rrun: Rrun, machine: lab.Machine) -> None:
    (rrun.project / "train.py").rename(rrun.project / "main.py")
    shutil.rmtree(rrun.project / "lib")
    wait_there(rrun, "find . -name '*.py'", "./main.py\n")
    settle(rrun)
    assert [file.name for file in rrun.project.rglob("*.py")] == ["main.py"]


def test_a_folder_that_is_suddenly_empty_deletes_nothing_there(rrun: Rrun, machine: lab.Machine) -> None:
    with asleep(rrun):  # as when a drive is unmounted
        rrun.project.rename(rrun.project.with_name("unmounted"))
        rrun.project.mkdir()
    rrun.run("fetch", "last")
    assert there(rrun, "cat train.py lib/model.py") == "train.pylib/model.py"


def test_ignored_files_stay_here(rrun: Rrun, machine: lab.Machine) -> None:
    write_all(rrun, "data/more", "new.log", ".git/HEAD")
    settle(rrun)
    assert there(rrun, "ls -A") == ".gitignore\nlib\nping\npong\ntrain.py\n"


@pytest.mark.slow
def test_files_made_or_changed_there_come_back(rrun: Rrun, machine: lab.Machine) -> None:
    there(rrun, f"mkdir -p plots/1; head -c {20 * MIB} /dev/zero >plots/1/big; echo cells >a.ipynb; echo new >train.py")
    wait_here(rrun, "a.ipynb", "cells\n")
    wait_here(rrun, "train.py", "new\n")
    wait_here(rrun, "plots/1/big", "\0" * 20 * MIB)

    there(rrun, "echo more >>a.ipynb")
    wait_here(rrun, "a.ipynb", "cells\nmore\n")
    rrun.write("a.ipynb", "edited here")
    wait_there(rrun, "cat a.ipynb", "edited here")
    assert conflict_copies(rrun) == {}


@pytest.mark.slow
def test_caches_environments_and_git_do_not_come_back(rrun: Rrun, machine: lab.Machine) -> None:
    names = "__pycache__/a.pyc .ipynb_checkpoints/a.ipynb env/pyvenv.cfg .git/config"
    there(rrun, f"for name in {names}; do mkdir $(dirname $name); touch $name; done")
    settle(rrun)
    assert [name for name in names.split() if (rrun.project / name).exists()] == []
    there(rrun, f"ls {names}")


def test_a_deletion_there_deletes_nothing_here(rrun: Rrun, machine: lab.Machine) -> None:
    there(rrun, "rm -r train.py lib")
    settle(rrun)
    assert [(rrun.project / name).read_text() for name in ("train.py", "lib/model.py")] == ["train.py", "lib/model.py"]
    rrun.write("train.py", "edited")
    wait_there(rrun, "cat train.py", "edited")


@pytest.mark.slow
def test_what_has_not_changed_is_not_written_again(rrun: Rrun, machine: lab.Machine) -> None:
    def stamps() -> tuple[list[int], str]:
        here = [(rrun.project / name).stat().st_ctime_ns for name in ("train.py", "made")]
        return here, there(rrun, "stat -c '%i %z' train.py made")

    there(rrun, "echo there >made")
    wait_here(rrun, "made", "there\n")
    before = stamps()
    settle(rrun)
    assert stamps() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["train.py", "new.ipynb", "data/large"], ids=["changed", "made", "ignored_here"])
def test_when_both_sides_changed_a_file_both_versions_are_kept(rrun: Rrun, machine: lab.Machine, name: str) -> None:
    with asleep(rrun):
        rrun.write(name, "mine")
        meanwhile_there(machine, f"mkdir -p data; printf theirs >{name}")
    settle(rrun)
    settle(rrun)

    assert (rrun.project / name).read_text() == "mine"
    if name.startswith("data/"):  # Neither was ever the other's copy, so each may stay where it is.
        assert "theirs" in there(rrun, "cat data/*")
        return
    ((copy, content),) = conflict_copies(rrun).items()
    assert re.fullmatch(rf"{Path(name).stem}\.conflict-\w+\{Path(name).suffix}", copy)
    assert content == "theirs"
    assert there(rrun, f"cat {name} {copy}") == "minetheirs"


def test_the_same_change_on_both_sides_is_no_conflict(rrun: Rrun, machine: lab.Machine) -> None:
    with asleep(rrun):
        rrun.write("train.py", "same")
        meanwhile_there(machine, "printf same >train.py")
    settle(rrun)
    assert (there(rrun, "cat train*"), conflict_copies(rrun)) == ("same", {})


def test_a_change_there_survives_a_deletion_here(rrun: Rrun, machine: lab.Machine) -> None:
    with asleep(rrun):
        shutil.rmtree(rrun.project / "lib")
        meanwhile_there(machine, "printf work >lib/model.py")
    settle(rrun)
    assert there(rrun, "cat lib/model*") == "work"
    assert [file.read_text() for file in rrun.project.glob("lib/model*")] == ["work"]


@pytest.mark.slow
def test_files_folders_and_links_swapped_there_harm_nothing_here(
    rrun: Rrun, machine: lab.Machine, tmp_path: Path
) -> None:
    (outside := tmp_path / "outside").mkdir()
    (rrun.project / "link").symlink_to(outside)
    settle(rrun)
    with asleep(rrun):
        meanwhile_there(machine, "rm -r link train.py lib; mkdir link train.py; touch link/a train.py/b lib")
    settle(rrun)
    settle(rrun)
    assert list(outside.iterdir()) == []
    assert [(rrun.project / name).read_text() for name in ("train.py", "lib/model.py")] == ["train.py", "lib/model.py"]
    rrun.run("cancel", "last")
    machine.wait_for("terminated")


def test_files_and_folders_swapped_here_arrive(rrun: Rrun, machine: lab.Machine) -> None:
    with asleep(rrun):
        shutil.rmtree(rrun.project / "lib")
        (rrun.project / "train.py").unlink()
        write_all(rrun, "lib", "train.py/inside")
    wait_there(rrun, "cat lib train.py/inside", "libtrain.py/inside")


def test_edits_made_while_the_link_was_broken_arrive(rrun: Rrun, machine: lab.Machine) -> None:
    rrun.write("large", data := os.urandom(8 * MIB))
    cut_connections(machine)
    rrun.write("train.py", "offline")
    meanwhile_there(machine, "printf cells >a.ipynb")
    wait_here(rrun, "a.ipynb", "cells")
    until(lambda: rrun.run("exec", "last", "--", "cat", "large", status=None).stdout == data, "the large file")
    wait_there(rrun, "cat train.py", "offline")
    assert conflict_copies(rrun) == {}


def test_after_a_restart_of_this_computer_only_real_conflicts_count(rrun: Rrun, machine: lab.Machine) -> None:
    rrun.die()
    rrun.write("train.py", "mine")
    meanwhile_there(machine, "printf theirs >lib/model.py")
    dev(rrun)
    wait_here(rrun, "lib/model.py", "theirs")
    wait_there(rrun, "cat train.py", "mine")
    assert conflict_copies(rrun) == {}
