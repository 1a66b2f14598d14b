"""rrun setup aws, and --store auto."""

import json

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says
from e2e.promises.support import MODEL, TRAINING, begin, on, open_gate, sh
from lab import faults

pytestmark = pytest.mark.account(kind="light")
ROLES = ["rrun-controller", "rrun-worker"]


def roles_in(account: lab.Account) -> list[str]:
    return sorted(role["RoleName"] for role in account.boto("iam").list_roles()["Roles"])


def test_it_asks_first_and_can_be_repeated_and_undone(rrun: Rrun, account: lab.Account) -> None:
    bucket, s3 = f"rrun-{account.id}", account.boto("s3")
    unasked = rrun.run("setup", "aws", status=125)
    assert_says(unasked.out + unasked.err, *ROLES, bucket, "30 days", "--yes")
    assert account.actions() == ["GetCallerIdentity"]
    assert_says(rrun.run("launch", *on(), "--controller", "ec2", *sh("true"), status=125).err, "rrun setup aws")

    rrun.run("setup", "aws", "--yes", "--expire", "7d")
    rrun.run("setup", "aws", "--yes")
    assert roles_in(account) == ROLES
    assert all(s3.get_public_access_block(Bucket=bucket)["PublicAccessBlockConfiguration"].values())
    assert [rule["Expiration"] for rule in s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]] == [
        {"Days": 7}
    ]

    template = json.loads(rrun.run("setup", "aws", "--template").out)["Resources"]
    for role, title in zip(ROLES, ("ControllerRole", "WorkerRole"), strict=True):
        (policy,) = template[title]["Properties"]["Policies"]
        made = account.boto("iam").get_role_policy(RoleName=role, PolicyName="rrun")["PolicyDocument"]
        assert filled_in(policy["PolicyDocument"], account.id) == made

    rrun.run("setup", "aws", "--remove", "--yes")
    assert (roles_in(account), s3.list_buckets()["Buckets"]) == ([], [])


def filled_in(value: object, account_id: str) -> object:
    """As CloudFormation does."""
    if isinstance(value, dict) and "Fn::Sub" in value:
        return value["Fn::Sub"].replace("${AWS::Partition}", "aws").replace("${AWS::AccountId}", account_id)
    if isinstance(value, dict):
        return {key: filled_in(part, account_id) for key, part in value.items()}
    return [filled_in(part, account_id) for part in value] if isinstance(value, list) else value


def test_a_user_who_may_not_make_roles_is_told_of_the_template(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(faults.error("CreateRole", "AccessDenied"))
    assert_says(rrun.run("setup", "aws", "--yes", status=125).err, "rrun setup aws --template")


@pytest.mark.usefixtures("set_up")
def test_store_auto_saves_a_spot_job_and_outlasts_the_removal(rrun: Rrun, account: lab.Account) -> None:
    account.add_aws_cli()
    account.keys.policy = json.loads(rrun.run("iam-policy").out)
    run, machine = begin(rrun, account, *on(), "--spot", "--store", "auto", "--hold", "1s", *TRAINING)
    account.keys.policy, policy = None, account.keys.policy
    assert_says(rrun.run("setup", "aws", "--remove", "--yes", status=125).err, machine.id, "still has one of the roles")
    account.keys.policy = policy
    with pytest.raises(Exception, match="UnauthorizedOperation"):
        account.boto("ec2", keys=machine.launch.profile.keys_for(machine.id)).describe_instances()
    rrun.die()
    open_gate(machine.host)
    machine.wait_for("terminated", timeout=120)
    assert rrun.json("fetch", run, "--wait-cleanup")["state"] == "succeeded"
    assert rrun.results() == MODEL

    account.keys.policy = None
    assert_says(rrun.run("setup", "aws", "--remove", "--yes").out, "holds results, so it stays")
    assert account.objects(f"rrun-{account.id}", f"{run}/results/") == MODEL
