"""Shows with boto3 and ssh that the lab has AWS's markets, limits and roles."""

import json

import pytest

from lab import Account, SshHost, registry
from lab.by_hand import Instance
from lab.test_lab import described, refused, request

pytestmark = pytest.mark.account(kind="light")

SPOT = {"InstanceMarketOptions": {"MarketType": "spot"}}
NOTICE = """url=$AWS_EC2_METADATA_SERVICE_ENDPOINT/latest
token=$(curl -sf -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' $url/api/token)
curl -s -H "X-aws-ec2-metadata-token: $token" $url/meta-data/spot/instance-action"""


@pytest.mark.account(price_factors={"spot us-east-1a": 2})
def test_a_spot_instance_cannot_stop_gets_a_notice_and_bills_at_its_zones_price(account: Account) -> None:
    instance = Instance(account, **SPOT, Placement={"AvailabilityZone": "us-east-1a"})
    instance.wait_for_ssh()
    with refused("UnsupportedOperation"):
        account.boto("ec2").stop_instances(InstanceIds=[instance.id])
    assert instance.output(NOTICE) == ""
    instance.machine.reclaim(120)
    assert json.loads(instance.output(NOTICE))["action"] == "terminate"
    instance.machine.vanish()
    assert described(account, instance)["StateReason"]["Code"] == "Server.SpotInstanceTermination"
    hours = max(60, instance.machine.billed_seconds()) / 3600
    assert account.meter().compute_usd == pytest.approx(0.0104 * 0.6 * hours)
    assert account.meter().spot_savings_usd == pytest.approx(0.0104 * 0.4 * hours)


@pytest.mark.account(quotas={"L-1216C47A us-east-1": 3}, capacity={"spot t3.micro": 0})
def test_quotas_count_vcpus_by_market_and_capacity_goes_by_words(account: Account) -> None:
    ec2 = account.boto("ec2")
    ec2.run_instances(**request(account))
    with refused("VcpuLimitExceeded"):
        ec2.run_instances(**request(account))
    with refused("InsufficientInstanceCapacity"):
        ec2.run_instances(**request(account, **SPOT))
    ec2.run_instances(**request(account, **SPOT, InstanceType="t3.small"))
    quota = account.boto("service-quotas").get_service_quota(ServiceCode="ec2", QuotaCode="L-1216C47A")
    assert quota["Quota"]["Value"] == 3


def test_instances_volumes_and_groups_can_be_tagged_again(account: Account) -> None:
    ec2, instance = account.boto("ec2"), Instance(account)
    (volume,), tags = instance.machine.launch.volumes, [{"Key": "run", "Value": "second"}]
    with refused("InvalidVolume.NotFound"):
        ec2.create_tags(Resources=[instance.id, "vol-0123456789abcdef0"], Tags=tags)
    assert instance.machine.launch.tags == {}
    ec2.create_tags(Resources=[instance.id, volume.id, instance.group_id], Tags=tags)
    assert instance.machine.launch.tags == volume.tags == {"run": "second"}
    found = ec2.describe_security_groups(Filters=[{"Name": "tag:run", "Values": ["second"]}])
    assert [group["GroupId"] for group in found["SecurityGroups"]] == [instance.group_id]


@pytest.mark.slow
def test_an_instance_writes_to_s3_as_far_as_its_role_may(account: Account) -> None:
    bucket = account.add_bucket()
    rule = {"Effect": "Allow", "Action": "s3:PutObject", "Resource": f"arn:aws:s3:::{bucket}/open/*"}
    account.add_instance_profile("writer", {"Statement": [rule]})
    account.add_aws_cli()
    instance = Instance(account, IamInstanceProfile={"Name": "writer"})
    instance.wait_for_ssh()
    instance.output(f"head -c 9000000 /dev/zero >big; aws s3 cp big 's3://{bucket}/open/in parts'")
    assert "AccessDenied" in instance.ssh(f"echo x | aws s3 cp - s3://{bucket}/closed").stderr
    assert account.objects(bucket) == {"open/in parts": bytes(9_000_000)}


@pytest.mark.slow
def test_registries_check_passwords(sealed_lab: None) -> None:
    def pull(server: str, image: str, password: str) -> bool:
        own.host.write("/tmp/password", password)
        script = f"docker login -u ada --password-stdin {server} </tmp/password; docker pull {image}"
        return own.ssh(f"export DOCKER_CONFIG=$(mktemp -d); {script}").returncode == 0

    with SshHost() as own:
        assert not pull("login.lab", "login.lab/app", "wrong")
        assert pull("login.lab", "login.lab/app", registry.add_login(registry.WITH_LOGIN, "ada"))
        assert not pull("", "members/app", "wrong")
        assert pull("", "members/app", registry.add_login(registry.HUB, "ada"))
