"""rrun.yaml and env files keep their meaning, as people save them."""

import re
from collections.abc import Callable
from pathlib import Path

import pytest

from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, events, refused, sh, variables, write_all

SAVED_AS: dict[str, Callable[[str], bytes]] = {
    "utf8": str.encode,
    "bom_crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no_last_newline": lambda text: text.rstrip().encode(),
}
JOB = """\
# A comment
on: local
env:
  PYTHON: 3.10  # not 3.1
  RATE: 1e-5
  COUNTRY: no
  SEED: 007
  TIME: 1:30
  QUOTED: "é # 🙂"
setup: |
  export A=1
  export B=2
command: [sh, -c, 'printf "%s|" $PYTHON $RATE $COUNTRY $SEED $TIME "$QUOTED" $A$B "$@"', sh, 0.10, off, null, ~, ""]
"""
ENV_FILE = """\
# A comment
export PLAIN=3.10
SPACED = two words  # trailing

DOUBLE="a # b\\n\\"c\\""
SINGLE='$HOME \\n é'
URL=https://example.com/?a=b#part
EMPTY=
LINES="one
two"
"""
ENV_VALUES = {
    "PLAIN": "3.10",
    "SPACED": "two words",
    "DOUBLE": 'a # b\n"c"',
    "SINGLE": "$HOME \\n é",
    "URL": "https://example.com/?a=b#part",
    "EMPTY": "",
    "LINES": "one\ntwo",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_job_file_keeps_its_meaning(rrun: Rrun, form: str) -> None:
    rrun.write("rrun.yaml", SAVED_AS[form](JOB))
    assert rrun.run("launch").out == "3.10|1e-5|no|007|1:30|é # 🙂|12|0.10|off|null|~||"


@pytest.mark.parametrize("form", SAVED_AS)
def test_an_env_file_keeps_its_meaning(rrun: Rrun, form: str) -> None:
    rrun.write(".env", SAVED_AS[form](ENV_FILE))
    seen = variables(rrun, "--env-file", ".env")
    assert {name: seen.get(name) for name in ENV_VALUES} == ENV_VALUES


def test_env_wins_over_the_env_file(rrun: Rrun) -> None:
    rrun.write(".env", "A=file\nB=file\n")
    assert sh(rrun, "echo $A $B", "--env", "A=flag", "--env-file", ".env").out == "flag file\n"


def test_a_command_in_one_string_runs_in_a_shell_and_words_do_not(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "command: echo $((1 + 2)) | tr 3 x\n")
    assert rrun.run("launch").out == "x\n"
    rrun.write("rrun.yaml", "command: [echo, $((1 + 2)), '|']\n")
    assert rrun.run("launch").out == "$((1 + 2)) |\n"


def test_options_come_from_the_file_with_paths_relative_to_it(rrun: Rrun, tmp_path: Path) -> None:
    write_all(rrun, "jobs/code/a.py", "jobs/code/b.txt")
    rrun.write("jobs/vars", "B=2\n")
    rrun.write("rrun.yaml", "not: read\n")
    rrun.env["C"] = "3"
    rrun.write(
        "jobs/job.yaml",
        f"source: code\nexclude: ['*.txt']\nenv: [A=1]\nenv_file: vars\nsecret: C\nsetup: [export D=4, export E=5]\n"
        f"output: kept\nresults: back\nname: mine\nquiet: true\nevents: story\nremote_dir: {tmp_path}/runs\n"
        "wait_cleanup: true\nimage: none\ncommand: ls; echo $A$B$C$D$E; pwd; touch kept other\n",
    )
    result = rrun.run("launch", "-f", "jobs/job.yaml")
    assert result.out.startswith(f"a.py\n12345\n{tmp_path}/runs/")
    assert result.err == ""
    assert [file.name for file in (rrun.project / "jobs/back").iterdir()] == ["kept"]
    assert events(rrun.project / "jobs/story")[-1]["record"]["name"] == "mine"
    assert rrun.processes() == []


def test_docker_options_come_from_the_file(rrun: Rrun, on_host: tuple[str, ...]) -> None:
    rrun.write("rrun.yaml", f"on: {on_host[1]}\nimage: busybox\ndocker_arg: [-e, A=1]\nno_source: true\n")
    assert sh(rrun, "ls; ls /.dockerenv; echo $A", "--wait-cleanup").out == "/.dockerenv\n1\n"


def test_flags_win_over_the_file_and_add_to_its_lists(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "on: g5.xlarge\nname: file\nenv: {A: file, B: file}\ncommand: [echo, file]\n")
    result = sh(rrun, "echo $A $B $C", "--on", "local", "--name", "flag", "--env", "A=flag", "--env", "C=flag")
    assert result.out == "flag file flag\n"
    assert rrun.show()["name"] == "flag"


def test_a_flag_turns_off_a_switch_of_the_file(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "dry_run: true\ncommand: echo ran\n")
    assert "Nothing was created" in rrun.run("launch").out
    assert rrun.run("launch", "--dry-run=false").out == "ran\n"


def test_detach_as_a_flag_wins_over_wait_cleanup_in_the_file(rrun: Rrun) -> None:
    rrun.write("rrun.yaml", "wait_cleanup: true\ncommand: echo ran\n")
    assert rrun.detach() == rrun.show()["id"]


def test_an_ec2_option_elsewhere_warns_from_the_file_and_fails_as_a_flag(rrun: Rrun) -> None:
    assert_says(refused(rrun, "--disk", "200G", "--", "true"), "--disk", "EC2")
    rrun.write("rrun.yaml", "name: a\ndisk: 200G\n")
    assert_says(sh(rrun, "true").err, "warning", "rrun.yaml:2", "disk")


def test_every_option_is_a_key(rrun: Rrun) -> None:
    options = set(re.findall(r"^  --([a-z-]+)", rrun.run("launch", "--help").out, re.MULTILINE)) - {"json", "overlay"}
    assert {"profile", "security-group", "ssh-cidr"} <= options
    rrun.write("rrun.yaml", "".join(f"{option.replace('-', '_')}:\n" for option in options))
    assert sh(rrun, "echo ran").out == "ran\n"
