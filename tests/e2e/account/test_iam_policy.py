"""`rrun iam-policy` allows no more than it must. That it allows enough is checked as each lab account closes."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, assert_says, sh
from lab import audit
from lab.aws.models import SERVICES
from lab.aws.policy import Need, Policy, allows
from lab.aws.wire import service_model
from lab.by_hand import Instance

pytestmark = pytest.mark.account(kind="light")


def policy(rrun: Rrun, *options: str) -> Policy:
    return json.loads(rrun.run("iam-policy", *options).stdout)


def test_it_serves_a_run_and_leaves_other_instances_alone(rrun: Rrun, account: lab.Account) -> None:
    stranger = Instance(account)
    account.keys.policy = policy(rrun)
    assert sh(rrun, "echo ran", *BARE_EC2).out == "ran\n"
    ec2, tags = account.boto("ec2"), [{"Key": "rrun:owner", "Value": "me"}]
    forbidden = [
        lambda: ec2.terminate_instances(InstanceIds=[stranger.id]),
        lambda: ec2.create_tags(Resources=[stranger.id], Tags=tags),
        lambda: ec2.delete_security_group(GroupId=stranger.group_id),
        lambda: ec2.describe_instance_attribute(InstanceId=stranger.id, Attribute="userData"),
        lambda: ec2.run_instances(ImageId=account.image_id("ubuntu"), MinCount=1, MaxCount=1),
    ]
    for call in forbidden:
        with pytest.raises(ClientError, match="UnauthorizedOperation"):
            call()


def test_every_action_exists_and_none_is_a_wildcard(rrun: Rrun) -> None:
    document = policy(rrun, "--instance-role", "arn:aws:iam::123456789012:role/r", "--store", "s3://b/p")
    assert document["Version"] == "2012-10-17"
    assert len(json.dumps(document, separators=(",", ":"))) <= 6144, "the limit of a managed policy"
    for action in (action for statement in document["Statement"] for action in statement["Action"]):
        service, name = action.split(":")
        assert name.isalpha()
        if service in SERVICES and name not in ("OpenTunnel", "PassRole"):  # which are no calls of an API
            assert name in service_model(SERVICES[service]).operation_names


def test_a_role_and_a_store_are_allowed_only_when_named(rrun: Rrun) -> None:
    role, to_ec2 = "arn:aws:iam::123456789012:role/trainer", {"iam:PassedToService": ["ec2.amazonaws.com"]}
    wanted = [Need("iam:PassRole", role, to_ec2), Need("s3:GetObject", "arn:aws:s3:::data/runs/1/state")]
    others = [
        Need("iam:PassRole", role + "-admin", to_ec2),
        Need("s3:GetObject", "arn:aws:s3:::data/runs-of-others/1"),
        Need("s3:DeleteObject", "arn:aws:s3:::data/runs/1/state"),
    ]
    assert not any(allows(policy(rrun), need) for need in wanted)
    wider = policy(rrun, "--instance-role", role, "--store", "s3://data/runs/")
    assert [allows(wider, need) for need in wanted + others] == [True, True, False, False, False]


@pytest.mark.parametrize(("region", "partition"), [("us-gov-west-1", "aws-us-gov"), ("cn-north-1", "aws-cn")])
def test_the_region_gives_the_partition(rrun: Rrun, region: str, partition: str) -> None:
    statements = policy(rrun, "--region", region)["Statement"]
    assert {arn.split(":")[1] for each in statements for arn in each["Resource"] if arn != "*"} == {partition}


def test_the_audit_finds_a_missing_action_and_an_unmet_condition(rrun: Rrun, account: lab.Account) -> None:
    sh(rrun, "true", *BARE_EC2)
    narrow = json.loads(json.dumps(policy(rrun)).replace("aws:ResourceTag/rrun:owner", "aws:ResourceTag/other"))
    for statement in narrow["Statement"]:
        statement["Action"] = [action for action in statement["Action"] if action != "ec2:DescribeSubnets"]
    assert audit.findings(account.calls) == []
    account.policy_for = lambda *_: narrow
    with pytest.raises(audit.AuditError) as caught:
        account.close()
    assert_says(str(caught.value), "DescribeSubnets is not allowed", "TerminateInstances is not allowed")
    assert "RunInstances is not allowed" not in str(caught.value)


def send_as_rrun(account: lab.Account, service: str, body: str, headers: dict[str, str]) -> None:
    request = AWSRequest("POST", account.env["AWS_ENDPOINT_URL"] + "/", headers | {"User-Agent": "rrun"}, body)
    SigV4Auth(Credentials(account.keys.access_key, account.keys.secret_key), service, "us-east-1").add_auth(request)
    with pytest.raises(HTTPError):
        urlopen(Request(request.url, body.encode(), dict(request.headers)))


def test_the_audit_finds_what_the_models_forbid(account: lab.Account) -> None:
    form = "Action=RunInstances&Version=2016-11-14&MinCount=one&EbsOptimized=yes&Colour=red&SecurityGroupId.2=sg-1"
    form += "&InstanceMarketOptions.MarketType=cheap"
    send_as_rrun(account, "ec2", form, {"Content-Type": "application/x-www-form-urlencoded"})
    headers = {"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": "Pricing.GetProducts"}
    send_as_rrun(account, "pricing", '{"MaxResults": 101, "Filters": [{"Type": "TERM_MATCH", "Field": 1}]}', headers)
    with pytest.raises(audit.AuditError) as caught:
        account.close()
    assert_says(
        str(caught.value),
        *("Version is 2016-11-14", "MinCount is no integer", "EbsOptimized is no boolean", "unknown parameter Colour"),
        *("SecurityGroupId is not numbered from 1", "MarketType is 'cheap'", '"MaxCount"', "X-Amz-Target is Pricing"),
        *("MaxResults is above", "Invalid type for parameter Filters[0].Field", '"ServiceCode"', '"Value"'),
    )
