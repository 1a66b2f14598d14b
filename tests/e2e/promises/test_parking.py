"""A parked instance keeps its results until they are collected, and is started as cheaply as AWS allows."""

import time

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    CHEAP_TYPE,
    MODEL,
    TRAINING,
    begin,
    deadline_of,
    files_in,
    gate,
    on,
    park,
    sh,
)

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.parametrize(
    ("command", "status", "output"), [("fetch", 0, ""), ("attach", 3, "begun\nended\n"), ("wait", 3, "")]
)
def test_it_is_started_as_a_cheap_type_collected_and_terminated(
    rrun: Rrun, account: lab.Account, command: str, status: int, output: str
) -> None:
    job = sh(f"echo begun; {gate()}; echo weights >>model; echo ended; exit 3")
    run, machine = park(rrun, account, *on("g5.xlarge"), *job)

    assert rrun.run(command, "--wait-cleanup", run, status=status).out == output
    assert machine.launch.type == CHEAP_TYPE
    assert rrun.results() == MODEL
    record = rrun.show()
    assert (record["state"], record["exit_code"], record["attempts"]) == ("failed", 3, 1)
    assert record["cost_usd"] >= (1.006 + 0.0208) / 60, "a minute of each type"
    assert account.leftovers() == []


@pytest.mark.parametrize(
    ("instance_type", "image", "price"),
    [("p4d.24xlarge", "workstation", "$21.96/h"), ("g5.xlarge", "marketplace", "$1.01/h")],
)
def test_where_aws_forbids_a_change_it_is_started_as_it_was_with_the_price_shown(
    rrun: Rrun, account: lab.Account, instance_type: str, image: str, price: str
) -> None:
    run, machine = park(rrun, account, *on(instance_type), "--ami", account.image_id(image), *TRAINING)

    assert f"as {instance_type} ({price})" in rrun.run("fetch", "--wait-cleanup", run).err
    assert machine.launch.type == instance_type
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_every_command_reminds_of_the_cost_and_only_down_deletes_it(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account)
    commands = [("ls",), ("show", run), ("logs", run), ("machines",), ("gc",), ("gc", "--prune-logs", "0s")]
    for words in [*commands, ("launch", "--dry-run", "--", "true"), ("launch", "--wait-cleanup", "--", "true")]:
        said = rrun.run(*words).err
        assert "$0.40 a day" in said, words
        assert f"rrun fetch {run}" in said, words
    assert [item["id"] for item in rrun.json("gc")["kept"]] == [run]
    (listed,) = rrun.json("machines")
    assert (listed["state"], listed["hourly_usd"]) == ("parked", pytest.approx(0.40 / 24, abs=1e-5))
    assert machine.state == "stopped"

    assert "will be lost" in rrun.run("down", "--wait-cleanup", run).err
    assert "StartInstances" not in account.actions()
    assert account.leftovers() == []
    assert "a day" not in rrun.run("ls").err


def test_a_failed_start_leaves_it_parked_and_names_the_volume(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account)
    account.faults.append(lab.faults.error("StartInstances", "InsufficientInstanceCapacity", times=None))

    said = rrun.run("fetch", run, status=125).err
    assert machine.launch.volumes[0].id in said
    assert "InsufficientInstanceCapacity" in said
    assert (machine.state, rrun.show()["state"]) == ("stopped", "parked")

    account.faults.clear()
    rrun.run("fetch", "--wait-cleanup", run)
    assert machine.launch.type == CHEAP_TYPE
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_a_start_grants_a_fresh_boot_timeout_and_a_second_death_loses_nothing(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account, *on(), "--boot-timeout", "10m", *TRAINING)
    asked_at = time.time()
    account.faults.append(lab.faults.callback("StartInstances", lambda _: rrun.die(), when="after"))
    rrun.run("fetch", run, status=-9)
    lab.wait_until(lambda: deadline_of(machine) > asked_at + 1, what="a new deadline")
    assert asked_at + 599 <= deadline_of(machine) <= time.time() + 600
    assert machine.launch.shutdown_behavior == "stop"

    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert account.leftovers() == []


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_another_computer_fetches_with_nothing_but_the_credentials(
    rrun: Rrun, account: lab.Account, other_computer: Rrun
) -> None:
    run, _ = park(rrun, account, *on(), "--region", "eu-west-1", *TRAINING)
    account.change_public_address()
    assert "--all-regions" in other_computer.run("fetch", run, status=125).err

    other_computer.run("fetch", "--wait-cleanup", "--all-regions", run)
    assert files_in(other_computer.project / "rrun-results" / run) == MODEL
    assert other_computer.run("logs", run).out == "begun\nended\n"
    assert other_computer.show(run)["state"] == "succeeded"
    assert account.leftovers() == []
    assert "a day" not in rrun.run("gc").err


def test_a_fetch_from_another_computer_that_fails_leaves_it_to_the_first(
    rrun: Rrun, account: lab.Account, other_computer: Rrun
) -> None:
    run, _ = park(rrun, account, *on("g5.xlarge"), *TRAINING)
    account.faults.append(lab.faults.deny("StartInstances"))
    other_computer.run("fetch", run, status=125)
    account.faults.clear()

    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert account.leftovers() == []


def test_another_computer_leaves_a_running_job_alone(rrun: Rrun, account: lab.Account, other_computer: Rrun) -> None:
    run, machine = begin(rrun, account, *on(), *TRAINING)
    other_computer.run("fetch", run)
    assert machine.state == "running"
    assert rrun.show()["state"] == other_computer.show()["state"] == "running"


def test_a_colleague_cannot_fetch_it(rrun: Rrun, account: lab.Account, colleague: Rrun) -> None:
    run, machine = park(rrun, account)
    colleague.run("fetch", run, status=125)
    assert machine.state == "stopped"


def test_credentials_of_another_account_are_refused(rrun: Rrun, account: lab.Account) -> None:
    run, machine = park(rrun, account)
    with lab.account(kind="light") as other:
        rrun.env |= other.env
        for command in ("fetch", "attach", "wait", "cancel", "down"):
            said = rrun.run(command, run, status=125).err
            assert account.id in said, command
            assert other.id in said, command
        rrun.run("gc")
        assert all(action.startswith(("Get", "Describe")) for action in other.actions())
    assert machine.state == "stopped"

    rrun.env |= account.env
    rrun.run("fetch", "--wait-cleanup", run)
    assert rrun.results() == MODEL
    assert rrun.show()["state"] == "succeeded"
