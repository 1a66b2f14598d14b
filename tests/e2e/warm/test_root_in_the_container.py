"""A container writes as root, and the login on the host is not root."""

from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.launch.helpers import events
from e2e.promises.support import sh
from e2e.warm.support import keep

pytestmark = pytest.mark.parametrize("place", ["container"], indirect=True)

LOCKED_AWAY = "umask 077; mkdir -p deep/down; echo secret >deep/down/file"


def files_on(host: lab.SshHost, place: tuple[str, ...]) -> str:
    folder = place[place.index("--remote-dir") + 1]
    return host.host.shell(f"find {folder} -type f ! -path '*/agents/*'").stdout


def test_what_a_visitor_left_is_gone_for_the_next_run(rrun: Rrun, place: tuple[str, ...]) -> None:
    rrun.write("train.py")
    keep(rrun, "true", *place)
    rrun.run("exec", "last", *sh(LOCKED_AWAY))
    assert keep(rrun, "ls -A", *place).out == "train.py\n"
    rrun.run("down", "last")


def test_what_a_visitor_left_is_gone_after_down(rrun: Rrun, place: tuple[str, ...], ssh_host: lab.SshHost) -> None:
    keep(rrun, "true", *place)
    rrun.run("exec", "last", *sh(LOCKED_AWAY))
    assert "deep/down/file" in files_on(ssh_host, place)
    rrun.run("down", "last", "--wait-cleanup")
    assert "deep" not in files_on(ssh_host, place)
    rrun.run("gc")
    assert files_on(ssh_host, place) == ""


def test_what_a_visitor_writes_on_a_dev_machine_comes_back(rrun: Rrun, place: tuple[str, ...]) -> None:
    rrun.run("dev", "--detach", *place)
    rrun.run("exec", "last", *sh(LOCKED_AWAY))
    rrun.run("cancel", "last")
    assert (rrun.project / "deep/down/file").read_text() == "secret\n"


def test_files_of_setup_are_no_results_and_the_job_sees_no_trace_of_that(rrun: Rrun, place: tuple[str, ...]) -> None:
    for _ in ("set up", "remembered"):
        launch = keep(rrun, "touch model; env", *place, "--setup", LOCKED_AWAY)
        assert (rrun.results(), "RRUN_SETUP" in launch.out) == ({"model": b""}, False)
    rrun.run("down", "last")


def test_closed_folders_come_back_and_what_a_link_points_to_keeps_its_owner(
    rrun: Rrun, place: tuple[str, ...], ssh_host: lab.SshHost
) -> None:
    outside = "/srv/roots-own"
    ssh_host.host.shell(f"mkdir -p {outside}; touch {outside}/file")
    script = f"{LOCKED_AWAY}; ln -s {outside} deep/link; mkfifo deep/pipe; chmod 000 deep/down/file deep/down deep"
    rrun.run("launch", *place, f"--docker-arg=--volume={outside}:{outside}", "--wait-cleanup", *sh(script))
    results = Path(rrun.show()["results"])
    assert sorted(path.name for path in (results / "deep").iterdir()) == ["down", "link"]
    assert (results / "deep/down/file").read_text() == "secret\n"
    assert ssh_host.host.shell(f"stat -c %U {outside} {outside}/file").stdout == "root\nroot\n"


def test_a_rerun_skips_the_pull_and_still_runs_in_the_container(
    rrun: Rrun, place: tuple[str, ...], tmp_path: Path
) -> None:
    pulls = []
    for _ in range(2):
        assert keep(rrun, "pwd", *place, "--events", tmp_path / "events").out == "/rrun/work\n"
        pulls.append("pull" in {event.get("phase") for event in events(tmp_path / "events")})
    assert (pulls, rrun.show()["image"]) == ([True, False], "busybox")
    rrun.run("down", "last")
