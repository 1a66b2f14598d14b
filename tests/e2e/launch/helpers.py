"""What several topics need: launching, looking at what arrived, and checking a refusal."""

import io
import json
import os
import subprocess
import tarfile
from pathlib import Path
from typing import Any

import lab
from e2e.harness import Result, Rrun

BARE_EC2 = ("--on", "t3.micro", "--image", "none", "--wait-cleanup")
READ_ONLY_ACTIONS = ("Describe", "Get")


def sh(rrun: Rrun, script: str, *options: str | Path, status: int | None = 0) -> Result:
    return rrun.run("launch", *options, "--", "sh", "-c", script, status=status)


def until_exists(path: Path | str) -> str:
    """A shell line that holds a job until the test makes the file."""
    return f"until [ -e '{path}' ]; do sleep 0.05; done"


def write_all(rrun: Rrun, *paths: str) -> None:
    for path in paths:
        rrun.write(path, path)


def arrived(rrun: Rrun, *options: str | Path) -> dict[str, tarfile.TarInfo]:
    """All that a job finds in its folder."""
    archive = rrun.run("launch", *options, "--", "tar", "cf", "-", ".").stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name.removeprefix("./"): member for member in tar if member.name != "."}


def sent_files(rrun: Rrun, *options: str | Path) -> set[str]:
    return {name for name, member in arrived(rrun, *options).items() if not member.isdir()}


def variables(rrun: Rrun, *options: str | bytes | Path) -> dict[str, str]:
    """The environment that a job sees."""
    entries = rrun.run("launch", *options, "--", "env", "-0").stdout.split(b"\0")[:-1]
    return dict(os.fsdecode(entry).split("=", 1) for entry in entries)


def plan(rrun: Rrun, *options: str) -> dict[str, Any]:
    return rrun.json("launch", "--dry-run", *options, "--", "true")


def git(folder: Path, *words: str | Path) -> str:
    settings = ["-cuser.name=Test", "-cuser.email=test@example.com", "-cprotocol.file.allow=always"]
    command = ["git", *(part for setting in settings for part in ("-c", setting[2:])), *words]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True).stdout


def commit_all(folder: Path) -> None:
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "All")


def events(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def assert_says(text: str, *parts: str) -> None:
    missing = [part for part in parts if part not in text]
    assert not missing, f"{missing} not in:\n{text}"


def refused(rrun: Rrun, *words: str | Path, **options: Any) -> str:  # noqa: ANN401
    """Checks that a launch ends with 125 and creates nothing here, and returns its message."""
    result = rrun.run("launch", *words, status=125, **options)
    assert result.stdout == b""
    assert rrun.json("ls") == []
    assert not (rrun.project / "rrun-results").exists()
    return result.err


def assert_only_read(account: lab.Account) -> None:
    assert [action for action in account.actions() if not action.startswith(READ_ONLY_ACTIONS)] == []


def launch_requests(account: lab.Account) -> list[dict[str, str]]:
    return [call.params for call in account.calls if call.action == "RunInstances"]


def docker_run(host: Any) -> list[str]:  # noqa: ANN401
    """The arguments that started the latest job's container."""
    return [call for call in host.docker_calls() if call[0] == "run" and "init" in call][-1]
