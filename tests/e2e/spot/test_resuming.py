"""A job that loses its spot instance goes on elsewhere, from the files that it had written."""

import os
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import MIB, Terminal, begin, gate, on, open_gate, sh, until
from e2e.spot.support import LINGER, NOTICE_SECONDS, SPOT, attempts, end, mirrored, said, vanish

pytestmark = pytest.mark.account(kind="light")

LIST = "find . -type f | sort | xargs -r wc -c | grep -v total | tr -s ' ' | sed 's/^ //'"
WHOLE = "mkdir checkpoint-1; echo 1 >checkpoint-1/model; echo 1 >checkpoint-1/optimizer"
ONLY_THE_FIRST = "begun\n2 ./checkpoint-1/model\n2 ./checkpoint-1/optimizer\n"


def test_training_that_is_interrupted_twice_ends_with_the_same_model(rrun: Rrun, account: lab.Account) -> None:
    rrun.write("train.py", Path(__file__).with_name("train.py").read_text())
    assert rrun.run("launch", "--", "/usr/bin/python3", "train.py").out.endswith("right: 4\n")
    uninterrupted = rrun.results()

    terminal = Terminal(rrun, "launch", *SPOT, "--wait-cleanup", "--", "python3", "train.py", "1:777", "2:1888")
    terminal.wait_for_output("at step 777")
    account.settings.capacity = {account.machines[0].launch.zone: 0}
    account.machines[0].reclaim(NOTICE_SECONDS)
    terminal.wait_for_output("at step 1888")
    mirrored(rrun, "checkpoint-1500/model.json", "checkpoint-1500/momentum.json")
    account.machines[1].vanish()

    assert terminal.finish().out.splitlines() == [
        *("attempt 1 from step 0", "at step 777", "saved step 777"),
        *("attempt 2 from step 777", "at step 1888"),
        *("attempt 3 from step 1500", "right: 4"),
    ]
    assert rrun.results() == uninterrupted
    assert rrun.run("logs", "last").out == terminal.out
    record, (first, second, _) = rrun.show(), account.machines
    assert (record["state"], record["attempts"], len(rrun.json("ls"))) == ("succeeded", 3, 2)
    assert first.launch.zone != second.launch.zone
    assert {machine.launch.tags["rrun:run"] for machine in account.machines} == {record["id"]}
    assert record["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.1)
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_a_job_in_a_container_saves_and_resumes_too(rrun: Rrun, account: lab.Account) -> None:
    job = attempts("trap 'echo saved >state; exit 143' TERM", "cat state; echo more >>state")
    _, machine = begin(rrun, account, *on()[:2], "--spot", "--image", "busybox", *job)
    machine.metadata_token = "the first one has expired"
    machine.reclaim(NOTICE_SECONDS)
    assert end(rrun, account) == "begun\nsaved\n"
    assert rrun.results() == {"state": b"saved\nmore\n"}


@pytest.mark.parametrize("notice", [True, False], ids=["with_notice", "without"])
def test_an_instance_that_is_reclaimed_during_setup_is_replaced(rrun: Rrun, account: lab.Account, notice: bool) -> None:
    setup = f'echo x >>made-by-setup; if [ "$RRUN_ATTEMPT" = 1 ]; then {LINGER}; fi'
    terminal = Terminal(rrun, "launch", *SPOT, "--wait-cleanup", "--setup", setup, "--", "cat", "made-by-setup")
    until(lambda: "begun" in terminal.out + terminal.err, "the setup to begin")
    account.machines[0].reclaim(NOTICE_SECONDS) if notice else vanish(rrun, account.machines[0])
    assert terminal.finish().out.removeprefix("begun\n") == "x\n"
    assert (rrun.show()["attempts"], rrun.results(), account.leftovers()) == (2, {}, [])


def test_an_instance_that_vanishes_during_the_upload_is_replaced(rrun: Rrun, account: lab.Account) -> None:
    rrun.write("data", os.urandom(8 * MIB))
    account.faults.append(
        lab.faults.callback("RunInstances", lambda _: account.machines[0].host.slow(300_000), when="after")
    )
    terminal = Terminal(rrun, "launch", *SPOT, "--wait-cleanup", "--", "wc", "-c", "data")
    terminal.wait_for_event("Sending")
    vanish(rrun, account.machines[0])
    assert terminal.finish().out == f"{8 * MIB} data\n"
    assert (len(account.machines), account.leftovers()) == (2, [])


def test_the_second_attempt_has_the_source_as_launched_under_the_jobs_files(rrun: Rrun, account: lab.Account) -> None:
    rrun.write("code", "as launched\n")
    rrun.write("notes", "from the source\n")
    first = (
        "echo changed >notes; mkdir 'a b'; printf '#!/bin/sh\\necho tool\\n' >'a b/t'; chmod +x 'a b/t'; ln -s notes l"
    )
    _, machine = begin(rrun, account, *SPOT, *attempts(first, "cat code notes l; './a b/t'"))
    rrun.write("code", "edited since\n")
    machine.reclaim(NOTICE_SECONDS)
    assert end(rrun, account) == "begun\nas launched\nchanged\nchanged\ntool\n"
    assert rrun.results().keys() == {"notes", "a b/t", "l"}


def test_checkpoints_are_restored_although_they_are_no_output(rrun: Rrun, account: lab.Account) -> None:
    job = attempts("echo half >checkpoint", "cp checkpoint final")
    begin(rrun, account, *SPOT, "--output", "final", *job)[1].reclaim(NOTICE_SECONDS)
    end(rrun, account)
    assert rrun.results()["final"] == b"half\n"


@pytest.mark.parametrize(
    "second",
    ["exec 3>checkpoint-2/optimizer; printf 2 >&3", ":"],
    ids=["one_file_is_still_being_written", "one_file_is_yet_to_come"],
)
def test_half_a_checkpoint_is_not_restored(rrun: Rrun, account: lab.Account, second: str) -> None:
    half = f"mkdir checkpoint-2; echo 2 >checkpoint-2/model; {second}; sleep 2; touch later"
    job = attempts(f"{WHOLE}; {half}", f"rm later; {LIST}")
    _, machine = begin(rrun, account, *SPOT, *job)
    mirrored(rrun, "checkpoint-1/model", "checkpoint-1/optimizer", "later")
    vanish(rrun, machine)
    assert end(rrun, account) == ONLY_THE_FIRST
    assert ("checkpoint-2/model" in rrun.results()) == (second == ":"), "what was copied stays"


def test_a_checkpoint_that_the_kill_cuts_off_is_not_restored(rrun: Rrun, account: lab.Account) -> None:
    save = "mkdir checkpoint-2; echo 2 >checkpoint-2/model; exec 3>checkpoint-2/optimizer; printf 2 >&3"
    _, machine = begin(rrun, account, *SPOT, "--grace", "2s", *attempts(f"{WHOLE}; trap '{save}' TERM", LIST))
    machine.reclaim(NOTICE_SECONDS)
    assert end(rrun, account) == ONLY_THE_FIRST


@pytest.mark.slow
def test_a_checkpoint_whose_transfer_is_cut_off_is_not_restored(rrun: Rrun, account: lab.Account) -> None:
    second = f"mkdir new; echo 2 >new/model; head -c {20 * MIB} /dev/urandom >new/optimizer; mv new checkpoint-2"
    script = (
        f'if [ "$RRUN_ATTEMPT" = 1 ]; then {WHOLE}; echo begun; {gate()}; {second}; rm -r checkpoint-1; {LINGER}; fi'
    )
    _, machine = begin(rrun, account, *SPOT, *sh(f"{script}; {LIST}"))
    mirrored(rrun, "checkpoint-1/model", "checkpoint-1/optimizer")
    machine.host.slow(500_000)
    open_gate(machine.host)
    said(rrun, "begun", 2)
    folder = Path(rrun.show()["results"])
    until(lambda: any(file.stat().st_size > MIB for file in folder.glob(".rrun-*/**/*")), "the transfer to begin")
    vanish(rrun, machine)
    assert end(rrun, account) == "begun\n" + ONLY_THE_FIRST
