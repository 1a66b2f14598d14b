"""What must hold in a cell."""

import signal

from e2e.crash.cells import LEDGER_WRITE, Cell
from e2e.crash.trial import OUTPUT, RESULTS, Outcome


def check_recovery(outcome: Outcome) -> None:
    """Holds in every cell, whatever the fault."""
    final = outcome.final
    assert outcome.has_struck, "the run never came to the cell's point"
    assert len(final.instances) <= 1
    assert final.job_runs <= 1
    if final.job_runs:
        assert final.results == RESULTS
        assert outcome.log == OUTPUT
    assert final.leftovers == []
    assert outcome.gc.status == 0
    assert outcome.fetch.status == (0 if outcome.runs else 125)
    assert [run["state"] for run in outcome.runs] in ([], ["succeeded"], ["failed"], ["cancelled"])


def check_command(cell: Cell, outcome: Outcome) -> None:
    """The command that met the fault rides it out if it is AWS's, and otherwise tells the truth."""
    command, unaided = outcome.command, outcome.unaided
    if cell.fault == "kill":
        assert command.status == -signal.SIGKILL
    elif cell.fault == "sigint":
        assert command.status in (0, 130)
    elif cell.point.step == LEDGER_WRITE and command.status != 0:
        assert command.status == 125
        assert "cannot use the ledger" in command.err
    else:
        assert command.status == 0
    if command.status == 0:
        assert (unaided.job_runs, unaided.results, unaided.leftovers) == (1, RESULTS, [])
