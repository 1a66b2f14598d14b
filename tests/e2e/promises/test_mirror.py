"""`fetch` on a running job and --mirror copy what is there so far, and never a torn file."""

from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import MODEL, begin, files_in, gate, on, open_gate, sh, until

pytestmark = pytest.mark.account(kind="light")
MIRRORED = (*on(), "--results", "out", "--mirror", "1s")


def names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("[!.]*")}


def test_fetch_leaves_an_open_file_for_later_and_the_job_running(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"echo weights >model; exec 3>open; echo first >&3; echo begun; {gate()}; echo second >&3")
    run, machine = begin(rrun, account, *on(), *job)
    rrun.die()

    said = rrun.run("fetch", run).err
    assert "1 file that the job is writing" in said
    assert rrun.results() == MODEL
    assert rrun.show()["state"] == "running"

    open_gate(machine.host)
    rrun.run("wait", run)
    assert rrun.results() == MODEL | {"open": b"first\nsecond\n"}


@pytest.mark.slow
def test_a_file_that_is_rewritten_in_place_is_only_ever_seen_whole(rrun: Rrun, account: lab.Account) -> None:
    rewrite = "for part in 1 2 3; do yes $n | head -n 100000; sleep 0.2; done >model"
    job = sh(f"echo begun; n=0; until [ -e /dev/shm/go ]; do n=$((n + 1)); {rewrite}; sleep $((n % 4)); done")
    run, machine = begin(rrun, account, *MIRRORED, *job)
    model, versions = rrun.project / "out/model", set()

    def look() -> bool:
        if model.exists():
            lines = model.read_bytes().splitlines()
            assert (len(lines), len(set(lines))) == (300000, 1)
            versions.add(lines[0])
        return len(versions) >= 3

    until(look, "three versions")
    open_gate(machine.host)
    rrun.run("wait", run)
    look()


def test_a_deleted_checkpoint_goes_only_once_its_successor_has_arrived(rrun: Rrun, account: lab.Account) -> None:
    steps = [
        "echo 1 >step-1; echo begun",
        f"{gate('rotate')}; exec 3>step-2; rm step-1; echo 2 >&3; echo rotating",
        f"{gate('close')}; exec 3>&-",
        gate(),
    ]
    run, machine = begin(rrun, account, *MIRRORED, *sh("; ".join(steps)))
    out = rrun.project / "out"
    until(lambda: names_in(out) == {"step-1"}, "the first checkpoint")
    (out / "notes").write_text("mine")

    open_gate(machine.host, "rotate")
    until(lambda: "rotating" in rrun.run("logs", run).out, "the rotation")
    rrun.run("fetch", run)
    assert names_in(out) == {"step-1", "notes"}

    open_gate(machine.host, "close")
    until(lambda: names_in(out) == {"step-2", "notes"}, "the second checkpoint alone")
    open_gate(machine.host)
    rrun.run("wait", run)
    assert files_in(out) == {"step-2": b"2\n", "notes": b"mine"}


def test_the_last_checkpoint_is_kept_if_the_job_dies_before_writing_the_next(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *MIRRORED, *sh(f"echo weights >model; echo begun; {gate()}; rm model; exit 1"))
    until((rrun.project / "out/model").exists, "the checkpoint")
    open_gate(machine.host)
    rrun.run("wait", run, status=1)
    assert rrun.results() == MODEL


def test_the_last_checkpoint_is_kept_if_the_job_dies_while_writing_the_next(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"echo whole >step-1; echo begun; {gate()}; exec 3>step-2; rm step-1; printf ha >&3; kill -KILL $$")
    run, machine = begin(rrun, account, *MIRRORED, *job)
    until((rrun.project / "out/step-1").exists, "the checkpoint")
    open_gate(machine.host)
    rrun.run("wait", run, status=137)
    assert rrun.results() == {"step-1": b"whole\n", "step-2": b"ha"}


def test_what_was_mirrored_outlives_the_machine(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *MIRRORED, *sh(f"echo weights >model; echo begun; {gate()}"))
    until((rrun.project / "out/model").exists, "the checkpoint")
    rrun.die()
    machine.terminate()
    rrun.run("wait", run, status=125)
    assert rrun.results() == MODEL
