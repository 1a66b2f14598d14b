"""What the tests of several nodes and ranks share."""

import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lab
from e2e.harness import Rrun
from e2e.promises.support import PATIENCE, gate, on, open_gate, sh, skip_the_hold, until

ODD_ARGUMENTS = ["two words", "", "$HOME;`id`", '{"a": [1, "b"]}', "it's", ":", "-np", "--help", "*", "a\nb", "é\\"]
ODD_VALUE = "a b,c;d=$e 'f' \"g\"\nh"

# Each node says `begun`, waits at its gate, and leaves its part of MODELS.
TRAINING = sh(f"echo begun; {gate()}; echo weights $RRUN_NODE_RANK >model; echo ended")
MODELS = {"model": b"weights 0\n", "node-1/model": b"weights 1\n"}
# What `promises.support.STUBBORN` leaves on two nodes.
CHECKPOINTS = {"checkpoint": b"saved\n", "node-1/checkpoint": b"saved\n"}


def pair(instance_type: str = "m6i.large") -> tuple[str, ...]:
    """The options for a job without a container on two instances."""
    return (*on(instance_type), "--nodes", "2")


def add_dockers_bridge(account: lab.Account) -> None:
    """Real hosts all have this interface, with the same address. An engine that picks it talks to itself."""
    steps = ("link add docker0 type bridge", "addr add 172.17.0.1/16 dev docker0", "link set docker0 up")
    unit = "[Service]\n" + "".join(f"ExecStartPost=/bin/ip {step}\n" for step in steps)
    account.add_file("/etc/systemd/system/docker.service.d/bridge.conf", unit, 0o644)


def lines(text: str) -> list[str]:
    """Nodes and ranks speak in any order."""
    return sorted(text.splitlines())


def unlabelled(text: str) -> list[str]:
    return lines(re.sub(r"(?m)^\[node \d+\] ", "", text))


def wait_until_begun(rrun: Rrun, run: str, count: int = 2) -> None:
    until(lambda: rrun.run("logs", run).out.count("begun") == count, "all to begin")


def begin(rrun: Rrun, account: lab.Account, *words: str | Path) -> tuple[str, list[lab.Machine]]:
    """Launches a detached job on two instances, and waits until both say `begun`."""
    run = rrun.detach(*words)
    wait_until_begun(rrun, run)
    return run, account.machines[-2:]


def launch_and_die_after(rrun: Rrun, account: lab.Account, action: str, *words: str) -> None:
    """The laptop dies once this call to AWS has taken effect. Returns when it is safe to start new commands."""
    dead = threading.Event()

    def die(_: lab.Call) -> None:
        """Holds up the same call of every node, or the others would get further meanwhile."""
        if not dead.is_set():
            rrun.die()
            dead.set()

    account.faults.append(lab.faults.callback(action, die, when="after", times=None))
    rrun.run("launch", "--wait-cleanup", *words, status=-9)
    assert dead.wait(PATIENCE)


def open_gates(machines: Sequence[lab.Machine]) -> None:
    for machine in machines:
        open_gate(machine.host)


def let_park(machines: Sequence[lab.Machine]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(skip_the_hold, machines))


def park(rrun: Rrun, account: lab.Account, *options: str) -> tuple[str, list[lab.Machine]]:
    """Leaves a run whose job ended after the laptop had died, on two instances that have then parked."""
    run, machines = begin(rrun, account, *(options or pair()), *TRAINING)
    rrun.die()
    open_gates(machines)
    let_park(machines)
    return run, machines
