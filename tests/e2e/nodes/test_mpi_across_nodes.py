"""`--launcher mpi` on two machines, in containers that have no sshd."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.ranks import REPORT, SLOW_TO_SAVE, SUMS, check_reports, with_secret_and_variable
from e2e.nodes.support import add_dockers_bridge, lines, unlabelled, wait_until_begun
from e2e.promises.support import sh

MPI = ("--image", "lab/mpi", "--launcher", "mpi")


@pytest.mark.slow
def test_two_instances_reduce_and_each_labels_its_own_rank(rrun: Rrun, account: lab.Account) -> None:
    add_dockers_bridge(account)
    output = rrun.run("launch", "--wait-cleanup", "--on", "m6i.large", "--nodes", "2", *MPI, "--", "all-reduce").out
    assert unlabelled(output) == SUMS
    assert account.leftovers() == []
    assert lines(output) == [f"[node {node}] {line}" for node, line in enumerate(SUMS)]


@pytest.mark.slow
def test_a_command_that_calls_mpirun_itself_reaches_the_other_node(rrun: Rrun, two_hosts: tuple[str, ...]) -> None:
    output = rrun.run("launch", *two_hosts, "--image", "lab/mpi", "--", "mpirun", "-n", "2", "hostname").out
    assert len(set(unlabelled(output))) == 2


@pytest.mark.slow
def test_two_ranks_on_each_of_two_hosts_reduce(rrun: Rrun, two_hosts: tuple[str, ...]) -> None:
    output = rrun.run("launch", *two_hosts, *MPI, "--procs", "2", "--", "all-reduce").out
    assert unlabelled(output) == [f"rank {rank} of 4: sum 10" for rank in range(4)]


@pytest.mark.slow
def test_every_rank_gets_its_place_the_secrets_and_the_exact_arguments(
    rrun: Rrun, two_hosts: tuple[str, ...], ssh_host: lab.SshHost, second_host: lab.SshHost
) -> None:
    result = rrun.run("launch", *two_hosts, *MPI, "--procs", "2", *with_secret_and_variable(rrun), *REPORT)
    places = {"rank-0": "0 0 4 2 0", "rank-1": "1 1 4 2 0", "node-1/rank-2": "2 0 4 2 1", "node-1/rank-3": "3 1 4 2 1"}
    assert check_reports(rrun, result, [ssh_host.host, second_host.host], places) == ssh_host.address


def test_a_rank_that_fails_on_the_second_node_is_named_and_its_status_returned(
    rrun: Rrun, two_hosts: tuple[str, ...]
) -> None:
    job = sh("[ $RANK = 1 ] && exit 7; exec sleep 1000")
    assert "rank 1" in rrun.run("launch", *two_hosts, *MPI, *job, status=7).err.lower()
    assert (rrun.show()["failed_rank"], rrun.show()["exit_code"]) == (1, 7)


@pytest.mark.slow
def test_cancelled_ranks_get_the_whole_grace_period_on_every_node(rrun: Rrun, two_hosts: tuple[str, ...]) -> None:
    run = rrun.detach(*two_hosts, *MPI, "--grace", "2m", *SLOW_TO_SAVE)
    wait_until_begun(rrun, run)
    rrun.run("cancel", "--wait-cleanup", run)
    assert rrun.results() == {"rank-0": b"saved\n", "node-1/rank-1": b"saved\n"}
    assert rrun.show()["state"] == "cancelled"
