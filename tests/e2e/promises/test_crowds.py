"""Many commands share one ledger and one account."""

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.promises.support import PATIENCE, on, sh


@pytest.mark.slow
def test_50_commands_at_once_on_a_new_ledger(rrun: Rrun) -> None:
    launches = [
        ("launch", "--wait-cleanup", "--name", f"n{n}", *sh(f"echo {n} | tee out; exit {n}")) for n in range(25)
    ]
    others = [("ls", "--json"), ("gc",), ("machines",), ("ls",), ("gc", "--prune-logs", "1h")] * 5
    started = [(rrun.start(*launch), rrun.start(*other)) for launch, other in zip(launches, others, strict=True)]
    for n, (launch, other) in enumerate(started):
        assert finish(launch, n).out == f"{n}\n"
        finish(other)
    records = {run["name"]: (run["exit_code"], run["result_files"], run["cleaned_up"]) for run in rrun.json("ls")}
    assert records == {f"n{n}": (n, 1, True) for n in range(25)}


@pytest.mark.slow
@pytest.mark.account(kind="light", pending_seconds=600)
def test_20_runs_killed_before_any_ssh_all_end_by_their_boot_timeout(rrun: Rrun, account: lab.Account) -> None:
    launches = [rrun.start("launch", *on(), "--boot-timeout", "5s", "--", "true") for _ in range(20)]
    lab.wait_until(lambda: len(account.machines) == 20, 2 * PATIENCE, "20 instances")
    rrun.die()
    for launch in launches:
        finish(launch, -9)
    account.settings.pending_seconds = 0

    for machine in account.machines:
        machine.wait_for("terminated", timeout=PATIENCE)
    assert "TerminateInstances" not in account.actions()
    assert len(rrun.json("gc")["cleaned"]) == 20
    assert len(account.machines) == 20
    assert account.leftovers() == []
