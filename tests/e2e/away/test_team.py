"""Colleagues in one account, who share a store."""

import json

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import TRAINING, begin, on, sh, until, use_keys

pytestmark = [pytest.mark.account(kind="light"), pytest.mark.usefixtures("set_up")]
STORE = ("--store", "auto")


@pytest.fixture
def colleague(other: Rrun, account: lab.Account) -> Rrun:
    account.add_aws_cli()
    use_keys(other, account.add_user("colleague"))
    return other


def test_they_see_each_others_runs_and_bills(rrun: Rrun, account: lab.Account, colleague: Rrun) -> None:
    job = sh("""echo said {n}; echo '{"loss": {n}}' >metrics.jsonl""")
    rrun.run("launch", *on(), *STORE, "--env", "PRIVATE=hunter2", "--matrix", "n=1,2", "--wait-cleanup", *job)
    sweep = rrun.show()
    running, _ = begin(colleague, account, *on(), *STORE, *TRAINING)
    bucket = f"rrun-{account.id}"
    account.boto("s3").put_object(Bucket=bucket, Key="records/junk", Body=b"not a record")
    until(lambda: running in account.objects(bucket, "records/"), "its record")

    listed = [(run["id"], run["state"], run["owner"].rpartition("/")[2]) for run in colleague.json("ls", *STORE)]
    assert listed == [(sweep["id"], "succeeded", "tester"), (running, "running", "colleague")]
    assert_says(rrun.run("ls", *STORE).out, "OWNER", "colleague")
    costs = {row["key"]: row["total_usd"] for row in colleague.json("cost", *STORE, "--by", "owner")}
    assert costs[account.keys.arn] == pytest.approx(sweep["cost_usd"], abs=1e-4)
    assert len(costs) == 2
    report = colleague.json("report", sweep["id"], *STORE)
    assert [trial["metrics"] for trial in report["parts"]] == [[{"name": "loss", "value": n}] for n in (1, 2)]
    assert_says(colleague.run("fetch", sweep["id"], *STORE, status=125).err, *(each["id"] for each in sweep["trials"]))
    assert [run["id"] for run in colleague.json("ls")] == [running]
    assert not any(b"hunter2" in content for content in account.objects(bucket).values())


def test_seeing_gives_no_way_in(rrun: Rrun, account: lab.Account, colleague: Rrun) -> None:
    run, machine = begin(rrun, account, *on(), *STORE, "--mirror", "1s", *TRAINING)
    assert colleague.json("machines") == []
    assert [(each["run"], each["owner"]) for each in colleague.json("machines", "--all-owners")] == [
        (run, account.keys.arn)
    ]
    for words in (("exec", run, "--", "true"), ("cancel", run), ("down", machine.id), ("fetch", run)):
        colleague.run(*words, status=125)
    assert "SendSSHPublicKey" not in account.actions()

    # rrun's own restraint is no barrier, but this policy is.
    keys = account.add_user("colleague")
    keys.policy = json.loads(rrun.run("iam-policy", "--owner", keys.arn).out)
    with pytest.raises(Exception, match="AccessDenied"):
        account.boto("ec2-instance-connect", keys=keys).send_ssh_public_key(
            InstanceId=machine.id, InstanceOSUser="ubuntu", SSHPublicKey=machine.launch.tags["rrun:host-key"]
        )

    until(lambda: f"{run}/state" in account.objects(f"rrun-{account.id}"), "its first pass")
    fetch = colleague.run("fetch", run, *STORE, "--json")
    assert json.loads(fetch.out)["state"] == "running"
    assert_says(fetch.err, "still running")
    assert machine.state == "running"
