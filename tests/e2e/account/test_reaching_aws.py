"""Proxies, certificates, partitions, clocks and logins. AWS's own host names exist only behind the lab's proxy."""

from collections.abc import Iterator

import botocore.session
import pytest

import lab
from e2e.account.helpers import BARE, SSO, calls_of, forget, only_programs, sso_login, write_home
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, plan, refused
from e2e.promises.support import MODEL, TRAINING, begin, on, open_gate
from lab.proxy import Proxy

pytestmark = pytest.mark.account(kind="light")

SMALL = ("--on", "t3.micro")
SUFFIXES = {"us-east-1": "amazonaws.com", "us-gov-west-1": "amazonaws.com", "cn-north-1": "amazonaws.com.cn"}
HOSTS = [f"{name}.{region}.{end}" for region, end in SUFFIXES.items() for name in ("ec2", "sts", "ssm", "api.pricing")]


@pytest.fixture
def proxy(rrun: Rrun, account: lab.Account) -> Iterator[Proxy]:
    with account.proxy(HOSTS) as server:
        rrun.env |= {"HTTPS_PROXY": server.url, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}
        yield server


@pytest.mark.parametrize("region", SUFFIXES)
def test_each_partition_is_called_where_botocore_would(
    rrun: Rrun, account: lab.Account, proxy: Proxy, region: str
) -> None:
    rrun.env["AWS_CA_BUNDLE"] = str(proxy.ca_bundle)
    instance = plan(rrun, *SMALL, "--region", region)["instance"]
    assert (instance["region"], instance["ami"]) == (region, account.image_id("ubuntu", region))
    services = {"ec2", "sts", "ssm", *(["pricing"] if region == "us-east-1" else [])}
    session = botocore.session.Session()
    clients = (
        session.create_client(service, region, aws_access_key_id="", aws_secret_access_key="") for service in services
    )
    assert {f"https://{call.address}" for call in account.calls} == {client.meta.endpoint_url for client in clients}
    assert {f"{call.address}:443" for call in account.calls} == set(proxy.hosts)


def test_a_certificate_is_trusted_only_through_the_bundle(rrun: Rrun, account: lab.Account, proxy: Proxy) -> None:
    assert_says(refused(rrun, *SMALL, "--", "true"), "certificate", "AWS_CA_BUNDLE")
    assert account.calls == []
    write_home(rrun, ".aws/config", f"[default]\nca_bundle = {proxy.ca_bundle}\n")
    assert plan(rrun, *SMALL)["instance"]["type"] == "t3.micro"


def test_the_address_for_ssh_is_not_looked_up_through_the_proxy(rrun: Rrun, account: lab.Account) -> None:
    with account.proxy(["unused.lab"]) as proxy:
        rrun.env["http_proxy"] = proxy.url
        rrun.env["AWS_ENDPOINT_URL"] = "http://unused.lab"
        assert rrun.run("launch", *SMALL, *BARE, "--", "echo", "ran").out == "ran\n"
    assert {call.address for call in account.calls} == {"unused.lab"}


def test_each_service_has_a_variable_for_its_endpoint(rrun: Rrun, account: lab.Account) -> None:
    ids = {"ec2": "EC2", "sts": "STS", "ssm": "SSM", "pricing": "PRICING", "servicequotas": "SERVICE_QUOTAS"}
    rrun.env |= {f"AWS_ENDPOINT_URL_{id_}": f"{account.env['AWS_ENDPOINT_URL']}/{name}" for name, id_ in ids.items()}
    rrun.run("doctor", *SMALL)
    assert {(call.service, call.address.partition("/")[2]) for call in account.calls} == {(name, name) for name in ids}


@pytest.mark.parametrize(("offset", "word"), [(3600, "behind"), (-3600, "ahead")])
def test_a_wrong_clock_is_named(rrun: Rrun, account: lab.Account, offset: int, word: str) -> None:
    account.settings.clock_offset_seconds = offset
    assert_says(refused(rrun, *SMALL, "--", "true"), "clock", word)


@pytest.fixture
def sso_user(rrun: Rrun, account: lab.Account) -> Rrun:
    forget(rrun)
    write_home(rrun, ".aws/config", "[profile work]\n" + SSO)
    rrun.env["AWS_PROFILE"] = "work"
    sso_login(rrun)
    return rrun


def test_an_expired_login_says_how_to_renew_it(sso_user: Rrun) -> None:
    sso_login(sso_user, expired=True)
    assert_says(refused(sso_user, *SMALL, "--", "true"), "expired", "aws sso login --profile work")


def test_a_login_needs_version_2_of_the_cli(sso_user: Rrun) -> None:
    folder = only_programs(sso_user)
    assert_says(refused(sso_user, *SMALL, "--", "true"), "AWS CLI version 2")
    (folder / "aws").write_text("#!/bin/sh\necho 'aws: error: argument subcommand: Invalid choice' >&2\nexit 2\n")
    (folder / "aws").chmod(0o755)
    assert_says(refused(sso_user, *SMALL, "--", "true"), "AWS CLI version 2")


@pytest.mark.slow
def test_a_login_that_is_renewed_during_a_run_serves_the_next_call(sso_user: Rrun, account: lab.Account) -> None:
    run, machine = begin(sso_user, account, *on(), *TRAINING)
    account.expire_temporary_keys()
    sso_login(sso_user)
    open_gate(machine.host)
    sso_user.run("wait", "--wait-cleanup", run)
    assert sso_user.results() == MODEL
    assert calls_of(account, "TerminateInstances")[-1].arn.endswith("/sso")
    assert account.leftovers() == []
