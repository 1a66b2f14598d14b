"""Moments at which it would be easy to give up a result, or to go on paying, without a word."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    assert_large_result_is_whole,
    begin,
    gate,
    large_result,
    on,
    open_gate,
    sh,
    until,
)

pytestmark = pytest.mark.account(kind="light")


@pytest.mark.slow
def test_a_cap_that_ends_a_collection_is_not_passed_unasked(rrun: Rrun, account: lab.Account) -> None:
    no_cheap_form = (*on("p4d.24xlarge"), "--ami", account.image_id("marketplace"))
    run, machine = begin(rrun, account, *no_cheap_form, "--max-cost", "0.38", "--grace", "1", *large_result(16))
    machine.host.slow(100_000)
    open_gate(machine.host)

    said = rrun.run("wait", run, status=125).err
    assert "outside --max-cost" in said
    assert f"rrun fetch {run}" in said
    assert "StartInstances" not in account.actions()

    account.faults.append(lab.faults.callback("StartInstances", lambda _: machine.host.slow(None), when="after"))
    rrun.run("fetch", run)
    assert_large_result_is_whole(rrun)


@pytest.mark.slow
def test_down_says_when_it_cannot_reach_the_job(rrun: Rrun, sealed_lab: None) -> None:
    with lab.SshHost(docker=False) as host:
        run = rrun.detach("--on", f"ssh://{host.alias}", "--", "sleep", "12345")
        rrun.die()
        host.host.link(up=False)
        assert "may still be running" in rrun.run("down", run, status=125).err

        host.host.link(up=True)
        rrun.die()
        rrun.run("gc")
        assert host.host.shell("pgrep -f '^sleep 12345'").stdout == ""


def test_fetching_leaves_a_job_that_is_not_root_its_own_files(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    script = f"umask 077; mkdir ckpt; echo 1 >ckpt/a; echo begun; {gate('as-other-user')}; echo 2 >ckpt/b"
    run = rrun.detach("--on", f"ssh://{ssh_host.alias}", "--image", "busybox", "--docker-arg=--user=1234", *sh(script))
    until(lambda: "begun" in rrun.run("logs", run).out, "the job to begin")
    rrun.run("fetch", run)
    assert rrun.results() == {"ckpt/a": b"1\n"}

    open_gate(ssh_host.host, "as-other-user")
    rrun.run("wait", run)
    assert rrun.results() == {"ckpt/a": b"1\n", "ckpt/b": b"2\n"}


def test_what_will_not_come_back_is_named(rrun: Rrun) -> None:
    assert "do not come back" in rrun.run("launch", "--setup", "cd /", "--", "true").err
    assert "not brought back: model" in rrun.run("launch", "--", "ln", "-s", "/var/model", "model").err
