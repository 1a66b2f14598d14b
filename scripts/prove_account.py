"""Tries each of rrun's promises in an AWS account, and prints a report that has no secret and no account id.

The caps of all runs add up to $0.40, or $0.90 with --gpu. Choose the account with AWS_PROFILE and AWS_REGION.
Further options, such as --subnet=ID, go to every launch.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

LAB = "http://198.18.0.1:"
PATIENCE_SECONDS = 1800
SMALL = ("--on", "t3.small", "--image", "none", "--disk", "20G", "--max-time", "10m")
CAP = ("--max-cost", "0.06")
GPU = ("--on", "g4dn.xlarge", "--max-time", "15m", "--max-cost", "0.50")
TRAINING = """
import torch
model = torch.compile(torch.nn.Linear(64, 64).cuda())
model(torch.rand(8, 64, device="cuda")).sum().backward()
print(torch.cuda.get_device_name(), torch.__version__)
"""
PRIVATE = [
    (r"arn:aws[\w-]*:\S+", "ARN"),
    (r"Encoded authorization failure message: \S+", ""),
    (r"\b(AKIA|ASIA|AIDA|AROA)[A-Z0-9]{12,}\b", "KEY"),
    (r"(?<!\d)\d{12}(?!\d)", "ACCOUNT"),
    (r"\b\d{1,3}(\.\d{1,3}){3}\b", "ADDRESS"),
    (r"\b(i|vol|sg|vpc|subnet|eni|cr|eice)-[0-9a-f]{8,17}\b", r"\1-ID"),
    (r"://[^/\s@]+@", "://"),
]


class CheckError(Exception):
    pass


class CannotTryError(Exception):
    pass


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise CheckError(f"{what} is {found!r}, and should be {wanted!r}")


def without_private(text: str, folder: Path, options: list[str]) -> str:
    values = [value for name, value in os.environ.items() if re.search("^AWS_.*(KEY|TOKEN|PROFILE)", name)]
    values += [word.partition("=")[2] or word for word in options if "=" in word or not word.startswith("-")]
    for value in sorted([str(folder), str(Path.home()), platform.node(), *values], key=len, reverse=True):
        text = text.replace(value, "PRIVATE") if len(value) > 3 else text
    for pattern, stand_in in PRIVATE:
        text = re.sub(pattern, stand_in, text)
    return text


class Trials:
    def __init__(self, folder: Path, options: list[str], *, consents: bool) -> None:
        self.folder, self.options, self.consents = folder, options, consents
        # With an owner of its own, `down --all` cannot reach the user's other runs.
        own = {
            "RRUN_HOME": folder / "state",
            "XDG_CONFIG_HOME": folder,
            "RRUN_OWNER": f"test-aws-{secrets.token_hex(4)}",
        }
        self.env = {**os.environ, **{name: str(value) for name, value in own.items()}}
        self.project = folder / "project"
        self.project.mkdir()
        (self.project / "question").write_text("what?\n")
        self.is_set_up: bool | None = None

    def rrun(self, *words: str, status: int = 0) -> str:
        command = [os.environ["RRUN_PROGRAM"], *words]
        done = subprocess.run(
            command, cwd=self.project, env=self.env, input="", capture_output=True, text=True, check=False
        )
        if done.returncode != status:
            said = "\n".join((done.stdout + done.stderr).splitlines()[-25:])
            raise CheckError(f"`rrun {words[0]}` exited with {done.returncode}, and not {status}:\n{said}")
        return done.stdout

    def json(self, *words: str) -> Any:  # noqa: ANN401
        return json.loads(self.rrun(words[0], "--json", *words[1:]))

    def start(self, script: str, *options: str, status: int = 0) -> str:
        return self.rrun("launch", *options, *self.options, "--", "sh", "-c", script, status=status)

    def check_answer(self, run: str = "last") -> str:
        shown = self.json("show", run)
        expect("the result", Path(shown["results"], "answer").read_text(), "42\n")
        return ", ".join(f"{phase} {seconds:.0f} s" for phase, seconds in shown["startup_seconds"].items())

    def leave_alone(self, *options: str) -> str:
        """Starts a job, kills this computer's part in it, and returns once no instance runs."""
        run = self.start("sleep 15; echo 42 >answer", *SMALL, "--detach", "--hold", "1s", *options).strip()
        processes = subprocess.run(["ps", "-Awwo", "pid=,args="], capture_output=True, text=True, check=True).stdout
        ours = [int(line.split()[0]) for line in processes.splitlines() if f" {self.env['RRUN_HOME']} " in line]
        if not ours:
            raise CheckError("the run has no supervisor to kill")
        for pid in ours:
            os.kill(pid, signal.SIGKILL)
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while any(machine["state"] != "parked" for machine in self.json("machines")):
            if time.monotonic() > give_up_at:
                raise CheckError("an instance still runs after half an hour")
            time.sleep(3)
        return run

    def need_set_up(self) -> None:
        if self.is_set_up is None:
            command = [os.environ["RRUN_PROGRAM"], "setup", "aws", *(["--yes"] if self.consents else [])]
            self.is_set_up = subprocess.run(command, env=self.env, stdout=sys.stderr, check=False).returncode == 0
            time.sleep(15 if self.is_set_up and not is_in_the_lab() else 0)  # until EC2 knows the new roles
        if not self.is_set_up:
            raise CannotTryError("it needs `rrun setup aws`")

    def account(self) -> str:
        self.rrun("doctor", "--on", "t3.small", *self.options)
        return f"a {self.json('offers', 'T4:1')[0]['type']} is on offer"

    def launch(self, *options: str) -> str:
        output = self.start("cat question; echo 42 >answer; exit 3", *SMALL, *CAP, "--wait-cleanup", *options, status=3)
        expect("the output", output, "what?\n")
        return self.check_answer()

    def spot(self) -> str:
        return self.launch("--spot")

    def dead_client(self) -> str:
        self.leave_alone(*CAP, "--name", "parked")
        expect("the machines", [machine["state"] for machine in self.json("machines")], ["parked"])
        return "the instance has parked itself"

    def fetch(self) -> str:
        self.rrun("fetch", "--wait-cleanup", "parked")
        self.check_answer("parked")
        return "from the parked instance"

    def store(self) -> str:
        self.need_set_up()
        run = self.leave_alone(*CAP, "--spot", "--store", "auto")
        self.rrun("fetch", "--wait-cleanup", run)
        self.check_answer(run)
        return "from S3, after a spot instance had ended itself"

    def controller(self) -> str:
        self.need_set_up()
        run = self.leave_alone("--max-cost", "0.16", "--spot", "--controller", "ec2")
        self.rrun("fetch", "--wait-cleanup", run)
        self.check_answer(run)
        return "from a controller that had parked"

    def gpu(self) -> str:
        (self.project / "train.py").write_text(TRAINING)
        # The lab's images are BusyBox, and its cards are stand-ins.
        work = "echo no real card" if is_in_the_lab() else "git --version >&2 && python train.py"
        card = self.start(f'[ "$RRUN_NUM_DEVICES" = 1 ] && {work} && echo 42 >answer', *GPU, "--wait-cleanup")
        return f"{card.strip()}; {self.check_answer()}"

    def nothing_left(self) -> str:
        left = self.json("machines")
        self.rrun("down", "--all", "--yes")
        self.rrun("gc")
        expect("the list of machines", left, [])
        return f"the estimated bill is ${sum(run['cost_usd'] or 0 for run in self.json('ls')):.3f}"


