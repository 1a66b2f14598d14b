"""Accounts that are not as a launch would like them, and ways to hold credentials."""

from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import BARE_EC2, assert_only_read, assert_says, launch_requests, plan, refused, sh

pytestmark = pytest.mark.account(kind="light")


def refused_early(rrun: Rrun, account: lab.Account, *options: str) -> str:
    message = refused(rrun, *BARE_EC2, *options, "--", "true")
    assert_only_read(account)
    return message


def test_without_a_default_vpc_a_subnet_is_needed(rrun: Rrun, account: lab.Account) -> None:
    account.remove_default_vpc()
    assert_says(refused_early(rrun, account), "us-east-1", "--subnet")
    subnet = account.add_subnet()
    before = account.leftovers()
    assert sh(rrun, "echo ran", *BARE_EC2, "--subnet", subnet).out == "ran\n"
    assert account.machines[0].launch.subnet_id == subnet
    assert account.leftovers() == before


def test_a_subnet_with_no_route_to_the_internet_is_refused(rrun: Rrun, account: lab.Account) -> None:
    subnet = account.add_subnet(routed=False)
    assert_says(refused_early(rrun, account, "--subnet", subnet), subnet, "no route to the internet")


@pytest.mark.slow
def test_ssh_that_never_answers_ends_at_the_boot_timeout(rrun: Rrun, account: lab.Account) -> None:
    result = sh(rrun, "true", *BARE_EC2, "--ssh-cidr", "192.0.2.1/32", "--boot-timeout", "3s", status=125)
    assert_says(result.err, "boot timeout", "port 22", "--ssh-cidr", "--ssh-user")
    assert account.leftovers() == []


def test_a_vcpu_limit_names_the_quota_and_tries_no_other_zone(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.error("RunInstances", "VcpuLimitExceeded", times=None))
    result = sh(rrun, "true", "--on", "g5.xlarge", "--wait-cleanup", status=125)
    assert_says(result.err, "Running On-Demand G and VT instances", "L-DB2E81BA", "us-east-1", "4 vCPUs")
    assert len(launch_requests(account)) == 1
    assert account.leftovers() == []


def test_no_capacity_moves_on_to_the_next_zone(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.error("RunInstances", "InsufficientInstanceCapacity", times=2))
    sh(rrun, "true", *BARE_EC2)
    subnets = [value for request in launch_requests(account) for key, value in request.items() if "SubnetId" in key]
    assert len(set(subnets)) == len(subnets) == 3
    assert [machine.launch.subnet_id for machine in account.machines] == subnets[2:]


def test_no_capacity_in_any_zone_ends_clean(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.error("RunInstances", "InsufficientInstanceCapacity", times=None))
    assert_says(sh(rrun, "true", *BARE_EC2, status=125).err, "no t3.micro to spare", "us-east-1")
    assert account.leftovers() == []
    assert rrun.show()["cost_usd"] == 0


def test_a_missing_permission_is_named(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("RunInstances"))
    assert_says(sh(rrun, "true", *BARE_EC2, status=125).err, "ec2:RunInstances")
    assert account.leftovers() == []


def test_an_ami_of_another_region_is_refused(rrun: Rrun, account: lab.Account) -> None:
    ami = account.image_id("ubuntu", "eu-west-1")
    assert_says(refused_early(rrun, account, "--ami", ami), ami, "us-east-1")


def test_an_ami_of_another_architecture_is_refused(rrun: Rrun, account: lab.Account) -> None:
    assert_says(refused_early(rrun, account, "--ami", account.image_id("ubuntu-arm64")), "arm64", "x86_64")


def test_the_newest_ami_of_the_right_owner_is_chosen(rrun: Rrun, account: lab.Account) -> None:
    account.settings.page_size = 2
    assert plan(rrun, "--on", "dl1.24xlarge")["instance"]["ami"] == account.image_id("habana-1.5")


