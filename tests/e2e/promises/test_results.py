"""Results arrive whole over bad links, and an expensive instance does not wait for a slow one."""

import hashlib
import resource
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import (
    CHEAP_TYPE,
    MIB,
    PATIENCE,
    Terminal,
    assert_large_result_is_whole,
    begin,
    cut_connections,
    gate,
    large_result,
    on,
    open_gate,
    sh,
)

pytestmark = pytest.mark.account(kind="light")


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def bytes_sent_by(machine: lab.Machine) -> int:
    return sum(int(line.split()[9]) for line in machine.host.shell("cat /proc/net/dev").stdout.splitlines()[2:])


@pytest.mark.account(disk_mib=400)  # which is thrown away in one piece
@pytest.mark.slow
def test_25000_files_arrive_with_few_descriptors_over_a_link_that_drops(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"mkdir r; for n in $(seq 25000); do echo $n >r/$n; done; echo begun; {gate()}")
    few_descriptors = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))  # noqa: E731
    terminal = Terminal(rrun, "launch", "--results", "out", *on(), *job, preexec_fn=few_descriptors)
    terminal.wait_for_output("begun")
    (machine,) = account.machines
    machine.host.slow(100_000)
    open_gate(machine.host)
    lab.wait_until(lambda: any((rrun.project / "out").glob("*/*")), PATIENCE, "the first files")
    cut_connections(machine)
    machine.host.slow(None)

    assert "Connected again" in terminal.finish().err
    assert rrun.results() == {f"r/{n}": b"%d\n" % n for n in range(1, 25001)}


def test_a_transfer_resumes_where_the_laptop_died(rrun: Rrun, account: lab.Account) -> None:
    run, machine = begin(rrun, account, "--results", "out", *on(), *large_result(24))
    machine.host.slow(3 * MIB)
    open_gate(machine.host)
    lab.wait_until(lambda: bytes_in(rrun.project / "out") >= 12 * MIB, PATIENCE, "half of the file")
    rrun.die()
    assert not (rrun.project / "out/big").exists(), "a part of a file never has its name"

    machine.host.slow(None)
    sent = [bytes_sent_by(machine)]
    account.faults.append(lab.faults.callback("TerminateInstances", lambda _: sent.append(bytes_sent_by(machine))))
    rrun.run("fetch", run)
    assert_large_result_is_whole(rrun)
    assert sent[1] - sent[0] < 16 * MIB


@pytest.mark.slow
@pytest.mark.parametrize(("mib", "limits"), [(80, ()), (32, ("--max-cost", "0.06"))], ids=["for long", "past the cap"])
def test_an_accelerator_that_a_slow_link_would_keep_billing_is_parked_first(
    rrun: Rrun, account: lab.Account, mib: int, limits: tuple[str, ...]
) -> None:
    run, machine = begin(rrun, account, *on("g5.xlarge"), *limits, *large_result(mib))
    machine.host.slow(100_000)
    account.faults.append(lab.faults.callback("StartInstances", lambda _: machine.host.slow(None)))
    open_gate(machine.host)

    assert f"as {CHEAP_TYPE}" in rrun.run("attach", "--wait-cleanup", run).err
    assert machine.launch.type == CHEAP_TYPE
    assert_large_result_is_whole(rrun)
    assert account.leftovers() == []


@pytest.mark.slow
def test_an_accelerator_is_not_kept_billing_for_a_backlog_of_output(rrun: Rrun, account: lab.Account) -> None:
    job = sh(f"head -c {32 * MIB} /dev/urandom >big; echo begun; {gate()}; cat big; sha256sum <big >&2; rm big")
    run, machine = begin(rrun, account, *on("g5.xlarge"), *job)
    machine.host.slow(40_000)
    account.faults.append(lab.faults.callback("StartInstances", lambda _: machine.host.slow(None)))
    open_gate(machine.host)

    lab.wait_until(lambda: machine.launch.type == CHEAP_TYPE, PATIENCE, "the cheap type")
    done = rrun.run("attach", "--wait-cleanup", run)
    assert hashlib.sha256(done.stdout.removeprefix(b"begun\n")).hexdigest() in done.err
