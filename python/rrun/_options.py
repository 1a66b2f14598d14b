"""The options of a launch, and their way to the program. Only the program judges their values."""

from __future__ import annotations

import enum
import json
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TypedDict, Union

PathLike = Union[str, "os.PathLike[str]"]
Command = Union[str, Sequence[Union[PathLike, float]]]
Duration = Union[str, float, timedelta]  # a number is seconds


class Options(TypedDict, total=False):
    """The keyword arguments of `launch`: each flag of `rrun launch`, with `_` for `-`. None means not given.

    In `params`, True adds a bare flag, False and None add nothing, and a list adds its items. NumPy's numbers and
    arrays, paths and enums work too. In `env`, None passes on the value that the variable has here.
    """

    on: str | None
    controller: str | None

    source: PathLike | None
    no_source: bool | None
    no_source_cache: bool | None
    exclude: str | Sequence[str] | None
    output: PathLike | Sequence[PathLike] | None
    checkpoint: PathLike | Sequence[PathLike] | None
    results: PathLike | None
    mirror: Duration | None
    input: Mapping[str, PathLike] | Sequence[str] | None
    store: str | None
    resume: str | None
    git: bool | None
    remote_dir: PathLike | None

    deps: PathLike | None
    image: str | None
    dockerfile: PathLike | None
    entrypoint: bool | None
    docker_arg: str | Sequence[str] | None
    runtime_args: str | None
    setup: str | Sequence[str] | None
    params: Mapping[str, object] | Sequence[str] | None
    params_style: str | None
    interactive: bool | None
    env: Mapping[str, object] | Sequence[str] | None
    env_file: PathLike | None
    secret: str | Sequence[str] | None
    port: int | str | Sequence[int | str] | None

    devices: int | str | None
    share_devices: bool | None
    launcher: str | None
    procs: int | None
    nodes: int | None

    max_time: Duration | None
    max_cost: float | str | None
    grace: Duration | None
    boot_timeout: Duration | None
    hold: Duration | None
    idle_timeout: Duration | None
    keep: Duration | None
    keep_on_failure: Duration | None

    region: str | None
    profile: str | None
    ami: str | None
    ssh_user: str | None
    disk: str | int | None
    subnet: str | None
    security_group: str | None
    ssh_cidr: str | None
    kms_key: str | None
    tag: Mapping[str, object] | Sequence[str] | None
    instance_profile: str | None
    tunnel: str | None

    partition: str | None
    account: str | None
    gpu: str | None
    cpus: int | None
    memory: str | int | None
    slurm_arg: Sequence[str] | str | None

    context: str | None
    namespace: str | None
    pod_template: PathLike | None
    cache_claim: str | None

    spot: bool | None
    retries: int | None
    wait_for_capacity: Duration | None
    capacity_reservation: str | None

    matrix: Mapping[str, Sequence[object]] | Sequence[Mapping[str, object]] | Sequence[str] | None
    samples: int | None
    seed: int | None
    metric: str | None
    stop_early: bool | None
    stop_early_after: int | None
    parallel: int | None
    stages: Sequence[Mapping[str, object]] | None  # a key of the job file, and no flag
    rerun: bool | None
    from_stage: str | None
    sources: PathLike | Sequence[PathLike] | None

    name: str | None
    detach: bool | None
    notify: str | Sequence[str] | None
    wait_cleanup: bool | None
    quiet: bool | None
    events: PathLike | None


def _plain(value: object) -> object:
    """What JSON can hold of a value that it has no type for."""
    if isinstance(value, (os.PathLike, bytes)):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    if hasattr(value, "tolist"):  # the numbers and arrays of NumPy and PyTorch
        return value.tolist()
    raise TypeError(f"cannot pass a {type(value).__name__} to a job: use text, a number, a path or a list")


def job_file(settings: Mapping[str, object]) -> bytes:
    """The settings as a job file, of which JSON is one form. Bytes that are not UTF-8 survive, as in `os.fsencode`."""
    return json.dumps(settings, ensure_ascii=False, default=_plain).encode(errors="surrogateescape")
