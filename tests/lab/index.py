"""A package index for pip and uv, a conda channel, and the downloads of micromamba and of a Python."""

import base64
import functools
import hashlib
import io
import json
import re
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Self
from urllib.parse import unquote

from lab import paths
from lab.web import Reply, Request, Service, make_tls

USER, PASSWORD = "reader", "index-password-7c1f"


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Index:
    """`/simple` has the real wheels of build-index. A test adds its own there, or under any other path.

    Paths under `/private` want the login above. As a proxy, it answers for any host with the same paths.
    """

    def __init__(self) -> None:
        if not (paths.INDEX / "releases").exists():
            raise RuntimeError("the lab's index is missing: run tests/lab/build-index")
        self.asked: list[str] = []
        self._wheels: dict[str, dict[str, bytes | Path]] = {
            "simple": {file.name: file for file in (paths.INDEX / "wheels").iterdir()}
        }
        self._service = Service(self._answer)
        self.url = self._service.url
        self.env = {
            "PIP_INDEX_URL": f"{self.url}/simple",
            "PIP_TRUSTED_HOST": self.url.removeprefix("http://"),
            "UV_DEFAULT_INDEX": f"{self.url}/simple",
            "UV_PYTHON_DOWNLOADS_JSON_URL": f"{self.url}/pythons.json",
            "MAMBA_CHANNEL_ALIAS": self.url,
            "RRUN_MICROMAMBA_URL": f"{self.url}/micromamba",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.close()

    def add(
        self,
        name: str,
        version: str,
        files: dict[str, str] | None = None,
        *,
        needs: tuple[str, ...] = (),
        path: str = "simple",
        tag: str = "py3-none-any",
    ) -> None:
        """A wheel, by default with one module that has its `__version__`."""
        stem = f"{name.replace('-', '_')}-{version}"
        requires = "".join(f"Requires-Dist: {each}\n" for each in needs)
        content = {
            **(files or {f"{name.replace('-', '_')}.py": f"__version__ = {version!r}\n"}),
            f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        content[f"{stem}.dist-info/RECORD"] = "".join(f"{file},,\n" for file in [*content, f"{stem}.dist-info/RECORD"])
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as wheel:
            for file, text in content.items():
                wheel.writestr(file, text)
        self._wheels.setdefault(path, {})[f"{stem}-{tag}.whl"] = buffer.getvalue()

    def add_folder(self, folder: Path) -> None:
        self._wheels["simple"] |= {file.name: file for file in folder.glob("*.whl") if _digest(file)}

    def downloads(self, name: str) -> int:
        return sum(bool(re.match(rf"GET .*/{name}-[^/]*\.(whl|conda)$", line)) for line in self.asked)

    def _answer(self, request: Request) -> Reply:
        if request.method == "CONNECT":  # Its certificate is nobody's, so the client has to be told to accept any.
            folder = Path(tempfile.mkdtemp(dir=paths.scratch()))
            return Reply(then_tls=make_tls(folder, [request.path.partition(":")[0]])[1])
        path = unquote(re.sub("^http://[^/]*", "", request.path)).strip("/")
        self.asked.append(f"{request.method} /{path}")
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if path.startswith("private") and request.headers.get("Authorization") != login:
            return Reply(status=401, headers={"WWW-Authenticate": "Basic"})
        if path == "pythons.json":
            return Reply(json.dumps(self._pythons()).encode())
        if ".." not in path and (paths.INDEX / path).is_file():
            return Reply(paths.INDEX / path)
        return self._from_wheels(*path.rpartition("/")[::2])

    def _from_wheels(self, path: str, name: str) -> Reply:
        wheels = self._wheels.get(path, {})
        if (stem := name.removesuffix(".metadata")) != name and stem in wheels:
            return Reply(_metadata(wheels[stem]))
        if name in wheels:
            return Reply(wheels[name], headers={"Cache-Control": "max-age=31536000, immutable"})
        links = [
            f'<a href="../{file}#sha256={_digest(wheel)}" data-core-metadata="true">{file}</a>'
            for file, wheel in wheels.items()
            if _normal(file.partition("-")[0]) == _normal(name)
        ]
        return Reply("\n".join(links).encode(), 200 if links else 404, {"Content-Type": "text/html"})

    def _pythons(self) -> dict[str, object]:
        version = (paths.INDEX / "python-version").read_text().strip()
        numbers = dict(zip(("major", "minor", "patch"), map(int, version.split(".")), strict=True))
        system = {"arch": {"family": "x86_64", "variant": None}, "os": "linux", "libc": "gnu", "variant": None}
        entry = {"name": "cpython", "prerelease": "", "url": f"{self.url}/python.tar.gz", "sha256": None}
        return {f"cpython-{version}-linux-x86_64-gnu": numbers | system | entry}


def _open(wheel: bytes | Path) -> IO[bytes]:
    return wheel.open("rb") if isinstance(wheel, Path) else io.BytesIO(wheel)


@functools.cache
def _digest(wheel: bytes | Path) -> str:
    with _open(wheel) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _metadata(wheel: bytes | Path) -> bytes:
    with _open(wheel) as file, zipfile.ZipFile(file) as archive:
        return archive.read(
            next(name for name in archive.namelist() if re.fullmatch(r"[^/]*\.dist-info/METADATA", name))
        )
