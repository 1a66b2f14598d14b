"""What the tests of the promises share: jobs that wait for a signal, and ways to look at a machine."""

import contextlib
import hashlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import lab
from e2e.harness import Result, Rrun, finish

PATIENCE = 120
DEADLINE = "/var/lib/rrun/deadline"
CHEAP_TYPE = "t3.small"
MIB = 1 << 20


def on(instance_type: str = "m6i.large") -> tuple[str, ...]:
    """The options for a job without a container on EC2."""
    return ("--on", instance_type, "--image", "none")


def sh(script: str) -> tuple[str, ...]:
    return ("--", "sh", "-c", script)


def gate(name: str = "go") -> str:
    """Shell words that wait for `open_gate`. They need no disk space."""
    return f"until [ -e /dev/shm/{name} ]; do sleep 0.2; done"


def open_gate(host: lab.Host, name: str = "go") -> None:
    assert host.shell(f"touch /dev/shm/{name}").returncode == 0


# Says `begun`, waits at the gate, and leaves MODEL.
TRAINING = sh(f"echo begun; {gate()}; echo weights >model; echo ended")
MODEL = {"model": b"weights\n"}
# Says `begun`, notes SIGTERM in a result, and goes on until it is killed.
STUBBORN = sh("trap 'echo saved >checkpoint' TERM; echo begun; while :; do sleep 0.2 & wait; done")
CHECKPOINT = {"checkpoint": b"saved\n"}


def until(condition: Callable[[], object], what: str) -> None:
    lab.wait_until(condition, PATIENCE, what)


def begin(rrun: Rrun, account: lab.Account, *words: str | Path) -> tuple[str, lab.Machine]:
    """Launches a detached job, and waits until it says `begun`."""
    run = rrun.detach(*words)
    until(lambda: "begun" in rrun.run("logs", run).out, "the job to begin")
    return run, machine_of(account, run)


def machine_of(account: lab.Account, run: str) -> lab.Machine:
    (machine,) = (machine for machine in account.machines if machine.launch.tags.get("rrun:run") == run)
    return machine


def deadline_of(machine: lab.Machine) -> int:
    return int(machine.host.path(DEADLINE).read_text())


def agents_on(host: lab.Host) -> list[str]:
    """The process ids of rrun's agents, as the machine numbers them."""
    script = 'for p in /proc/[0-9]*; do case $(readlink $p/exe) in */.rrun/*) echo "${p#/proc/}" ;; esac; done'
    return host.shell(script).stdout.split()


def cut_connections(machine: lab.Machine) -> None:
    machine.host.shell("for p in /proc/[0-9]*; do grep -qa '^sshd: ubuntu' $p/cmdline && kill -9 ${p#/proc/}; done")


def skip_the_hold(machine: lab.Machine) -> None:
    """Lets the guard act as soon as no agent is left, which spares the test the wait."""
    until(lambda: not agents_on(machine.host), "the agents to end")
    machine.host.shell(f"echo {int(time.time())} 1<>{DEADLINE}")
    machine.wait_for("stopped", timeout=PATIENCE)


def park(rrun: Rrun, account: lab.Account, *words: str) -> tuple[str, lab.Machine]:
    """Leaves a run whose job ended after the laptop had died, on an instance that has then parked."""
    run, machine = begin(rrun, account, *(words or (*on(), *TRAINING)))
    rrun.die()
    open_gate(machine.host)
    skip_the_hold(machine)
    return run, machine


def wait_until_clean(account: lab.Account) -> None:
    with contextlib.suppress(TimeoutError):
        until(lambda: not account.leftovers(), "a clean account")
    assert account.leftovers() == []


def files_in(folder: Path) -> dict[str, bytes]:
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def large_result(mib: int) -> tuple[str, ...]:
    return sh(f"head -c {mib * MIB} /dev/urandom >big; sha256sum big; echo begun; {gate()}")


def assert_large_result_is_whole(rrun: Rrun) -> None:
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in rrun.results().items()}
    assert digests == {"big": rrun.run("logs", "last").out.split()[0]}


def use_keys(rrun: Rrun, keys: lab.Keys) -> None:
    rrun.env.pop("AWS_SESSION_TOKEN", None)
    rrun.env |= keys.env


@contextlib.contextmanager
def asleep(rrun: Rrun) -> Iterator[None]:
    """The laptop's lid is closed."""
    pids: set[int] = set()
    while awake := set(rrun.processes()) - pids:
        pids |= awake
        signal_all(awake, signal.SIGSTOP)
    try:
        yield
    finally:
        signal_all(pids, signal.SIGCONT)


def signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Terminal:
    """A command in the foreground, whose output and events can be read while it runs."""

    def __init__(self, rrun: Rrun, command: str, *words: str | Path, **options: object) -> None:
        folder = rrun.project.parent / f"terminal-{time.monotonic_ns()}"
        folder.mkdir()
        self._files = out, err, events = [folder / name for name in ("out", "err", "events")]
        events.touch()
        with out.open("wb") as stdout, err.open("wb") as stderr:
            self.process = rrun.start(command, "--events", events, *words, stdout=stdout, stderr=stderr, **options)

    @property
    def out(self) -> str:
        return self._files[0].read_text()

    @property
    def err(self) -> str:
        return self._files[1].read_text()

    def wait_for_output(self, text: str) -> None:
        self._wait_for(text, self._files[0])

    def wait_for_event(self, text: str) -> None:
        self._wait_for(text, self._files[2])

    def finish(self, status: int = 0) -> Result:
        finish(self.process, None)
        result = Result(self.process.returncode, *(file.read_bytes() for file in self._files[:2]))
        assert result.status == status, result.err[-4000:]
        return result

    def _wait_for(self, text: str, file: Path) -> None:
        lab.wait_until(lambda: self.process.poll() is not None or text in file.read_text(), PATIENCE, text)
        assert text in file.read_text(), self.err


def launch_into_a_long_upload(rrun: Rrun, account: lab.Account, *words: str) -> Terminal:
    """Returns once the upload has begun. It lasts for minutes, unless the link is sped up."""
    rrun.write("data", os.urandom(32 * MIB))
    slow = lab.faults.callback("RunInstances", lambda _: account.machines[0].host.slow(2 * MIB), when="after")
    account.faults.append(slow)
    terminal = Terminal(rrun, "launch", *words)
    terminal.wait_for_event("Sending")
    account.machines[0].host.slow(200_000)
    return terminal


@contextlib.contextmanager
def small_disk(folder: Path, size_mib: int) -> Iterator[Path]:
    """Mounts a small file system, which only the lab's seal sees."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mib}m,mode=700", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
