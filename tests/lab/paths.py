"""Where the lab keeps things."""

import hashlib
import os
from pathlib import Path

SOURCE = Path(__file__).parent
CACHE = Path(os.environ.get("RRUN_LAB_HOME") or Path.home() / ".cache/rrun/lab")
IMAGE = CACHE / f"image-{hashlib.sha256((SOURCE / 'build-image').read_bytes()).hexdigest()[:12]}"
SCRATCH_VARIABLE = "RRUN_LAB_SCRATCH"


def scratch() -> Path:
    """The folder of this sealed lab. Everything that changes mounts or networks asks for it first."""
    if SCRATCH_VARIABLE not in os.environ:
        raise RuntimeError("the lab works only when sealed: run under pytest or `python -m lab`, as root")
    return Path(os.environ[SCRATCH_VARIABLE])
