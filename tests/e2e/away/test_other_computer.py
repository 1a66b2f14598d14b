"""A second computer, which has the user's AWS keys and nothing else."""

from collections.abc import Callable

import pytest

import lab
from e2e.account.helpers import let_time_pass
from e2e.away.support import worker_that_said
from e2e.dev.support import FOLDER, dev, there
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says
from e2e.promises.support import (
    CHECKPOINT,
    MODEL,
    STUBBORN,
    TRAINING,
    begin,
    gate,
    on,
    open_gate,
    park,
    sh,
    until,
    wait_until_clean,
)
from e2e.series.support import states
from e2e.spot.support import SPOT, attempts

pytestmark = pytest.mark.account(kind="light")


def test_all_commands_work_on_a_running_job(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run, machine = begin(rrun, account, *on(), "--name", "bert", "--max-time", "1h", "--grace", "1s", *STUBBORN)
    rrun.die()
    assert [(each["id"], each["name"], each["state"]) for each in other.json("ls")] == [(run, "bert", "running")]
    assert other.run("logs", run).out == "begun\n"
    shown = other.show("bert")
    assert (shown["state"], shown["command"], shown["max_time"]) == ("running", rrun.show()["command"], 3600)
    assert other.json("top", run)["samples"]
    other.run("exec", run, "--", "sh", "-c", "echo early >notes")
    other.run("fetch", run)
    assert other.results(run) == {"notes": b"early\n"}
    assert other.json("extend", run, "--max-time", "+1h")["max_time"] == 7200

    assert other.json("cancel", run, "--wait-cleanup")["state"] == "cancelled"
    assert other.results(run) == {"notes": b"early\n", **CHECKPOINT}
    assert (machine.state, account.leftovers()) == ("terminated", [])
    assert_says(rrun.run("show", run).out, "elsewhere", "was collected by")


def test_the_host_key_is_pinned(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run, machine = begin(rrun, account, *on(), *TRAINING)
    key = "/etc/ssh/ssh_host_ed25519_key"
    machine.host.shell(f"rm {key}*; ssh-keygen -q -t ed25519 -N '' -f {key}").check_returncode()
    assert_says(other.run("show", run, status=125).err, "cannot get into instance", "Host key verification failed")


def test_a_live_launcher_collects_and_keeps_the_new_limits(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run, machine = begin(rrun, account, *on(), "--max-time", "1h", *TRAINING)
    other.run("extend", run, "--max-time", "3h")
    until(lambda: rrun.show()["max_time"] == 3 * 3600, "the launcher to hear of it")
    waiting = other.start("attach", run)
    assert waiting.stdout.readline() == b"begun\n"
    open_gate(machine.host)
    assert_says(finish(waiting, 125).err, "is with another computer")
    rrun.run("wait", run, "--wait-cleanup")
    assert (rrun.results(), other.results(run)) == (MODEL, {})
    assert (other.show(run)["state"], other.show(run)["job_exit_code"]) == ("elsewhere", 0)
    assert account.leftovers() == []


def test_looking_neither_collects_nor_keeps_nor_starts_the_machine(
    rrun: Rrun, account: lab.Account, other: Rrun
) -> None:
    run, machine = begin(rrun, account, *on(), "--hold", "1s", *TRAINING)
    rrun.die()
    following = other.start("logs", "-f", run)
    assert following.stdout.readline() == b"begun\n"
    open_gate(machine.host)
    assert finish(following).out == "ended\n"
    machine.wait_for("stopped")
    until(lambda: other.show(run)["state"] == "parked", "it to be seen parked")
    assert "StartInstances" not in account.actions()
    rrun.run("fetch", run, "--wait-cleanup")
    assert (rrun.results(), other.show(run)["state"]) == (MODEL, "elsewhere")


def test_a_run_that_was_collected_elsewhere_is_never_lost(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    (first, _), (second, machine) = park(rrun, account), park(rrun, account)
    for run in (first, second):
        other.run("fetch", run, "--wait-cleanup")
        assert other.results(run) == MODEL
    machine.forgotten = True
    let_time_pass(rrun, account, 2 * 3600)
    assert [run["state"] for run in rrun.json("ls")] == ["elsewhere", "unknown"]
    assert_says(rrun.run("fetch", second, status=125).err, "no longer tells why", "on another computer")
    rrun.run("gc")


def test_of_two_that_fetch_at_once_one_collects(rrun: Rrun, account: lab.Account, computer: Callable[[], Rrun]) -> None:
    run, machine = begin(rrun, account, *on(), *TRAINING)
    rrun.die()
    both = [computer(), computer()]
    waiting = [each.start("attach", run, "--wait-cleanup") for each in both]
    assert [each.stdout.readline() for each in waiting] == [b"begun\n"] * 2
    open_gate(machine.host)
    assert sorted(finish(each, None).status for each in waiting) == [0, 125]
    assert sorted((each.show(run)["state"], each.results(run) == MODEL) for each in both) == [
        ("elsewhere", False),
        ("succeeded", True),
    ]
    assert account.leftovers() == []


def test_only_the_launcher_relaunches(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run, machine = begin(rrun, account, *SPOT, *attempts("trap exit TERM", f"echo again; {gate()}"))
    waiting = other.start("attach", run)
    assert waiting.stdout.readline() == b"begun\n"
    machine.reclaim(120)
    finish(waiting, 125)
    second = worker_that_said(account, "again", 1)
    assert other.show(run)["attempts"] == 2
    other.wait_for_output("begun\nagain\n", run)
    open_gate(second.host)
    rrun.run("wait", run, "--wait-cleanup")
    assert (len(account.machines), account.leftovers()) == (2, [])


def test_a_kept_machine_is_not_ended_for_a_run_that_has_left_it(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    first, machine = begin(rrun, account, *on(), "--keep", "5m", *sh(f"echo begun; {gate('first')}"))
    assert other.show(first)["state"] == "running"
    other.die()
    open_gate(machine.host, "first")
    rrun.run("wait", first)
    second, _ = park(rrun, account)
    other.run("fetch", first, status=125)
    other.run("down", first)
    assert (other.show(first)["state"], machine.state) == ("elsewhere", "stopped")
    rrun.run("fetch", second)
    assert rrun.results() == MODEL


def test_spot_without_a_controller_says_why_it_was_lost(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *on(), "--spot", "--hold", "1s", *TRAINING)
    rrun.die()
    open_gate(machine.host)
    machine.wait_for("terminated")
    assert_says(rrun.run("show", run).out, "lost", "--hold had passed", "--controller ec2 or --store auto")


def test_a_sweep_is_cancelled_as_a_whole(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    sweep = rrun.detach(*on(), "--grace", "1s", "--matrix", "n=1,2,3", *sh(f"echo begun {{n}}; {gate()}"))
    worker_that_said(account, "begun 1")
    assert [(run["id"], run["kind"]) for run in other.json("ls")] == [(sweep, "sweep")]
    assert states(other, sweep) == ["running", "elsewhere", "elsewhere"]
    assert other.run("logs", sweep).out == "begun 1\n"
    other.run("extend", sweep, "--max-time", "+1h")
    other.run("cancel", sweep)
    assert rrun.json("cancel", sweep, "--wait-cleanup")["state"] == "cancelled"
    assert (len(account.machines), account.leftovers()) == (1, [])


def test_a_parked_sweep_is_fetched_trial_by_trial(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    sweep = rrun.detach(*on(), "--matrix", "n=1,2", *sh(f"echo begun; {gate()}; echo {{n}} >model"))
    machine = worker_that_said(account, "begun")
    rrun.die()
    open_gate(machine.host)
    until(lambda: list(machine.host.path("/home/ubuntu/.rrun").rglob("model")), "the trial to end")
    machine.stop()
    machine.wait_for("stopped")
    assert other.show(sweep)["state"] == "parked"
    other.run("fetch", sweep, "--wait-cleanup")
    assert (other.results(sweep), states(other, sweep)) == ({"trial-1/model": b"1\n"}, ["succeeded", "elsewhere"])
    assert account.leftovers() == []
    rrun.run("attach", sweep, status=125)
    assert (states(rrun), len(account.machines)) == (["elsewhere", "skipped"], 1)


def test_a_dev_machine_keeps_its_name_and_can_be_entered(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run = dev(rrun, *on(), "--name", "lab")
    assert_says(other.run("dev", *on(), "--name", "lab", status=125).err, "already, from another computer", run)
    assert there(other, "echo from afar | tee notes") == "from afar\n"
    until((rrun.project / "notes").exists, "it to reach the folder")
    assert_says(other.run("dev", "--name", "Lab", status=125).err, "already, from another computer")
    rrun.die()
    other.run("cancel", "lab")
    assert other.results("lab") == {"notes": b"from afar\n"}
    wait_until_clean(account)
    assert (len(account.machines), rrun.show()["state"]) == (1, "elsewhere")


def test_cancel_brings_back_what_the_launcher_did_after_a_resume(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run = dev(rrun, *on())
    (machine,) = account.machines
    rrun.run("dev", "--park")
    other.run("fetch", run)
    until(lambda: not other.processes(), "it to have parked again")
    dev(rrun)
    rrun.die()
    machine.host.shell(f"runuser -u ubuntu -- sh -c 'echo cells >{FOLDER}/a.ipynb'")
    machine.stop()
    machine.wait_for("stopped")
    other.run("cancel", run)
    assert other.results(run) == {"a.ipynb": b"cells\n"}
    wait_until_clean(account)
