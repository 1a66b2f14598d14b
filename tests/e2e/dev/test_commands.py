"""Starting, joining and ending a dev machine."""

import socket
from pathlib import Path

import pytest

import lab
from e2e.dev.support import EC2, dev, there, wait_here, wait_there
from e2e.harness import Rrun, finish
from e2e.launch.helpers import assert_says
from e2e.promises.support import until, wait_until_clean
from e2e.warm.ports import free_port, listening_on
from e2e.warm.support import instance_of, listed, wait_for_no_process
from e2e.warm.tmux import COLUMNS, ROWS, Tmux

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.slow
@pytest.mark.account(kind="booted")
def test_dev_gives_a_shell_in_the_container_with_the_devices_and_the_folder(
    rrun: Rrun, account: lab.Account, tmux: Tmux
) -> None:
    rrun.write("train.py", "source\n")
    tmux.enter_shell("dev", "--on", "g5.xlarge", "--image", "busybox")
    tmux.type('echo "seen=$PWD $(cat train.py) $RRUN_ACCELERATOR $RRUN_NUM_DEVICES $(stty size)"')
    assert tmux.wait_for(r"seen=(/.*)") == f"/rrun/work source nvidia 1 {ROWS} {COLUMNS}"
    assert any("--gpus" in call for call in account.machines[0].host.docker_calls())

    tmux.type("sh -c 'echo sleeping-$((1 + 1)); exec sleep 1000'")
    tmux.wait_for("sleeping-2")
    tmux.press("C-c")
    until(lambda: tmux.type("echo interrupted=$?") or "interrupted=130" in tmux.screen(), "sleep to end")

    tmux.type("mkdir notes; echo by root >notes/today; exit 7")
    assert tmux.status() == 7
    assert (rrun.show()["state"], account.machines[0].state) == ("running", "running")
    wait_here(rrun, "notes/today", "by root\n")
    rrun.write("notes/today", "by me")  # The machine's user must be able to replace what root wrote.
    wait_there(rrun, "cat notes/today", "by me")


def test_dev_again_joins_it_and_a_name_finds_it_from_elsewhere(rrun: Rrun, account: lab.Account) -> None:
    run = dev(rrun, *EC2)
    assert [dev(rrun), dev(rrun, *EC2)] == [run, run]
    assert rrun.run("dev", "--detach", "--name", "project", cwd=rrun.env["HOME"]).out == f"{run}\n"
    rrun.run("dev")  # without a terminal
    assert [(each["id"], each["name"], each["state"]) for each in rrun.json("ls")] == [(run, "project", "running")]
    assert (rrun.show()["kind"], listed(rrun)["id"]) == ("dev", account.machines[0].id)


def test_two_commands_at_once_start_one_machine(rrun: Rrun, account: lab.Account) -> None:
    racers = [rrun.start("dev", "--detach", *EC2) for _ in range(2)]
    assert len({finish(racer).out for racer in racers}) == 1
    assert len(account.machines) == 1


@pytest.mark.slow
def test_another_folder_of_the_same_name_gets_its_own(rrun: Rrun, account: lab.Account, tmp_path: Path) -> None:
    (other := tmp_path / "elsewhere/project").mkdir(parents=True)
    (other / "theirs").touch()
    first = dev(rrun, *EC2)
    assert rrun.run("dev", "--detach", *EC2, cwd=other).out.strip() != first
    assert there(rrun, "ls") == "theirs\n"
    assert dev(rrun) == first


def test_asking_for_another_type_is_not_answered_with_the_old_one(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *EC2)
    assert_says(rrun.run("dev", "--detach", "--on", "g5.xlarge", status=125).err, "--on", "project")
    assert len(account.machines) == 1


def test_a_job_file_gives_the_setting_and_its_command_is_not_run(rrun: Rrun, account: lab.Account) -> None:
    rrun.write("rrun.yaml", "on: m6i.large\nimage: none\nsetup: export READY=yes\nenv: {LR: 1}\ncommand: touch ran\n")
    dev(rrun)
    assert there(rrun, 'echo "$READY $LR"; ls') == "yes 1\nrrun.yaml\n"


def test_a_port_can_be_added_to_it(rrun: Rrun, account: lab.Account) -> None:
    dev(rrun, *EC2)
    dev(rrun, "--port", f"{(port := free_port())}:22")
    until(lambda: listening_on(port), "the port to open")
    with socket.create_connection(("127.0.0.1", port)) as connection:
        assert connection.recv(8) == b"SSH-2.0-"


@pytest.mark.slow
def test_a_launch_never_takes_it(rrun: Rrun, account: lab.Account) -> None:
    run = dev(rrun, *EC2)
    rrun.run("launch", *EC2, "--", "true")
    assert instance_of(rrun) != instance_of(rrun, run)
    assert dev(rrun) == run


def test_fetch_and_gc_never_end_it(rrun: Rrun, account: lab.Account) -> None:
    run = dev(rrun, *EC2)
    there(rrun, "echo cells >a.ipynb")
    rrun.run("fetch", run)
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"
    rrun.run("gc")
    assert (rrun.show()["state"], there(rrun, "ls")) == ("running", "a.ipynb\n")
    assert account.machines[0].state == "running"


@pytest.mark.slow
def test_cancel_brings_the_last_changes_and_terminates_it(rrun: Rrun, account: lab.Account) -> None:
    run = dev(rrun, *EC2)
    there(rrun, "echo cells >a.ipynb")
    rrun.run("cancel", run)
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"
    wait_until_clean(account)
    wait_for_no_process(rrun)

    assert dev(rrun, *EC2) != run
    assert there(rrun, "cat a.ipynb") == "cells\n"


def test_down_terminates_it(rrun: Rrun, account: lab.Account) -> None:
    rrun.run("down", dev(rrun, *EC2))
    assert account.billing() == []
    wait_until_clean(account)


def test_a_failing_setup_is_reported_and_leaves_nothing(rrun: Rrun, account: lab.Account) -> None:
    result = rrun.run("dev", "--detach", *EC2, "--setup", "printf 'no such %s' wheel; exit 3", status=None)
    assert (result.status, "no such wheel" in result.err) == (3, True)
    wait_until_clean(account)


@pytest.mark.parametrize(
    ("words", "facts"),
    [(("--spot",), ("spot", "park")), (("--nodes", "2"), ("node",)), (("--idle-timeout", "soon"), ("soon",))],
    ids=["spot", "nodes", "idle_timeout"],
)
def test_it_is_refused(rrun: Rrun, account: lab.Account, words: tuple[str, ...], facts: tuple[str, ...]) -> None:
    assert_says(rrun.run("dev", *EC2, *words, status=125).err, *facts)
    assert (rrun.json("ls"), account.machines) == ([], [])


def test_it_works_on_a_host_which_is_never_powered_off(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    run = dev(rrun, "--on", f"ssh://{ssh_host.alias}", "--image", "busybox")
    assert len(ssh_host.containers()) == 1
    rrun.write("train.py", "source")
    wait_there(rrun, "cat train.py", "source")
    there(rrun, "echo cells >a.ipynb")
    rrun.run("cancel", "--wait-cleanup", run)
    assert (rrun.project / "a.ipynb").read_text() == "cells\n"
    assert (ssh_host.containers(), ssh_host.host.boots) == (set(), 1)
