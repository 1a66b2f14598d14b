"""What is sent is what git would keep."""

import ctypes
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, commit_all, git, plan, refused, sent_files, sh, write_all

RULES = "*.log\n!keep.log\n/build\ndata/*\n!data/small/\ncache/\n!cache/lost.txt\n**/tmp/**\n\\#notes\nck[0-9].pt\n"
KEPT = {"a.py", "keep.log", "src/keep.log", "src/build/b.py", "data/small/c.csv", "src/cache", "ckx.pt", "src/own.log"}
IGNORED = {"a.log", "build/x", "data/big.csv", "cache/lost.txt", "src/tmp/x/y", "#notes", "ck1.pt", "src/b.gen"}
IGNORE_FILES = {".gitignore", "src/.gitignore"}


def obey_permissions() -> None:
    """Takes from root the right to read every file."""
    drop_capability, dac_override, dac_read_search = 24, 1, 2
    for capability in (dac_override, dac_read_search):
        assert ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0) == 0


def write_tree(rrun: Rrun) -> None:
    write_all(rrun, *KEPT, *IGNORED)
    rrun.write(".gitignore", RULES)
    rrun.write("src/.gitignore", "*.gen\n!own.log\n")


def test_a_repository_sends_what_git_lists(rrun: Rrun) -> None:
    write_tree(rrun)
    commit_all(rrun.project)
    assert set(git(rrun.project, "ls-files").splitlines()) == KEPT | IGNORE_FILES
    rrun.write("untracked.py")
    assert sent_files(rrun) == KEPT | IGNORE_FILES | {"untracked.py"}


def test_a_plain_folder_sends_the_same_and_becomes_no_repository(rrun: Rrun) -> None:
    write_tree(rrun)
    assert sent_files(rrun) == KEPT | IGNORE_FILES
    assert not (rrun.project / ".git").exists()


def test_a_subfolder_obeys_the_rules_above_it(rrun: Rrun) -> None:
    write_tree(rrun)
    commit_all(rrun.project)
    rrun.write("src/other.log")
    rrun.write("src/.rrunignore", "/cache\n")
    expected = {".gitignore", ".rrunignore", "keep.log", "own.log", "build/b.py"}
    assert sent_files(rrun, "--source", "src") == expected


def test_a_source_that_its_repository_ignores_is_sent(rrun: Rrun) -> None:
    write_tree(rrun)
    commit_all(rrun.project)
    assert sent_files(rrun, "--source", "build") == {"x"}


def test_tracked_files_are_sent_though_ignored_and_deleted_ones_are_not(rrun: Rrun) -> None:
    write_all(rrun, "logs/tracked.log", "deleted.py")
    commit_all(rrun.project)
    rrun.write(".gitignore", "logs/\n")
    rrun.write("logs/new.log")
    (rrun.project / "deleted.py").unlink()
    assert sent_files(rrun) == {".gitignore", "logs/tracked.log"}


@pytest.mark.parametrize("private", [".git", ".git/index", ".git/info/exclude"])
def test_what_git_may_not_read_is_not_passed_over(rrun: Rrun, private: str) -> None:
    rrun.write("a.py")
    commit_all(rrun.project)
    rrun.write(".git/info/exclude", ".env\n")
    os.chown(rrun.project / private, 4242, 4242)
    (rrun.project / private).chmod(0o700)
    assert_says(refused(rrun, "--", "true", preexec_fn=obey_permissions), "git cannot list", private)


def test_the_users_global_and_private_rules_count(rrun: Rrun) -> None:
    git(rrun.project, "init", "-q")
    write_all(rrun, "a.py", "a.swp", "private.txt")
    rrun.write(".git/info/exclude", "private.txt\n")
    rrun.write("../user/.config/git/ignore", "*.swp\n")
    assert sent_files(rrun) == {"a.py"}


def test_submodules_and_nested_repositories_are_sent_by_their_own_rules(rrun: Rrun, tmp_path: Path) -> None:
    rrun.write("../library/.gitignore", "*.o\n")
    rrun.write("../library/lib.py")
    commit_all(tmp_path / "library")
    git(rrun.project, "init", "-q")
    git(rrun.project, "submodule", "add", "-q", tmp_path / "library", "deps/sub")
    git(rrun.project, "clone", "-q", tmp_path / "library", "deps/nested")
    write_all(rrun, "deps/sub/x.o", "deps/sub/new.py", "deps/nested/x.o", "deps/nested/big.bin", "deps/sub/doc/a")
    assert sent_files(rrun, "--exclude", "*.bin", "--exclude", "deps/sub/doc") == {
        ".gitmodules",
        *(f"deps/sub/{name}" for name in (".gitignore", "lib.py", "new.py")),
        *(f"deps/nested/{name}" for name in (".gitignore", "lib.py")),
    }


def test_a_repository_inside_a_plain_folder_is_sent(rrun: Rrun) -> None:
    write_all(rrun, "train.py", "vendor/lib.py")
    commit_all(rrun.project / "vendor")
    assert sent_files(rrun) == {"train.py", "vendor/lib.py"}


def test_a_tracked_file_that_became_a_folder_is_sent_with_its_files(rrun: Rrun) -> None:
    rrun.write("config")
    commit_all(rrun.project)
    (rrun.project / "config").unlink()
    rrun.write("config/base.yaml")
    assert sent_files(rrun) == {"config/base.yaml"}


