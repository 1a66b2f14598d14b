"""AWS keys that are given to `EC2RemoteRunner` as arguments."""

import contextlib
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, of_each_process
from e2e.python.programs import add_profile, run_python
from rm_runner import EC2RemoteRunner

pytestmark = pytest.mark.account(kind="light")

WRONG_KEYS = {"AWS_ACCESS_KEY_ID": "AKIAWRONG", "AWS_SECRET_ACCESS_KEY": "wrong", "AWS_SESSION_TOKEN": "wrong"}


def launch_with(keys: dict[str, str], profile: str | None = None) -> str:
    """A program that prints the job's environment, and then the keys in its own."""
    return f"""
        import os
        from rm_runner import EC2RemoteRunner
        EC2RemoteRunner("keyed", "t3.micro", "none", *{list(keys.values())}, profile={profile!r}).launch("env")
        print("own key:", os.environ.get("AWS_ACCESS_KEY_ID"))
    """


def contents(files: list[Path]) -> bytes:
    found = []
    for file in files:
        with contextlib.suppress(OSError):
            found.append(file.read_bytes())
    return b"\n".join(found)


def test_they_reach_no_command_line_file_log_or_job(account: lab.Account, computer: Rrun, tmp_path: Path) -> None:
    keys = account.temporary_keys(3600).env
    computer.env |= WRONG_KEYS | {"TMPDIR": str(tmp_path)}
    seen = []

    def look() -> None:
        files = [*tmp_path.rglob("*"), *Path(computer.env["HOME"]).rglob("*")]
        seen.append(contents([*(file for file in files if file.is_file()), *of_each_process("cmdline")]))

    account.faults.append(lab.faults.callback("*Instances", lambda *_: look(), times=None))
    result = run_python(computer, launch_with(keys))
    look()
    everything = b"".join([*seen, result.stdout, result.stderr])
    assert b"--overlay" in everything, "the running program was not seen"
    assert [name for name, value in keys.items() if value.encode() in everything] == []
    assert result.out.endswith("own key: AKIAWRONG\n")


def test_they_win_over_the_environments_profile_and_token(account: lab.Account, computer: Rrun) -> None:
    add_profile(computer, "other", WRONG_KEYS)
    computer.env |= {"AWS_PROFILE": "other", "AWS_SESSION_TOKEN": "stale"}
    run_python(computer, launch_with(account.keys.env))
    assert computer.show("keyed")["state"] == "succeeded"


def test_a_profile_beside_them_gives_only_its_settings(account: lab.Account, computer: Rrun) -> None:
    add_profile(computer, "other", WRONG_KEYS, region="us-west-2")
    del computer.env["AWS_DEFAULT_REGION"]
    run_python(computer, launch_with(account.keys.env, profile="other"))
    assert computer.show()["instance"]["region"] == "us-west-2"


@pytest.mark.parametrize("given", ["access_key_id", "secret_access_key", "session_token"])
def test_a_part_of_them_is_refused_rather_than_other_keys_used(given: str) -> None:
    with pytest.raises(ValueError, match="give both access_key_id and secret_access_key"):
        EC2RemoteRunner(**{given: "part"})
