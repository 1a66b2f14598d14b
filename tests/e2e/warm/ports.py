"""Looks at this computer's ports, and at what a security group lets in."""

import contextlib
import socket
import subprocess
import urllib.request

import lab
from e2e.promises.support import PATIENCE

LOOPBACK = {"127.0.0.1", "[::1]"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening_on(port: int) -> set[str]:
    lines = subprocess.check_output(["ss", "-Hltn", f"sport = :{port}"], text=True).splitlines()
    return {line.split()[3].rpartition(":")[0] for line in lines}


def get(port: int, path: str) -> bytes | None:
    """None while nothing answers."""
    with (
        contextlib.suppress(OSError),
        urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", None, PATIENCE) as page,
    ):
        return page.read()
    return None


def ports_ever_opened(account: lab.Account) -> set[str]:
    rules = [call.params for call in account.calls if call.action == "AuthorizeSecurityGroupIngress"]
    return {
        value for rule in rules for name, value in rule.items() if name.endswith(("FromPort", "ToPort", "Protocol"))
    }
