"""`rrun exec` and `rrun ssh` without a terminal: a command beside the job, in its setting."""

import base64
import os
import signal
import subprocess

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says, until_exists
from e2e.launch.test_secrets import all_process_arguments
from e2e.promises.support import MIB, TRAINING, begin, sh, until
from e2e.warm.support import EC2, keep

Place = tuple[str, ...]
WAITING = sh(f"echo begun; {until_exists('go')}")
everywhere = pytest.mark.parametrize("place", ["local", "host", "container"], indirect=True)


@pytest.fixture
def run(rrun: Rrun, place: Place) -> str:
    rrun.write("train.py", "source\n")
    started = rrun.detach(*place, "--env", "LR=3e-5", *WAITING)
    rrun.wait_for_output("begun")
    return started


@everywhere
def test_it_runs_in_the_jobs_folder_with_its_variables(rrun: Rrun, run: str) -> None:
    result = rrun.run("exec", run, *sh('cat train.py; echo "$RRUN_RUN_ID $LR"; echo aside >&2; exit 42'), status=42)
    assert (result.out, result.err) == (f"source\n{run} 3e-5\n", "aside\n")

    rrun.run("exec", run, "--", "touch", "go", status=None)  # which ends the job, and its container with this command
    assert rrun.run("attach", run).out == "begun\n"


@everywhere
def test_arguments_and_bytes_pass_exactly(rrun: Rrun, run: str) -> None:
    words = ("a b", "", "$HOME", "'\"\\", "*", "line\nbreak", "--help", "é")
    assert rrun.run("exec", run, "--", "printf", "%s|", *words).out == "".join(f"{word}|" for word in words)

    data = b"\r\n~.\x03\x04" + os.urandom(3 * MIB)
    with rrun.write("../input", data).open("rb") as stdin:
        assert rrun.run("exec", run, "--", "cat", stdin=stdin).stdout == data


@pytest.mark.parametrize("place", ["container"], indirect=True)
def test_the_agent_in_the_container_is_called_as_format_1_called_it(
    rrun: Rrun, run: str, ssh_host: lab.SshHost
) -> None:
    rrun.run("exec", run, "--", "echo", "a b")
    *_, agent, command, root, ticket, words = [call for call in ssh_host.host.docker_calls() if "join" in call][-1]
    assert (agent, command, root, base64.b64decode(words)) == ("/rrun/agent", "join", "/rrun", b"echo\0a b\0")
    assert ticket.startswith("exec-")


def test_statuses_are_those_of_a_shell(rrun: Rrun, run: str) -> None:
    assert "no-such-program" in rrun.run("exec", run, "--", "no-such-program", status=127).err
    rrun.run("exec", run, *sh("kill -KILL $$"), status=137)
    rrun.run("exec", run, *sh("exit 255"), status=255)
    assert rrun.show()["state"] == "running"


def test_ssh_reads_a_script_from_a_pipe(rrun: Rrun, run: str) -> None:
    with rrun.write("../script", "cat train.py\nexit 9\n").open() as stdin:
        assert rrun.run("ssh", run, stdin=stdin, status=9).out == "source\n"


def test_an_interrupt_ends_the_command_and_not_the_job(rrun: Rrun, run: str) -> None:
    command = rrun.start("exec", run, *sh("echo there; exec sleep 7654"), stdin=subprocess.PIPE, process_group=0)
    assert command.stdout.readline() == b"there\n"
    os.killpg(command.pid, signal.SIGINT)
    assert finish(command, None).status in (130, -signal.SIGINT)
    until(lambda: "sleep\0007654" not in all_process_arguments(), "the command to end")
    assert rrun.show()["state"] == "running"


def test_it_sees_what_setup_and_secrets_gave_the_job(rrun: Rrun, place: Place) -> None:
    rrun.env["TOKEN"] = "hush"
    run = rrun.detach(*place, "--secret", "TOKEN", "--setup", "export FROM_SETUP=yes", *WAITING)
    rrun.wait_for_output("begun")
    del rrun.env["TOKEN"]
    assert rrun.run("exec", run, *sh('echo "$FROM_SETUP $TOKEN"')).out == "yes hush\n"


@pytest.mark.parametrize("place", ["container"], indirect=True)
def test_it_is_the_jobs_own_container(rrun: Rrun, place: Place) -> None:
    run = rrun.detach(*place, *sh("echo mine >/etc/mark; echo begun; sleep 1000"))
    rrun.wait_for_output("begun")
    assert rrun.run("exec", run, *sh("cat /etc/mark; pwd")).out == "mine\n/rrun/work\n"


def test_a_kept_machine_can_be_looked_at_and_then_reused(rrun: Rrun, place: Place) -> None:
    keep(rrun, "echo clue >trace; exit 1", *place, "--env", "LR=1", status=1)
    assert rrun.run("exec", "last", *sh("cat trace; echo $LR; touch meddled")).out == "clue\n1\n"
    assert keep(rrun, "ls -A", *place).out == ""


@pytest.mark.account(kind="light")
def test_it_works_on_an_instance_after_this_computer_has_restarted(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, *EC2, *TRAINING)
    rrun.die()
    assert rrun.run("exec", run, "--", "hostname").out == f"{machine.host.name}\n"


@pytest.mark.slow
@pytest.mark.account(kind="light")
def test_node_chooses_among_several(rrun: Rrun, account: lab.Account) -> None:
    run = rrun.detach(*EC2, "--nodes", "2", *TRAINING)
    rank = sh("echo $RRUN_NODE_RANK")
    assert [rrun.run("exec", run, *node, *rank).out for node in ((), ("--node", "1"))] == ["0\n", "1\n"]
    assert "2" in rrun.run("exec", run, "--node", "2", *rank, status=125).err


@pytest.mark.parametrize("words", [("exec", "--", "true"), ("ssh",), ("forward", "6006")], ids=lambda words: words[0])
def test_a_run_that_is_over_or_unknown_is_refused(rrun: Rrun, words: tuple[str, ...]) -> None:
    rrun.run("launch", "--wait-cleanup", "--", "true")
    run = rrun.show()["id"]
    assert_says(rrun.run(words[0], run, *words[1:], status=125).err, run)
    assert_says(rrun.run(words[0], "nobody", *words[1:], status=125).err, "nobody")
