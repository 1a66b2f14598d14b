"""Files arrive as they were at the launch."""

import hashlib
import os
import random

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, arrived, assert_says, sh

CAPTURED_BYTES = 16 * 2**20
ODD_NAMES = [
    "two words",
    "new\nline",
    "-rf",
    "*?[a]",
    "back\\slash",
    "'\"$(x)`",
    "naïve 模型",
    "end ",
    "x" * 255,
    ":(top)",
]
NOT_UTF8 = os.fsdecode(b"caf\xe9\xff")


def test_modes_empty_folders_and_links_survive(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    modes = {"run.sh": 0o755, "private": 0o600, "frozen/read-only": 0o444, "shared": 0o666}
    for path, mode in modes.items():
        rrun.write(path, "x", mode)
    (rrun.project / "frozen").chmod(0o555)
    (rrun.project / "empty/inner").mkdir(parents=True, mode=0o700)
    links = {"near": "run.sh", "folder": "frozen", "dangling": "../nowhere", "absolute": "/etc", "loop": "loop"}
    for path, target in links.items():
        (rrun.project / path).symlink_to(target)
    there = arrived(rrun, *anywhere)
    modes |= {"frozen": 0o555, "empty/inner": 0o700}
    assert there.keys() == {*modes, *links, "empty"}
    assert {path: there[path].mode for path in modes} == modes
    assert {path: there[path].linkname for path in links} == links
    assert there["run.sh"].mtime == int((rrun.project / "run.sh").stat().st_mtime)
    assert rrun.results() == {}


def test_any_file_name_goes_there_and_comes_back(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    files = {f"{name}/{name}": os.fsencode(name) for name in [*ODD_NAMES, NOT_UTF8]}
    for path, content in files.items():
        rrun.write(f"in/{path}", content)
    sh(rrun, "cp -r in out", *anywhere)
    assert rrun.results() == {f"out/{path}": content for path, content in files.items()}


def test_the_source_folder_may_have_any_name(rrun: Rrun) -> None:
    folder = rrun.write(f"my [{NOT_UTF8}] 100%\n/a.txt", "here").parent
    result = rrun.run("launch", "--", "cp", "a.txt", "b.txt", cwd=folder)
    assert [file.read_text() for file in folder.glob("rrun-results/*/b.txt")] == ["here"], result.err
    assert rrun.show()["state"] == "succeeded"


def test_a_named_pipe_does_not_hold_the_launch_up(rrun: Rrun) -> None:
    rrun.write("a.py")
    os.mkfifo(rrun.project / "pipe")
    assert sh(rrun, "ls; mkfifo made; echo 1 > model").out == "a.py\n"
    assert rrun.results() == {"model": b"1\n"}


def test_a_big_file_arrives_whole(rrun: Rrun, on_host: tuple[str, ...]) -> None:
    content = random.Random(0).randbytes(CAPTURED_BYTES + 12_345)
    rrun.write("big", content)
    assert sh(rrun, "sha256sum < big", *on_host).out.split()[0] == hashlib.sha256(content).hexdigest()


@pytest.mark.account(kind="light")
def test_edits_while_the_instance_boots_change_nothing(rrun: Rrun, account: lab.Account) -> None:
    def edit(_: object) -> None:
        rrun.write("code", "edited")
        rrun.write("largest", "edited")
        rrun.write("added")
        (rrun.project / "deleted").unlink()

    rrun.write("code", "first ")
    rrun.write("deleted", "second ")
    rrun.write("largest", bytes(CAPTURED_BYTES))
    account.faults.append(lab.faults.callback("RunInstances", edit))
    result = sh(rrun, "cat code deleted; wc -c < largest; ls", *BARE_EC2)
    assert result.out == f"first second {CAPTURED_BYTES}\ncode\ndeleted\nlargest\n"


@pytest.mark.account(kind="light")
def test_a_big_file_that_changes_before_it_is_sent_is_an_error(rrun: Rrun, account: lab.Account) -> None:
    big = rrun.write("data.bin", bytes(CAPTURED_BYTES + 1))
    account.faults.append(lab.faults.callback("RunInstances", lambda _: big.write_bytes(b"x" * (CAPTURED_BYTES + 1))))
    result = sh(rrun, "echo ran", *BARE_EC2, status=125)
    assert result.out == ""
    assert_says(result.err, "data.bin changed")
    assert account.leftovers() == []
