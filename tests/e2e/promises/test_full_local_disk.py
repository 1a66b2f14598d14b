"""A full local disk gives a clear error, and loses nothing that is still on the machine."""

from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    CHECKPOINT,
    MIB,
    MODEL,
    PATIENCE,
    STUBBORN,
    TRAINING,
    Terminal,
    assert_large_result_is_whole,
    begin,
    gate,
    large_result,
    on,
    open_gate,
    sh,
    small_disk,
)

pytestmark = pytest.mark.account(kind="light")


def fill(folder: Path) -> Path:
    ballast = folder / "ballast"
    with pytest.raises(OSError, match="No space left"):
        ballast.write_bytes(bytes(8 * MIB))
    return ballast


def test_results_that_do_not_fit_stay_on_the_parked_machine(rrun: Rrun, account: lab.Account, tmp_path: Path) -> None:
    with small_disk(tmp_path / "small", 1) as small:
        run, machine = begin(rrun, account, "--results", small / "out", *on(), *large_result(4))
        open_gate(machine.host)
        said = rrun.run("wait", run, status=125).err
    assert "No space left" in said
    assert f"rrun fetch {run}" in said
    machine.wait_for("stopped")
    rrun.run("gc")

    rrun.run("fetch", "--wait-cleanup", "--results", "elsewhere", run)
    assert_large_result_is_whole(rrun)
    assert rrun.show()["state"] == "succeeded"
    assert account.leftovers() == []


def test_results_that_do_not_fit_stay_on_an_ssh_host(rrun: Rrun, ssh_host: lab.SshHost, tmp_path: Path) -> None:
    job = sh(f"head -c {4 * MIB} /dev/urandom >big; sha256sum big")
    with small_disk(tmp_path / "small", 1) as small:
        done = rrun.run("launch", "--on", f"ssh://{ssh_host.alias}", "--results", small / "out", *job, status=125)
    assert "No space left" in done.err
    rrun.run("gc")

    rrun.run("fetch", "--results", "elsewhere", "last")
    assert_large_result_is_whole(rrun)


def test_a_state_folder_that_fills_up_loses_no_output(rrun: Rrun, account: lab.Account) -> None:
    with small_disk(rrun.home, 4):
        terminal = Terminal(rrun, "launch", *on(), *sh(f"echo begun; {gate()}; seq 200000; echo weights >model"))
        terminal.wait_for_output("begun")
        ballast = fill(rrun.home)
        open_gate(account.machines[0].host)
        said = terminal.finish(125).err
        assert "No space left" in said or "is not full" in said
        assert "rrun attach" in said
        assert account.billing() == [account.machines[0].id]

        ballast.unlink()
        output = rrun.run("attach", "--wait-cleanup", "last").out
        assert output == "begun\n" + "".join(f"{n}\n" for n in range(1, 200001))
        assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_a_full_state_folder_launches_nothing_and_still_lets_a_machine_be_ended(
    rrun: Rrun, account: lab.Account
) -> None:
    with small_disk(rrun.home, 4):
        run, _ = begin(rrun, account, *on(), *TRAINING)
        rrun.die()
        fill(rrun.home)
        said = rrun.run("launch", *on(), "--", "true", status=125).err
        assert "No space left" in said or "is full" in said
        assert len(account.machines) == 1

        rrun.run("down", "--wait-cleanup", run)
    assert account.leftovers() == []


def test_a_job_can_be_cancelled_though_the_state_folder_is_full(rrun: Rrun, account: lab.Account) -> None:
    with small_disk(rrun.home, 4):
        run, machine = begin(rrun, account, *on(), "--grace", "2s", *STUBBORN)
        ballast = fill(rrun.home)
        rrun.run("cancel", run, status=None)
        machine.wait_for("stopped", "terminated", timeout=PATIENCE)

        ballast.unlink()
        rrun.run("wait", "--wait-cleanup", run, status=130)
        assert rrun.results() == CHECKPOINT
    assert account.leftovers() == []
