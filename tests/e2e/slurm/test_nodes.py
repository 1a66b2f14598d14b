"""Jobs on several nodes."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import sh, until
from e2e.slurm.support import ON, WAIT, assert_nothing_is_left, begin, launch, let_go, output_on_cluster

TWO = ("--nodes", "2")


def test_open_mpi_reduces_across_two_nodes(rrun: Rrun, cluster: lab.Slurm) -> None:
    done = launch(rrun, *TWO, "--devices", "2", "--launcher", "mpi", "--image", "lab/mpi", "--", "all-reduce")
    assert sorted(done.out.splitlines()) == [f"[node {rank // 2}] rank {rank} of 4: sum 10" for rank in range(4)]
    assert cluster.jobs("%D", states="all") == ["2"]
    assert_nothing_is_left(cluster)


def test_each_node_has_its_folder_and_one_failure_ends_all(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("name", "shard")
    script = (
        f"echo $RRUN_NODE_RANK $MASTER_ADDR >$(cat name); [ $RRUN_NODE_RANK = 0 ] || {{ sleep 1; exit 7; }}; {WAIT}"
    )
    launch(rrun, *TWO, *sh(script), status=7)
    lead = cluster.nodes["gpu1"].address
    assert rrun.results() == {"shard": f"0 {lead}\n".encode(), "node-1/shard": f"1 {lead}\n".encode()}
    assert_nothing_is_left(cluster)


def test_after_a_preemption_every_node_finds_the_shards_of_all(rrun: Rrun, cluster: lab.Slurm) -> None:
    script = f"echo begun $RRUN_ATTEMPT with $(ls); trap 'echo >shard-$RRUN_NODE_RANK; exit' TERM; {WAIT}"
    run = begin(rrun, *TWO, "--devices", "2", "--partition", "scavenge", *sh(script), says="[node 1] begun")
    rrun.wait_for_output("[node 0] begun")
    rrun.die()
    other = cluster.occupy()
    until(lambda: cluster.jobs("%u", states="R") == ["bob"], "the preemption")
    cluster.admin(f"scancel {other}")
    until(lambda: "begun 2" in output_on_cluster(cluster, run), "the job to start again")
    let_go(cluster)
    lines = rrun.run("attach", run).out.splitlines()
    assert [line for line in sorted(lines) if "begun 2" in line] == [
        f"[node {node}] begun 2 with shard-0 shard-1" for node in range(2)
    ]
    assert sorted(rrun.results()) == ["node-1/shard-1", "shard-0"]
    assert_nothing_is_left(cluster)


@pytest.mark.slow
@pytest.mark.site(more="SlurmdTimeout=300")
def test_ranks_that_die_of_a_failed_node_go_on_before_slurm_has_noticed(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = begin(rrun, *TWO, *sh(f"echo begun; {WAIT}; exit 1"), says="[node 1] begun")
    cluster.nodes["gpu2"].cut_power()
    let_go(cluster)
    until(lambda: rrun.show()["state"] == "queued", "the job to be queued again")
    rrun.run("cancel", run)
    assert rrun.show()["state"] == "cancelled"
    cluster.nodes["gpu2"].power_on()


def test_a_launch_that_fails_before_the_queue_fails_on_every_node(rrun: Rrun, cluster: lab.Slurm) -> None:
    refusal = rrun.run("launch", *ON, *TWO, "--input", "data=host:/missing", "--", "true", status=125).err
    assert "the machine has no /missing" in refusal
    assert rrun.show()["state"] == "failed"
    assert_nothing_is_left(cluster)
