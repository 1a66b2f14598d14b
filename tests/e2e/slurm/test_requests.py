"""What a launch asks of Slurm, and what it refuses."""

import json

import pytest

import lab
from e2e.harness import Rrun
from e2e.promises.support import sh, until
from e2e.slurm.support import ON, WAIT, assert_nothing_is_left, begin, launch, let_go, wrap


def test_the_options_reach_sbatch(rrun: Rrun, cluster: lab.Slurm) -> None:
    needs = ("--devices", "2", "--gpu", "A100", "--cpus", "3", "--memory", "2G", "--max-time", "10m")
    site = ("--partition", "scavenge", "--account", "vision", "--slurm-arg=--comment=a $b", "--slurm-arg", "-w gpu2")
    run = begin(rrun, *needs, *site, *sh(f"echo begun on $(hostname) with $RRUN_NUM_DEVICES $RRUN_ACCELERATOR; {WAIT}"))
    assert cluster.jobs("%j|%P|%a|%k|%b|%c|%m|%l") == [f"rrun-{run}|scavenge|vision|a $b|gres:gpu:a100:2|3|2G|13:00"]
    let_go(cluster)
    assert rrun.run("attach", run).out == "begun on gpu2 with 2 nvidia\n"
    shown = rrun.show()
    assert shown["queue"] == {"job": "1", "reason": None, "expected_start": None}
    assert (shown["job"]["partition"], shown["job"]["slurm_arg"]) == ("scavenge", ["--comment=a $b", "-wgpu2"])


def test_what_can_never_be_granted_is_refused_before_anything_is_sent(rrun: Rrun, cluster: lab.Slurm) -> None:
    for words, complaint in [
        (("--devices", "3"), "the job needs 3 GPUs on one node, and the most that the cluster can give it is 2 GPUs"),
        (("--gpu", "h100"), "Its types are a100"),
        (("--nodes", "3"), "the job needs 3 nodes"),
        (("--memory", "1T"), "Lower --memory"),
        (("--partition", "scavange"), "Did you mean scavenge?"),
        (("--slurm-arg=--time=2-0",), "Give --max-time instead"),
        (("--devices", "1", "--matrix", "cpus=1,99"), "Lower --cpus"),
    ]:
        refusal = launch(rrun, *words, "--", "true", status=125).err
        assert complaint in refusal
        assert "Sent" not in refusal
    refusal = launch(rrun, "--detach", "--slurm-arg=--constraint=none", "--", "true", status=125).err
    assert "Slurm refuses the job: Batch job submission failed: Invalid feature specification" in refusal
    assert cluster.jobs(states="all") == []
    assert_nothing_is_left(cluster)


def test_a_job_that_slurm_takes_and_can_never_start_is_not_left_pending(rrun: Rrun, cluster: lab.Slurm) -> None:
    wrap(cluster, "sbatch", 'exec /usr/bin/sbatch "$@" --time=2-0')
    assert "Slurm can never start the job: PartitionTimeLimit" in launch(rrun, "--", "true", status=125).err
    assert_nothing_is_left(cluster)


def test_a_queued_run_says_why_and_needs_no_client_and_its_wait_is_free(rrun: Rrun, cluster: lab.Slurm) -> None:
    other = cluster.occupy()
    run = rrun.detach(*ON, "--devices", "1", "--max-time", "5s", "--boot-timeout", "3s", *sh("echo ran; echo w >model"))
    assert rrun.show()["state"] == "queued"
    until(lambda: rrun.show()["queue"]["expected_start"], "Slurm's estimate")
    assert rrun.show()["queue"]["reason"] == "Resources"
    assert "waits: Resources; expected to start by" in rrun.run("show", run).out
    assert "not running on a node" in rrun.run("exec", run, "--", "true", status=125).err
    rrun.die()
    until(lambda: not cluster.processes(), "the login node to be left alone")

    cluster.admin(f"scancel {other}")
    until(lambda: not cluster.jobs(), "the job to come and go")
    assert rrun.run("attach", run).out == "ran\n"
    assert rrun.results() == {"model": b"w\n"}
    seconds = rrun.show()["seconds"]
    assert seconds["execution"] < 5 < seconds["startup"]
    assert_nothing_is_left(cluster)


