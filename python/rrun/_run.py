from __future__ import annotations

import json
import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from rrun._errors import OWN_FAILURE, Error
from rrun._metrics import Metrics
from rrun._options import Duration, PathLike
from rrun._program import Call, Report, query
from rrun._sinks import Console, discard

State = Literal[
    "starting",
    "queued",
    "running",
    "succeeded",
    "failed",
    "cancelled",
    "stopped",
    "limit",
    "parked",
    "lost",
    "elsewhere",
    "unknown",
]


class Seconds(NamedTuple):
    """How long a run has spent in each phase."""

    startup: float
    execution: float
    termination: float
    total: float


class JobError(Error):
    """The job did not succeed. Only `Run.check` raises this."""

    run: Run


class Run:
    """One launch of a job. Until it is over, each property asks the program, and so is up to date."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        """Runs come from `launch`, `get` and `runs`."""
        self._record = record

    def __repr__(self) -> str:
        return f"<rrun.Run {self.id} {self.name!r}>"

    def __eq__(self, other: object) -> bool:
        return self.id == other.id if isinstance(other, Run) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def id(self) -> str:
        """The run's id."""
        return cast("str", self._record["id"])

    @property
    def name(self) -> str:
        """Its name; by default that of its folder."""
        return cast("str", self._record["name"])

    @property
    def record(self) -> Mapping[str, Any]:
        """All that `rrun show --json` says, at one moment."""
        if _is_active(self._record):
            self.refresh()
        return self._record

    @property
    def state(self) -> State:
        """How it stands."""
        return cast("State", self.record["state"])

    @property
    def done(self) -> bool:
        """Whether the run is over. A parked one is not: its results are still to be fetched."""
        return not _is_active(self.record)

    @property
    def exit_code(self) -> int | None:
        """The job's own; or 124 for a limit, 125 if rrun failed, 130 if cancelled. None until it has ended."""
        return cast("int | None", self.record["exit_code"])

    @property
    def error(self) -> str | None:
        """What rrun knows to have gone wrong, beyond the job's exit code."""
        return cast("str | None", self.record["error"])

    @property
    def seconds(self) -> Seconds:
        """How long each phase has taken."""
        seconds = self.record["seconds"]
        return Seconds(*(seconds[phase] for phase in Seconds._fields))

    @property
    def cost_usd(self) -> float | None:
        """The estimated bill so far; None if the price is unknown."""
        return cast("float | None", self.record["cost_usd"])

    @property
    def attempts(self) -> int:
        """1, and one more for each relaunch."""
        return cast("int", self.record["attempts"])

    @property
    def results(self) -> Path:
        """The folder on this computer that the job's files come back to."""
        return Path(self.record["results"])

    @property
    def metrics(self) -> Metrics:
        """What the job has logged so far."""
        self.refresh()
        return Metrics(self._record)

    @property
    def best(self) -> Run | None:
        """The best trial so far, of a sweep or of a pipeline's last stage with a matrix."""
        return next((get(trial["id"]) for trial in reversed(self.trials) if trial["is_best"]), None)

    @property
    def trials(self) -> list[Mapping[str, Any]]:
        """Of a sweep: each trial's parameters, state, metrics, time and cost. Of a pipeline: its stages'."""
        self.refresh()
        return cast("list[Mapping[str, Any]]", self._record.get("trials", self._record.get("stages", [])))

    def retry(self, trial: int | None = None, *, quiet: bool = False, wait_cleanup: bool = False) -> Run:
        """Runs the trials or stages that did not succeed again, or only the trial of that number.

        A single run is launched again, with today's code and on its results, and the new run is returned.
        """
        followed = Run(self._record) if self._record.get("kind") == "run" else self
        return Run._follow(followed, "retry", trial=trial, quiet=quiet, wait_cleanup=wait_cleanup)

    def refresh(self) -> Run:
        """Reads the record again. That of a run that is over still changes while its machine is cleaned up."""
        self._record = json.loads(query("show", "--json", self.id))
        return self

    def wait(self, timeout: float | timedelta | None = None, *, wait_cleanup: bool = False) -> Run:
        """Waits silently until the run is over. After KeyboardInterrupt or TimeoutError the job goes on."""
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        try:
            return self._follow("wait", timeout=seconds, wait_cleanup=wait_cleanup)
        except TimeoutError:
            # A short timeout can pass before the program has even looked.
            if not self.refresh().done or (wait_cleanup and not self._record["cleaned_up"]):
                raise
        return self.wait()

    def attach(self, *, quiet: bool = False, wait_cleanup: bool = False) -> Run:
        """Shows the output from its start until the run is over. After KeyboardInterrupt the job goes on."""
        return self._follow("attach", quiet=quiet, wait_cleanup=wait_cleanup)

    def cancel(self, *, quiet: bool = False, wait_cleanup: bool = False) -> Run:
        """Stops the job, collects its results and releases its machine. Does nothing to a run that is over."""
        return self._follow("cancel", quiet=quiet, wait_cleanup=wait_cleanup)

    def fetch(self, results: PathLike | None = None, *, quiet: bool = False, wait_cleanup: bool = False) -> Path:
        """Collects the results of a parked run, or copies those of a running one so far. Returns their folder."""
        folder = None if results is None else os.fspath(results)
        return self._follow("fetch", results=folder, quiet=quiet, wait_cleanup=wait_cleanup).results

    def extend(
        self, *, max_time: Duration | None = None, max_cost: float | str | None = None, disk: str | int | None = None
    ) -> Run:
        """Sets new limits for the running job. Text that starts with "+" adds to a limit."""
        flags = _flags({"max_time": max_time, "max_cost": max_cost, "disk": disk})
        self._record = json.loads(query("extend", "--json", *flags, self.id, warnings=Console("stderr")))
        return self

    def logs(self, stream: Literal["stdout", "stderr"] = "stdout") -> str:
        """What the job has written so far. Bytes that are not UTF-8 become U+FFFD."""
        if stream == "stdout":
            return query("logs", self.id).decode(errors="replace")
        if stream == "stderr":  # as JSON, which keeps rrun's own warnings out of it
            return cast("str", json.loads(query("logs", "--json", self.id))["stderr"])
        raise ValueError(f"stream must be 'stdout' or 'stderr', not {stream!r}")

    def check(self) -> Run:
        """Waits until the run is over, and raises `JobError` unless it succeeded."""
        record = self._record if self.done else self.wait().record
        if record["state"] != "succeeded":
            ending = f"run {self.id} ended as {record['state']!r}, with exit code {record['exit_code']}"
            reason = f": {record['error']}" if record["error"] else ""
            raise JobError(ending + reason, record["cure"] or f"`rrun logs {self.id}` prints its output.", self)
        return self

    def _follow(self, command: str, timeout: float | None = None, **options: object) -> Run:
        words = [command, *_flags(options), self.id]
        call = Call(words, stdout=Console("stdout"), stderr=Console("stderr"), events=discard, timeout=timeout)
        report = call.run()
        self._record = _last_record(report) or self._record
        _raise_own_failure(report, self)
        return self


