"""`rrun cost` against the lab's own meter."""

import csv
import dataclasses
import io
import subprocess
import time

import pytest

import lab
from e2e.account.helpers import BARE
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says, sh
from e2e.promises.support import TRAINING, begin, on, open_gate, park, skip_the_hold

pytestmark = pytest.mark.account(kind="light")

LONG_SECONDS = 100
PARTS = ("compute_usd", "disk_usd", "parked_disk_usd", "address_usd", "transfer_usd")


def long_run(rrun: Rrun, account: lab.Account, *options: str) -> lab.Machine:
    """Its job waits at the gate, well past the minimum of a minute."""
    account.settings.price_factors = {"spot us-east-1c": 0.8}
    _, machine = begin(rrun, account, *on("g5.xlarge"), *options, *TRAINING)
    time.sleep(max(0, LONG_SECONDS - machine.billed_seconds()))
    return machine


def assert_matches_the_meter(rrun: Rrun, account: lab.Account) -> None:
    (row,), meter = rrun.json("cost"), account.meter()
    assert row["total_usd"] == pytest.approx(meter.total_usd, rel=0.02)
    assert row["total_usd"] == pytest.approx(sum(row[part] for part in PARTS), rel=0.001)
    assert rrun.show()["cost_usd"] == pytest.approx(meter.total_usd, rel=0.02)
    assert not row["is_upper_bound"]
    for part, usd in dataclasses.asdict(meter).items():
        assert row[part] == pytest.approx(usd, rel=0.02, abs=0.002 * meter.total_usd), part
        assert (row[part] > 0) == (usd > 0), part


@pytest.mark.slow
def test_short_runs_cost_a_minute_each_and_are_grouped(rrun: Rrun, account: lab.Account) -> None:
    for name, instance_type in (("one", "g5.xlarge"), ("two", "g5.xlarge"), ("two", "m6i.large")):
        sh(rrun, "true", "--on", instance_type, "--name", name, *BARE)
    first, second, third = (lab.meter.read([machine]).compute_usd for machine in account.machines)
    assert first >= 1.006 / 60

    def rows(*options: str) -> dict[str, tuple[int, float]]:
        found = rrun.json("cost", *options)
        return {row["key"]: (row["runs"], pytest.approx(row["compute_usd"], rel=0.02)) for row in found}

    assert rows("--by", "name") == {"one": (1, first), "two": (2, second + third)}
    assert rows("--by", "type") == {"g5.xlarge": (2, first + second), "m6i.large": (1, third)}
    assert rows("--by", "run").keys() == {run["id"] for run in rrun.json("ls")}
    days = rrun.json("cost", "--by", "day", "--since", "1d")
    assert time.strftime("%Y-%m-%d", time.gmtime(account.machines[0].created_at)) in [row["key"] for row in days]
    assert sum(row["compute_usd"] for row in days) == pytest.approx(first + second + third, rel=0.02)
    assert rows("--since", "2099-01-31") == {}
    assert_says(
        rrun.run("cost", "--by", "name").out, "one", "two", f"${rrun.json('cost', '--by', 'name')[0]['total_usd']:.4f}"
    )


def test_results_count_as_data_transfer(rrun: Rrun, account: lab.Account) -> None:
    sh(rrun, "head -c 20000000 /dev/urandom >model", "--on", "t3.micro", *BARE)
    assert rrun.json("cost")[0]["transfer_usd"] == pytest.approx(0.02 * 0.09, rel=0.1)


def test_an_unknown_price_is_not_zero(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("GetProducts"))
    sh(rrun, "true", "--on", "t3.micro", *BARE)
    assert rrun.json("cost")[0]["compute_usd"] is None
    assert_says(rrun.run("cost").out, "unknown")


def test_names_stay_text_in_a_spreadsheet(rrun: Rrun, account: lab.Account) -> None:
    names = ["=1+1", "-1", "@sum", 'a,"b"', "1e5"]
    launches = [rrun.start("launch", "--on", "t3.micro", *BARE, f"--name={name}", "--", "true") for name in names]
    for launch in launches:
        finish(launch)
    table = list(csv.DictReader(io.StringIO(rrun.run("cost", "--by", "name", "--csv").out)))
    assert {row["key"] for row in table} == {name if name[0].isalpha() else f"'{name}" for name in names}
    assert all(float(row["compute_usd"]) > 0 for row in table)


@pytest.mark.parametrize("words", [("--by", "colour"), ("--since", "lately"), ("--json", "--csv")])
def test_bad_options_are_named(rrun: Rrun, words: tuple[str, str]) -> None:
    assert_says(rrun.run("cost", *words, status=125, stdout=subprocess.DEVNULL).err, words[1])


@pytest.mark.slow
@pytest.mark.parametrize("market", [(), ("--spot",)], ids=["on demand", "spot"])
def test_an_attended_run_matches_the_meter(rrun: Rrun, account: lab.Account, market: tuple[str, ...]) -> None:
    open_gate(long_run(rrun, account, *market).host)
    rrun.run("wait", "--wait-cleanup", "last")
    assert (account.meter().spot_savings_usd > 0) == bool(market)
    assert_matches_the_meter(rrun, account)


def end_unattended(rrun: Rrun, account: lab.Account, *options: str) -> lab.Machine:
    machine = long_run(rrun, account, *options)
    rrun.die()
    open_gate(machine.host)
    return machine


@pytest.mark.slow
def test_a_parked_run_has_an_upper_bound_until_the_machine_tells_its_end(rrun: Rrun, account: lab.Account) -> None:
    skip_the_hold(end_unattended(rrun, account))
    time.sleep(6)  # more than 2% of the run
    rrun.run("machines")
    (row,) = rrun.json("cost")
    assert row["is_upper_bound"]
    assert row["compute_usd"] >= account.meter().compute_usd
    rrun.run("fetch", "--wait-cleanup", "last")
    assert_matches_the_meter(rrun, account)


@pytest.mark.slow
def test_the_time_that_aws_gives_for_a_stop_is_used(rrun: Rrun, account: lab.Account) -> None:
    machine = end_unattended(rrun, account)
    account.boto("ec2").stop_instances(InstanceIds=[machine.id])
    time.sleep(6)
    rrun.run("down", machine.id)
    assert_matches_the_meter(rrun, account)


@pytest.mark.slow
def test_an_end_that_can_no_longer_be_known_is_marked(rrun: Rrun, account: lab.Account) -> None:
    machine = end_unattended(rrun, account, "--spot")
    machine.vanish(lab.machine.BY_GUEST)
    rrun.run("wait", "--wait-cleanup", "last", status=125)
    (row,) = rrun.json("cost")
    assert row["is_upper_bound"]
    assert row["compute_usd"] >= account.meter().compute_usd
    assert_says(rrun.run("cost").out, "at most")


def test_a_start_that_nobody_saw_is_billed(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account)
    rrun.run("ls")
    time.sleep(5)  # or the start could not be told from the stop
    account.faults.append(lab.faults.callback("StartInstances", lambda _: rrun.die(), when="after"))
    rrun.run("fetch", run, status=None)
    account.faults.clear()
    machine.wait_for("running")
    machine.stop()
    machine.wait_for("stopped")
    rrun.run("down", "--wait-cleanup", run)
    assert [state for state, _ in machine.history].count("running") == 2
    assert rrun.json("cost")[0]["compute_usd"] == pytest.approx(account.meter().compute_usd, rel=0.02)