@pytest.mark.parametrize("is_repository", [False, True])
def test_rrunignore_adds_to_gitignore_and_can_bring_back(rrun: Rrun, is_repository: bool) -> None:
    write_all(rrun, "a.py", "docs/x.md", "w.pt", "other.pt", "data/train.csv")
    rrun.write(".gitignore", "*.pt\ndata/\n")
    if is_repository:
        commit_all(rrun.project)
    rrun.write(".rrunignore", b"\xef\xbb\xbfdocs/\r\n# Needed there\r\n!w.pt\r\n!data/\r\n.*ignore\r\n")
    assert sent_files(rrun) == {"a.py", "w.pt", "data/train.csv"}


def test_exclude_takes_gitignore_patterns_also_for_tracked_files(rrun: Rrun) -> None:
    write_all(rrun, "a.py", "n.ipynb", "src/m.ipynb", "data/x", "src/data/y", "old runs/z")
    commit_all(rrun.project)
    options = ("--exclude", "*.ipynb", "--exclude", "./data", "--exclude", "old runs/")
    assert sent_files(rrun, *options) == {"a.py", "src/data/y"}


def test_launch_names_what_it_left_out_and_a_dry_run_names_more(rrun: Rrun) -> None:
    logs = [f"src/{number:02}.log" for number in range(12)]
    write_all(rrun, "a.py", ".env", "datasets/x", "wandb/y", "src/a.py", "src/wandb/z", *logs)
    rrun.write(".gitignore", "datasets/\nwandb/\n.env\n*.log\n")
    commit_all(rrun.project)
    os.mkfifo(rrun.project / "pipe")
    assert plan(rrun)["upload"]["left_out"] == ["datasets", "wandb"]
    assert_says(
        rrun.run("launch", "--dry-run", "--", "true").out,
        "Folders left out: .git, datasets, wandb, src/wandb\n",
        f"Files left out: .env, pipe, {', '.join(logs)}\n",
    )
    assert_says(
        sh(rrun, "true").err,
        "Folders left out: datasets, wandb, src/wandb\n",
        f"Files left out: .env, pipe, {', '.join(logs[:10])}, and 2 more (see --dry-run)\n",
    )


def test_what_only_a_later_stage_leaves_out_is_named_too(rrun: Rrun) -> None:
    rrun.write("notes.txt")
    rrun.write("rrun.yaml", "command: x\nstages: [{name: a}, {name: b, exclude: notes.txt}]\n")
    assert "Files left out: notes.txt\n" in rrun.run("launch", "--dry-run").out


def test_results_of_earlier_runs_are_not_sent_and_git_ignores_them(rrun: Rrun) -> None:
    rrun.write("a.py")
    commit_all(rrun.project)
    sh(rrun, "echo 1 > model")
    assert sent_files(rrun) == {"a.py"}
    assert git(rrun.project, "status", "--porcelain") == ""


def test_no_source_gives_the_job_an_empty_folder(rrun: Rrun) -> None:
    rrun.write("a.py")
    assert sh(rrun, "ls -A; echo 1 > made", "--no-source").out == ""
    assert rrun.results() == {"made": b"1\n"}


def was_opened_during(folder: Path, action: Callable[[], object]) -> bool:
    in_open, libc = 0x20, ctypes.CDLL(None)
    watcher = libc.inotify_init1(os.O_NONBLOCK)
    assert libc.inotify_add_watch(watcher, bytes(folder), in_open) > 0
    with os.fdopen(watcher, "rb", buffering=0) as notices:
        action()
        return notices.read(4096) is not None


@pytest.mark.parametrize("ignore_file", [".gitignore", ".rrunignore"])
@pytest.mark.parametrize("is_repository", [False, True])
def test_an_ignored_tree_is_never_walked(rrun: Rrun, ignore_file: str, is_repository: bool) -> None:
    rrun.write(ignore_file, "data/\n")
    if is_repository:
        commit_all(rrun.project)
    inner = rrun.write("data/images/0.png").parent
    assert not was_opened_during(inner, lambda: sh(rrun, "true"))
    assert was_opened_during(inner, lambda: plan(rrun, "--exclude", "!data/"))


def test_the_size_and_the_largest_paths_are_shown_before_launch(rrun: Rrun) -> None:
    rrun.write(".gitignore", "data/\n")
    sample = rrun.write("data/sample")
    for number in range(50_000):
        os.link(sample, f"{sample}{number}")
    os.truncate(rrun.write("weights.bin"), 5 * 2**30)
    upload = plan(rrun)["upload"]
    assert (upload["files"], upload["bytes"], upload["left_out"]) == (2, 5 * 2**30 + 6, ["data"])
    assert upload["largest"][0] == {"path": "weights.bin", "bytes": 5 * 2**30}
    said = rrun.run("launch", "--on", "ssh://127.0.0.1:9", "--", "true", status=125).err
    assert_says(said[: said.index("cannot connect")], "2 files", "weights.bin (5", "left out: data")
    shutil.rmtree(sample.parent)


def test_an_upload_past_the_limit_is_refused(rrun: Rrun) -> None:
    huge = rrun.write("huge.bin")
    os.truncate(huge, 501 * 2**30)
    assert_says(refused(rrun, "--", "true"), "limit of 500", ".rrunignore")
    huge.unlink()


def test_the_home_folder_is_sent_only_when_named(rrun: Rrun) -> None:
    rrun.env["HOME"] = str(rrun.project)
    rrun.write("a.py")
    assert_says(refused(rrun, "--", "true"), "home folder", "--source")
    assert sent_files(rrun, "--source", ".") == {"a.py"}


def test_the_whole_file_system_is_refused(rrun: Rrun) -> None:
    assert_says(refused(rrun, "--dry-run", "--", "true", cwd="/"), "refusing to send /", "--source")


def test_the_state_folder_is_never_sent(rrun: Rrun, tmp_path: Path) -> None:
    rrun.write("a.py")
    sh(rrun, "true")
    assert sent_files(rrun, "--source", tmp_path) == {"project/a.py"}
