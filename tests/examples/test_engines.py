"""torchrun, DeepSpeed and Open MPI 5, the real ones, on one host, on two instances and on both kinds of cluster."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.support import ODD_ARGUMENTS, ODD_VALUE, add_dockers_bridge, unlabelled
from lab import paths

TORCH = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rrun/torch"
PATH = f"PATH={TORCH}/bin:/usr/local/bin:/usr/bin:/bin"
LAUNCHERS = ("torchrun", "deepspeed", "mpi")
FAIL_IN_RANK_1 = "import os, sys, time; sys.exit(7) if os.environ['RANK'] == '1' else time.sleep(1000)"

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def rrun(tmp_path: Path, account: lab.Account) -> Iterator[Rrun]:
    assert TORCH.is_dir(), "run tests/examples/prepare"
    account.share_folder(TORCH)
    add_dockers_bridge(account)
    computer = Rrun(tmp_path, account)
    yield computer
    computer.die()


@pytest.fixture
def pod(rrun: Rrun) -> Iterator[str]:
    """The template of a pod that has the environment, on a cluster that is `rrun`'s."""
    if problem := lab.kube_cluster.problem():
        pytest.skip(problem)
    container = {
        "name": "job",
        "env": [{"name": "PATH", "value": PATH.removeprefix("PATH=")}],
        "volumeMounts": [{"name": "torch", "mountPath": str(TORCH)}],
    }
    volume = {"name": "torch", "hostPath": {"path": str(TORCH)}}
    with contextlib.closing(lab.KubeCluster(shared=(TORCH,))) as cluster, lab.Namespace(cluster) as space:
        rrun.env |= space.env
        yield json.dumps({"spec": {"containers": [container], "volumes": [volume]}})


@pytest.fixture(params=["one-host", "two-instances", "two-slurm-nodes", "two-pods"])
def two_ranks(request: pytest.FixtureRequest) -> tuple[str, ...]:
    """The environment is too large to pull, so the instances share it with this computer and with their containers."""
    if request.param == "one-host":
        return ("--env", PATH, "--procs", "2")
    if request.param == "two-slurm-nodes":
        request.applymarker(pytest.mark.site(shared=(TORCH,)))
        request.getfixturevalue("cluster")
        return ("--on", "slurm://login", "--nodes", "2", "--memory", "3G", "--env", PATH)
    if request.param == "two-pods":
        return ("--on", "k8s", "--nodes", "2", "--image", "lab/mpi", "--pod-template", request.getfixturevalue("pod"))
    container = ("--image", "lab/mpi", f"--docker-arg=--volume={TORCH}:{TORCH}:ro", f"--docker-arg=--env={PATH}")
    return ("--on", "m6i.large", "--nodes", "2", *container)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_pytorch_ranks_reduce_with_their_arguments_and_secrets_intact(
    rrun: Rrun, account: lab.Account, launcher: str, two_ranks: tuple[str, ...]
) -> None:
    rrun.write("all_reduce.py", Path(__file__).with_name("all_reduce.py").read_text())
    rrun.env["TOKEN"] = "hf_only-for-the-ranks"
    options = (*two_ranks, "--launcher", launcher, "--secret", "TOKEN", "--env", f"NOTE={ODD_VALUE}")
    result = rrun.run("launch", "--wait-cleanup", *options, "--", "python", "all_reduce.py", *ODD_ARGUMENTS)

    same = {"sum": 3, "world": 2, "arguments": ODD_ARGUMENTS, "secret": rrun.env["TOKEN"], "variable": ODD_VALUE}
    second_file, second_local_rank = ("node-1/rank-1.json", 0) if "--nodes" in two_ranks else ("rank-1.json", 1)
    assert {name: json.loads(content) for name, content in rrun.results().items()} == {
        "rank-0.json": same | {"local_rank": 0},
        second_file: same | {"local_rank": second_local_rank},
    }
    assert rrun.env["TOKEN"] not in result.out + result.err
    assert account.leftovers() == []


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_rank_that_failed_is_named_and_its_status_returned(
    rrun: Rrun, account: lab.Account, launcher: str, two_ranks: tuple[str, ...]
) -> None:
    options = (*two_ranks, "--launcher", launcher, "--grace", "5s")
    rrun.run("launch", "--wait-cleanup", *options, "--", "python", "-c", FAIL_IN_RANK_1, status=7)
    assert rrun.show()["failed_rank"] == 1
    assert account.leftovers() == []


def test_open_mpi_5_reduces_by_itself(rrun: Rrun, two_ranks: tuple[str, ...]) -> None:
    assert "(Open MPI) 5." in subprocess.check_output([TORCH / "bin/mpirun", "--version"], text=True)
    linking = (f"-I{TORCH}/include", TORCH / "lib/libmpi.so", f"-Wl,-rpath,{TORCH}/lib")
    subprocess.run(["gcc", paths.SOURCE / "all_reduce.c", *linking, "-o", rrun.project / "all-reduce"], check=True)

    output = rrun.run("launch", "--wait-cleanup", *two_ranks, "--launcher", "mpi", "--", "./all-reduce").out
    assert unlabelled(output) == ["rank 0 of 2: sum 3", "rank 1 of 2: sum 3"]
