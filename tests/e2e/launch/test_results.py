"""What comes back, and where it lands."""

import os
import stat
from pathlib import Path

import pytest

from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, sh, until_exists, write_all

MAKE_SEVERAL = "mkdir -p ckpt/best logs; touch ckpt/1.pt ckpt/best/2.pt logs/a.txt top.pt"


def test_only_what_the_job_made_or_changed_comes_back(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    write_all(rrun, "same", "edit", "gone", "sneaky")
    script = "echo +>>edit; rm gone; mkdir a; echo 1 >a/new; cp -p sneaky t; printf SNEAKY >sneaky; touch -r t sneaky"
    sh(rrun, f"{script}; rm t", *anywhere)
    assert rrun.results() == {"edit": b"edit+\n", "a/new": b"1\n", "sneaky": b"SNEAKY"}
    assert Path(rrun.show()["results"]) == rrun.project / "rrun-results" / rrun.show()["id"]
    assert [(rrun.project / name).read_text() for name in ("edit", "gone")] == ["edit", "gone"]


def test_modes_empty_folders_and_links_come_back(rrun: Rrun) -> None:
    sh(rrun, "mkdir empty; echo 1 >tool; chmod 750 tool; ln -s tool latest")
    folder = Path(rrun.show()["results"])
    assert sorted(path.name for path in folder.iterdir()) == ["empty", "latest", "tool"]
    assert stat.S_IMODE((folder / "tool").stat().st_mode) == 0o750
    assert (folder / "latest").readlink() == Path("tool")


def test_files_that_only_root_could_read_come_back(rrun: Rrun, in_container: tuple[str, ...]) -> None:
    result = sh(rrun, "id -u; umask 077; mkdir out; echo 1 >out/model; echo 2 >locked; chmod 0 locked", *in_container)
    assert result.out == "0\n"
    assert rrun.results() == {"out/model": b"1\n", "locked": b"2\n"}


def test_results_come_back_after_a_failure(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    sh(rrun, "echo half >model; exit 3", *anywhere, status=3)
    assert rrun.results() == {"model": b"half\n"}


def test_a_cancelled_job_may_save_its_work(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    script = "trap 'echo saved >model; exit' TERM; echo ready; while :; do sleep 0.1; done"
    options = [word for word in anywhere if word != "--wait-cleanup"]
    run = rrun.detach(*options, "--", "sh", "-c", script)
    rrun.wait_for_output("ready")
    rrun.run("cancel", run)
    assert (rrun.show()["state"], rrun.show()["exit_code"]) == ("cancelled", 130)
    assert rrun.results() == {"model": b"saved\n"}


def test_files_of_the_setup_are_results_only_if_the_job_changes_them(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    sh(rrun, "echo job >>notes; echo 1 >model", "--setup", "echo 1 >dataset; echo setup >notes", *anywhere)
    assert rrun.results() == {"notes": b"setup\njob\n", "model": b"1\n"}


def test_caches_and_virtual_environments_stay_behind(rrun: Rrun) -> None:
    folders = "src/__pycache__ .pytest_cache tools env"
    sh(rrun, f"for f in {folders}; do mkdir -p $f; touch $f/x; done; touch tools/pyvenv.cfg")
    assert rrun.results().keys() == {"env/x"}


def test_ignore_rules_never_filter_results(rrun: Rrun) -> None:
    rrun.write(".gitignore", "ckpt/\n")
    rrun.write(".rrunignore", "*.pt\n")
    sh(rrun, MAKE_SEVERAL, "--exclude", "logs")
    assert rrun.results().keys() == {"ckpt/1.pt", "ckpt/best/2.pt", "logs/a.txt", "top.pt"}


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        (["./ckpt/"], {"ckpt/1.pt", "ckpt/best/2.pt"}),
        (["ckpt/*.pt", "logs/a.txt"], {"ckpt/1.pt", "logs/a.txt"}),
        (["**/*.pt"], {"ckpt/1.pt", "ckpt/best/2.pt", "top.pt"}),
    ],
)
def test_output_narrows_the_results(rrun: Rrun, outputs: list[str], expected: set[str]) -> None:
    result = sh(rrun, MAKE_SEVERAL, *(f"--output={output}" for output in outputs))
    assert rrun.results().keys() == expected
    assert "warning" not in result.err


def test_an_output_that_matches_nothing_warns_and_returns_everything(rrun: Rrun) -> None:
    result = sh(rrun, MAKE_SEVERAL, "--output", "checkpoints", "--quiet")
    assert_says(result.err, "warning", "checkpoints", "matches nothing")
    assert len(rrun.results()) == 4


def test_a_link_from_an_earlier_run_cannot_lead_results_outside(rrun: Rrun) -> None:
    outside = rrun.write("../outside/file", "mine").parent
    sh(rrun, f"ln -s {outside} link", "--results", "out")
    assert (rrun.project / "out/link").readlink() == outside
    sh(rrun, "mkdir link; echo theirs >link/file; echo new >link/new", "--results", "out")
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"file": "mine"}
    assert sorted(file.read_text() for file in (rrun.project / "out").glob("link?*/*")) == ["new\n", "theirs\n"]


def test_a_link_in_the_results_folder_is_not_written_through(rrun: Rrun) -> None:
    outside = rrun.write("../outside", "mine")
    (rrun.project / "out").mkdir()
    (rrun.project / "out/model").symlink_to(outside)
    sh(rrun, "echo theirs >model", "--results", "out")
    assert outside.read_text() == "mine"
    assert b"theirs\n" in rrun.results().values()


def test_local_edits_during_the_run_are_kept(rrun: Rrun, tmp_path: Path) -> None:
    write_all(rrun, "edited", "untouched")
    script = f"{until_exists(tmp_path / 'go')}; echo job | tee edited untouched"
    run = rrun.detach("--results", ".", "--", "sh", "-c", script)
    rrun.write("edited", "mine")
    (tmp_path / "go").touch()
    assert_says(rrun.run("attach", run).err, "warning", f"edited.rrun-{run}")
    assert rrun.results() == {
        "edited": b"mine",
        f"edited.rrun-{run}": b"job\n",
        "untouched": b"job\n",
        ".rrun-aside/.gitignore": b"*\n",
        f".rrun-aside/{run}/replaced/untouched": b"untouched",
    }


def test_a_result_replaces_the_old_one_at_a_stroke(rrun: Rrun) -> None:
    with rrun.write("out/model", "old").open() as reader:
        sh(rrun, "echo new >model", "--results", "out")
        assert reader.read() == "old"
    assert rrun.results()["model"] == b"new\n"


def test_a_results_folder_may_be_a_link_to_another_disk(rrun: Rrun, tmp_path: Path) -> None:
    (tmp_path / "disk").mkdir()
    (rrun.project / "rrun-results").symlink_to(tmp_path / "disk")
    assert sh(rrun, "ls -A; echo 1 >model").out == ""
    assert (tmp_path / "disk" / rrun.show()["id"] / "model").read_text() == "1\n"


def test_a_result_never_carries_the_setuid_bit(rrun: Rrun) -> None:
    sh(rrun, "echo 1 >tool; chmod 6755 tool", "--results", "out")
    assert stat.S_IMODE(os.lstat(rrun.project / "out/tool").st_mode) == 0o755
