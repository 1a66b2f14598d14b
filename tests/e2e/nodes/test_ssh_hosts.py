"""A list of SSH hosts is one run, with its output labelled and its results kept apart."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.nodes.support import MODELS, lines
from e2e.promises.support import agents_on, sh, until


def test_each_host_gets_the_files_and_learns_its_place(
    rrun: Rrun, two_hosts: tuple[str, ...], ssh_host: lab.SshHost, second_host: lab.SshHost
) -> None:
    rrun.write("data", "weights")
    job = sh("echo $(hostname) $RRUN_NUM_NODES $RRUN_NODE_IPS $RRUN_RUN_ID; echo $(cat data) $RRUN_NODE_RANK >model")
    output = rrun.run("launch", "--wait-cleanup", *two_hosts, *job).out

    (run,) = rrun.json("ls")
    shared = f"2 {ssh_host.address},{second_host.address} {run['id']}"
    assert lines(output) == [f"[node 0] {ssh_host.alias} {shared}", f"[node 1] {second_host.alias} {shared}"]
    assert rrun.results() == MODELS
    assert rrun.show()["nodes"] == 2


def test_lines_stay_whole_in_order_and_on_their_stream(rrun: Rrun, two_hosts: tuple[str, ...]) -> None:
    job = sh("printf 'half '; sleep 1; echo whole; echo warning >&2; seq 20000; printf unfinished")
    result = rrun.run("launch", "--quiet", *two_hosts, *job)

    for shown in (result, rrun.run("logs", "last")):
        for label in ("[node 0] ", "[node 1] "):
            own = [line.removeprefix(label) for line in shown.out.splitlines() if line.startswith(label)]
            assert own == ["half whole", *map(str, range(1, 20001)), "unfinished"]
        assert len(shown.out.splitlines()) == 2 * 20002
        assert lines(shown.err) == ["[node 0] warning", "[node 1] warning"]


def test_a_node_that_succeeds_early_leaves_the_other_to_finish(rrun: Rrun, two_hosts: tuple[str, ...]) -> None:
    for late in (0, 1):
        rrun.run(
            "launch", *two_hosts, *sh(f"[ $RRUN_NODE_RANK = {late} ] && sleep 4; echo weights $RRUN_NODE_RANK >model")
        )
        assert rrun.results() == MODELS


@pytest.mark.slow
def test_a_failed_setup_on_one_host_ends_the_other(rrun: Rrun, two_hosts: tuple[str, ...]) -> None:
    setup = ("--setup", '[ "$RRUN_NODE_RANK" = 0 ] || exit 5')
    rrun.run("launch", "--wait-cleanup", *two_hosts, *setup, "--", "sleep", "1000", status=5)


@pytest.mark.slow
def test_an_unreachable_host_starts_the_job_nowhere(
    rrun: Rrun, ssh_host: lab.SshHost, second_host: lab.SshHost
) -> None:
    hosts = f"ssh://{ssh_host.alias},ssh://nobody@{second_host.alias}"
    result = rrun.run("launch", "--wait-cleanup", "--on", hosts, "--", "touch", "/tmp/started", status=125)
    assert second_host.alias in result.err
    assert not ssh_host.host.path("/tmp/started").exists()
    until(lambda: not agents_on(ssh_host.host), "the first host's agents to end")


def test_a_count_that_differs_from_the_list_is_refused(rrun: Rrun) -> None:
    assert "--nodes" in rrun.run("launch", "--on", "ssh://a,ssh://b", "--nodes", "3", "--", "true", status=125).err
    assert "--nodes" in rrun.run("launch", "--nodes", "2", "--", "true", status=125).err
    assert rrun.json("ls") == []
