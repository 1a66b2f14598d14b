"""Exact arguments, exact variables, exact output and the job's own exit status."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says, sh, until_exists, variables

AWKWARD = [
    b"",
    b"a b",
    b"it's",
    b'"',
    b"$HOME `id`",
    b"*",
    b"a\nb\n",
    b"\\n",
    b"\xff\xfe",
    b"--",
    b"--help",
    b"k=v,w",
    b"[1]",
]


@pytest.mark.parametrize("setup", [(), ("--setup", "true")], ids=["plain", "after_setup"])
def test_arguments_arrive_byte_for_byte(rrun: Rrun, anywhere: tuple[str, ...], setup: tuple[str, ...]) -> None:
    words = [*AWKWARD, b"x" * 100_000]
    result = rrun.run("launch", *anywhere, *setup, "--", "printf", r"%s\0", *words)
    assert result.stdout.split(b"\0")[:-1] == words


def test_variables_arrive_byte_for_byte(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    given = {f"V{number}": os.fsdecode(value) for number, value in enumerate(AWKWARD)}
    rrun.env["FROM_HERE"] = "a\n b"
    options = [word for name, value in given.items() for word in ("--env", f"{name}={value}")]
    seen = variables(rrun, *anywhere, *options, "--env", "FROM_HERE", "--setup", "true")
    assert {name: seen.get(name) for name in given} == given
    assert seen["FROM_HERE"] == "a\n b"


def test_option_values_are_taken_as_written(rrun: Rrun) -> None:
    for pattern in ("[ab]", "[a,b]", "-x", "'q'"):
        rrun.write("a")
        rrun.write("[a,b]")
        assert rrun.json("launch", "--dry-run", f"--name={pattern}", "--", "true")["name"] == pattern
    assert sh(rrun, "ls", "--exclude", "[ab]").out == "[a,b]\n"
    assert sh(rrun, "echo ran", "--setup", "[ -e a ]").out == "ran\n"


def test_the_job_learns_where_it_runs(rrun: Rrun) -> None:
    seen = variables(rrun)
    expected = {
        "RUN_ID": rrun.show()["id"],
        "ATTEMPT": "1",
        "NODE_RANK": "0",
        "NUM_NODES": "1",
        "NODE_IPS": "127.0.0.1",
    }
    assert {name: seen[f"RRUN_{name}"] for name in expected} == expected


def test_output_is_exact_and_keeps_to_its_stream(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    out, err = random.Random(1).randbytes(3_000_000), b"\r 50%\r100%\x1b[0m\0\xff no newline"
    rrun.write("out", out)
    rrun.write("err", err)
    result = sh(rrun, "cat out; cat err >&2", "--quiet", *anywhere)
    assert (result.stdout, result.stderr) == (out, err)
    logs = rrun.run("logs", "last")
    assert (logs.stdout, logs.stderr) == (out, err)


def test_the_job_may_reopen_its_streams_by_name(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    result = sh(rrun, "echo a; echo b >/dev/stdout; echo c >/dev/stderr; cat; echo d", "--quiet", *anywhere)
    assert (result.out, result.err) == ("a\nb\nd\n", "c\n")


def test_python_prints_and_progress_bars_show_while_the_job_runs(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    python = "python3" if anywhere else sys.executable
    program = "import time; print('epoch 1'); print('\\r10%', end=''); time.sleep(600)"
    launch = rrun.start("launch", *anywhere, "--", python, "-c", program)
    assert launch.stdout.read(12) == b"epoch 1\n\r10%"
    launch.send_signal(signal.SIGINT)
    finish(launch, 130)


@pytest.mark.parametrize("status", [0, 3, 125, 137, 255])
def test_the_exit_status_is_the_jobs_own(rrun: Rrun, anywhere: tuple[str, ...], status: int) -> None:
    sh(rrun, f"exit {status}", *anywhere, status=status)
    record = rrun.show()
    assert (record["exit_code"], record["job_exit_code"], record["error"]) == (status, status, None)
    assert record["state"] == ("failed" if status else "succeeded")


def test_a_failure_of_rrun_is_recorded_as_not_the_jobs(rrun: Rrun) -> None:
    sh(rrun, "true", "--on", "ssh://127.0.0.1:9", status=125)
    record = rrun.show()
    assert (record["state"], record["exit_code"], record["job_exit_code"]) == ("failed", 125, None)
    assert "Connection refused" in record["error"]


def test_a_signal_gives_128_and_its_number(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    sh(rrun, "kill -KILL $$", *anywhere, status=137)


def test_the_job_starts_with_no_signal_ignored_or_blocked(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    result = rrun.run("launch", *anywhere, "--", "grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
    standard_signals = 2**31 - 1
    assert [int(mask, 16) & standard_signals for mask in result.out.split()[1::2]] == [0, 0]


@pytest.mark.parametrize(("command", "status"), [("pyhton", 127), ("./plain.sh", 126)])
def test_a_command_that_cannot_run_fails_as_in_a_shell(rrun: Rrun, command: str, status: int) -> None:
    rrun.write("plain.sh", "#!/bin/sh\n")
    assert f"{command}:" in rrun.run("launch", "--quiet", "--", command, status=status).err.replace("'", "")


def test_a_script_with_windows_line_ends_is_not_called_missing(rrun: Rrun) -> None:
    rrun.write("train.sh", "#!/bin/sh\r\necho ran\r\n", 0o755)
    assert_says(rrun.run("launch", "--", "./train.sh", status=None).err, "interpreter")


def test_the_setup_runs_whatever_path_the_job_is_given(rrun: Rrun) -> None:
    assert rrun.run("launch", "--env", "PATH=/opt/bin", "--setup", "true", "--", "/bin/echo", "ran").out == "ran\n"


def test_a_child_that_lingers_does_not_hold_the_run_up(rrun: Rrun) -> None:
    assert sh(rrun, "sleep 600 & echo done", "--wait-cleanup").out == "done\n"
    assert rrun.processes() == []


def test_the_command_inherits_the_variables_and_folder_of_the_setup(rrun: Rrun, anywhere: tuple[str, ...]) -> None:
    rrun.write("sub/tool", "#!/bin/sh\necho $MADE ${PWD##*/}\n", 0o755)
    setup = 'echo preparing\ncd sub\nexport MADE=yes PATH="$PWD:$PATH"\n[[ -n $BASH ]] # needs bash'
    result = rrun.run("launch", *anywhere, "--setup", setup, "--", "tool")
    assert result.out == "yes sub\n"
    assert "\npreparing\n" in result.err


def test_a_command_of_many_words_runs_after_a_setup_that_sees_none_of_them(rrun: Rrun) -> None:
    shards = [f"data/it's é/shard-{number:06}.tar" for number in range(6000)]
    result = rrun.run("launch", "--setup", "[ $# = 0 ]; set -- other", "--", "printf", r"%s\n", *shards)
    assert result.out.splitlines() == shards
    assert [name for name in variables(rrun, "--setup", "true") if "command" in name.lower()] == []


def test_the_setup_stops_at_its_first_failure(rrun: Rrun) -> None:
    result = sh(rrun, "echo command", "--quiet", "--setup", "sh -c 'exit 7'\necho second", status=None)
    assert result.status == 7
    assert result.out == ""
    assert "second" not in result.err
    assert_says(result.err, "setup")


def test_a_reader_that_goes_away_leaves_the_job_running(rrun: Rrun, tmp_path: Path) -> None:
    launch = rrun.start("launch", "--", "sh", "-c", f"seq 200000; {until_exists(tmp_path / 'go')}")
    assert launch.stdout.readline() == b"1\n"
    launch.stdout.close()
    launch.wait(120)
    (tmp_path / "go").touch()
    rrun.run("wait", "last")
    assert rrun.run("logs", "last").out.endswith("\n200000\n")


def test_output_is_appended_to_a_file_that_both_streams_share(rrun: Rrun) -> None:
    log = rrun.write("../log", "before\n")
    with log.open("ab") as file:
        rrun.run("launch", "--", "printf", "no newline", stdout=file, stderr=subprocess.STDOUT)
    lines = log.read_text().splitlines()
    assert lines[0] == "before"
    assert "no newline" in lines