@pytest.mark.parametrize(("instance_type", "ami"), [("g5.xlarge", "gpu"), ("t3.micro", "ubuntu")])
def test_without_ssm_the_ami_is_searched_for(rrun: Rrun, account: lab.Account, instance_type: str, ami: str) -> None:
    account.faults.append(lab.faults.deny("GetParameter"))
    assert plan(rrun, "--on", instance_type)["instance"]["ami"] == account.image_id(ami)


def test_the_vendor_is_not_read_from_the_types_name(rrun: Rrun, account: lab.Account) -> None:
    assert_says(refused(rrun, "--on", "g4ad.xlarge", "--", "true"), "AMD", "--ami")


def test_a_disk_smaller_than_the_ami_is_refused(rrun: Rrun, account: lab.Account) -> None:
    assert_says(refused_early(rrun, account, "--ami", account.image_id("large"), "--disk", "50G"), "50G", "150G")


def test_an_unknown_instance_type_gets_the_nearest_name(rrun: Rrun, account: lab.Account) -> None:
    assert_says(refused_early(rrun, account, "--on", "g5.xlrage"), "g5.xlrage", "g5.xlarge")


def test_without_the_price_the_run_goes_on_at_an_unknown_cost(rrun: Rrun, account: lab.Account) -> None:
    account.faults.append(lab.faults.deny("GetProducts"))
    assert_says(sh(rrun, "true", *BARE_EC2).err, "price unknown", "cost: unknown")
    assert rrun.show()["cost_usd"] is None


def forget_keys(rrun: Rrun) -> None:
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        del rrun.env[name]


def write_aws_file(rrun: Rrun, name: str, text: str) -> None:
    file = Path(rrun.env["HOME"], ".aws", name)
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)


def test_a_named_profile_gives_keys_and_region_and_wins_over_variables(rrun: Rrun, account: lab.Account) -> None:
    keys = account.add_user("colleague")
    lines = f"[work]\r\naws_access_key_id = {keys.access_key}\r\naws_secret_access_key={keys.secret_key}\r\n"
    write_aws_file(rrun, "credentials", lines)
    write_aws_file(rrun, "config", "[profile work]\nregion = eu-west-1\n")
    del rrun.env["AWS_DEFAULT_REGION"]
    assert_says(refused_early(rrun, account, "--profile", "wrok"), "wrok", "work")
    sh(rrun, "true", *BARE_EC2, "--profile", "work")
    assert {call.arn for call in account.calls} == {keys.arn}
    assert account.machines[0].launch.region == "eu-west-1"
    assert account.leftovers() == []


def test_a_credential_process_gives_temporary_keys(rrun: Rrun, account: lab.Account) -> None:
    keys = account.temporary_keys(3600, "role")
    answer = rrun.write("../my keys.json", keys.process_output())
    write_aws_file(rrun, "config", f'[profile sso]\nregion = us-east-1\ncredential_process = cat "{answer}"\n')
    forget_keys(rrun)
    rrun.env["AWS_PROFILE"] = "sso"
    sh(rrun, "true", *BARE_EC2, "--region", "us-west-2")
    assert {call.arn for call in account.calls} == {keys.arn}
    assert account.machines[0].launch.region == "us-west-2"


def test_missing_credentials_and_a_missing_region_each_say_what_to_do(rrun: Rrun, account: lab.Account) -> None:
    forget_keys(rrun)
    assert_says(refused_early(rrun, account, "--region", "us-east-1"), "credentials", "aws configure")
    rrun.env |= account.keys.env
    assert_says(refused_early(rrun, account), "--region")


def test_a_wrong_secret_key_is_explained_and_not_shown(rrun: Rrun, account: lab.Account) -> None:
    rrun.env["AWS_SECRET_ACCESS_KEY"] = "mistyped-secret"
    message = refused_early(rrun, account)
    assert "SignatureDoesNotMatch" in message
    assert "mistyped-secret" not in message