def test_cancel_and_down_take_a_job_out_of_the_queue(rrun: Rrun, cluster: lab.Slurm) -> None:
    cluster.occupy()
    first, second = (rrun.detach(*ON, "--devices", "1", "--", "true") for _ in range(2))
    assert "Taking the job out of the queue" in rrun.run("cancel", first).err
    rrun.run("down", "--yes", second)
    assert [rrun.show(run)["state"] for run in (first, second)] == ["cancelled", "cancelled"]
    assert_nothing_is_left(cluster)


def test_all_runs_of_a_user_share_one_query_in_ten_seconds(rrun: Rrun, cluster: lab.Slurm) -> None:
    cluster.occupy()
    for _ in range(3):
        rrun.detach(*ON, "--devices", "1", "--", "true")
    until(lambda: [program for _, program in cluster.queries()].count("squeue") >= 3, "three looks at the queue")
    times = [time for time, _ in cluster.queries()]
    assert times[-1] - times[0] >= 10 * (len(times) - 1) - 1
    assert [run["queue"]["reason"] is not None for run in rrun.json("ls")] == [True] * 3


@pytest.mark.parametrize(
    "sbatch",
    [
        '/usr/bin/sbatch "$@" >/dev/null; echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1',
        '/usr/bin/sbatch "$@" >/dev/null; kill -KILL $PPID',
    ],
    ids=["by slurm", "with the agent"],
)
def test_a_lost_reply_never_submits_twice(rrun: Rrun, cluster: lab.Slurm, sbatch: str) -> None:
    wrap(cluster, "sbatch", sbatch)
    assert launch(rrun, "--slurm-arg=--begin=now+3", *sh("echo once")).out == "once\n"
    assert cluster.jobs(states="all") == ["1"]


def test_of_two_jobs_for_one_run_only_one_gets_its_folder(rrun: Rrun, cluster: lab.Slurm) -> None:
    wrap(
        cluster, "sbatch", 'cat >/tmp/script; /usr/bin/sbatch "$@" </tmp/script >&2; /usr/bin/sbatch "$@" </tmp/script'
    )
    assert launch(rrun, *sh("echo once >>~/ran; sleep 2; cat ~/ran")).out == "once\n"


def test_doctor_offers_and_a_dry_run_look_at_the_cluster(rrun: Rrun, cluster: lab.Slurm) -> None:
    cluster.occupy("--gres=gpu:1")
    until(lambda: cluster.jobs("%T") == ["RUNNING"], "bob's job")
    table = [line.split() for line in rrun.run("offers", *ON).out.splitlines()]
    assert table[1] == ["main", "2", "2", "x", "a100", "3", "of", "4", "8", "8", "GiB", "24h"]
    assert [offer["type"] for offer in rrun.json("offers", "slurm://login")] == ["main", "scavenge", "short"]

    checks = {check["name"]: check for check in rrun.json("doctor", *ON, "--devices", "2", "--image", "busybox")}
    assert "to start at" in checks["queue"]["finding"]
    assert "apptainer" in checks["image"]["finding"]
    refused = json.loads(rrun.run("doctor", "--json", *ON, "--slurm-arg=--constraint=none", status=125).out)
    assert "Invalid feature" in refused[-1]["finding"]
    assert "--gres=gpu:1 --cpus-per-task=3 --mem=3000M" in launch(rrun, "--dry-run", "--devices", "1", "--", "true").out
    assert cluster.jobs("%u", states="all") == ["bob"]
    assert_nothing_is_left(cluster)


def test_a_job_that_its_user_has_renamed_is_still_followed(rrun: Rrun, cluster: lab.Slurm) -> None:
    run = rrun.detach("--on", "slurm://login", "--remote-dir", "a b%j", "--slurm-arg=--hold", "--", "echo", "hi")
    cluster.ssh("scontrol update job=1 JobName=mine")
    until(lambda: "JobHeldUser" in rrun.run("show", run).out, "the reason")
    cluster.ssh("scontrol release 1")
    assert rrun.run("attach", run).out == "hi\n"


def test_the_users_variables_choose_the_partition_and_no_gpu(rrun: Rrun, cluster: lab.Slurm) -> None:
    cluster.ssh("echo export SBATCH_PARTITION=short SBATCH_GRES=gpu:1 >.bashrc")
    assert "for up to 1m" in launch(rrun, "--", "true").err
    assert cluster.jobs("%P %b", states="all") == ["short N/A"]
