"""Faults at every step of fetching from a parked instance, on light machines."""

import lab
from e2e.crash.cells import Cell, Point, every_fault_at, sure_points
from e2e.crash.promises import check_command, check_recovery
from e2e.crash.trial import RESULTS, Outcome, Trial, fresh_trial

# A cell here boots twice, so one fault stands for each effect: the step was not made, or was made unbeknown to rrun.
FAULTS = {("after", "kill"), ("before", "500"), ("after", "lost"), ("before", "full"), ("after", "ioerr")}
USER_IS_IDLE = "! grep -qs '^Uid:.1000' /proc/[0-9]*/status"


def park(trial: Trial) -> None:
    """The laptop dies, and then the job ends. The instance is stopped from outside, to save waiting for its guard."""
    trial.job_may_end.clear()
    trial.computer.detach()
    trial.computer.die()
    trial.job_may_end.set()
    machine = trial.account.machines[0]
    lab.wait_until(lambda: trial.job_runs and machine.host.shell(USER_IS_IDLE).returncode == 0, 120, "the job's end")
    machine.stop()
    machine.wait_for("stopped")


def play(cell: Cell | None) -> Outcome:
    with fresh_trial("light") as trial:
        park(trial)
        trial.sabotage(cell, "fetch", "last", "--wait-cleanup")
        return trial.recover()


def record_fetch() -> list[Point]:
    outcome = play(None)
    assert (outcome.command.status, outcome.unaided.results) == (0, RESULTS), outcome.transcript
    return outcome.points


def cells() -> list[Cell]:
    return [cell for cell in every_fault_at(sure_points(record_fetch)) if (cell.point.moment, cell.fault) in FAULTS]


def test_the_matrix_spans_a_whole_fetch(matrix: list[Cell]) -> None:
    steps = {cell.point.step for cell in matrix}
    assert steps >= {"ModifyInstanceAttribute", "StartInstances", "TerminateInstances", "DeleteSecurityGroup"}


def test_no_fault_loses_parked_results(cell: Cell, outcome: Outcome) -> None:
    check_recovery(outcome)
    check_command(cell, outcome)
    assert [run["state"] for run in outcome.runs] == ["succeeded"]
