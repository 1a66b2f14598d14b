"""Completion in real shells, and the man page."""

import contextlib
import os
import re
import subprocess

import pytest

from e2e.harness import PROGRAM, Rrun
from e2e.packages.installed import run

INTERACTIVE = {
    "bash": (["bash", "--norc", "-i"], "source <(rrun completion bash)"),
    "zsh": (["zsh", "-fi"], "bindkey -e; autoload compinit; compinit -uD; source <(rrun completion zsh)"),
}
TO_START, TO_END = "\x01", "\x05"


def press_tab(computer: Rrun, shell: str, lines: list[str]) -> list[str]:
    """The last word of each line, once it has been completed."""
    computer.env |= {"PATH": f"{PROGRAM.parent}:{computer.env['PATH']}", "TERM": "xterm"}
    if shell == "fish":
        script = "rrun completion fish | source; for line in $argv; echo (complete -C $line | cut -f 1); end"
        return run(computer, "fish", "--no-config", "-c", script, *lines).out.splitlines()
    command, setup = INTERACTIVE[shell]
    keys = [setup, *(f"{line}\t{TO_START}echo {TO_END} >>typed" for line in lines), "exit\n"]
    keyboard, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", *command], cwd=computer.project, env=computer.env, **streams):
        os.close(terminal)
        os.write(keyboard, "\n".join(keys).encode())
        with contextlib.suppress(OSError):  # a terminal ends with an error
            while os.read(keyboard, 4096):
                pass
    os.close(keyboard)
    return [line.split()[-1] for line in (computer.project / "typed").read_text().splitlines()]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_completes_commands_flags_files_and_runs(rrun: Rrun, shell: str) -> None:
    rrun.write("job.yaml")
    run_id = rrun.json("launch", "--", "true")["id"]
    expected = {
        "rrun laun": "launch",
        "rrun launch --max-c": "--max-cost",
        "rrun launch --on local --wait-c": "--wait-cleanup",
        "rrun launch --file jo": "job.yaml",
        "rrun launch -f jo": "job.yaml",
        "rrun launch -- cat jo": "job.yaml",
        "rrun logs --fol": "--follow",
        f"rrun attach {run_id[:5]}": run_id,
        f"rrun logs -f {run_id[:5]}": run_id,
        "rrun completion z": "zsh",
    }
    assert dict(zip(expected, press_tab(rrun, shell, list(expected)), strict=True)) == expected


def test_another_shell_is_refused(rrun: Rrun) -> None:
    assert "bash, zsh or fish" in rrun.run("completion", "tcsh", status=125).err


def test_the_manual_renders_cleanly_with_every_command_and_flag(rrun: Rrun) -> None:
    page = rrun.write("rrun.1", rrun.run("manual").stdout)
    rrun.env |= {"MANWIDTH": "1000", "LC_ALL": "C.UTF-8"}
    manual = run(rrun, "man", "--warnings=w", "--local-file", page)
    assert manual.err == ""
    commands = re.findall(r"^  (?!rrun)([a-z-]+) ", rrun.run("--help").out, re.MULTILINE)
    assert {"launch", "completion"} <= set(commands)
    for command in commands:
        flags = re.findall(r"^ +(?:-\w,)?(--[\w-]+)", rrun.run(command, "--help").out, re.MULTILINE)
        assert [word for word in (command, *flags) if word not in manual.out and word != "--help"] == []
