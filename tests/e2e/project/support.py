"""Projects that install from the lab's index, with the real installers."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Result, Rrun
from lab import paths
from lab.index import Index

INSTALLERS = paths.INDEX / "tools/bin"
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
IN_PYTHON = ("--image", "lab/python")
SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
VERSION_OF_TINY = ("python", "-c", "import tiny; print(tiny.__version__)")


def write_config(rrun: Rrun, text: str) -> Path:
    file = Path(rrun.env["HOME"], ".config/rrun/config.yaml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@pytest.fixture
def index(sealed_lab: None, rrun: Rrun) -> Iterator[Index]:
    """Every job gets its addresses. It has `tiny` 1.0 and 2.0, and this computer has uv and pixi."""
    with Index() as fresh:
        for version in ("1.0", "2.0"):
            fresh.add("tiny", version)
        write_config(rrun, json.dumps({"defaults": {"env": fresh.env}}))
        rrun.env["PATH"] = f"{INSTALLERS}:{SYSTEM_PATH}"
        yield fresh


def pyproject(*needs: str, name: str = "project", more: str = "") -> str:
    head = f'[project]\nname = "{name}"\nversion = "0.1"\nrequires-python = ">=3.11"\n'
    return f"{head}dependencies = {json.dumps(needs)}\n{more}"


def here(rrun: Rrun, index: Index, *words: str | Path, folder: Path | None = None, **variables: str) -> str:
    """Runs an installer as the user would, with a cache apart from any job's."""
    env = {**rrun.env, **index.env, "HOME": str(rrun.home.with_name("laptop")), **variables}
    done = subprocess.run(words, cwd=folder or rrun.project, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def locked(rrun: Rrun, index: Index, *needs: str, more: str = "") -> None:
    rrun.write("pyproject.toml", pyproject(*needs, more=more))
    here(rrun, index, "uv", "lock")


def with_deps(rrun: Rrun, *words: str | Path, status: int = 0) -> Result:
    return rrun.run("launch", "--deps", "auto", *words, status=status)


def on_host(host: lab.SshHost, user: str = "ubuntu") -> tuple[str, ...]:
    return ("--on", f"ssh://{user}@{host.alias}", "--wait-cleanup")


def torch_files(version: str, *, cuda: str | None = None, hip: str | None = None, sees: bool = True) -> dict[str, str]:
    """As much of torch as rrun looks at."""
    return {
        "torch/__init__.py": f"from . import cuda, version\n__version__ = {version!r}\n",
        "torch/version.py": f"cuda: object = {cuda!r}\nhip: object = {hip!r}\n",
        "torch/cuda.py": f"def is_available():\n    return {sees}\n",
    }


def offer_jupyter(index: Index) -> None:
    """A stand-in that answers every request with an empty list."""
    server = "import sys, http.server as h\ndef main():\n    port = int(sys.argv[-2].split('=')[1])\n"
    server += "    h.HTTPServer(('127.0.0.1', port), Answer).serve_forever()\n"
    server += "class Answer(h.BaseHTTPRequestHandler):\n    def do_GET(self):\n        self.send_response(200)\n"
    server += "        self.end_headers()\n        self.wfile.write(b'[]')\n"
    scripts = {"jupyterlab-4.0.dist-info/entry_points.txt": "[console_scripts]\njupyter-lab = jupyterlab:main\n"}
    index.add("jupyterlab", "4.0", {"jupyterlab.py": server, **scripts})