def is_in_the_lab() -> bool:
    return os.environ.get("AWS_ENDPOINT_URL", "").startswith(LAB)


def try_step(step: Callable[[], str]) -> tuple[str, str]:
    try:
        return "passed", step()
    except CannotTryError as reason:
        return "skipped", str(reason)
    except (CheckError, OSError) as failure:
        return "FAILED", str(failure)
    except KeyboardInterrupt:
        return "STOPPED", "by Ctrl-C"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-aws", description=__doc__, allow_abbrev=False)
    parser.add_argument("--real-aws", action="store_true", help="use your account, and not the lab")
    parser.add_argument("--gpu", action="store_true", help="also compile and train on one T4, in the default image")
    parser.add_argument("--yes", action="store_true", help="run `rrun setup aws` without asking")
    arguments, options = parser.parse_known_args()
    if not arguments.real_aws and not is_in_the_lab():
        parser.error("give --real-aws to use your account")
    folder = Path(tempfile.mkdtemp(prefix="test-aws-"))
    trials = Trials(folder, options, consents=arguments.yes)
    steps = [
        trials.account,
        trials.launch,
        trials.spot,
        trials.dead_client,
        trials.fetch,
        trials.store,
        trials.controller,
    ]
    steps += [trials.gpu] if arguments.gpu else []
    where = "the lab" if is_in_the_lab() else "AWS"
    lines = [f"{trials.rrun('--version').strip()} on {platform.system()} {platform.machine()}, against {where}"]
    verdicts: list[str] = []
    for step in [*steps, trials.nothing_left]:
        if step != trials.nothing_left and ("STOPPED" in verdicts or verdicts[:1] == ["FAILED"]):
            continue
        name, began = step.__name__.replace("_", " "), time.monotonic()
        print(f"test-aws: {name}", file=sys.stderr)
        verdict, detail = try_step(step)
        verdicts.append(verdict)
        lines.append(f"{verdict:8}{name:13}{time.monotonic() - began:5.0f} s  " + detail.replace("\n", "\n    "))
    has_passed = set(verdicts) <= {"passed", "skipped"}
    print(without_private("\n".join([*lines, "PASSED" if has_passed else "FAILED"]), folder, options))
    if verdicts[-1] == "passed":
        shutil.rmtree(folder)
    else:  # The state folder helps to end what may still cost money.
        variables = " ".join(f"{name}={trials.env[name]}" for name in ("RRUN_HOME", "RRUN_OWNER"))
        print(f"Make sure with: {variables} rrun down --all", file=sys.stderr)
    if trials.is_set_up:
        print("The roles and the bucket stay. `rrun setup aws --remove` takes them away.", file=sys.stderr)
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
