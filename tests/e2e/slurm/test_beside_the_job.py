"""Reaching a job on its node, and going on from it."""

import os
import subprocess

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.project.support import offer_jupyter
from e2e.promises.support import sh, until
from e2e.slurm.support import ON, WAIT, assert_nothing_is_left, begin, launch, let_go, wait_until_queue_is_empty
from e2e.warm.ports import free_port, get
from lab.hook import Hook
from lab.index import Index


def test_exec_top_fetch_and_ports_reach_the_node(rrun: Rrun, cluster: lab.Slurm) -> None:
    port, data = free_port(), os.urandom(5 << 20)
    rrun.write("data", data)
    script = "exec 3>open.pt; echo w >model; echo begun; exec python3 -m http.server --bind 127.0.0.1 8000"
    run = begin(rrun, "--devices", "1", "--memory", "300M", "--env", "A=b", "--port", f"{port}:8000", *sh(script))
    assert rrun.run("exec", run, *sh("hostname; echo $A $CUDA_VISIBLE_DEVICES; exit 3"), status=3).out == "gpu1\nb 0\n"
    piped = rrun.start("exec", run, "--", "cat", stdin=subprocess.PIPE)
    assert piped.communicate(data, timeout=60)[0] == data
    until(lambda: get(port, "/model") == b"w\n", "the port")
    assert get(port, "/data") == data
    until(lambda: rrun.json("top", run)["samples"], "a sample")
    assert rrun.json("top", run)["samples"][0]["memory_total_bytes"] == 300 << 20
    rrun.run("fetch", run)
    assert rrun.results() == {"model": b"w\n"}
    rrun.run("cancel", run)
    assert_nothing_is_left(cluster)


def test_stdin_reaches_the_job(rrun: Rrun, cluster: lab.Slurm) -> None:
    typing = rrun.start("launch", *ON, "-i", "--", "tr", "a-z", "A-Z", stdin=subprocess.PIPE)
    assert typing.communicate(b"abc\n", timeout=120)[0] == b"ABC\n"
    assert_nothing_is_left(cluster)


@pytest.mark.usefixtures("cluster")
def test_a_run_goes_on_from_the_results_of_another(rrun: Rrun) -> None:
    launch(rrun, *sh("echo one >model"))
    launch(rrun, "--resume", "last", *sh("echo two >>model"))
    assert rrun.results() == {"model": b"one\ntwo\n"}
    launch(rrun, "--resume", "last", "--matrix", "n=3,4", *sh("echo {n} >>model"))
    assert sorted(rrun.results().values())[-2:] == [b"one\ntwo\n3\n", b"one\ntwo\n4\n"]


@pytest.mark.site(has_internet=True)
def test_the_node_notifies_when_the_client_is_gone(rrun: Rrun, cluster: lab.Slurm) -> None:
    with Hook() as hook:
        run = begin(rrun, "--notify", hook.url, *sh(f"echo begun; {WAIT}; exit 3"))
        rrun.die()
        let_go(cluster)
        wait_until_queue_is_empty(cluster)
        rrun.run("attach", "--wait-cleanup", run, status=3)
        assert [(notice["event"], notice["exit_code"]) for notice in hook.notices] == [("ended", 3)]


@pytest.mark.usefixtures("cluster")
def test_the_client_notifies_for_a_node_with_no_internet(rrun: Rrun) -> None:
    with Hook() as hook:
        launch(rrun, "--wait-cleanup", "--notify", hook.url, "--", "true")
        assert hook.events == ["ended"]


def test_a_dev_machine_gives_its_node_back_when_it_is_idle(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("code", "one\n")
    run = rrun.run("dev", *ON, "--devices", "1", "--idle-timeout", "15s", "--detach").out.strip()
    assert rrun.run("exec", run, *sh("hostname; cat code; echo made >note")).out == "gpu1\none\n"
    until(lambda: rrun.show()["state"] == "parked" and not cluster.jobs(), "the machine to park")
    assert (rrun.project / "note").read_text() == "made\n"
    rrun.write("code", "two\n")
    rrun.run("dev", "--detach")
    until(lambda: rrun.run("exec", run, "--", "cat", "code", "note").out == "two\nmade\n", "the edit")
    rrun.run("cancel", run)
    assert_nothing_is_left(cluster)


@pytest.mark.slow
def test_jupyter_is_installed_on_the_login_node_and_answers_here(rrun: Rrun, cluster: lab.Slurm, index: Index) -> None:
    offer_jupyter(index)
    rrun.write("requirements.txt", "tiny\n")
    url = finish(rrun.start("dev", *ON, "--deps", "auto", "--jupyter")).out.strip()
    assert get(int(url.split(":")[2].partition("/")[0]), "/api/kernels") == b"[]"
    rrun.run("cancel", "last")
    assert_nothing_is_left(cluster)
