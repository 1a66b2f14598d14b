"""For each way to configure AWS, rrun and botocore call as the same identity, in the same region, at the same URL."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import botocore.session
import pytest
from botocore.configprovider import ConfigChainFactory
from botocore.credentials import SSOProvider
from botocore.exceptions import BotoCoreError, ClientError

import lab
from e2e.account.helpers import SSO, forget, sso_login, write_home
from e2e.harness import Rrun
from lab import paths
from lab.aws.endpoint import TOKEN


@dataclass
class Case:
    """`{ann}` stands for the lines with Ann's keys, `{url}` for the lab, and `{home}` for the home folder."""

    who: str | None  # None: there is no way to call
    config: str = ""
    credentials: str = ""
    env: dict[str, str | None] = field(default_factory=dict)
    keys_in_env: str = ""
    profile: str | None = None
    region_flag: str | None = None
    region: str = "us-east-1"
    path: str = ""


def where(region: str, config: str = "", credentials: str = "", **more: object) -> Case:
    more["env"] = {"AWS_DEFAULT_REGION": None, **more.get("env", {})}
    return Case("ann", config, credentials, keys_in_env="ann", region=region, **more)


def sent_to(path: str, config: str = "", **env: str) -> Case:
    return Case("ann", config, env={"AWS_ENDPOINT_URL": None, **env}, keys_in_env="ann", path=path)


