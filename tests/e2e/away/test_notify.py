"""--notify, from the supervisor and, with this computer gone, from the machine."""

import json
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, refused, until_exists
from e2e.launch.test_secrets import all_process_arguments
from e2e.promises.support import begin, gate, on, open_gate, sh, until
from e2e.spot.support import attempts, end, said, vanish
from lab.hook import Hook

LOG_A_LOSS = """echo '{"step": 1, "loss": 0.25}' >metrics.jsonl"""
light = pytest.mark.account(kind="light")


def files_with(text: str, folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


@light
def test_the_end_is_told_once_with_cost_and_metrics(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    job = sh(f"{LOG_A_LOSS}; env; exit 3")
    launch = rrun.run("launch", *on(), "--notify", hook.url, "--wait-cleanup", *job, status=3)
    run = rrun.show()
    (notice,) = hook.notices
    assert notice == {
        "event": "ended",
        "run": run["id"],
        "name": "project",
        "state": "failed",
        "exit_code": 3,
        "cost_usd": run["cost_usd"],
        "metrics": {"loss": 0.25},
        "next": f"rrun logs {run['id']} --tail 50",
        "text": notice["text"],
    }
    assert_says(notice["text"], "failed with status 3", "loss 0.25")
    assert (
        notice.keys() == next(each for each in rrun.json("manual")["json"] if each["name"] == "Notice")["fields"].keys()
    )
    assert hook.secret not in launch.out + launch.err + json.dumps(run) + str([call.params for call in account.calls])
    assert files_with(hook.secret, rrun.home) == []


@light
def test_a_launch_that_gets_no_machine_is_told_too(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    account.settings.capacity = {"": 0}
    rrun.run("launch", *on(), "--notify", hook.url, "--wait-cleanup", *sh("true"), status=125)
    assert_says(hook.notices[0]["text"], "failed: AWS has no m6i.large to spare")


@light
def test_the_machine_tells_of_the_end_and_of_parking_by_itself(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    rrun.write("all_results.json", '{"of_an_earlier_run": 1}')
    job = sh(f"echo begun; {gate()}; {LOG_A_LOSS}")
    run, machine = begin(rrun, account, *on(), "--notify", hook.url, "--hold", "32s", *job)
    rrun.die()
    assert files_with(hook.secret, machine.host.path("/home/ubuntu/.rrun/runs")) == []
    open_gate(machine.host)
    machine.wait_for("stopped")

    assert [(each["event"], each["state"]) for each in hook.notices] == [("ended", "succeeded"), ("parked", "parked")]
    for notice in hook.notices:
        assert (notice["metrics"], notice["next"]) == ({"loss": 0.25}, f"rrun fetch {run}")
    assert 0 < hook.notices[0]["cost_usd"] < hook.notices[1]["cost_usd"] < 0.01


def test_a_limit_is_told_while_there_is_time_to_extend(rrun: Rrun, hook: Hook) -> None:
    rrun.env["HOOK"] = hook.url
    rrun.run("launch", "--notify", "HOOK", "--max-time", "8s", "--wait-cleanup", *sh("sleep 60"), status=124)
    assert sorted(hook.events) == ["ended", "near_limit"]
    by_event = {notice["event"]: notice for notice in hook.notices}
    assert by_event["near_limit"]["next"] == f"rrun extend {rrun.show()['id']} --max-time +1h"
    assert by_event["ended"]["state"] == "limit"


@light
@pytest.mark.parametrize("with_notice", [True, False])
def test_a_reclaim_is_told_once(rrun: Rrun, account: lab.Account, hook: Hook, *, with_notice: bool) -> None:
    job = attempts("true", "true")
    _, machine = begin(rrun, account, *on(), "--spot", "--notify", hook.url, *job)
    said(rrun, "begun")
    if with_notice:
        machine.reclaim(120)
    else:
        vanish(rrun, machine)
    end(rrun, account)
    assert hook.events == ["reclaimed", "ended"]


def test_a_sweep_is_told_of_as_a_whole_and_again_after_a_retry(rrun: Rrun, hook: Hook) -> None:
    options = ("--notify", hook.url, "--wait-cleanup")
    rrun.run("launch", *options, "--matrix", "n=0,4,0", *sh("exit {n}"), status=4)
    rrun.run("retry", "last", *options, status=4)
    assert [(each["event"], each["run"]) for each in hook.notices] == [("ended", rrun.show()["id"])] * 2
    assert_says(hook.notices[0]["text"], "failed with status 4")
    assert files_with(hook.secret, rrun.home) == []


@light
def test_nodes_are_told_of_once(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    job = sh('sleep "$RRUN_NODE_RANK"; exit "$RRUN_NODE_RANK"')
    rrun.run("launch", *on(), "--nodes", "2", "--notify", hook.url, "--wait-cleanup", *job, status=1)
    assert [(each["state"], each["cost_usd"]) for each in hook.notices] == [("failed", rrun.show()["cost_usd"])]


@light
def test_a_sweep_without_this_computer_says_that_it_waits(rrun: Rrun, account: lab.Account, hook: Hook) -> None:
    job = sh(f"echo trial {{n}}; {gate()}")
    run = rrun.detach(*on(), "--matrix", "n=1,2", "--notify", hook.url, "--hold", "1s", *job)
    until(lambda: rrun.show()["trials"][0]["state"] == "running", "the first trial")
    assert not rrun.show()["waiting"]
    rrun.die()
    open_gate(account.machines[0].host)
    account.machines[0].wait_for("stopped")

    assert (hook.notices[-1]["event"], hook.notices[-1]["next"]) == ("parked", f"rrun attach {run}")
    listing = rrun.run("ls")
    assert listing.out.splitlines()[1].split()[2] == "waiting"
    assert f"Run {run} is waiting for this computer" in listing.err
    assert rrun.show()["waiting"]


def test_a_supervisor_without_the_url_leaves_the_end_to_the_machine(rrun: Rrun, hook: Hook, tmp_path: Path) -> None:
    run = rrun.detach("--notify", hook.url, *sh(until_exists(tmp_path / "go")))
    assert hook.secret not in all_process_arguments()
    rrun.die(spare_jobs=True)
    rrun.run("fetch", run)
    (tmp_path / "go").touch()
    until(lambda: hook.events == ["ended"], "the notice")
    until(lambda: not rrun.processes(), "the keeper to end")


def test_a_dev_machine_tells_each_time_that_it_parks(rrun: Rrun, hook: Hook) -> None:
    for count in (1, 2):
        rrun.run("dev", "--detach", "--idle-timeout", "2s", "--notify", hook.url)
        until(lambda count=count: hook.events == ["parked"] * count, "the notice")
        until(lambda: rrun.show()["state"] == "parked" and not rrun.show()["supervised"], "it to park")
    assert hook.notices[0]["next"] == "rrun dev --name project"


def test_a_failing_hook_is_tried_again_and_harms_nothing(rrun: Rrun, hook: Hook) -> None:
    with Hook(503, 429) as busy, Hook(404) as gone:
        urls = [f"--notify={url}" for url in (gone.url, "http://127.0.0.1:9/secret", busy.url, hook.url)]
        launch = rrun.run("launch", *urls, "--wait-cleanup", *sh("true"))
    assert (busy.events, hook.events, len(gone.requests)) == (["ended"], ["ended"], 1)
    assert_says(launch.err, "it answers 404", "could not post to 127.0.0.1: it does not answer")
    assert gone.secret not in launch.err


@pytest.mark.parametrize("value", ["ftp://host/secret", "https://", "https://host/a secret", "secret"])
def test_a_wrong_url_is_refused_without_being_shown(rrun: Rrun, value: str) -> None:
    assert "secret" not in refused(rrun, "--notify", value, "--", "true")
