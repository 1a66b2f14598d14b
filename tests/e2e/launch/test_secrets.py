"""A secret reaches the job and nothing else."""

import base64
import contextlib
import hashlib
import secrets
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, of_each_process
from e2e.launch.helpers import assert_says, launch_requests, refused, sent_files, until_exists

TOKEN = "hf_" + "aB3dE5fG7h" * 3 + "XyZw"


def files_holding(folder: Path, text: str) -> list[Path]:
    found = []
    for file in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            if file.is_file() and text.encode() in file.read_bytes():
                found.append(file)
    return found


def all_process_arguments() -> str:
    """Of this computer and the lab's machines, whose processes show here too."""
    text = ""
    for file in of_each_process("cmdline"):
        with contextlib.suppress(OSError):
            text += file.read_text(errors="replace")
    return text


@pytest.mark.slow
@pytest.mark.parametrize("image", ["none", "busybox"])
def test_secrets_reach_the_job_and_are_kept_nowhere(
    rrun: Rrun, account: lab.Account, tmp_path: Path, image: str
) -> None:
    mark = secrets.token_hex(8)
    rrun.env["API_KEY"] = f"one '{mark}'\n"
    rrun.write(".env", f"FROM_FILE=two{mark}\n")
    script = f'printf %s "$API_KEY$FROM_FILE" | sha256sum; echo ready; {until_exists("go")}'
    options = ("--secret", "API_KEY", "--env-file", ".env", "--setup", "true", "--events", tmp_path / "events")
    launch = rrun.run("launch", "--detach", "--on", "t3.micro", "--image", image, *options, "--", "sh", "-c", script)
    rrun.wait_for_output("ready")
    assert rrun.run("logs", "last").out.split()[0] == hashlib.sha256(f"one '{mark}'\ntwo{mark}".encode()).hexdigest()

    host = account.machines[0].host
    assert "sha256sum" in (arguments := all_process_arguments())
    assert mark not in arguments
    places = "/home /root /tmp /run /var/tmp /var/log /var/lib/cloud /var/lib/rrun /var/lib/docker/containers"
    assert host.shell(f"grep -rlsF -D skip {mark} {places}").stdout == ""
    assert files_holding(tmp_path, mark) == [rrun.project / ".env"]
    assert mark not in str(host.docker_calls()) + str(account.calls) + host.console()
    assert mark.encode() not in base64.b64decode(launch_requests(account)[0]["UserData"])
    assert mark not in launch.err + rrun.run("show", "last").out + str(rrun.show())


def test_aws_keys_are_stored_nowhere_and_do_not_reach_the_instance(rrun: Rrun, account: lab.Account) -> None:
    account.settings.kind = "light"
    result = rrun.run("launch", "--on", "t3.micro", "--image", "none", "--wait-cleanup", "--", "env")
    assert account.keys.secret_key not in result.out + result.err
    assert files_holding(rrun.home, account.keys.secret_key) == []


def test_the_env_file_is_not_sent(rrun: Rrun) -> None:
    rrun.write("conf/prod.env", "A=1\n")
    rrun.write("a.py")
    assert sent_files(rrun, "--env-file", "conf/prod.env") == {"a.py"}


def test_a_typed_token_reaches_the_job_and_is_masked_wherever_shown(rrun: Rrun, tmp_path: Path) -> None:
    command = ("--", "sh", "-c", 'printf %s "$0$T" | wc -c', f"--token={TOKEN}", "hf_datasets")
    options = ("--env", f"T={TOKEN}", "--events", tmp_path / "events")
    launch = rrun.run("launch", *options, "--wait-cleanup", *command)
    assert int(launch.out) == len("--token=") + 2 * len(TOKEN)
    reports = [("show", "last"), ("show", "--json", "last"), ("ls", "--json"), ("launch", "--dry-run", *command)]
    for text in [launch.err, *(rrun.run(*words).out for words in reports)]:
        assert_says(text, "--token=hf_****", "hf_datasets")
        assert TOKEN[3:12] not in text
    assert files_holding(tmp_path, TOKEN) == []


@pytest.mark.parametrize(
    "words",
    [("--secret", f"HF_TOKEN={TOKEN}"), ("--secret", TOKEN), ("--env", "A=1", f"B={TOKEN}"), ("--env-file", ".env")],
    ids=["secret_with_value", "value_for_name", "stray_word", "broken_env_file"],
)
def test_an_error_never_repeats_a_secret(rrun: Rrun, words: tuple[str, ...]) -> None:
    rrun.write(".env", f'KEY="{TOKEN[3:]}\n')
    assert TOKEN[3:12] not in refused(rrun, *words, "--", "true")