BOTH = "[default]\n{ann}[work]\n{bob}"
PROCESS = 'credential_process = cat "{home}/temporary keys.json"\n'
ROLE = "role_arn = arn:aws:iam::123456789012:role/trainer\n"
SERVICES = "[default]\nendpoint_url = {url}/profile\nservices = mine\n[services mine]\n"
STS_SECTION = SERVICES + "ec2 =\n  endpoint_url = {url}/ec2\nsts =\n  endpoint_url = {url}/section\n"
CASES = {
    "nothing": Case(None),
    "variables": Case("ann", keys_in_env="ann"),
    "variables with a token": Case("temporary", keys_in_env="temporary"),
    "half of the variables": Case(None, credentials=BOTH, env={"AWS_ACCESS_KEY_ID": "AKIAHALF"}),
    "empty variables": Case("ann", credentials=BOTH, env={"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}),
    "variables over AWS_PROFILE": Case("cat", credentials=BOTH, keys_in_env="cat", env={"AWS_PROFILE": "work"}),
    "--profile over variables": Case("bob", credentials=BOTH, keys_in_env="cat", profile="work"),
    "--profile default over variables": Case("ann", credentials=BOTH, keys_in_env="cat", profile="default"),
    "--profile over AWS_PROFILE": Case("ann", credentials=BOTH, env={"AWS_PROFILE": "work"}, profile="default"),
    "AWS_PROFILE": Case("bob", credentials=BOTH, env={"AWS_PROFILE": "work"}),
    "AWS_DEFAULT_PROFILE": Case("bob", "", BOTH, {"AWS_PROFILE": "default", "AWS_DEFAULT_PROFILE": "work"}),
    "an unknown profile": Case(None, credentials=BOTH, profile="play"),
    "credentials over config": Case("ann", "[default]\n{bob}", BOTH),
    "keys in config": Case("bob", "[profile work]\n{bob}", profile="work"),
    "a bare section in config": Case(None, "[work]\n{bob}", profile="work"),
    "a profile section in credentials": Case(None, credentials="[profile work]\n{bob}", profile="work"),
    "default is not inherited": Case(None, "[default]\n{ann}[profile work]\noutput = json\n", profile="work"),
    "the later default": Case("bob", "[default]\n{ann}[profile default]\n{bob}"),
    "a quoted name": Case("bob", '[profile "my work"]\n{bob}', profile="my work"),
    "a name in single quotes": Case("bob", "[profile 'my work']\n{bob}", profile="my work"),
    "a space without quotes": Case(None, "[profile my work]\n{bob}", profile="my work"),
    "an open quote elsewhere": Case("ann", '[profile "x]\n{bob}[default]\n{ann}'),
    "spaces around default": Case("ann", "[default]\n{ann}[ default ]\n{bob}"),
    "a title in credentials is not split": Case("ann", credentials="[default]\n{ann}[profile default]\n{bob}"),
    "DEFAULT is inherited": Case("bob", "[profile work]\noutput = json\n[DEFAULT]\n{bob}", profile="work"),
    "no-break spaces": Case("ann", "[default]\naws_access_key_id\xa0=\xa0{id}\naws_secret_access_key={key}\xa0"),
    "a variable in a path": Case("cat", env={"AWS_CONFIG_FILE": "$HOME/other"}),
    "a folder for a file": Case("ann", credentials=BOTH, env={"AWS_CONFIG_FILE": "{home}"}),
    "the older name of the token": Case(None, keys_in_env="temporary", env={"AWS_SECURITY_TOKEN": "stale"}),
    "a token in a file": Case("temporary", credentials="[default]\n{temporary}"),
    "odd syntax": Case(
        "ann", "; a\r\n[default]\r\n# b\r\n\r\nAWS_ACCESS_KEY_ID:{id}\r\naws_secret_access_key  =\t{key} "
    ),
    "quotes stay": Case(None, '[default]\naws_access_key_id = {id}\naws_secret_access_key = "{key}"\n'),
    "keys in a nested block": Case("ann", "[default]\n{ann}s3 =\n  aws_access_key_id = AKIANESTED\n"),
    "other files": Case("cat", "", BOTH, {"AWS_SHARED_CREDENTIALS_FILE": "~/none", "AWS_CONFIG_FILE": "~/other"}),
    "a process": Case("temporary", "[default]\n" + PROCESS),
    "a process over keys in config": Case("temporary", "[default]\n{ann}" + PROCESS),
    "credentials over a process": Case("ann", "[default]\n" + PROCESS, BOTH),
    "a process has no shell": Case(None, '[default]\ncredential_process = cat "$HOME/temporary keys.json"\n'),
    "a failing process": Case(None, "[default]\n{ann}credential_process = false\n"),
    "a role over its own keys": Case("trainer", f"[profile work]\n{ROLE}source_profile = work\n", BOTH, profile="work"),
    "a role from variables": Case(
        "trainer", f"[profile it]\n{ROLE}credential_source = Environment\n", keys_in_env="ann", profile="it"
    ),
    "sso over keys": Case("sso", "[profile work]\n" + SSO, BOTH, env={"AWS_PROFILE": "work"}),
    "web identity over keys": Case(
        "ci", "", BOTH, {"AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/ci", "AWS_WEB_IDENTITY_TOKEN_FILE": "{home}/t"}
    ),
    "no region": Case(None, keys_in_env="ann", env={"AWS_DEFAULT_REGION": None}),
    "the region of config": where("eu-west-1", "[default]\nregion = eu-west-1\ns3 =\n  region = us-east-2\n"),
    "the region of credentials": where("us-west-2", "[default]\nregion = eu-west-1\n", "[default]\nregion=us-west-2\n"),
    "the region of AWS_PROFILE": where("us-east-2", "[profile x]\nregion = us-east-2\n", env={"AWS_PROFILE": "x"}),
    "AWS_DEFAULT_REGION": where(
        "us-east-2", "[default]\nregion = eu-west-1\n", env={"AWS_DEFAULT_REGION": "us-east-2"}
    ),
    "AWS_REGION": where("us-west-2", env={"AWS_DEFAULT_REGION": "us-east-2", "AWS_REGION": "us-west-2"}),
    "--region": where("eu-west-1", env={"AWS_REGION": "us-west-2"}, region_flag="eu-west-1"),
    "the endpoint of a profile": sent_to("/profile", SERVICES + "s3 =\n  endpoint_url = {url}/s3\n"),
    "the endpoint of a services section": sent_to("/section", STS_SECTION),
    "AWS_ENDPOINT_URL": sent_to("/all", STS_SECTION, AWS_ENDPOINT_URL="{url}/all"),
    "AWS_ENDPOINT_URL_STS": sent_to("/sts", AWS_ENDPOINT_URL="{url}/all", AWS_ENDPOINT_URL_STS="{url}/sts/"),
}


@pytest.fixture(scope="module")
def shared_account(sealed_lab: None) -> Iterator[lab.Account]:
    with lab.account() as account:
        yield account


def configure(rrun: Rrun, account: lab.Account, case: Case) -> None:
    users = {name: account.add_user(name) for name in ("ann", "bob", "cat")}
    users["temporary"] = account.temporary_keys(3600, "temporary")
    rrun.env |= account.env | {"HOME": rrun.env["HOME"]}
    words = {name: "".join(f"{k.lower()} = {v}\n" for k, v in keys.env.items()) for name, keys in users.items()}
    words |= {"url": account.env["AWS_ENDPOINT_URL"], "home": rrun.env["HOME"]}
    words |= {"id": users["ann"].access_key, "key": users["ann"].secret_key}
    files = {".aws/config": case.config, ".aws/credentials": case.credentials, "other": "[default]\n{cat}", "t": TOKEN}
    for name, text in files.items():
        write_home(rrun, name, text.format(**words))
    write_home(rrun, "temporary keys.json", users["temporary"].process_output())
    sso_login(rrun)
    forget(rrun)
    rrun.env |= users[case.keys_in_env].env if case.keys_in_env else {}
    rrun.env |= {name: value and value.format(**words) for name, value in case.env.items()}
    rrun.env = {name: value for name, value in rrun.env.items() if value is not None}


@functools.cache
def loader() -> object:
    return botocore.session.Session().get_component("data_loader")


def ask_with_botocore(env: dict[str, str], case: Case) -> None:
    with (
        mock.patch.dict(os.environ, {**env, paths.SCRATCH_VARIABLE: str(paths.scratch())}, clear=True),
        mock.patch.object(SSOProvider, "_SSO_TOKEN_CACHE_DIR", str(Path(env["HOME"], ".aws/sso/cache"))),
        contextlib.suppress(BotoCoreError, ClientError),
    ):
        session = botocore.session.Session(profile=case.profile)
        session.register_component("data_loader", loader())
        # The one difference of the AWS CLI version 2 from botocore: it reads AWS_REGION too.
        chain = ConfigChainFactory(session).create_config_chain(
            "region", ["AWS_REGION", "AWS_DEFAULT_REGION"], "region"
        )
        session.get_component("config_store").set_config_provider("region", chain)
        if region := case.region_flag or session.get_config_variable("region"):
            session.create_client("sts", region).get_caller_identity()


def identities(calls: list[lab.Call]) -> set[tuple[str, str, str]]:
    """Who asked for their identity with success, in which region, and at which path."""
    answered = (call for call in calls if (call.action, call.status) == ("GetCallerIdentity", 200))
    return {(call.arn.rpartition("/")[2], call.region, "".join(call.address.partition("/")[1:])) for call in answered}


@pytest.mark.parametrize("name", CASES)
def test_both_resolve_the_same(rrun: Rrun, shared_account: lab.Account, name: str) -> None:
    case, calls = CASES[name], shared_account.calls
    configure(rrun, shared_account, case)
    expected = {(case.who, case.region, case.path)} if case.who else set()
    before = len(calls)
    ask_with_botocore(rrun.env, case)
    assert identities(calls[before:]) == expected, "botocore"

    before, flags = len(calls), {"--profile": case.profile, "--region": case.region_flag}
    options = [word for flag, value in flags.items() if value for word in (flag, value)]
    rrun.run("launch", "--dry-run", "--on", "t3.micro", *options, "--", "true", status=0 if case.who else 125)
    assert identities(calls[before:]) == expected, "rrun"
