"""A cold launch of `echo` in a container, on instances that take as long as real ones."""

import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import lab
from bench.rig import IMAGE, RM_RUNNER_PEER, Rig, computer, launch, warmed_up
from bench.table import Row, seconds
from bench.timing import timed
from lab.by_hand import Instance

WAITS = {"pending_seconds": 8, "dark_seconds": 45, "shutting_down_seconds": 100}
ALLOWANCE_SECONDS = 0.8
STAGGER_SECONDS = 8  # No two machines boot at once.


def floor(account: lab.Account) -> float:
    """Looks into the lab to learn when sshd is up, and cleans up nothing."""
    ec2 = account.boto("ec2")
    began = time.perf_counter()
    instance = Instance(account)
    lab.wait_until(lambda: instance.machine.host.boots, 600)
    lab.wait_until(lambda: listens(instance.machine.address))
    lab.wait_until(lambda: instance.ssh(f"docker run --net=host {IMAGE} echo hello").stdout == "hello\n")
    ec2.terminate_instances(InstanceIds=[instance.id])
    return time.perf_counter() - began


def listens(address: str) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.05)
        return probe.connect_ex((address, 22)) == 0


def ours(account: lab.Account) -> float:
    with computer(account) as rrun:
        return launch(rrun, "--on", "t3.micro", "--image", IMAGE, "--", "echo", "hello", expect="hello\n")


def rm_runner(account: lab.Account) -> float:
    return timed([*RM_RUNNER_PEER, "launch", account.image_id("ubuntu"), IMAGE], "hello\n", env=account.env)


def measure(rig: Rig) -> Iterator[Row]:
    """Returns while rm-runner still sleeps until its instance is gone. The rows wait for that."""
    contenders: dict[str, Callable[[lab.Account], float]] = {"rm-runner": rm_runner, "floor": floor, "rrun": ours}
    waits = {name: value * rig.scale for name, value in WAITS.items()}
    accounts = {name: warmed_up(rig.enter_context(lab.account(**waits))) for name in contenders}
    pool, runs = rig.enter_context(ThreadPoolExecutor()), {}
    for name, contender in contenders.items():
        runs[name] = pool.submit(contender, accounts[name])
        time.sleep(STAGGER_SECONDS)
    runs["floor"].result()
    runs["rrun"].result()
    lab.wait_until(lambda: runs["rm-runner"].done() or not accounts["rm-runner"].billing(), 600)
    return rows(runs, accounts)


def rows(runs: dict[str, Future[float]], accounts: dict[str, lab.Account]) -> Iterator[Row]:
    returned = {name: run.result() for name, run in runs.items()}
    billed = {name: account.machines[0].billed_seconds() for name, account in accounts.items()}
    for work, took in (("Cold launch of `echo`", returned), ("The same, billed", billed)):
        over = took["rrun"] - took["floor"]
        yield Row(
            work,
            seconds(took["rrun"]),
            f"rm-runner: {seconds(took['rm-runner'])}; the floor: {seconds(took['floor'])}",
            f"floor {over:+.1f} s",
            f"floor +{ALLOWANCE_SECONDS} s",
            "met" if over <= ALLOWANCE_SECONDS else f"**missed** by {seconds(over - ALLOWANCE_SECONDS)}",
        )
