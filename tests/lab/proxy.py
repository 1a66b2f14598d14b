"""A proxy that is itself every server behind it, under a certificate of its own."""

import dataclasses
import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from lab import paths
from lab.web import Reply, Request, Service, make_tls


class Proxy:
    """Nothing passes through it. `names` are the hosts that its certificate, `ca_bundle`, is good for."""

    def __init__(self, answer: Callable[[Request], Reply], names: Iterable[str]) -> None:
        self.hosts: list[str] = []  # as asked for, with the port
        self.ca_bundle, self._tls = make_tls(Path(tempfile.mkdtemp(dir=paths.scratch())), names := list(names))
        self._answer = answer
        self._service = Service(self._meet)
        self.url = self._service.url
        # A client that ignores the proxy finds a closed port on this computer, and asks no name server.
        with (paths.scratch() / "hosts").open("a") as hosts:
            hosts.writelines(f"127.0.0.1 {name}\n" for name in names)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.close()

    def _meet(self, request: Request) -> Reply:
        if request.method == "CONNECT":
            self.hosts.append(request.path)
            return Reply(then_tls=self._tls)
        return self._answer(dataclasses.replace(request, path=re.sub("^http://[^/]*", "", request.path) or "/"))
