"""When a run is launched again, when it is not, and what all attempts may cost."""

import pytest

import lab
from e2e.account.helpers import let_time_pass
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, launch_requests, plan, refused
from e2e.promises.support import PATIENCE, TRAINING, Terminal, begin, on, open_gate, sh, until
from e2e.spot.support import LINGER, NOTICE_SECONDS, SPOT, attempts, end, mirrored, said, vanish
from lab.machine import BY_SPOT, BY_USER

pytestmark = pytest.mark.account(kind="light")

RESUMES = attempts("echo saved >state", "cat state")
G5_HOURLY_USD = 1.006 + 150 * 0.08 / 720 + 0.005


@pytest.mark.account(price_factors={"spot us-east-1c": 0.5})
def test_a_failing_job_runs_once_on_a_one_time_instance_in_the_cheapest_zone(rrun: Rrun, account: lab.Account) -> None:
    result = rrun.run("launch", *SPOT, "--wait-cleanup", *sh("exit 1"), status=1)
    (request,) = launch_requests(account)
    assert {key.rpartition(".")[2]: value for key, value in request.items() if "MarketOptions" in key} == {
        "MarketType": "spot",
        "SpotInstanceType": "one-time",
        "InstanceInterruptionBehavior": "terminate",
    }
    assert account.machines[0].launch.zone == "us-east-1c"
    before_launch = result.err.partition("Launched")[0]
    assert_says(before_launch, "awake", "--store")
    assert (rrun.show()["state"], rrun.show()["attempts"], account.leftovers()) == ("failed", 1, [])


def test_an_instance_that_someone_terminates_is_not_replaced(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *SPOT, *RESUMES)
    mirrored(rrun, "state")
    vanish(rrun, machine, BY_USER)
    end(rrun, account, 125)
    assert (rrun.show()["state"], rrun.results(), len(account.machines)) == ("lost", {"state": b"saved\n"}, 1)


def test_a_cancel_during_the_notice_ends_the_run(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *SPOT, "--grace", "15s", *sh(f"trap 'echo told' TERM; {LINGER}"))
    machine.reclaim(NOTICE_SECONDS)
    said(rrun, "told")
    rrun.run("cancel", "last", status=None)
    end(rrun, account, 130)
    assert len(account.machines) == 1


def test_the_curve_goes_on_through_a_relaunch(rrun: Rrun, account: lab.Account) -> None:
    def log(*steps: int) -> str:
        return "; ".join(f"""echo '{{"step": {step}, "loss": {10 - step}}}' >>metrics.jsonl""" for step in steps)

    _, machine = begin(rrun, account, *SPOT, *attempts(log(1, 2), log(3, 4)))
    machine.reclaim(NOTICE_SECONDS)
    end(rrun, account)
    assert rrun.show()["curves"]["loss"]["points"] == [[1, 9], [2, 8], [3, 7], [4, 6]]


@pytest.mark.slow
def test_retries_run_out_and_the_files_are_kept(rrun: Rrun, account: lab.Account) -> None:
    begin(rrun, account, *SPOT, "--retries", "1", *sh(f"echo $RRUN_ATTEMPT >>tries; {LINGER}"))
    account.machines[0].reclaim(NOTICE_SECONDS)
    said(rrun, "begun", 2)
    account.machines[1].reclaim(NOTICE_SECONDS)
    end(rrun, account, 125)
    record = rrun.show()
    assert (record["state"], record["attempts"], rrun.results()) == ("lost", 2, {"tries": b"1\n2\n"})
    assert_says(f"{record['error']} {record['cure']}", "--retries")


@pytest.mark.parametrize(("retries", "status"), [((), 125), (("--retries", "1"), 0)], ids=["by_default", "if_asked"])
def test_on_demand_is_relaunched_only_if_asked(rrun: Rrun, account: lab.Account, retries: tuple, status: int) -> None:
    _, machine = begin(rrun, account, *on(), "--mirror", "1s", *retries, *RESUMES)
    mirrored(rrun, "state")
    rrun.die()
    machine.vanish("Server.InternalError: The host has failed")
    assert end(rrun, account, status) == ("begun\nsaved\n" if retries else "begun\n")


def test_the_next_command_relaunches_what_aws_has_long_forgotten(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *SPOT, "--max-time", "10h", "--max-cost", "0.2", *RESUMES)
    mirrored(rrun, "state")
    rrun.die()
    machine.vanish()
    machine.forgotten = True
    let_time_pass(rrun, account, 24 * 3600)
    assert rrun.json("ls")[0]["attempts"] == len(account.machines) == 1
    result = rrun.run("attach", "--wait-cleanup", "last")
    assert (result.out, account.leftovers()) == ("begun\nsaved\n", [])
    assert_says(result.err, "no longer tells when", "may have cost up to")
    record = rrun.show()
    assert record["seconds"]["execution"] < 300
    assert record["cost_usd"] < 0.01 < record["uncounted_cost_usd"] < 0.2


