"""Whatever a job has written when its instance is taken back is kept, whether it is restored or not."""

from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import MIB, begin, gate, on, open_gate, sh, until
from e2e.series.support import members, states
from e2e.spot.support import LINGER, NOTICE_SECONDS, SPOT, attempts, end, mirrored, said

pytestmark = pytest.mark.account(kind="light")

SAMPLES = "mkdir -p samples/1 samples/2; touch samples/1/1.png samples/1/2.png samples/2/1.png"


@pytest.mark.slow
def test_what_only_looks_like_half_a_checkpoint_stays_among_the_results(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *SPOT, *attempts(SAMPLES, "ls samples"))
    machine.reclaim(NOTICE_SECONDS)
    result = rrun.run("attach", run)
    assert result.out == "begun\n1\n"
    assert_says(result.err, "not restored: samples/2/1.png", "--checkpoint")
    assert rrun.results().keys() == {"samples/1/1.png", "samples/1/2.png", "samples/2/1.png"}


def test_checkpoint_takes_the_place_of_the_guess(rrun: Rrun, account: lab.Account) -> None:
    saves = "mkdir v1 v2; touch v1/model v1/optimizer v2/model"
    _, machine = begin(rrun, account, *SPOT, "--checkpoint", "v*", *attempts(f"{SAMPLES}; {saves}", "echo * samples/*"))
    machine.reclaim(NOTICE_SECONDS)
    assert end(rrun, account) == "begun\nsamples v1 samples/1 samples/2\n"


@pytest.mark.slow
def test_a_file_that_is_appended_to_is_restored(rrun: Rrun, account: lab.Account) -> None:
    job = attempts("exec 3>>predictions.tsv; echo first >&3", "echo second >>predictions.tsv")
    begin(rrun, account, *SPOT, *job)[1].reclaim(NOTICE_SECONDS)
    end(rrun, account)
    assert rrun.results() == {"predictions.tsv": b"first\nsecond\n"}


@pytest.mark.parametrize("retries", [1, 0])
def test_a_file_that_is_cut_off_is_kept_beside_its_whole_version(
    rrun: Rrun, account: lab.Account, retries: int
) -> None:
    job = attempts(f"echo whole >model; echo begun; {gate()}; exec 3>model; printf ha >&3", "cat model")
    run, machine = begin(rrun, account, *SPOT, "--retries", str(retries), *job)
    mirrored(rrun, "model")
    open_gate(machine.host)
    said(rrun, "begun", 2)
    machine.reclaim(NOTICE_SECONDS)
    result = rrun.run("attach", run, status=0 if retries else 125)
    assert result.out == "begun\nbegun\n" + "whole\n" * retries
    assert_says(result.err, "while it wrote model", f".rrun-aside/{run}/attempt-1")
    assert {name: content for name, content in rrun.results().items() if "model" in name} == {
        "model": b"whole\n",
        f".rrun-aside/{run}/attempt-1/model": b"ha",
    }


def test_a_checkpoint_is_saved_although_output_names_only_another_file(rrun: Rrun, account: lab.Account) -> None:
    job = attempts("echo 1 >score; echo half >checkpoint", "cp checkpoint score")
    begin(rrun, account, *SPOT, "--output", "score", *job)[1].reclaim(NOTICE_SECONDS)
    end(rrun, account)
    assert rrun.results() == {"score": b"half\n"}


def test_a_relaunch_gets_a_large_file_as_it_was(rrun: Rrun, account: lab.Account) -> None:
    large = rrun.write("large", b"a" * 17 * MIB)
    _, machine = begin(rrun, account, *SPOT, *attempts(":", "wc -c <large"))
    large.write_text("changed")
    machine.reclaim(NOTICE_SECONDS)
    assert end(rrun, account) == f"begun\n{17 * MIB}\n"


@pytest.mark.slow
def test_each_trial_has_its_own_retries_and_its_results_come_once(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"echo {{n}} $RRUN_ATTEMPT >>tries; if [ $RRUN_ATTEMPT = 1 ]; then {LINGER}; fi")
    run = rrun.detach(*on(), "--spot", "--retries", "1", "--matrix", "n=1,2", *job)
    for trial in (0, 1):
        until(lambda: states(rrun)[trial] == "running", "the trial")  # noqa: B023
        rrun.wait_for_output("begun", members(rrun)[trial]["id"])
        account.machines[-1].reclaim(NOTICE_SECONDS)
    assert "trial-1: The spot instance was taken back" in rrun.run("attach", "--wait-cleanup", run).err
    assert rrun.results(run) == {"trial-1/tries": b"1 1\n1 2\n", "trial-2/tries": b"2 1\n2 2\n"}
    assert {path.name for path in Path(rrun.show(run)["results"]).iterdir()} == {"trial-1", "trial-2"}
    assert (len(account.machines), account.leftovers()) == (3, [])
