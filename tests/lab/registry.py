"""What machines download: container images under any registry's name, and Docker's own packages."""

import functools
import hashlib
import json
import re
import ssl
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from lab import paths
from lab.system import once, run
from lab.web import Reply, Request, Service

# The names that resolve to the lab on every machine.
NAMES = ("apt.lab", "registry.lab", "registry-1.docker.io", "vault.habana.ai", "nvcr.io", "public.ecr.aws", "ghcr.io")
MEDIA = "application/vnd.docker."
MANIFEST_TYPE = MEDIA + "distribution.manifest.v2+json"
BUSYBOX = paths.IMAGE / "layers/busybox.blob"
LAYERS = {
    "lab/python": paths.IMAGE / "layers/python.blob",
    "lab/huge": paths.IMAGE / "layers/huge.blob",
    "lab/mpi": paths.MPI_LAYERS / "mpi.blob",
}


@dataclass(frozen=True)
class Image:
    manifest: bytes
    blobs: dict[str, bytes | Path]


@once
def start() -> str:
    """Returns the certificate that machines must trust: Docker never speaks plain HTTP to Docker Hub."""
    key, certificate = paths.scratch() / "registry.key", paths.scratch() / "registry.pem"
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", "/CN=lab", "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in NAMES)),
        *("-keyout", key, "-out", certificate),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    Service(_answer, port=443, tls=tls)
    Service(_answer, port=80)
    return certificate.read_text()


def _answer(request: Request) -> Reply:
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
    image = _image(layer, name if "hang" in words else "")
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
def _image(layer: Path, comment: str) -> Image:
    """A comment makes the image differ from one that the machine already has, so that it must download."""
    digest, unpacked = (
        "sha256:" + layer.with_suffix(end).read_text().strip() for end in (".digest", ".unpacked-digest")
    )
    config = json.dumps(
        {
            "architecture": "amd64",
            "os": "linux",
            "comment": comment,
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": ["sh"]},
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
