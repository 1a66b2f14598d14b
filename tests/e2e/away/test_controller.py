"""--controller: the work goes on with no client, and every command finds it as it finds any run."""

import contextlib
import json
import socket
import subprocess
from pathlib import Path

import pytest

import lab
from e2e.away.support import CONTROLLED, controller_in, worker_that_said, workers_in
from e2e.away.test_notify import files_with
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, refused
from e2e.promises.support import (
    CHECKPOINT,
    MODEL,
    STUBBORN,
    TRAINING,
    files_in,
    gate,
    on,
    open_gate,
    sh,
    skip_the_hold,
    until,
    wait_until_clean,
)
from e2e.series.support import learner, members, states, write_stages
from e2e.spot.support import attempts
from e2e.warm.ports import free_port
from lab.hook import Hook

pytestmark = [pytest.mark.account(kind="light"), pytest.mark.usefixtures("set_up")]


def test_a_run_behaves_as_it_does_without_one(rrun: Rrun, account: lab.Account, hook: Hook, tmp_path: Path) -> None:
    rrun.write("code.txt", "code\n")
    (tmp_path / "data").write_text("data\n")
    rrun.env["TOKEN"] = "s3cr3t-of-the-job"
    job = sh(r"""cat code.txt "$RRUN_INPUT_DATA" >model; printf 'out\377'; echo "${#TOKEN}" >&2; exit 3""")
    options = ("--secret", "TOKEN", "--input", f"data={tmp_path}/data", "--max-cost", "5", "--notify", hook.url)
    launch = rrun.run("launch", *CONTROLLED, *options, "--wait-cleanup", *job, status=3)
    assert launch.stdout == b"out\xff"
    assert_says(launch.err, "\n17\n", "Controller: t3.small", "Worst case: $")
    assert rrun.results() == {"model": b"code\ndata\n"}
    assert account.leftovers() == []

    (run,) = rrun.json("ls")
    assert (run["state"], run["controller"], run["cleaned_up"]) == ("failed", "ec2", True)
    assert run["instance"]["id"] == workers_in(account)[0].id
    assert run["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.1)
    assert [row["total_usd"] for row in rrun.json("cost")] == [pytest.approx(run["cost_usd"], abs=1e-4)]
    assert [lane["label"] for lane in rrun.json("report", "last")["timeline"]] == ["project", "controller"]
    assert [(each["event"], each["state"], each["next"]) for each in hook.notices] == [
        ("ended", "failed", f"rrun fetch {run['id']}")
    ]
    assert files_with("s3cr3t", rrun.home) == []


def test_keys_stay_here_and_the_job_has_no_role(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    rrun.env["TOKEN"] = "s3cr3t-of-the-job"
    rrun.detach(*CONTROLLED, "--secret", "TOKEN", "--notify", hook.url, *sh(f"env; echo begun; {gate()}"))
    worker, controller = worker_that_said(account, "begun"), controller_in(account)
    environments = controller.host.shell("cat /proc/[0-9]*/environ | tr -cd '[:print:]'").stdout
    assert account.keys.secret_key not in environments
    for secret in (account.keys.secret_key, "s3cr3t", hook.secret):
        written = files_with(secret, controller.host.path("/home/ubuntu/.rrun"))
        assert [file for file in written if file.name != "stdout"] == []
    assert worker.launch.profile is None
    assert "RRUN_CARRIED" not in rrun.run("logs", "last").out
    launches = [call.arn for call in account.calls if call.action == "RunInstances"]
    assert launches == [account.keys.arn, f"arn:aws:sts::{account.id}:assumed-role/rrun-controller/{controller.id}"]

    # Its role ends only what it has launched.
    role = account.boto("ec2", keys=controller.launch.profile.keys_for(controller.id))
    with pytest.raises(Exception, match="UnauthorizedOperation"):
        role.terminate_instances(InstanceIds=[controller.id])
    rrun.run("down", "--wait-cleanup", "last")
    assert account.leftovers() == []
    assert rrun.show()["state"] == "cancelled"


def test_commands_reach_the_job_through_it(rrun: Rrun, account: lab.Account) -> None:
    limits = ("--max-time", "1h", "--max-cost", "2", "--grace", "2s")
    run = rrun.detach(*CONTROLLED, *limits, *STUBBORN)
    rrun.wait_for_output("begun")
    rrun.run("exec", run, "--", "sh", "-c", "echo early >notes")
    assert rrun.json("top", run)["samples"]
    rrun.run("fetch", run)
    assert rrun.results() == {"notes": b"early\n"}

    extended = rrun.json("extend", run, "--max-time", "+1h", "--max-cost", "+2")
    assert (extended["max_time"], extended["max_cost"]) == (7200, 4)
    assert_says(rrun.run("extend", run, "--max-time", "1m", status=125).err, "below the present")
    assert [(each["run"], each["type"]) for each in rrun.json("machines")] == [(run, "t3.small"), (run, "m6i.large")]
    assert [each["id"] for each in rrun.json("gc")["kept"]] == [run]

    rrun.die()
    assert not rrun.show()["waiting"]
    assert rrun.json("cancel", run, "--wait-cleanup")["state"] == "cancelled"
    assert rrun.results() == {"notes": b"early\n", **CHECKPOINT}
    assert account.leftovers() == []


def test_a_spot_job_is_relaunched_and_saved_with_this_computer_off(
    rrun: Rrun, account: lab.Account, hook: Hook
) -> None:
    job = attempts("trap 'echo 1 >checkpoint; exit' TERM", "cat checkpoint; echo weights >model")
    run = rrun.detach(*CONTROLLED, "--spot", "--notify", hook.url, "--hold", "20s", *job)
    rrun.die()
    worker_that_said(account, "begun").reclaim(120)
    controller_in(account).wait_for("stopped", timeout=180)
    assert account.computing() == []
    assert hook.events == ["reclaimed", "ended", "parked"]
    listed = rrun.run("ls")
    assert_says(listed.out + listed.err, "parked", f"`rrun fetch {run}` collects them")

    fetched = rrun.json("fetch", run, "--wait-cleanup")
    assert (fetched["state"], fetched["attempts"]) == ("succeeded", 2)
    assert rrun.run("logs", run).out == "begun\n1\n"
    assert rrun.results() == {"checkpoint": b"1\n", **MODEL}
    assert account.leftovers() == []


def test_a_spot_sweep_survives_its_laptop_and_two_reclaims(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    """Trials 2 and 5 save half of their work, and wait to be reclaimed."""
    rrun.write(
        "train.sh",
        """
        case $1-$RRUN_ATTEMPT in 2-1 | 5-1)
          trap 'echo "half of $1" >checkpoint; exit' TERM; echo "waiting in $1"; while :; do sleep 0.2 & wait; done
        esac
        cat checkpoint; echo $(($1 * $1)) >square
        """,
    )
    options = ("--spot", "--max-cost", "1", "--hold", "15s", "--matrix", "n=1,2,3,4,5,6,7,8")
    sweep = rrun.detach(*CONTROLLED, *options, "--", "sh", "train.sh", "{n}")
    rrun.die()
    worker_that_said(account, "waiting in 2").reclaim(120)
    worker_that_said(account, "waiting in 5", 1).reclaim(120)
    controller_in(account).wait_for("stopped", timeout=240)
    assert rrun.processes() == []

    assert [(run["id"], run["state"]) for run in other.json("ls")] == [(sweep, "parked")]
    fetched = other.json("fetch", sweep, "--wait-cleanup")
    squares = {f"trial-{n}/square": f"{n * n}\n".encode() for n in range(1, 9)}
    halves = {f"trial-{n}/checkpoint": f"half of {n}\n".encode() for n in (2, 5)}
    assert files_in(other.project / "rrun-results" / sweep) == squares | halves
    assert [trial["state"] for trial in fetched["trials"]] == ["succeeded"] * 8
    assert other.run("logs", fetched["trials"][4]["id"]).out == "waiting in 5\nhalf of 5\n"
    assert len(workers_in(account)) == 3
    assert account.meter().total_usd < 1
    assert account.leftovers() == []
    assert (rrun.show(sweep)["state"], rrun.show(sweep)["cost_usd"]) == ("elsewhere", None)


def test_stages_are_cached_retried_and_resumed_through_one(rrun: Rrun, account: lab.Account) -> None:
    shared = {"on": "m6i.large", "image": "none", "controller": "ec2", "secret": ["MODE"]}
    write_stages(rrun, shared, prepare="date +%N >data", train='cp data model; test "$MODE" = good')
    rrun.env["MODE"] = "bad"
    rrun.run("launch", "--wait-cleanup", status=1)
    assert states(rrun) == ["succeeded", "failed"]

    rrun.env["MODE"] = "good"
    rrun.run("retry", "last", "--wait-cleanup")
    first, second = (Path(stage["results"]) for stage in members(rrun))
    assert (second / "model").read_text() == (first / "data").read_text()

    write_stages(rrun, shared, prepare="date +%N >data", train="cat data")
    assert rrun.run("launch", "--wait-cleanup").out == (first / "data").read_text()
    assert states(rrun) == ["cached", "succeeded"]

    resumed = rrun.run("launch", "--resume", members(rrun)[0]["id"], "--wait-cleanup", "--", "cat", "data")
    assert resumed.out == (first / "data").read_text()
    assert account.leftovers() == []


def test_nodes_bring_their_results_through_it(rrun: Rrun, account: lab.Account) -> None:
    launch = rrun.run("launch", *CONTROLLED, "--nodes", "2", "--wait-cleanup", *sh("echo $RRUN_NODE_RANK | tee rank"))
    assert sorted(launch.out.splitlines()) == ["[node 0] 0", "[node 1] 1"]
    assert (rrun.results(), account.leftovers()) == ({"rank": b"0\n", "node-1/rank": b"1\n"}, [])


def test_another_computer_gets_all_nodes_of_a_parked_run(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    job = sh("echo said; [ $RRUN_NODE_RANK = 0 ] && sleep 99; sleep 3; exit 7")
    run = rrun.detach(*CONTROLLED, "--nodes", "2", "--hold", "1s", "--grace", "1s", *job)
    rrun.die()
    controller_in(account).wait_for("stopped", timeout=180)
    attach = other.run("attach", run, "--wait-cleanup", status=7)
    assert sorted(attach.out.splitlines()) == ["[node 0] said", "[node 1] said"]
    assert "no longer needed" not in attach.err


def test_stdin_and_ports_pass_through_it(rrun: Rrun, account: lab.Account) -> None:
    port = free_port()
    launch = rrun.start("launch", *CONTROLLED, "-i", "--port", f"{port}:22", "--", "cat", stdin=subprocess.PIPE)
    until(lambda: greeting_at(port).startswith(b"SSH-"), "the worker's port")
    assert launch.communicate(b"typed\n", timeout=120)[0] == b"typed\n"
    wait_until_clean(account)


def greeting_at(port: int) -> bytes:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 10) as connection:
        return connection.recv(100)
    return b""


def test_it_relaunches_from_the_store_what_vanished(rrun: Rrun, account: lab.Account) -> None:
    account.add_aws_cli()
    job = attempts("echo 1 >checkpoint", "cat checkpoint")
    run = rrun.detach(*CONTROLLED, "--spot", "--store", "auto", "--mirror", "1s", *job)
    rrun.die()
    until(lambda: account.objects(f"rrun-{account.id}", f"{run}/results/"), "the checkpoint to be stored")
    until(lambda: list(controller_in(account).host.path("/home/ubuntu/.rrun").rglob("receipt")), "it to be mirrored")
    workers_in(account)[0].vanish()
    assert rrun.run("attach", run, "--wait-cleanup").out == "begun\n1\n"
    (shared,) = rrun.json("ls", "--store", "auto")
    assert (shared["state"], shared["cost_usd"]) == ("succeeded", pytest.approx(rrun.show()["cost_usd"]))


def test_if_its_job_dies_this_computer_takes_over(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(
        *CONTROLLED, "--matrix", "n=1,2", *sh(f"echo begun; [ {{n}} = 2 ] || {gate()}; echo {{n}} >model")
    )
    rrun.die()
    worker = worker_that_said(account, "begun")
    controller_in(account).stop()
    controller_in(account).wait_for("stopped")
    open_gate(worker.host)
    assert_says(rrun.run("attach", run, "--wait-cleanup").err, "This computer takes over")
    assert rrun.results() == {"trial-1/model": b"1\n", "trial-2/model": b"2\n"}
    assert account.leftovers() == []


def test_if_it_is_terminated_its_worker_parks_and_is_found(rrun: Rrun, account: lab.Account) -> None:
    launch = rrun.start("launch", *CONTROLLED, *TRAINING)
    until(lambda: b"At work" in launch.stderr.readline(), "the controller")
    rrun.die()
    worker = worker_that_said(account, "begun")
    controller_in(account).vanish("Client.UserInitiatedShutdown: User initiated shutdown")
    open_gate(worker.host)
    worker.host.shell("for p in /proc/[0-9]*; do grep -qa '^sshd: ubuntu' $p/cmdline && kill -9 ${p#/proc/}; done")
    skip_the_hold(worker)
    assert rrun.json("fetch", "last", "--wait-cleanup")["state"] == "succeeded"
    assert (rrun.results(), rrun.run("logs", "last").out) == (MODEL, "begun\nended\n")
    assert account.leftovers() == []


def test_another_computer_follows_and_cancels_through_it(rrun: Rrun, account: lab.Account, other: Rrun) -> None:
    run = rrun.detach(*CONTROLLED, "--grace", "1s", *STUBBORN)
    rrun.die()
    assert other.show(run)["command"].startswith("sh -c")
    other.wait_for_output("begun", run)
    assert other.run("exec", run, "--", "echo", "inside").out == "inside\n"
    assert other.json("extend", run, "--max-time", "+1h")["max_time"] == 25 * 3600
    assert other.json("cancel", run, "--wait-cleanup")["state"] == "cancelled"
    assert other.results(run) == CHECKPOINT
    assert account.leftovers() == []


def test_a_controller_that_cannot_start_ends_the_run(rrun: Rrun, account: lab.Account) -> None:
    account.settings.capacity = {"t3.small": 0}
    launch = rrun.run("launch", *CONTROLLED, "--matrix", "n=1,2", "--wait-cleanup", *sh("echo {n}"), status=125)
    assert_says(launch.err, "no t3.small to spare")
    assert (states(rrun), account.leftovers()) == (["skipped"] * 2, [])
    account.settings.capacity = {}
    rrun.run("retry", "last", "--wait-cleanup")
    assert (states(rrun), account.leftovers()) == (["succeeded"] * 2, [])


def test_the_plan_shares_the_cap_and_names_the_cure(rrun: Rrun, account: lab.Account) -> None:
    plan = ("launch", "--dry-run", *on("g5.xlarge"), "--spot")
    alone = rrun.run(*plan, *sh("true"))
    assert_says(alone.out + alone.err, "awake, or --controller ec2", "Without --store or --controller ec2")
    assert_says(rrun.run(*plan, "--matrix", "n=1,2", *sh("echo {n}")).out, "keep it awake, or add --controller ec2")
    assert "awake" not in rrun.run(*plan, "--controller", "ec2", *sh("true")).out

    def worst(*options: str) -> float:
        return json.loads(rrun.run(*plan, "--json", *options, *sh("true")).out)["worst_cost_usd"]

    assert worst("--controller", "ec2") > worst()
    assert worst("--controller", "ec2", "--max-cost", "5") == pytest.approx(5)
    for options, saying in [
        (("--controller", "ec2"), "cannot run a job on this computer"),
        (("--controller", "ec2", "--on", "ssh://box"), "--controller ssh://box"),
        ((*CONTROLLED, "--keep", "5m"), "keeps no machine"),
        ((*on(), "--instance-profile", "rrun-controller"), "role of controllers"),
        ((*CONTROLLED, "--max-cost", "0.04"), "outlasts the work"),
        ((*on(), "--controller", "local"), "is not a controller"),
    ]:
        assert_says(refused(rrun, *options, *sh("true")), saying)
    assert account.machines == []

    rrun.write("rrun.yaml", "controller: ec2\n")
    assert rrun.run("launch", "--", "echo", "here").out == "here\n"
    assert_says(rrun.run("launch", "--dry-run", *on(), "--keep", "5m", *sh("true")).err, "This run has no controller")


def test_it_stops_trials_early_and_passes_the_best_on(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    train = {"command": learner(50), "matrix": {"q": [5, 1]}, "stop_early": True, "sources": ["train.py"]}
    rrun.write("train.py")
    write_stages(rrun, train=train, evaluate="cp model best")
    run = rrun.detach(*CONTROLLED, "--notify", hook.url)
    rrun.die()
    until(lambda: "ended" in hook.events, "the end")
    rrun.run("attach", run, "--wait-cleanup")
    assert [(each["state"], each["metrics"]) for each in members(rrun)] == [
        ("succeeded", {"val_acc": 5}),
        ("stopped", {"val_acc": 1}),
        ("succeeded", {}),
    ]
    assert rrun.results()["evaluate/best"] == b"5 50\n"
    write_stages(rrun, train=train, evaluate="cat model")
    assert rrun.run("launch", *CONTROLLED, "--wait-cleanup").out == "5 50\n"
    assert (states(rrun), account.leftovers()) == (["cached", "cached", "succeeded"], [])
