"""The laptop dies at each step at which an instance bills. The machines really boot, so the real guard must act."""

import lab
from e2e.crash.cells import LEDGER_WRITE, Cell, sure_points
from e2e.crash.promises import check_command, check_recovery
from e2e.crash.trial import Outcome, fresh_trial, record_launch


def cells() -> list[Cell]:
    # To the machine and to the ledger, the moment before a write is the same as the one after the step before it.
    points = [point for point in sure_points(record_launch) if point.computing]
    return [Cell(point, "kill") for point in points if (point.step, point.moment) != (LEDGER_WRITE, "before")]


def play(cell: Cell) -> Outcome:
    with fresh_trial("booted") as trial:
        trial.sabotage(cell, "launch", "--wait-cleanup", "--boot-timeout", "30s", "--hold", "1s")
        lab.wait_until(lambda: not trial.account.computing(), 180, "the instance to power itself off")
        trial.account.machines[0].wait_for("stopped", "terminated")
        trial.outcome.unaided = trial.snapshot()
        return trial.recover()


def test_the_laptop_dies_in_many_places(matrix: list[Cell]) -> None:
    assert len(matrix) >= 15


def test_compute_billing_stops_with_no_client(cell: Cell, outcome: Outcome) -> None:
    check_recovery(outcome)
    check_command(cell, outcome)
    unaided = outcome.unaided
    assert unaided.powered_itself_off
    if unaided.job_runs:
        assert unaided.instances == ["stopped"]
    if "ModifyInstanceAttribute" not in unaided.calls:
        assert unaided.instances == ["terminated"]
