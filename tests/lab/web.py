"""An HTTP server that can also misbehave: a reply may be lost, or carry another clock's date."""

import shutil
import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from lab import network
from lab.system import run


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    peer: str = ""


@dataclass
class Reply:
    body: bytes | Path = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    lost: bool = False  # the connection closes without a byte of answer
    then_tls: ssl.SSLContext | None = None  # the connection goes on in TLS, as after a proxy's CONNECT


def make_tls(folder: Path, names: Iterable[str]) -> tuple[Path, ssl.SSLContext]:
    """A self-signed certificate for these hosts, and a server's context that shows it."""
    key, certificate = folder / "tls.key", folder / "tls.pem"
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", "/CN=lab", "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)),
        *("-keyout", key, "-out", certificate),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return certificate, tls


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    answer: Callable[[Request], Reply]


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError, ssl.SSLError):  # Tests kill clients in mid-call.
            super().handle()

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(Request(self.command, self.path, self.headers, body, self.client_address[0]))
        if reply.lost:
            self.close_connection = True
        else:
            self._send(reply)
        if reply.then_tls:
            self.request = reply.then_tls.wrap_socket(self.request, server_side=True)
            self.setup()
            self.close_connection = False

    do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = do_GET  # noqa: N815

    def _send(self, reply: Reply) -> None:
        size = reply.body.stat().st_size if isinstance(reply.body, Path) else len(reply.body)
        self.send_response_only(reply.status)
        for name, value in {"Date": self.date_time_string(), "Content-Length": str(size), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(reply.body, Path):
            with reply.body.open("rb") as file:
                shutil.copyfileobj(file, self.wfile, 1 << 20)
        else:
            self.wfile.write(reply.body)


class Service:
    """Answers on the lab's gateway address until it is closed."""

    def __init__(self, answer: Callable[[Request], Reply], port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        network.start()
        self._server = _Server((network.GATEWAY, port), _Handler)
        self._server.answer = answer
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://{network.GATEWAY}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
