"""Python programs and jobs that the tests run."""

import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import IO

import lab
from e2e.harness import Result, Rrun, finish

PRINT_ARGUMENTS = ["sh", "-c", r'printf "%s\0" "$@"', "job"]

GAUDI_PROGRAM = """
from rm_runner import EC2RemoteRunner
runner = EC2RemoteRunner(instance_type="dl1.24xlarge", profile="hf-sm", region="us-east-1")
summary = runner.launch(command="python3 train.py --epochs 3", source_dir="scripts")

import json
print(json.dumps(summary))
"""


def wait_for(gate: Path) -> str:
    """Shell words that go on once the test has made the file."""
    return f"until [ -e {shlex.quote(str(gate))} ]; do sleep 0.05; done"


def start_python(computer: Rrun, source: str, python: str | Path = sys.executable) -> subprocess.Popen[bytes]:
    """Starts the program in a process group of its own, as a shell would. Its text is on no disk or command line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([python, "-"], cwd=computer.project, env=computer.env, process_group=0, **pipes)
    with process.stdin:
        process.stdin.write(textwrap.dedent(source).encode())
    process.stdin = None
    return process


def run_python(computer: Rrun, source: str, python: str | Path = sys.executable, status: int = 0) -> Result:
    return finish(start_python(computer, source, python), status)


def read_until(stream: IO[bytes], text: str) -> None:
    assert any(text.encode() in line for line in stream), f"the stream ended without {text!r}"


def add_profile(computer: Rrun, name: str, keys: dict[str, str], region: str = "") -> None:
    """Moves the computer's credentials out of its environment, and gives it a profile."""
    computer.env = {variable: value for variable, value in computer.env.items() if variable not in keys}
    settings = {variable.lower(): value for variable, value in keys.items()} | ({"region": region} if region else {})
    config = Path(computer.env["HOME"], ".aws/config")
    config.parent.mkdir(exist_ok=True)
    with config.open("a") as file:
        print(f"[profile {name}]", *(f"{key} = {value}" for key, value in settings.items()), sep="\n", file=file)


def job_container(machine: lab.Machine) -> list[str]:
    """The arguments of the `docker run` that held the job."""
    (call,) = (call for call in machine.host.docker_calls() if call[0] == "run" and "--name" in call)
    return call
