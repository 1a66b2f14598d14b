"""Every way in which Slurm ends or interrupts a job."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import sh, until
from e2e.slurm.support import (
    ON,
    TRAIN,
    WAIT,
    assert_nothing_is_left,
    begin,
    launch,
    let_go,
    output_on_cluster,
    wait_until_queue_is_empty,
)

SAVES = sh("trap 'echo saved >checkpoint; exit 0' TERM; echo begun; while :; do sleep 0.2 & wait; done")
FORGETS = "MinJobAge=2"


def wait_until_forgotten(cluster: lab.Slurm) -> None:
    until(lambda: not cluster.admin("squeue -h -t all -u alice"), "Slurm to forget the job")


def test_out_of_memory_has_its_cure(rrun: Rrun, cluster: lab.Slurm) -> None:
    done = launch(rrun, "--memory", "100M", "--", "python3", "-c", "open('a', 'w'); b'x' * 10**9", status=137)
    assert "Ask for more with --memory" in done.err
    assert rrun.results() == {"a": b""}
    assert_nothing_is_left(cluster)


@pytest.mark.site(more=FORGETS)
def test_an_administrators_cancel_is_known_long_after_and_without_sacct(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = begin(rrun, *SAVES)
    rrun.die()
    cluster.admin("scancel 1")
    wait_until_forgotten(cluster)
    done = rrun.run("attach", run, status=130)
    assert "Slurm job 1 was cancelled, and not through rrun" in done.err
    assert rrun.results() == {"checkpoint": b"saved\n"}
    assert_nothing_is_left(cluster)


@pytest.mark.slow
@pytest.mark.site(more=FORGETS, has_accounting=True)
def test_sacct_tells_who_has_cancelled_a_job_that_never_started(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = rrun.detach(*ON, "--slurm-arg=--hold", "--", "true")
    rrun.die()
    cluster.admin("scancel 1")
    wait_until_forgotten(cluster)
    assert "was cancelled by user 0" in rrun.run("attach", run, status=130).err


def test_a_folder_that_the_nodes_cannot_see_is_named_as_the_cause(rrun: Rrun, cluster: lab.Slurm) -> None:
    assert (
        "compute nodes can see --remote-dir" in launch(rrun, "--remote-dir", "/tmp/mine", "--", "true", status=125).err
    )
    assert cluster.admin("ls /tmp/mine/runs") == ""


def test_the_partitions_limit_ends_a_job_that_has_no_max_time(rrun: Rrun, cluster: lab.Slurm) -> None:
    done = launch(rrun, "--partition", "short", *SAVES, status=124)
    assert "has reached its time limit" in done.err
    assert "With a --max-time beyond that limit" in done.err
    assert rrun.results() == {"checkpoint": b"saved\n"}


@pytest.mark.slow
def test_a_limit_that_an_administrator_has_lowered_is_a_limit(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = begin(rrun, *SAVES)
    cluster.admin("scontrol update job=1 TimeLimit=1")
    assert "has reached its time limit" in rrun.run("attach", run, status=124).err
    assert rrun.results() == {"checkpoint": b"saved\n"}


def test_a_max_time_beyond_the_limit_is_a_chain_that_needs_no_client(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("train.sh", TRAIN)
    run = begin(rrun, "--partition", "short", "--max-time", "5m", "--", "sh", "train.sh", "9999", says="attempt 1")
    rrun.die()
    until(lambda: "attempt 2" in output_on_cluster(cluster, run), "the second job of the chain")
    let_go(cluster)
    done = rrun.run("attach", run)
    assert done.out == "attempt 1 begins at the start\nsaved\nattempt 2 begins at its checkpoint\n"
    assert "the time limit of one Slurm job; it goes on from its files, in attempt 2" in done.err
    assert sorted(rrun.results()) == ["model", "step"]
    assert rrun.show()["attempts"] == 2
    assert_nothing_is_left(cluster)


@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
def test_a_preempted_job_resumes_with_its_secrets_and_no_client(rrun: Rrun, cluster: lab.Slurm, mode: str) -> None:
    cluster.admin(f"scontrol update PartitionName=scavenge PreemptMode={mode}")
    rrun.write("train.sh", TRAIN + 'echo "$TOKEN" >token')
    rrun.env["TOKEN"] = "hunter2"
    options = ("--partition", "scavenge", "--devices", "2", "--secret", "TOKEN")
    run = begin(rrun, *options, "--", "sh", "train.sh", "9999", says="attempt 1")
    rrun.die()
    other = cluster.occupy()
    until(lambda: cluster.jobs("%u", states="R") == ["bob"], "the preemption")
    let_go(cluster)
    cluster.admin(f"scancel {other}")
    wait_until_queue_is_empty(cluster)
    done = rrun.run("attach", run)
    assert done.out == "attempt 1 begins at the start\nsaved\nattempt 2 begins at its checkpoint\n"
    assert "the job was preempted; it goes on from its files" in done.err
    assert rrun.results()["token"] == b"hunter2\n"


def test_a_preempted_job_with_no_retries_is_lost_and_keeps_its_files(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = begin(rrun, "--partition", "scavenge", "--devices", "2", "--retries", "0", *SAVES)
    cluster.occupy()
    assert "the job was preempted, and Slurm job 1 does not start again" in rrun.run("attach", run, status=125).err
    assert (rrun.show()["state"], rrun.results()) == ("lost", {"checkpoint": b"saved\n"})


# Writes to one file through a descriptor, and to another by its whole path.
WRITES = """
exec 3>>held.log 4>half.pt
[ $RRUN_ATTEMPT = 1 ] && echo whole >first.pt && sleep 2 || ls first.pt
echo begun $RRUN_ATTEMPT on $(hostname)
until [ -e ~/go ]; do echo $RRUN_ATTEMPT >&3; echo $RRUN_ATTEMPT >>"$PWD/named.log"; sleep 0.01; done
"""


@pytest.mark.parametrize("failure", ["cut off", "hangs"])
def test_after_a_node_has_failed_two_copies_never_write_one_folder(
    rrun: Rrun, cluster: lab.Slurm, failure: str
) -> None:
    rrun.write("job.sh", WRITES)
    run = begin(rrun, "--", "sh", "job.sh", says="begun 1 on gpu1")
    rrun.die()
    node = cluster.nodes["gpu1"]
    node.link(up=False)
    node.freeze(is_frozen=failure == "hangs")
    until(lambda: "begun 2 on gpu2" in output_on_cluster(cluster, run), "the job to start again")
    node.freeze(is_frozen=False)
    until(lambda: "sh job.sh" not in cluster.processes("gpu1"), "the old copy to end itself")
    let_go(cluster)

    done = rrun.run("attach", run)
    assert done.out == "begun 1 on gpu1\nfirst.pt\nbegun 2 on gpu2\n"
    assert "a node of the job has failed" in done.err
    assert "moved to unfinished-1/ among its results: half.pt" in done.err
    results = rrun.results()
    assert sorted(results) == ["first.pt", "half.pt", "held.log", "named.log", "unfinished-1/half.pt"]
    for name in ("held.log", "named.log"):
        lines = results[name].split()
        assert (lines, set(lines)) == (sorted(lines), {b"1", b"2"})


@pytest.mark.slow
def test_a_failed_node_with_no_retries_is_named(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = begin(rrun, "--retries", "0", *sh(f"echo w >model; sleep 2; echo begun; {WAIT}"))
    cluster.nodes["gpu1"].cut_power()
    assert "a node of the job has failed" in rrun.run("attach", run, status=125).err
    assert rrun.results() == {"model": b"w\n"}
    cluster.nodes["gpu1"].power_on()


@pytest.mark.slow
def test_a_limit_that_an_administrator_has_raised_holds(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = begin(rrun, "--partition", "short", *sh("echo begun; sleep 50; echo finished"))
    cluster.admin("scontrol update job=1 TimeLimit=10")
    assert rrun.run("attach", run).out == "begun\nfinished\n"


@pytest.mark.slow
def test_extend_makes_a_chain_of_a_run_that_was_to_have_one_job(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("train.sh", TRAIN)
    run = begin(rrun, "--partition", "short", "--retries", "0", "--", "sh", "train.sh", "9999", says="attempt 1")
    assert "cannot be extended without end" in rrun.run("extend", run, "--max-time", "none", status=125).err
    assert "1h01m" in rrun.run("extend", run, "--max-time", "+1h").err
    until(lambda: "attempt 2" in output_on_cluster(cluster, run), "the second job of the chain")
    let_go(cluster)
    rrun.run("wait", run)
