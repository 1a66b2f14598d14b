"""Every fault at every step of a foreground launch, on light machines."""

from e2e.crash.cells import LEDGER_WRITE, Cell, every_fault_at, sure_points
from e2e.crash.promises import check_command, check_recovery
from e2e.crash.trial import OUTPUT, Outcome, fresh_trial, record_launch


def cells() -> list[Cell]:
    return every_fault_at(sure_points(record_launch))


def play(cell: Cell) -> Outcome:
    with fresh_trial("light") as trial:
        trial.sabotage(cell, "launch", "--wait-cleanup")
        return trial.recover()


def test_the_matrix_spans_a_whole_run(matrix: list[Cell]) -> None:
    steps = {cell.point.step for cell in matrix}
    assert steps >= {"GetCallerIdentity", "RunInstances", "TerminateInstances", "DeleteSecurityGroup", LEDGER_WRITE}
    assert len(matrix) >= 200


def test_no_fault_leaks_a_machine_or_loses_a_result(cell: Cell, outcome: Outcome) -> None:
    check_recovery(outcome)
    check_command(cell, outcome)
    if outcome.command.status == 0:
        assert outcome.command.stdout == OUTPUT
    if cell.fault == "sigint":
        assert outcome.unaided.leftovers == []
