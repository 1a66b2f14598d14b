"""Makes the number of polls, and so of ledger writes, the same on a fast computer and a slow one."""

import math
import socket

import lab
from lab.faults import Proceed

POLLS = ("DescribeInstances", "DeleteSecurityGroup")


class Pacing:
    """A fault that breaks nothing: exactly one poll finds an instance `pending`, and one `shutting-down`."""

    def __init__(self, account: lab.Account) -> None:
        self._account = account
        self._polled: set[tuple[str, float]] = set()
        self._stopped = False
        self._let_states_last(math.inf)

    def __call__(self, call: lab.Call, proceed: Proceed) -> None:
        if self._stopped or call.action not in POLLS or not self._account.machines:
            return
        machine = self._account.machines[0]
        entry = machine.history[-1]
        if entry in self._polled and entry[0] in ("pending", "shutting-down"):
            self._let_states_last(0)
            lab.wait_until(lambda: machine.history[-1] != entry, 120, f"the end of {entry[0]}")
            self._let_states_last(math.inf)
            if self._stopped:  # meanwhile, by another thread
                self._let_states_last(0)
            lab.wait_until(lambda: machine.state != "running" or _has_sshd(machine), 120, "sshd")
        self._polled.add(entry)
        proceed()

    def stop(self) -> None:
        self._stopped = True
        self._let_states_last(0)

    def _let_states_last(self, seconds: float) -> None:
        self._account.settings.pending_seconds = self._account.settings.shutting_down_seconds = seconds


def _has_sshd(machine: lab.Machine) -> bool:
    try:
        socket.create_connection((machine.address, 22), timeout=0.1).close()
    except OSError:
        return False
    return True
