"""rrun deletes or replaces only what it made, or what is whole somewhere else."""

import os
import time
from pathlib import Path

import pytest

from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, sent_files, sh, until_exists
from e2e.promises.support import files_in, until


def set_aside(results: Path, run: str) -> dict[str, bytes]:
    return files_in(results / ".rrun-aside" / run / "replaced")


def make_old(folder: Path) -> None:
    os.utime(folder, (time.time() - 3600,) * 2)


def test_a_checkpoint_that_a_later_run_replaces_is_set_aside_until_it_is_pruned(rrun: Rrun) -> None:
    rrun.write(".gitignore", "output/\n")
    sh(rrun, "mkdir output; echo 1000 >output/last.pt", "--results", ".")
    said = sh(rrun, "mkdir output; echo 5 >output/last.pt", "--results", ".", "--wait-cleanup").err
    run = rrun.show()["id"]
    assert (rrun.project / "output/last.pt").read_text() == "5\n"
    assert set_aside(rrun.project, run) == {"output/last.pt": b"1000\n"}
    assert f".rrun-aside/{run}/replaced" in said
    assert sent_files(rrun) == {".gitignore"}

    assert_says(rrun.run("gc").out, run, "--prune-logs")
    rrun.run("gc", "--prune-logs", "1h")
    assert set_aside(rrun.project, run) == {"output/last.pt": b"1000\n"}
    assert ".rrun-aside" in rrun.run("gc", "--prune-logs", "0s").out
    assert not (rrun.project / ".rrun-aside").exists()
    assert (rrun.project / "output/last.pt").read_text() == "5\n"


def test_gc_keeps_folders_that_the_ledger_does_not_know_and_names_what_it_deletes(rrun: Rrun) -> None:
    sh(rrun, "echo precious", "--wait-cleanup")
    logs = rrun.home / "runs" / rrun.show()["id"]
    (rrun.home / "ledger.sqlite").rename(rrun.home / "damaged")
    foreign = rrun.write("../state/runs/tensorboard/events", "curves").parent
    litter = rrun.write("../state/runs/abcdefghjk/supervisor.lock").parent
    rrun.write("../state/runs/abcdefghjk/snapshot/pack")
    for folder in (logs, foreign, litter):
        make_old(folder)

    assert [item["id"] for item in rrun.json("gc")["cleaned"]] == ["abcdefghjk"]
    assert ((logs / "stdout").read_text(), files_in(foreign)) == ("precious\n", {"events": b"curves"})
    assert not litter.exists()


def test_an_open_file_holds_back_no_finished_model_and_is_named(rrun: Rrun, tmp_path: Path) -> None:
    job = f"mkdir out; exec 3>out/cache.npy; echo weights >out/model.pt; {until_exists(tmp_path / 'go')}"
    run = rrun.detach("--mirror", "1s", "--results", "back", "--", "sh", "-c", job)
    until((rrun.project / "back/out/model.pt").exists, "the model")
    assert "out/cache.npy" in rrun.run("fetch", run).err
    assert not (rrun.project / "back/out/cache.npy").exists()
    (tmp_path / "go").touch()
    assert_says(rrun.run("attach", run).err, "Not copied yet", "out/cache.npy")


def test_checkpoint_says_which_files_belong_together(rrun: Rrun, tmp_path: Path) -> None:
    files = "mkdir -p saves/a saves/b; echo 1 >saves/a/x; echo 2 >saves/b/x; exec 3>saves/b/y; echo 3 >score"
    options = ("--checkpoint", "saves/*", "--output", "score")
    run = rrun.detach(*options, "--", "sh", "-c", f"{files}; echo begun; {until_exists(tmp_path / 'go')}")
    rrun.wait_for_output("begun")
    rrun.run("fetch", run)
    assert rrun.results() == {"saves/a/x": b"1\n", "score": b"3\n"}
    (tmp_path / "go").touch()
    rrun.run("wait", run)
    assert rrun.results() == {"score": b"3\n"}


def test_a_job_whose_keeper_holds_a_lock_that_is_not_seen_goes_on(rrun: Rrun, tmp_path: Path) -> None:
    run = rrun.detach("--", "sh", "-c", f"echo begun; {until_exists(tmp_path / 'go')}; echo weights >model")
    rrun.wait_for_output("begun")
    (rrun.home / "local/runs" / run / "keeper.lock").unlink()  # as on a host that shares the folder but not its locks
    rrun.run("fetch", run)
    assert rrun.show()["state"] == "running"
    (tmp_path / "go").touch()
    rrun.run("wait", run)
    assert rrun.results() == {"model": b"weights\n"}


@pytest.mark.parametrize(
    ("then", "left", "aside"), [("rm data", b"mine\n", []), ("echo new >data", b"new\n", [b"mine\n"])]
)
def test_a_file_that_equals_a_mirrored_result_stays_the_users(
    rrun: Rrun, tmp_path: Path, then: str, left: bytes, aside: list[bytes]
) -> None:
    rrun.write("data", "mine\n")
    run = rrun.detach("--results", ".", "--", "sh", "-c", f"touch data; {until_exists(tmp_path / 'go')}; {then}")
    until(lambda: rrun.json("fetch", run)["result_files"] == 1, "the file to be copied")
    (tmp_path / "go").touch()
    rrun.run("wait", run)
    assert (rrun.project / "data").read_bytes() == left
    assert [file.read_bytes() for file in rrun.project.glob(".rrun-aside/*/replaced/*")] == aside
