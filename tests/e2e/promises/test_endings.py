"""However a run ends, its status is the job's own and nothing of it stays behind."""

from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import DEADLINE, on, sh

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.parametrize("status", [0, 3, 125, 137, 255])
def test_the_jobs_status_is_told_from_rruns_own(rrun: Rrun, account: lab.Account, status: int) -> None:
    rrun.run("launch", "--wait-cleanup", *on(), *sh(f"echo {status} >status; exit {status}"), status=status)
    record = rrun.show()
    assert (record["exit_code"], record["job_exit_code"], record["error"]) == (status, status, None)
    assert record["state"] == ("failed" if status else "succeeded")
    assert rrun.results() == {"status": b"%d\n" % status}
    assert account.leftovers() == []


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (("--image", "busybox", *sh("mkdir -p a/b; touch a/b/c; chmod 0 a/b/c; chmod 500 a/b a")), 0),
        (("--image", "busybox", "--max-time", "1s", "--", "sleep", "1000"), 124),
        (("--image", "lab/missing", "--", "true"), 125),
        (sh("setsid sleep 1000 & exit 3"), 3),
    ],
    ids=["files of root", "limit", "failed pull", "daemon"],
)
def test_nothing_stays_on_an_ssh_host_and_it_has_no_guard(
    rrun: Rrun, ssh_host: lab.SshHost, words: tuple[str, ...], status: int
) -> None:
    rrun.run("launch", "--wait-cleanup", "--on", f"ssh://{ssh_host.alias}", *words, status=status)
    run = rrun.show()["id"]
    remains = [
        f"find /home /tmp /var/tmp /run -name '*{run}*'",
        f"docker ps --all --quiet --filter name={run}",
        f"grep -la RRUN_RUN_ID={run} /proc/[0-9]*/environ",
        f"ls {DEADLINE} /etc/systemd/system/rrun*",
    ]
    assert ssh_host.host.shell("; ".join(remains)).stdout == ""
    assert (ssh_host.host.boots, ssh_host.host.exit_status()) == (1, None)


def test_a_run_on_an_ssh_host_never_moves_a_deadline_that_it_finds_there(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    ssh_host.host.write(DEADLINE, "9999999999\n", 0o666)
    try:
        rrun.run("launch", "--wait-cleanup", "--on", f"ssh://{ssh_host.alias}", "--", "true")
        assert ssh_host.host.path(DEADLINE).read_text() == "9999999999\n"
    finally:
        ssh_host.host.shell(f"rm -r {Path(DEADLINE).parent}")
