"""Logins for private images, against a registry that checks them."""

import base64
import json
import re
from pathlib import Path

import pytest

import lab
from e2e.account.helpers import calls_of, write_home
from e2e.harness import Result, Rrun
from e2e.launch.helpers import assert_says, sh
from lab import registry


def pull(rrun: Rrun, host: lab.SshHost, image: str, status: int = 0) -> Result:
    return sh(rrun, "ls /.dockerenv", "--on", f"ssh://{host.alias}", "--wait-cleanup", "--image", image, status=status)


def encoded(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def assert_left_nowhere(rrun: Rrun, host: lab.SshHost, password: str, *outputs: Result) -> None:
    secrets = [re.search("[0-9a-f]{24}", password)[0], encoded("ada", password)]
    patterns = " ".join(f"-e {secret}" for secret in secrets)
    assert host.host.shell(f"grep -rlsF -D skip {patterns} /home /root /tmp /run /dev/shm /var/log").stdout == ""
    here = [file.read_bytes() for file in rrun.home.rglob("*") if file.is_file()] + [each.stderr for each in outputs]
    assert not any(secret.encode() in text for secret in secrets for text in here)


def test_ecr_logs_in_by_itself_in_the_registrys_region(rrun: Rrun, account: lab.Account, ssh_host: lab.SshHost) -> None:
    pull(rrun, ssh_host, "registry.lab/public")
    assert account.calls == []
    assert pull(rrun, ssh_host, f"{registry.ECR}/team/model").out == "/.dockerenv\n"
    assert [call.region for call in calls_of(account, "GetAuthorizationToken")] == [registry.ECR_REGION]
    account.faults.append(lab.faults.deny("GetAuthorizationToken"))
    assert_says(pull(rrun, ssh_host, f"{registry.ECR}/team/other", 125).err, "ecr:GetAuthorizationToken")


def test_a_docker_login_is_passed_on_and_left_nowhere(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    assert_says(pull(rrun, ssh_host, "login.lab/first", 125).err, "login")
    password = registry.add_login(registry.WITH_LOGIN, "ada")
    write_home(rrun, ".docker/config.json", json.dumps({"auths": {"login.lab": {"auth": encoded("ada", password)}}}))
    result = pull(rrun, ssh_host, "login.lab/first")
    assert result.out == "/.dockerenv\n"
    assert_left_nowhere(rrun, ssh_host, password, result)


@pytest.mark.slow
def test_docker_hub_is_logged_in_to_through_a_helper(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    password = registry.add_login(registry.HUB, "ada")
    answer = write_home(rrun, "answer", json.dumps({"Username": "ada", "Secret": password}))
    script = f'#!/bin/sh\n[ "$1 $(cat)" = "get https://index.docker.io/v1/" ] && cat {answer}\n'
    helper = write_home(rrun, "bin/docker-credential-keys", script)
    helper.chmod(0o755)
    rrun.env |= {"PATH": f"{helper.parent}:{rrun.env['PATH']}", "DOCKER_CONFIG": str(Path(rrun.env["HOME"], "other"))}
    by_host = {"credsStore": "absent", "credHelpers": {"https://index.docker.io/v1/": "keys"}}
    for number, config in enumerate([{"credsStore": "keys"}, by_host]):
        write_home(rrun, "other/config.json", json.dumps(config))
        result = pull(rrun, ssh_host, f"members/app{number}")
        assert result.out == "/.dockerenv\n"
    assert_left_nowhere(rrun, ssh_host, password, result)


@pytest.mark.slow
def test_a_wrong_password_is_a_failed_login(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    password = registry.add_login("elsewhere", "ada")
    write_home(rrun, ".docker/config.json", json.dumps({"auths": {"login.lab": {"auth": encoded("ada", password)}}}))
    result = pull(rrun, ssh_host, "login.lab/second", 125)
    assert_says(result.err, "login.lab/second", "login")
    assert_left_nowhere(rrun, ssh_host, password, result)


def test_docker_hubs_limit_is_named_and_a_login_lifts_it(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    assert_says(pull(rrun, ssh_host, "popular/app", 125).err, "limits how often", "docker login")
    login = {"auth": encoded("ada", registry.add_login(registry.HUB, "ada"))}
    write_home(rrun, ".docker/config.json", json.dumps({"auths": {"https://index.docker.io/v1/": login}}))
    assert pull(rrun, ssh_host, "popular/app").out == "/.dockerenv\n"
