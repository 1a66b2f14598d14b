"""Where the lab keeps things."""

import hashlib
import os
from pathlib import Path

SOURCE = Path(__file__).parent
CACHE = Path(os.environ.get("RRUN_LAB_HOME") or Path.home() / ".cache/rrun/lab")
SCRATCH_VARIABLE = "RRUN_LAB_SCRATCH"
PROGRAM = Path(os.environ.get("RRUN_PROGRAM") or SOURCE.parents[1] / "build/bin/rrun")


def _built(prefix: str, *recipe: str) -> Path:
    """Named after its recipe, as the build scripts name it."""
    digest = hashlib.sha256(b"".join((SOURCE / name).read_bytes() for name in recipe))
    return CACHE / f"{prefix}-{digest.hexdigest()[:12]}"


IMAGE = _built("image", "build-image")
MPI_LAYERS = _built("mpi", "build-mpi-image", "all_reduce.c")
SLURM_IMAGE = _built("slurm", "build-slurm-image", "cluster-image.sh", "build-image")
KUBE_IMAGE = _built("kube", "build-kube-image", "cluster-image.sh", "build-image")
INDEX = CACHE / "index"


def scratch() -> Path:
    """The folder of this sealed lab. Everything that changes mounts or networks asks for it first."""
    if SCRATCH_VARIABLE not in os.environ:
        raise RuntimeError("the lab works only when sealed: run under pytest or `python -m lab`, as root")
    return Path(os.environ[SCRATCH_VARIABLE])
