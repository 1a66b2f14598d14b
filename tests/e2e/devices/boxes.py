"""Computers with make-believe accelerators, and what the tests ask of them."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

import lab
from e2e.harness import Result, Rrun
from e2e.launch.helpers import sh, variables
from lab.status_tools import Amd, Cards, Gaudi, Neuron, Nvidia

KERNEL_WORDS = ("-m", "ipykernel_launcher", "-f", "kernel-5e1f.json")
KERNEL_COMMAND = " ".join(KERNEL_WORDS)
TOOL_PATHS = [cards.path for cards in (Gaudi, Nvidia, Neuron, Amd)]
BUSYBOX = ("--image", "busybox")


class Box(ABC):
    options: tuple[str, ...] = ()

    def __init__(self, rrun: Rrun, on: str) -> None:
        self.rrun, self.on = rrun, ("--on", on)

    @abstractmethod
    def fit(self, cards: Cards) -> None:
        """Installs the cards' status tool, or changes what it says."""

    def sh(self, script: str, *options: str | Path, status: int | None = 0) -> Result:
        return sh(self.rrun, script, *self.on, *self.options, *options, status=status)

    def variables(self, *options: str) -> dict[str, str]:
        return variables(self.rrun, *self.on, *self.options, *options)

    def doctor(self, *words: str, status: int = 0) -> str:
        result = self.rrun.run("doctor", *self.on, *words, status=status)
        return result.out + result.err

    def refusal(self, *options: str, command: tuple[str, ...] = ("echo", "ran")) -> str:
        """Checks that a launch ends before even its setup has run, and returns the error and its cure."""
        words = (*self.on, *self.options, "--setup", "echo setup-ran", *options, "--", *command)
        result, run = self.rrun.run("launch", *words, status=125), self.rrun.show()
        assert (result.out, run["state"], run["job_exit_code"]) == ("", "failed", None)
        assert "setup-ran" not in result.err
        assert run["cure"]
        assert run["error"].splitlines()[0] in result.err
        return f"{run['error']}\n{run['cure']}"

    def objections(self, *options: str, command: tuple[str, ...] = ("echo", "ran")) -> list[str]:
        """What a launch says as it refuses, and what `rrun doctor` says of the same."""
        return [self.refusal(*options, command=command), self.doctor(*options, "--", *command, status=125)]


class LocalBox(Box):
    """This computer, with its real status tools hidden and with claims of its own."""

    def __init__(self, rrun: Rrun, folder: Path) -> None:
        super().__init__(rrun, "local")
        self.tools = folder / "tools"
        self.tools.mkdir()
        rrun.env["PATH"] = f"{self.tools}{os.pathsep}{rrun.env['PATH']}"
        rrun.env["RRUN_CLAIMS_DIR"] = str(folder / "claims")
        for path in TOOL_PATHS:
            if shutil.which(Path(path).name) or Path(path).exists():
                self.install(Path(path).name, "#!/bin/sh\nexit 127\n")

    def fit(self, cards: Cards) -> None:
        self.install(Path(cards.path).name, cards.script())

    def install(self, name: str, script: str) -> None:
        draft = self.tools / "draft"
        draft.write_text(script)
        draft.chmod(0o755)
        draft.replace(self.tools / name)


class SshBox(Box):
    options = ("--wait-cleanup",)

    def __init__(self, rrun: Rrun, ssh_host: lab.SshHost) -> None:
        super().__init__(rrun, f"ssh://{ssh_host.alias}")
        self.ssh_host, self.host = ssh_host, ssh_host.host

    def fit(self, cards: Cards) -> None:
        self.host.write(cards.path, cards.script(), 0o755)
        if cards.nodes():
            self.as_root(cards.make_nodes())

    def remove_cards(self) -> None:
        self.as_root(f"rm -rf {' '.join(TOOL_PATHS)} /dev/neuron* /dev/kfd /dev/dri /dev/accel")

    def as_root(self, script: str) -> str:
        done = self.host.shell(script, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


def gaudi_image(release: str, torch: str, ubuntu: str = "22.04") -> str:
    return f"vault.habana.ai/gaudi-docker/{release}/ubuntu{ubuntu}/habanalabs/pytorch-installer-{torch}:latest"


def numbers(listing: str) -> list[int]:
    """Reads `0,1` and `0-3` alike."""
    spans = [part.split("-") for part in listing.split(",")]
    return [number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]


def values_of(flag: str, arguments: list[str]) -> list[str]:
    """Whether they are given as `--flag=VALUE` or as `--flag VALUE`."""
    joined = [word.partition("=")[2] for word in arguments if word.startswith(f"{flag}=")]
    return joined + [arguments[at + 1] for at, word in enumerate(arguments) if word == flag]


def assert_matches(text: str, *patterns: str) -> None:
    missing = [pattern for pattern in patterns if not re.search(pattern, text, re.IGNORECASE)]
    assert not missing, f"{missing} not in:\n{text}"