def get(run: str = "last") -> Run:
    """The run with this id, start of an id, or name; "last" is the newest."""
    return Run(json.loads(query("show", "--json", "--", run, warnings=Console("stderr"))))


def runs() -> list[Run]:
    """The runs of this computer, in the order of `rrun ls`."""
    return [Run(record) for record in json.loads(query("ls", "--json", warnings=Console("stderr")))]


def concluded(report: Report) -> Run:
    """The run that a launch made, unless rrun itself failed."""
    record = _last_record(report)
    if record is None:
        raise report.error()
    run = Run(record)
    _raise_own_failure(report, run)
    return run


def _is_active(record: Mapping[str, Any]) -> bool:
    return record["state"] in ("starting", "queued", "running", "parked")


def _last_record(report: Report) -> Mapping[str, Any] | None:
    events = (report.events[kind] for kind in ("finished", "detached", "created") if kind in report.events)
    return next((event["record"] for event in events), None)


def _raise_own_failure(report: Report, run: Run) -> None:
    """Any exit status may be the job's, so only the events tell whether rrun did its part."""
    ending = report.events.get("finished") or report.events.get("detached")
    if ending is None or "error" in report.events:
        error = report.error()
        raise Error(error.message, error.cure, run)
    record = ending["record"]
    is_the_jobs = record["job_exit_code"] == OWN_FAILURE and record["state"] not in ("lost", "elsewhere", "unknown")
    if report.status == OWN_FAILURE and not is_the_jobs:
        raise Error(record["error"] or report.error().message, record["cure"] or "", run)


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags.append(f"{flag}={value.total_seconds() if isinstance(value, timedelta) else value}")
    return flags