def test_what_aws_has_forgotten_is_not_relaunched_unasked(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *SPOT, *RESUMES)
    mirrored(rrun, "state")
    rrun.die()
    machine.vanish(BY_USER)
    machine.forgotten = True
    let_time_pass(rrun, account, 2 * 3600)
    assert_says(rrun.run("logs", "-f", run, status=125).err, "not relaunched unless you ask", f"rrun attach {run}")
    rrun.run("cancel", "--wait-cleanup", run)
    assert (rrun.show()["state"], rrun.results(), len(account.machines)) == ("cancelled", {"state": b"saved\n"}, 1)


def test_a_relaunch_that_lacks_a_secret_names_it_and_pays_nothing(rrun: Rrun, account: lab.Account) -> None:
    rrun.env["API_KEY"] = "first"
    _, machine = begin(rrun, account, *SPOT, "--secret", "API_KEY", *sh(f"echo $API_KEY; {LINGER}"))
    machine.reclaim(NOTICE_SECONDS)
    said(rrun, "begun", 2)
    rrun.die()
    account.machines[1].vanish(BY_SPOT)
    del rrun.env["API_KEY"]
    assert_says(rrun.run("attach", "last", status=125).err, "API_KEY")
    assert len(launch_requests(account)) == 2

    rrun.env["API_KEY"] = "second"
    terminal = Terminal(rrun, "attach", "last")
    terminal.wait_for_output("second\nbegun")
    assert terminal.out == "first\nbegun\nfirst\nbegun\nsecond\nbegun\n"


def test_a_relaunch_waits_for_capacity_and_moves_to_another_region(rrun: Rrun, account: lab.Account) -> None:
    _, machine = begin(rrun, account, *SPOT, "--region", "us-east-1,us-west-2", "--wait-for-capacity", "1h", *RESUMES)
    account.settings.capacity = {"": 0}
    machine.reclaim(NOTICE_SECONDS)
    until(lambda: any(c.action == "RunInstances" and c.region == "us-west-2" for c in account.calls), "the search")
    assert account.computing() == []
    account.settings.capacity = {"us-east-1": 0}
    assert end(rrun, account) == "begun\nsaved\n"
    assert [machine.launch.region for machine in account.machines] == ["us-east-1", "us-west-2"]


def test_with_no_client_a_finished_spot_instance_terminates_and_is_not_replaced(
    rrun: Rrun, account: lab.Account
) -> None:
    _, machine = begin(rrun, account, *SPOT, "--hold", "1s", *TRAINING)
    rrun.die()
    open_gate(machine.host)
    machine.wait_for("terminated", timeout=PATIENCE)
    end(rrun, account, 125)
    assert (rrun.show()["state"], len(account.machines)) == ("lost", 1)


def test_without_a_cap_spot_counts_at_its_on_demand_ceiling(rrun: Rrun, account: lab.Account) -> None:
    once = (*on("g5.xlarge"), "--spot", "--retries", "0")
    assert plan(rrun, *once)["worst_cost_usd"] == pytest.approx(plan(rrun, *on("g5.xlarge"))["worst_cost_usd"])
    half_a_minute = f"{0.33 * G5_HOURLY_USD / 120:.4f}"
    assert_says(refused(rrun, *once, "--max-cost", half_a_minute, "--", "true"), "--max-cost")


@pytest.mark.account(price_factors={"spot": 3.2})
def test_the_cap_covers_all_attempts(rrun: Rrun, account: lab.Account) -> None:
    cap = round(2.85 * G5_HOURLY_USD / 60, 4)  # Two attempts leave too little for the first minute of a third.
    begin(rrun, account, *on("g5.xlarge"), "--spot", "--max-cost", str(cap), *sh(f"echo x >>tries; {LINGER}"))
    account.machines[0].reclaim(NOTICE_SECONDS)
    said(rrun, "begun", 2)
    account.machines[1].reclaim(NOTICE_SECONDS)
    end(rrun, account, 124)
    record = rrun.show()
    assert (record["state"], len(account.machines), rrun.results()) == ("limit", 2, {"tries": b"x\nx\n"})
    assert_says(record["error"], "--max-cost")
    assert account.meter().total_usd <= cap
    assert record["cost_usd"] == pytest.approx(account.meter().total_usd, rel=0.1)


@pytest.mark.slow
def test_the_time_limit_covers_all_attempts(rrun: Rrun, account: lab.Account) -> None:
    job = attempts("sleep 8", "sleep 15; echo the limit began anew")
    _, machine = begin(rrun, account, *SPOT, "--max-time", "20s", *job)
    machine.reclaim(NOTICE_SECONDS)
    assert end(rrun, account, 124) == "begun\n"
