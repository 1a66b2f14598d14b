"""What machines download: container images under any registry's name, and Docker's own packages."""

import base64
import functools
import hashlib
import json
import re
import secrets
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from lab import paths
from lab.system import once
from lab.web import Reply, Request, Service, make_tls

ECR_REGION = "eu-west-1"
ECR = f"123456789012.dkr.ecr.{ECR_REGION}.amazonaws.com"
HUB = "registry-1.docker.io"
WITH_LOGIN = "login.lab"
# The names that resolve to the lab on every machine.
NAMES = (
    *("apt.lab", "registry.lab", HUB, "index.docker.io", "vault.habana.ai", "nvcr.io", "public.ecr.aws", "ghcr.io"),
    *(ECR, WITH_LOGIN),
)
MEDIA = "application/vnd.docker."
MANIFEST_TYPE = MEDIA + "distribution.manifest.v2+json"
BUSYBOX = paths.IMAGE / "layers/busybox.blob"
LAYERS = {
    "lab/python": paths.IMAGE / "layers/python.blob",
    "lab/huge": paths.IMAGE / "layers/huge.blob",
    "lab/mpi": paths.MPI_LAYERS / "mpi.blob",
    "lab/pip": paths.KUBE_IMAGE / "layers/pip.blob",
    "alpine/kubectl": paths.KUBE_IMAGE / "layers/kubectl.blob",
}

_logins: set[tuple[str, str]] = set()  # a host, and USER:PASSWORD in base64


@dataclass(frozen=True)
class Image:
    manifest: bytes
    blobs: dict[str, bytes | Path]


@once
def start() -> str:
    """Returns the certificate that machines must trust: Docker never speaks plain HTTP to Docker Hub."""
    certificate, tls = make_tls(paths.scratch(), NAMES)
    Service(_answer, port=443, tls=tls)
    Service(_answer, port=80)
    return certificate.read_text()


def add_login(host: str, user: str) -> str:
    """Returns the new user's password."""
    password = f"pw:{secrets.token_hex(12)}'$ +"
    _logins.add((host, base64.b64encode(f"{user}:{password}".encode()).decode()))
    return password


def ecr_token(region: str) -> dict[str, object]:
    """GetAuthorizationToken. A token is good only in the region that gave it."""
    host = ECR.replace(ECR_REGION, region)
    token = base64.b64encode(f"AWS:{add_login(host, 'AWS')}".encode()).decode()
    entry = {"authorizationToken": token, "expiresAt": time.time() + 12 * 3600, "proxyEndpoint": f"https://{host}"}
    return {"authorizationData": [entry]}


def _check_login(request: Request) -> Reply | None:
    """Two registries want a password for everything. Docker Hub gives tokens, to strangers too."""
    host, given = request.headers.get("Host", ""), request.headers.get("Authorization", "").partition(" ")[2]
    is_member, challenge = (host, given) in _logins, ""
    if host == HUB and request.path.startswith("/token"):
        if is_member or not given:
            return Reply(json.dumps({"token": given or "stranger"}).encode())
        return _refuse(401, "UNAUTHORIZED", "incorrect username or password")
    if host == HUB and "/popular/" in request.path and given and not is_member:
        return _refuse(429, "TOOMANYREQUESTS", "You have reached your unauthenticated pull rate limit.")
    if host == HUB and (not given or ("/members/" in request.path and not is_member)):
        scope = ',error="insufficient_scope"' if given else ""
        challenge = f'Bearer realm="https://{HUB}/token",service="registry.docker.io"{scope}'
    elif host in (ECR, WITH_LOGIN) and not is_member:
        challenge = 'Basic realm="lab"'
    if not challenge:
        return None
    reply = _refuse(401, "UNAUTHORIZED", "authentication required")
    reply.headers["WWW-Authenticate"] = challenge
    return reply


def _answer(request: Request) -> Reply:
    if reply := _check_login(request):
        return reply
    if request.path.startswith("/apt/"):
        file = paths.IMAGE / "apt" / unquote(request.path).rpartition("/")[2]
        return Reply(file) if file.is_file() else Reply(status=404)
    if match := re.match(r"/v2/(.+)/(manifests|blobs)/([^?]+)", request.path):
        return _pull(*match.groups())
    return Reply(b"{}")


def _pull(name: str, part: str, reference: str) -> Reply:
    words = name.split("/")
    if "missing" in (*words, reference):
        return _refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
    if "private" in words:
        return _refuse(401, "UNAUTHORIZED", "authentication required")
    if "denied" in words:
        return _refuse(403, "DENIED", "requested access to the resource is denied")
    layer = LAYERS.get(name, BUSYBOX)
    if not layer.exists():
        return _refuse(404, "NAME_UNKNOWN", "this image is not built: run tests/lab/build-mpi-image")
    image = _image(layer, name if "hang" in words else "", ("sleep", "2147483647") if "pause" in words else ("sh",))
    if part == "manifests":
        headers = {"Content-Type": MANIFEST_TYPE, "Docker-Content-Digest": _digest(image.manifest)}
        return Reply(image.manifest, headers=headers)
    if "hang" in words:
        threading.Event().wait()
    return Reply(image.blobs[reference]) if reference in image.blobs else _refuse(404, "BLOB_UNKNOWN", "blob unknown")


def _refuse(status: int, code: str, message: str) -> Reply:
    """Docker explains an error in its usual words only when it has a detail, as real registries send."""
    body = json.dumps({"errors": [{"code": code, "message": message, "detail": {}}]})
    return Reply(body.encode(), status, {"Content-Type": "application/json"})


def _digest(blob: bytes) -> str:
    return "sha256:" + hashlib.sha256(blob).hexdigest()


@functools.cache
def _image(layer: Path, comment: str, command: tuple[str, ...]) -> Image:
    """A comment makes the image differ from one that the machine already has, so that it must download."""
    digest, unpacked = (
        "sha256:" + layer.with_suffix(end).read_text().strip() for end in (".digest", ".unpacked-digest")
    )
    config = json.dumps(
        {
            "architecture": "amd64",
            "os": "linux",
            "comment": comment,
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": command},
            "rootfs": {"type": "layers", "diff_ids": [unpacked]},
        }
    ).encode()
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": {"mediaType": MEDIA + "container.image.v1+json", "size": len(config), "digest": _digest(config)},
        # Docker detects the compression itself, so most layers are sent without any, which is quicker here.
        "layers": [{"mediaType": MEDIA + "image.rootfs.diff.tar.gzip", "size": layer.stat().st_size, "digest": digest}],
    }
    return Image(json.dumps(manifest).encode(), {_digest(config): config, digest: layer})
