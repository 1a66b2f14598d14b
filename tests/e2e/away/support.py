"""Controllers and their workers, as the lab sees them."""

import lab
from e2e.promises.support import on, until

CONTROLLED = (*on(), "--controller", "ec2")


def controller_in(account: lab.Account) -> lab.Machine:
    """The newest."""
    return [machine for machine in account.machines if machine.launch.tags.get("rrun:kind") == "controller"][-1]


def workers_in(account: lab.Account) -> list[lab.Machine]:
    return [machine for machine in account.machines if machine.launch.tags.get("rrun:kind") != "controller"]


def worker_that_said(account: lab.Account, text: str, number: int = 0) -> lab.Machine:
    """Waits for the worker of that number."""
    until(lambda: len(workers_in(account)) > number, f"worker {number}")
    worker = workers_in(account)[number]
    worker.wait_for("running")
    until(
        lambda: any(text in file.read_text() for file in worker.host.path("/home/ubuntu/.rrun/runs").glob("*/stdout")),
        text,
    )
    return worker
