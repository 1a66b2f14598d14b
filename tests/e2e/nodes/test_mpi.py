"""`--launcher mpi` on one host, with Debian's Open MPI 4 in a container."""

import os
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.ranks import REPORT, SLOW_TO_SAVE, SUMS, check_reports, with_secret_and_variable
from e2e.nodes.support import lines, wait_until_begun
from e2e.promises.support import sh

TWO_RANKS = ("--launcher", "mpi", "--procs", "2")


@pytest.fixture
def host(ssh_host: lab.SshHost) -> tuple[str, ...]:
    return ("--on", f"ssh://{ssh_host.alias}", "--image", "lab/mpi")


def cpus(text: str) -> frozenset[int]:
    """Reads the kernel's lists, such as `0-3,8`."""
    spans = [part.split("-") for part in text.strip().split(",")]
    return frozenset(cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1))


def physical_cores() -> set[frozenset[int]]:
    """Lab machines have this computer's processors."""
    allowed = os.sched_getaffinity(0)
    files = (Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in allowed)
    return {cpus(file.read_text()) & allowed for file in files}


def bindings(rrun: Rrun, host: tuple[str, ...], ranks: int) -> list[frozenset[int]]:
    job = sh("grep Cpus_allowed_list /proc/self/status | cut -f2")
    output = rrun.run("launch", *host, "--launcher", "mpi", "--procs", str(ranks), *job).out
    return [cpus(line) for line in output.splitlines()]


def test_two_ranks_reduce_in_an_image_that_has_no_ssh(rrun: Rrun, host: tuple[str, ...]) -> None:
    assert lines(rrun.run("launch", *host, *TWO_RANKS, "--setup", "rm /usr/bin/ssh", "--", "all-reduce").out) == SUMS
    assert rrun.results() == {}


def test_every_rank_gets_its_place_the_secrets_and_the_exact_arguments(
    rrun: Rrun, host: tuple[str, ...], ssh_host: lab.SshHost
) -> None:
    result = rrun.run("launch", *host, *TWO_RANKS, *with_secret_and_variable(rrun), *REPORT)
    check_reports(rrun, result, [ssh_host.host], {"rank-0": "0 0 2 2 0", "rank-1": "1 1 2 2 0"})


def test_ranks_are_bound_to_equal_shares_of_whole_cores(rrun: Rrun, host: tuple[str, ...]) -> None:
    cores = physical_cores()
    shares = [{core for core in cores if core & bound} for bound in bindings(rrun, host, 2)]
    assert [len(share) for share in shares] == [max(1, len(cores) // 2)] * 2
    assert len(cores) == 1 or not shares[0] & shares[1]


def test_more_ranks_than_cores_still_get_a_core_each(rrun: Rrun, host: tuple[str, ...]) -> None:
    ranks = len(physical_cores()) + 1
    bound = bindings(rrun, host, ranks)
    assert len(bound) == ranks
    assert frozenset().union(*bound) == os.sched_getaffinity(0)


def test_a_command_may_call_mpirun_itself_as_root(rrun: Rrun, host: tuple[str, ...]) -> None:
    job = sh("id -u; mpirun --oversubscribe -n 2 all-reduce")
    assert lines(rrun.run("launch", *host, *job).out) == ["0", *SUMS]


@pytest.mark.slow
@pytest.mark.parametrize(("failure", "status"), [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_first_rank_that_failed_is_named_and_its_status_returned(
    rrun: Rrun, host: tuple[str, ...], failure: str, status: int
) -> None:
    survivor = "trap 'exit 9' TERM; touch /tmp/ready; while :; do sleep 0.2 & wait; done"
    job = sh(f"if [ $RANK = 0 ]; then {survivor}; fi; until [ -e /tmp/ready ]; do sleep 0.2; done; {failure}")
    assert "rank 1" in rrun.run("launch", *host, *TWO_RANKS, *job, status=status).err.lower()
    assert (rrun.show()["failed_rank"], rrun.show()["exit_code"]) == (1, status)


def test_cancelled_ranks_get_the_whole_grace_period(rrun: Rrun, host: tuple[str, ...]) -> None:
    run = rrun.detach(*host, *TWO_RANKS, "--grace", "2m", *SLOW_TO_SAVE)
    wait_until_begun(rrun, run)
    rrun.run("cancel", "--wait-cleanup", run)
    assert rrun.results() == {"rank-0": b"saved\n", "rank-1": b"saved\n"}
    assert (rrun.show()["state"], rrun.show().get("failed_rank")) == ("cancelled", None)


def test_an_image_without_the_launcher_is_explained(rrun: Rrun, ssh_host: lab.SshHost) -> None:
    options = ("--on", f"ssh://{ssh_host.alias}", "--image", "busybox", *TWO_RANKS)
    result = rrun.run("launch", *options, "--", "true", status=None)
    assert result.status in (125, 127)
    assert "mpirun" in result.err


@pytest.mark.parametrize(
    "command",
    [
        "mpirun -n 2 all-reduce",
        "/usr/bin/mpiexec -n 2 all-reduce",
        "torchrun train.py",
        "deepspeed train.py",
        "python -m torch.distributed.run train.py",
        "python gaudi_spawn.py --world_size 8 --use_mpi train.py",
    ],
)
def test_a_launcher_inside_a_launcher_is_refused_before_anything_is_paid_for(
    rrun: Rrun, account: lab.Account, command: str
) -> None:
    result = rrun.run("launch", "--on", "m6i.large", *TWO_RANKS, "--", *command.split(), status=125)
    assert "--launcher" in result.err
    assert account.machines == []
