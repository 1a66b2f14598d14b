"""--port and `rrun forward` bring a job's port to this computer's loopback, and nowhere else."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.launch.helpers import refused
from e2e.promises.support import MIB, cut_connections, sh, until
from e2e.warm.ports import LOOPBACK, free_port, get, listening_on, ports_ever_opened
from e2e.warm.support import EC2, KEEP

Place = tuple[str, ...]
light = pytest.mark.account(kind="light")


def serving(port: int) -> tuple[str, ...]:
    """A job that serves its folder on loopback only, as TensorBoard does."""
    python, busybox = f"python3 -m http.server --bind 127.0.0.1 {port}", f"httpd -f -p 127.0.0.1:{port}"
    return sh(f"echo curves >page; if command -v python3; then exec {python}; else exec {busybox}; fi")


def wait_for_page(port: int) -> None:
    until(lambda: get(port, "page") == b"curves\n", f"the page on port {port}")


@light
def test_port_on_an_instance_binds_loopback_and_opens_only_ssh(rrun: Rrun, account: lab.Account) -> None:
    port, second = free_port(), free_port()
    launch = rrun.run("launch", "--detach", *EC2, "--port", str(port), "--port", f"{second}:{port}", *serving(port))
    for each in (port, second):
        wait_for_page(each)
        assert listening_on(each) <= LOOPBACK
        assert f":{each}" in launch.err
    assert ports_ever_opened(account) == {"tcp", "22"}

    rrun.run("cancel", "last")
    until(lambda: not listening_on(port) | listening_on(second), "the ports to close")


@light
def test_port_comes_back_after_a_broken_connection(rrun: Rrun, account: lab.Account) -> None:
    port = free_port()
    rrun.detach(*EC2, "--port", f"{port}:6006", *serving(6006))
    wait_for_page(port)
    cut_connections(account.machines[0])
    wait_for_page(port)


@light
def test_the_next_run_on_a_kept_machine_gets_the_same_port(rrun: Rrun, account: lab.Account) -> None:
    options = (*EC2, *KEEP, "--port", f"{(port := free_port())}:6006")
    rrun.run("launch", *options, "--", "true")
    rrun.detach(*options, *serving(6006))
    wait_for_page(port)
    assert len(account.machines) == 1


@pytest.mark.parametrize("place", ["container"], indirect=True)
def test_forward_carries_large_answers_side_by_side_until_ctrl_c(rrun: Rrun, place: Place) -> None:
    rrun.write("large", data := os.urandom(4 * MIB))
    here, there = free_port(), free_port()
    run = rrun.detach(*place, *serving(there))
    forward = rrun.start("forward", run, f"{here}:{there}", process_group=0)
    wait_for_page(here)
    assert listening_on(here) <= LOOPBACK
    with socket.create_connection(("127.0.0.1", here)), ThreadPoolExecutor(4) as pool:  # One connection stays silent.
        assert list(pool.map(lambda _: get(here, "large") == data, range(4))) == [True] * 4

    os.killpg(forward.pid, signal.SIGINT)
    assert f":{here}" in finish(forward, None).err
    until(lambda: not listening_on(here), "the port to close")
    assert rrun.show()["state"] == "running"


@light
def test_forward_outlasts_a_closed_port_and_ends_with_the_run(rrun: Rrun, account: lab.Account) -> None:
    port = free_port()
    run = rrun.detach(*EC2, *sh(f"until [ -e go ]; do sleep 0.1; done; {serving(port)[-1]}"))
    forward = rrun.start("forward", run, str(port))
    until(lambda: listening_on(port), "the port to open")
    assert get(port, "page") is None
    rrun.run("exec", run, "--", "touch", "go")
    wait_for_page(port)

    rrun.run("cancel", run)
    finish(forward)
    assert listening_on(port) == set()
    assert ports_ever_opened(account) == {"tcp", "22"}


@light
def test_a_port_that_is_taken_here_is_refused_before_anything_is_paid_for(rrun: Rrun, account: lab.Account) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert port in refused(rrun, *EC2, "--port", port, "--", "true")
        assert account.machines == []
        run = rrun.detach(*EC2, "--", "sleep", "1000")
        assert port in rrun.run("forward", run, f"{port}:6006", status=125).err


def test_a_local_jobs_port_is_here_already(rrun: Rrun) -> None:
    assert "6006" in refused(rrun, "--port", "7000:6006", "--", "true")
    port = free_port()
    rrun.detach("--port", str(port), *serving(port))
    wait_for_page(port)


@pytest.mark.parametrize("port", ["0", "65536", "http", "1:", "0.0.0.0:6006:6006"])
def test_a_bad_port_is_refused(rrun: Rrun, port: str) -> None:
    assert port in refused(rrun, "--port", port, "--", "true")
