"""--store: logs and results that survive with no laptop."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, assert_only_read, assert_says, refused
from e2e.promises.support import PATIENCE, begin, files_in, gate, on, open_gate, park, sh, until
from e2e.spot.support import NOTICE_SECONDS, attempts, end

pytestmark = pytest.mark.account(kind="light")

JOB = sh(f"echo begun; {gate()}; mkdir out; echo weights >'out/a model'; echo warned >&2; echo ended; exit 3")
RESULTS = {"out/a model": b"weights\n"}


@pytest.fixture
def store(bucket: str) -> str:
    return f"s3://{bucket}/my runs"


@pytest.fixture
def other_computer(tmp_path: Path, account: lab.Account) -> Iterator[Rrun]:
    computer = Rrun(tmp_path / "other", account)
    yield computer
    computer.die()


def into(store: str) -> tuple[str, ...]:
    return (*on(), "--instance-profile", "worker", "--store", store)


def stored(account: lab.Account, store: str, run: str) -> dict[str, bytes]:
    bucket, _, prefix = store.removeprefix("s3://").partition("/")
    return account.objects(bucket, f"{prefix}/{run}/")


@pytest.mark.slow
def test_the_instance_writes_during_the_job_and_at_its_end(rrun: Rrun, account: lab.Account, store: str) -> None:
    script = f"echo 1 >early; echo 1 >deleted; echo begun; {gate()}; rm deleted; echo 2 >late; echo warned >&2"
    run, machine = begin(rrun, account, *into(store), "--mirror", "1s", *sh(script))
    until(lambda: {"results/deleted", "logs/attempt-1.stdout"} <= stored(account, store, run).keys(), "a first copy")
    open_gate(machine.host)
    end(rrun, account)
    found = stored(account, store, run)
    assert found.pop("state")
    assert found.pop("launched")
    assert found == {
        "results/early": b"1\n",
        "results/late": b"2\n",
        "logs/attempt-1.stdout": b"begun\n",
        "logs/attempt-1.stderr": b"warned\n",
    }
    assert rrun.results() == {"early": b"1\n", "late": b"2\n"}
    writes = [call for call in account.calls if call.action == "PutObject" and "/records/" not in call.params["Key"]]
    assert {call.arn.rpartition("/")[2] for call in writes} == {"instance-worker"}


@pytest.mark.slow
def test_a_parked_run_is_read_from_the_store_under_the_least_policy(
    rrun: Rrun, account: lab.Account, store: str
) -> None:
    role = f"arn:aws:iam::{account.id}:role/worker"
    account.keys.policy = json.loads(rrun.run("iam-policy", "--store", store, "--instance-role", role).stdout)
    run, _ = park(rrun, account, *into(store), *JOB)
    logs = rrun.run("logs", run)
    assert logs.out == "begun\nended\n"
    assert "warned\n" in logs.err
    assert end(rrun, account, 3) == "begun\nended\n"
    assert rrun.results() == RESULTS
    assert "StartInstances" not in account.actions()


@pytest.mark.slow
def test_gc_ends_a_parked_instance_whose_results_are_stored(rrun: Rrun, account: lab.Account, store: str) -> None:
    run, _ = park(rrun, account, *into(store), *JOB)
    rrun.run("gc")
    assert account.billing() == []
    rrun.run("fetch", "--wait-cleanup", run, status=None)
    assert rrun.results() == RESULTS
    assert "StartInstances" not in account.actions()


@pytest.mark.slow
def test_a_store_that_is_not_complete_leaves_the_disk_to_be_collected(
    rrun: Rrun, account: lab.Account, store: str
) -> None:
    def only_results(call: lab.Call, proceed: lab.faults.Proceed) -> object:
        is_result = call.action == "PutObject" and "/results/" in call.params["Key"]
        return lab.faults.denial(call, "s3:PutObject").reply("s3") if is_result else None

    account.faults.append(only_results)
    _, machine = park(rrun, account, *into(store), *JOB)
    rrun.run("gc")
    assert machine.state == "stopped"
    end(rrun, account, 3)
    assert rrun.results() == RESULTS


@pytest.mark.slow
def test_a_spot_run_survives_the_laptop_and_is_read_with_no_ledger(
    rrun: Rrun, other_computer: Rrun, account: lab.Account, store: str
) -> None:
    run, machine = begin(rrun, account, *into(store), "--spot", "--hold", "1s", *JOB)
    rrun.die()
    open_gate(machine.host)
    machine.wait_for("terminated", timeout=PATIENCE)

    logs = other_computer.run("logs", run, "--store", store)
    assert (logs.out, logs.err) == ("begun\nended\n", "warned\n")
    other_computer.run("fetch", run, "--store", store, "--results", "here")
    assert files_in(other_computer.project / "here") == RESULTS
    assert_says(other_computer.run("fetch", "0123abcd", "--store", store, status=125).err, "0123abcd")

    assert end(rrun, account, 3) == "begun\nended\n"
    assert (rrun.results(), len(account.machines)) == (RESULTS, 1)


@pytest.mark.slow
def test_what_was_saved_at_the_notice_with_no_laptop_is_restored(rrun: Rrun, account: lab.Account, store: str) -> None:
    job = attempts("trap 'echo saved >state; echo told; exit' TERM", "cat state")
    run, machine = begin(rrun, account, *into(store), "--spot", *job)
    rrun.die()
    machine.reclaim(NOTICE_SECONDS)

    def is_complete() -> bool:
        keys = [call.params["Key"] for call in account.calls if (call.action, call.status) == ("PutObject", 200)]
        return f"my runs/{run}/results/state" in keys and keys[-1] == f"my runs/{run}/state"

    until(is_complete, "the last copy")
    machine.vanish()
    assert end(rrun, account) == "begun\ntold\nsaved\n"
    assert rrun.run("logs", run).out == "begun\ntold\nsaved\n"
    assert stored(account, store, run)["logs/attempt-2.stdout"] == b"saved\n"


@pytest.mark.slow
def test_a_store_that_cannot_be_written_stops_the_run_before_the_job(
    rrun: Rrun, account: lab.Account, bucket: str
) -> None:
    store = f"s3://{account.add_bucket()}/runs"
    result = rrun.run("launch", *into(store), "--wait-cleanup", "--", "echo", "ran", status=125)
    assert result.out == ""
    assert_says(result.err, store, "AccessDenied", "s3:PutObject")
    assert account.leftovers() == []


def test_on_ec2_it_needs_an_instance_profile_that_exists(rrun: Rrun, account: lab.Account) -> None:
    assert_says(refused(rrun, *BARE_EC2, "--store", "s3://b/p", "--", "true"), "--instance-profile")
    assert_says(refused(rrun, *BARE_EC2, "--store", "b/p", "--", "true"), "s3://")
    assert_only_read(account)
    assert_says(rrun.run("launch", *into("s3://b/p"), "--wait-cleanup", "--", "true", status=125).err, "worker")
    assert account.leftovers() == []


@pytest.mark.slow
def test_the_cli_is_installed_where_the_ami_lacks_it(rrun: Rrun, account: lab.Account) -> None:
    store, profile = f"s3://{account.add_bucket()}/runs", account.add_instance_profile("worker")
    account.add_aws_cli("/var/lib/snap/aws")
    install = "mkdir -p /snap/bin && ln -s /var/lib/snap/aws /snap/bin/aws"
    account.add_file("/usr/bin/snap", f'#!/bin/sh\ncase $* in "install"*aws-cli*) {install} ;; esac\n')
    rrun.run("launch", *BARE_EC2, "--instance-profile", profile.arn, "--store", store, *sh("echo x >model"))
    assert stored(account, store, rrun.show()["id"])["results/model"] == b"x\n"


@pytest.mark.slow
def test_a_host_of_ones_own_uses_its_own_cli_and_credentials(
    rrun: Rrun, account: lab.Account, ssh_host: lab.SshHost, store: str
) -> None:
    rrun.run("launch", "--store", store, "--wait-cleanup", *sh("echo x >model"))
    assert stored(account, store, rrun.show()["id"])["results/model"] == b"x\n"
    result = rrun.run("launch", "--on", f"ssh://{ssh_host.alias}", "--store", store, "--", "true", status=125)
    assert_says(result.err, "AWS CLI")
