"""Several runs on one host never share a card."""

import subprocess
from pathlib import Path

import lab
from e2e.devices.boxes import BUSYBOX, Box, LocalBox, SshBox, assert_matches, numbers
from e2e.harness import Rrun, finish
from e2e.launch.helpers import until_exists
from lab.status_tools import Gaudi

SHOW_MODULES = "echo modules ${HABANA_VISIBLE_MODULES:-0-7}"


def hold(box: Box, count: int, until: Path | str = "never", *options: str) -> str:
    """Starts a run that keeps its cards until the file exists."""
    script = f"{SHOW_MODULES}; {until_exists(until)}"
    run = box.rrun.detach(*box.on, "--devices", str(count), *options, "--", "sh", "-c", script)
    box.rrun.wait_for_output("modules", run)
    return run


def modules(output: str) -> list[int]:
    return numbers(output.removeprefix("modules").strip())


def start_waiting(box: Box, count: int, holder: str, log: Path) -> subprocess.Popen[bytes]:
    """Returns once the launch has named the run that it waits for."""
    with log.open("wb") as errors:
        words = (*box.on, "--wait-cleanup", "--devices", str(count), "--", "sh", "-c", SHOW_MODULES)
        launch = box.rrun.start("launch", *words, stderr=errors)
    lab.wait_until(lambda: holder in log.read_text() or launch.poll() is not None, 120)
    assert launch.poll() is None, log.read_text()
    assert_matches(log.read_text(), f"wait.*{holder}")
    return launch


def test_runs_that_start_together_get_different_cards(rrun: Rrun, local: LocalBox) -> None:
    local.fit(Gaudi())
    words = ("launch", "--detach", "--devices", "2", "--", "sh", "-c", f"{SHOW_MODULES}; sleep 600")
    runs = [finish(launch).out.strip() for launch in [rrun.start(*words) for _ in range(4)]]
    for run in runs:
        rrun.wait_for_output("modules", run)
    assert sorted(modules(rrun.run("logs", run).out) for run in runs) == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_the_second_run_waits_says_for_whom_and_then_runs(rrun: Rrun, local: LocalBox, tmp_path: Path) -> None:
    local.fit(Gaudi())
    first = hold(local, 2, tmp_path / "go")
    second = start_waiting(local, 8, first, tmp_path / "log")
    assert (rrun.show(first)["state"], rrun.show()["state"]) == ("running", "starting")
    (tmp_path / "go").touch()
    assert modules(finish(second).out) == list(range(8))


def test_a_card_that_another_run_really_uses_is_waited_for_too(rrun: Rrun, local: LocalBox, tmp_path: Path) -> None:
    local.fit(Gaudi())
    first = rrun.detach("--devices", "8", "--", "sh", "-c", f"echo pid $$; {until_exists(tmp_path / 'go')}")
    rrun.wait_for_output("pid", first)
    local.fit(Gaudi(holders=dict.fromkeys(range(8), int(rrun.run("logs", first).out.split()[1]))))
    second = start_waiting(local, 1, first, tmp_path / "log")
    local.fit(Gaudi())
    (tmp_path / "go").touch()
    assert len(modules(finish(second).out)) == 1


def test_a_waiting_run_can_be_cancelled_and_leaves_no_claim(rrun: Rrun, local: LocalBox, tmp_path: Path) -> None:
    local.fit(Gaudi())
    first = hold(local, 4)
    second = start_waiting(local, 8, first, tmp_path / "log")
    rrun.run("cancel", "last")
    assert finish(second, 130).out == ""
    assert (rrun.show(first)["state"], rrun.show()["state"]) == ("running", "cancelled")
    rest = modules(local.sh(SHOW_MODULES, "--devices", "4").out)
    assert sorted(rest + modules(rrun.run("logs", first).out)) == list(range(8))


def test_cards_are_free_again_however_a_run_ends(rrun: Rrun, local: LocalBox) -> None:
    local.fit(Gaudi())
    local.sh("exit 3", "--devices", "8", status=3)
    rrun.run("cancel", hold(local, 8))
    hold(local, 8)
    rrun.die()
    assert modules(local.sh(SHOW_MODULES, "--devices", "8").out) == list(range(8))


def test_a_run_that_takes_no_cards_waits_for_nobody(local: LocalBox) -> None:
    local.fit(Gaudi())
    hold(local, 8)
    assert local.variables("--devices", "0")["RRUN_NUM_DEVICES"] == "0"


def test_two_users_of_a_host_take_turns_bare_or_in_a_container(rrun: Rrun, remote: SshBox, tmp_path: Path) -> None:
    remote.fit(Gaudi())
    first = hold(remote, 8, "never", *BUSYBOX)
    colleague = SshBox(Rrun(tmp_path / "colleague"), remote.ssh_host)
    colleague.on = ("--on", f"ssh://plain@{remote.ssh_host.alias}")
    try:
        second = start_waiting(colleague, 4, first, tmp_path / "log")
        rrun.run("cancel", first)
        assert len(modules(finish(second).out)) == 4
    finally:
        rrun.run("cancel", first, status=None)
        colleague.rrun.die()
