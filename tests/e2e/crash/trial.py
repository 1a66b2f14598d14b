"""One job in an account and on a computer of its own, and all that can be seen of it from outside."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import lab
from e2e.crash import commits
from e2e.crash.cells import Cell, Point
from e2e.crash.pacing import Pacing
from e2e.crash.saboteur import Saboteur
from e2e.harness import Result, Rrun, finish
from lab import paths
from lab.machine import BY_GUEST
from lab.settings import Kind
from lab.web import Reply, Request, Service

OUTPUT = b"epoch 1\n"
RESULTS = {"model.txt": b"weights\n"}
# Its last act is to call a witness, so that the test knows that it ran without taking rrun's word.
JOB = r"""
echo weights >model.txt
echo epoch 1
exec 3<>/dev/tcp/{host}/{port}
printf 'GET / HTTP/1.0\r\n\r\n' >&3
read -r _ <&3
"""


@dataclass
class Snapshot:
    instances: list[str]  # the state of each that was ever launched
    powered_itself_off: bool
    leftovers: list[str]
    job_runs: int
    results: dict[str, bytes]
    calls: list[str]


@dataclass
class Member:
    """What came back of one job of a sweep or a pipeline."""

    results: dict[str, bytes]
    log: bytes


@dataclass
class Outcome:
    """What happened, for the tests to judge."""

    points: list[Point] = field(default_factory=list)
    has_struck: bool = False
    command: Result = field(init=False)  # the one that met the fault
    unaided: Snapshot = field(init=False)  # before any further command
    final: Snapshot = field(init=False)  # after fetch and gc
    fetch: Result = field(init=False)
    gc: Result = field(init=False)
    runs: list[dict[str, object]] = field(default_factory=list)
    log: bytes = b""
    members: list[Member] = field(default_factory=list)
    transcript: str = ""


class Trial:
    def __init__(self, account: lab.Account, computer: Rrun) -> None:
        self.account, self.computer = account, computer
        self.outcome = Outcome()
        self.job_runs = 0
        self.job_may_end = threading.Event()
        self.job_may_end.set()

    def witness(self, _: Request) -> Reply:
        self.job_runs += 1
        self.job_may_end.wait()
        return Reply()

    def snapshot(self) -> Snapshot:
        files = self.computer.project.glob("rrun-results/*/*")
        return Snapshot(
            instances=[machine.state for machine in self.account.machines],
            powered_itself_off=any(machine.state_reason == BY_GUEST for machine in self.account.machines),
            leftovers=self.account.leftovers(),
            job_runs=self.job_runs,
            results={file.name: file.read_bytes() for file in files if file.is_file()},
            calls=self.account.actions(),
        )

    def sabotage(self, cell: Cell | None, *words: str) -> None:
        """Runs the command, and any supervisor that it starts, to the end."""
        saboteur, pacing = Saboteur(self.account, self.computer, cell), Pacing(self.account)
        self.account.faults.extend([saboteur.at_call, pacing])
        with commits.intercepted(saboteur.at_commit) as env:
            self.outcome.command = self._noted(words[0], finish(saboteur.start(*words, env=env), None))
            pacing.stop()
            lab.wait_until(lambda: not self.computer.processes(), 180, "rrun's processes to end")
        self.account.faults.clear()
        self.outcome.points, self.outcome.has_struck = saboteur.points, saboteur.has_struck
        self.outcome.unaided = self.snapshot()

    def recover(self) -> Outcome:
        """Does what a user is told to do after a mishap."""
        outcome = self.outcome
        outcome.fetch = self._run("fetch", "last")
        if "the job goes on" in outcome.fetch.err:
            self._run("wait", "last")
        outcome.gc = self._run("gc")
        outcome.final = self.snapshot()
        outcome.runs = self.computer.json("ls")
        outcome.log = self.computer.run("logs", "last").stdout if outcome.runs else b""
        outcome.transcript += f"AWS calls: {' '.join(outcome.final.calls)}\n"
        return outcome

    def recover_series(self) -> Outcome:
        self._run("wait", "last", "--wait-cleanup")
        outcome = self.recover()
        shown = self.computer.show() if outcome.runs else {}
        for run in filter(None, (member["id"] for member in shown.get("trials") or shown.get("stages", []))):
            outcome.members.append(Member(self.computer.results(run), self.computer.run("logs", run).stdout))
        return outcome

    def _run(self, *words: str) -> Result:
        return self._noted(words[0], self.computer.run(*words, status=None))

    def _noted(self, command: str, result: Result) -> Result:
        self.outcome.transcript += f"$ rrun {command}\n{result.out}{result.err}[exit status {result.status}]\n"
        return result


@contextlib.contextmanager
def fresh_trial(kind: Kind) -> Iterator[Trial]:
    """`rrun launch` in the trial's project runs the job."""
    with (
        tempfile.TemporaryDirectory(dir=paths.scratch()) as folder,
        lab.account(kind=kind, docker=False, stopping_seconds=0) as account,
    ):
        trial = Trial(account, Rrun(Path(folder), account))
        with contextlib.closing(Service(trial.witness)) as witness:
            address = urlsplit(witness.url)
            trial.computer.write("job.sh", JOB.format(host=address.hostname, port=address.port))
            trial.computer.write("rrun.yaml", "on: m6i.large\nimage: none\ncommand: [bash, job.sh]\n")
            try:
                yield trial
            except Exception as failure:
                failure.add_note(f"{trial.outcome.transcript}AWS calls: {' '.join(account.actions())}")
                raise
            finally:
                trial.job_may_end.set()
                trial.computer.die()


def record_launch() -> list[Point]:
    with fresh_trial("light") as trial:
        trial.sabotage(None, "launch", "--wait-cleanup")
        assert (trial.outcome.command.status, trial.outcome.unaided.results) == (0, RESULTS)
        return trial.outcome.points
