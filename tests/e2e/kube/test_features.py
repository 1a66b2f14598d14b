"""Nodes, series, controllers and all that is done beside a job."""

import json
import subprocess

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.kube.support import ON, SAVES, assert_nothing_is_left, begin, launch
from e2e.project.support import VERSION_OF_TINY, offer_jupyter
from e2e.promises.support import sh, until
from e2e.warm.ports import free_port, get
from lab.hook import Hook
from lab.index import Index


def test_open_mpi_reduces_across_two_nodes(rrun: Rrun, kube: lab.Namespace) -> None:
    done = launch(rrun, "--nodes", "2", "--devices", "2", "--launcher", "mpi", "--image", "lab/mpi", "--", "all-reduce")
    assert sorted(done.out.splitlines()) == [f"[node {rank // 2}] rank {rank} of 4: sum 10" for rank in range(4)]
    assert_nothing_is_left(kube)


def test_the_results_of_all_nodes_outlast_an_eviction_and_the_client(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(rrun, "--nodes", "2", "--hold", "1s", *sh(SAVES), says="[node 1] begun")
    rrun.wait_for_output("[node 0] begun")
    rrun.die()
    (job,) = kube.get("jobs")
    assert (job["spec"]["completionMode"], job["spec"]["completions"]) == ("Indexed", 2)
    kube.evict(kube.pods()[1])
    until(lambda: not kube.pods(), "both pods to end")
    assert "node 1: " in rrun.run("attach", run, status=125).err
    assert rrun.results() == {"step": b"7\n", "node-1/step": b"7\n"}
    assert_nothing_is_left(kube)


def test_nodes_wait_for_each_other_within_a_bound(rrun: Rrun, kube: lab.Namespace) -> None:
    kube.occupy("other")
    said = launch(rrun, "--nodes", "2", "--devices", "2", "--boot-timeout", "10s", "--", "true", status=125).err
    assert "the other nodes have held their devices for 10s" in said
    assert_nothing_is_left(kube)


def test_exec_stdin_and_ports_reach_the_pod(rrun: Rrun, kube: lab.Namespace) -> None:
    port = free_port()
    run = begin(
        rrun, "-i", "--port", f"{port}:8000", *sh("echo w >model; httpd -p 8000; echo begun; read line; echo got $line")
    )
    until(lambda: get(port, "/model") == b"w\n", "the port")
    assert rrun.run("exec", run, *sh("seq 2000000; exit 3"), status=3).out.count("\n") == 2000000
    typing = rrun.start("attach", "-i", run, stdin=subprocess.PIPE)
    assert typing.communicate(b"this\n", timeout=60)[0] == b"begun\ngot this\n"
    assert_nothing_is_left(kube)


def test_stages_and_resume_pass_files_on(rrun: Rrun, kube: lab.Namespace) -> None:
    stages = [
        {"name": "a", "command": "echo one >model"},
        {"name": "b", "command": "echo $RRUN_NUM_DEVICES >>model", "devices": 1},
    ]
    rrun.write("../stages.yaml", json.dumps({"stages": stages}))
    launch(rrun, "--file", "../stages.yaml", "--source", ".")
    launch(rrun, "--resume", rrun.show()["stages"][1]["id"], *sh("echo three >>model"))
    assert rrun.results() == {"model": b"one\n1\nthree\n"}
    assert_nothing_is_left(kube)


@pytest.mark.slow
def test_a_named_claim_caches_the_environment(rrun: Rrun, index: Index, kube: lab.Namespace) -> None:
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "cache"}, "spec": spec})
    rrun.write("requirements.txt", "tiny==1.0\n")
    for _ in range(2):
        assert (
            launch(rrun, "--image", "lab/pip", "--deps", "auto", "--cache-claim", "cache", "--", *VERSION_OF_TINY).out
            == "1.0\n"
        )
    assert index.downloads("tiny") == 1
    assert [claim["metadata"]["name"] for claim in kube.get("pvc") if "deletionTimestamp" not in claim["metadata"]] == [
        "cache"
    ]


def test_a_dev_machine_gives_its_gpu_back_and_resumes_with_its_files_and_setup(rrun: Rrun, kube: lab.Namespace) -> None:
    run = rrun.run("dev", *ON, "--devices", "1", "--setup", "touch /tmp/set-up", "--detach").out.strip()
    rrun.run("exec", run, *sh("echo w >model"))
    rrun.run("dev", "--park")
    assert (rrun.project / "model").read_text() == "w\n"
    until(lambda: kube.gpus_held() == 0, "the GPU to go back")
    rrun.run("dev", "--detach")
    assert kube.gpus_held() == 1
    assert rrun.run("exec", run, "--", "cat", "model", "/tmp/set-up").out == "w\n"
    rrun.run("cancel", run)
    assert_nothing_is_left(kube)


@pytest.mark.slow
def test_jupyter_answers_here(rrun: Rrun, index: Index, kube: lab.Namespace) -> None:
    offer_jupyter(index)
    rrun.write("requirements.txt", "tiny\n")
    url = finish(rrun.start("dev", *ON, "--image", "lab/pip", "--deps", "auto", "--jupyter")).out.strip()
    assert get(int(url.split(":")[2].partition("/")[0]), "/api/kernels") == b"[]"
    rrun.run("cancel", "last")
    assert_nothing_is_left(kube)


@pytest.mark.parametrize("login", ["users own", pytest.param("service account", marks=pytest.mark.slow)])
def test_a_controller_sees_a_sweep_and_an_eviction_through(rrun: Rrun, kube: lab.Namespace, login: str) -> None:
    if login == "service account":
        kube.admin("create", "rolebinding", "pods", "--clusterrole=edit", f"--serviceaccount={kube.name}:default")
    script = f"echo {{n}} >made; [ {{n}} = 1 ] || exit 0; touch /tmp/begun; {SAVES}"

    def first_trial_is_evicted() -> bool:
        for pod in kube.pods():
            if (
                "nvidia.com/gpu" in str(pod["spec"]["containers"])
                and pod["status"]["phase"] == "Running"
                and "begun" in kube.admin("exec", pod["metadata"]["name"], "--", "ls", "/tmp")
            ):
                kube.evict(pod)
                return True
        return False

    with Hook() as hook:
        started = launch(
            rrun,
            "--controller",
            "k8s",
            "--detach",
            "--devices",
            "1",
            "--notify",
            hook.url,
            "--matrix",
            "n=1,2",
            *sh(script),
        )
        assert ("holds your login" in started.err) == (login == "users own")
        assert "client-key" not in json.dumps(kube.get("jobs,pods,pvc,secrets,configmaps"))
        rrun.die()
        until(first_trial_is_evicted, "the first trial")
        until(lambda: "ended" in hook.events, "the notice of the end")
    until(lambda: kube.gpus_held() == 0, "the GPUs to go back")
    rrun.run("wait", started.out.strip())
    assert sorted(text for name, text in rrun.results().items() if name.endswith(("made", "step"))) == [
        b"1\n",
        b"2\n",
        b"7\n",
    ]
    assert_nothing_is_left(kube)
