"""What the store holds while the job runs, which on spot may be all that is left of it."""

import pytest

import lab
from e2e.data.test_store import into, other_computer, store, stored
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import Terminal, begin, files_in, gate, open_gate, sh, until
from e2e.spot.support import LINGER, NOTICE_SECONDS, attempts, end

__all__ = ["other_computer", "store"]

pytestmark = [pytest.mark.slow, pytest.mark.account(kind="light")]


def written_keys(account: lab.Account) -> list[str]:
    calls = [call for call in account.calls if (call.action, call.status) == ("PutObject", 200)]
    return [call.params["Key"].split("/", 2)[2] for call in calls]


def wait_until_listed(account: lab.Account, key: str) -> None:
    until(lambda: "state" in (keys := written_keys(account))[keys.index(key) if key in keys else len(keys) :], key)


def test_output_is_appended_and_is_one_object_in_the_end(
    rrun: Rrun, other_computer: Rrun, account: lab.Account, store: str
) -> None:
    job = sh(f"echo begun; {gate('more')}; echo more; {gate()}; echo ended")
    run, machine = begin(rrun, account, *into(store), "--mirror", "1s", *job)
    until(lambda: stored(account, store, run).get("logs/attempt-1.stdout"), "the first line")
    sent_before = written_keys(account).count("logs/attempt-1.stdout")
    open_gate(machine.host, "more")
    wait_until_listed(account, part := f"logs/attempt-1/stdout.{6:015}")
    assert stored(account, store, run)[part] == b"more\n"
    assert written_keys(account).count("logs/attempt-1.stdout") == sent_before
    assert other_computer.run("logs", run, "--store", store).out == "begun\nmore\n"

    open_gate(machine.host)
    end(rrun, account)
    logs = {key: content for key, content in stored(account, store, run).items() if key.startswith("logs/")}
    assert logs == {"logs/attempt-1.stdout": b"begun\nmore\nended\n", "logs/attempt-1.stderr": b""}


def test_a_store_that_cannot_be_written_is_reported_while_the_job_runs(
    rrun: Rrun, account: lab.Account, store: str
) -> None:
    terminal = Terminal(rrun, "launch", *into(store), "--mirror", "1s", *sh(f"echo begun; {gate()}"))
    terminal.wait_for_output("begun")
    account.faults.append(lab.faults.deny("PutObject"))
    terminal.wait_for_event("falling behind")
    account.faults.clear()
    terminal.wait_for_event("written again")
    open_gate(account.machines[0].host)
    assert_says(terminal.finish().err, "falling behind", "AccessDenied")


@pytest.mark.parametrize(("refused", "version"), [("spare/optimizer", b"1\n"), ("results/optimizer", b"2\n")])
def test_a_pass_that_is_cut_short_leaves_one_whole_checkpoint(
    rrun: Rrun, other_computer: Rrun, account: lab.Account, store: str, refused: str, version: bytes
) -> None:
    save = "echo {0} | tee optimizer >model"
    job = sh(f"{save.format(1)}; echo begun; {gate()}; {save.format(2)}; {LINGER}")
    run, machine = begin(rrun, account, *into(store), "--mirror", "3s", *job)
    rrun.die()
    wait_until_listed(account, "results/optimizer")
    hits = []

    def cut_short(call: lab.Call, _: lab.faults.Proceed) -> object:
        if call.action != "PutObject" or not (
            call.params["Key"].endswith(refused) or (hits and "state" in call.params["Key"])
        ):
            return None
        hits.append(call)
        return lab.faults.denial(call, "s3:PutObject").reply("s3")

    account.faults.append(cut_short)
    open_gate(machine.host)
    until(lambda: hits and stored(account, store, run).get(refused.replace("optimizer", "model")) == b"2\n", "half")
    machine.vanish()
    other_computer.run("fetch", run, "--store", store, "--results", "here")
    assert files_in(other_computer.project / "here") == {"model": version, "optimizer": version}


def test_what_a_notice_cuts_off_with_no_laptop_comes_back_too(rrun: Rrun, account: lab.Account, store: str) -> None:
    run, machine = begin(rrun, account, *into(store), "--spot", *attempts("exec 3>model; printf ha >&3", "ls"))
    rrun.die()
    machine.reclaim(NOTICE_SECONDS)
    wait_until_listed(account, "unfinished/attempt-1/model")
    machine.vanish()
    assert end(rrun, account) == "begun\n"
    assert rrun.results()[f".rrun-aside/{run}/attempt-1/model"] == b"ha"
