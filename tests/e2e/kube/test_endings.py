"""No GPU is forgotten and no result is lost, whatever ends a pod."""

import json
import re
from pathlib import Path

import pytest

import lab
from e2e.harness import Rrun, finish
from e2e.kube.support import (
    ON,
    SAVES,
    WAIT,
    assert_nothing_is_left,
    begin,
    launch,
    let_go,
    other_computer,
    put_before_kubectl,
)
from e2e.promises.support import sh, until


def test_with_no_client_the_gpu_goes_back_and_the_results_wait_on_the_claim(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(
        rrun,
        "--devices",
        "1",
        "--hold",
        "1s",
        "--max-time",
        "1h",
        *sh(f"echo begun; {WAIT}; echo w >model; echo ended; exit 3"),
    )
    deadline = kube.get("jobs")[0]["spec"]["activeDeadlineSeconds"]
    rrun.run("extend", run, "--max-time", "+1h")
    assert kube.get("jobs")[0]["spec"]["activeDeadlineSeconds"] == pytest.approx(deadline + 3600, abs=5)
    rrun.die()
    let_go(kube)
    until(lambda: kube.gpus_held() == 0, "the guard to end the pod")
    assert rrun.show()["state"] == "parked"

    kube.admin("delete", "jobs", "--all", "--cascade=foreground")  # as a cleaner would
    kube.admin("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=0")
    other = other_computer(rrun, kube)
    assert [(each["run"], each["state"]) for each in other.json("machines")] == [(run, "parked")]
    assert "not launched from this computer" in other.run("gc").out
    assert "Starting a small pod" in other.run("fetch", run).err
    assert (other.results(), other.run("logs", run).out) == ({"model": b"w\n"}, "begun\nended\n")
    assert other.show()["exit_code"] == 3
    assert_nothing_is_left(kube)
    assert rrun.show()["state"] == "unknown"


@pytest.mark.slow
def test_a_pod_whose_client_died_before_the_start_ends_even_if_it_never_runs(rrun: Rrun, kube: lab.Namespace) -> None:
    for name in ("a", "b"):
        kube.occupy(name)
    mounts = [{"name": "job", "volumeMounts": [{"name": "x", "mountPath": "/x"}]}]
    stuck = {"spec": {"containers": mounts, "volumes": [{"name": "x", "configMap": {"name": "missing"}}]}}
    for more in ((), ("--pod-template", json.dumps(stuck))):
        rrun.detach(*ON, *more, "--devices", "1", "--boot-timeout", "20s", "--", "sleep", "999")

    rrun.die()
    kube.admin("delete", "pods", "a", "b")
    until(lambda: kube.gpus_held() == 2, "the pods to get their GPUs")
    until(lambda: kube.gpus_held() == 0, "the pods to end")
    rrun.run("gc")
    assert_nothing_is_left(kube)


def test_down_ends_it_from_a_computer_with_no_ledger(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(rrun, "--devices", "1", *sh(f"echo begun; {WAIT}"))
    rrun.die()
    kube.admin("create", "rolebinding", "bob", "--clusterrole=edit", "--user=bob")
    other = other_computer(rrun, kube)
    assert json.loads(other.run("machines", "--json", env=other.env | kube.env_of("bob")).out) == []
    assert other.run("exec", run, "--", "echo", "inside").out == "inside\n"
    other.run("down", "--yes", "--all")
    assert_nothing_is_left(kube)


def test_an_evicted_job_goes_on_from_its_files(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(rrun, "--devices", "1", *sh(SAVES))
    kube.evict(kube.pods()[0])
    done = rrun.run("attach", run)
    assert done.out == "begun\nresumed from 7\n"
    assert "The pod was evicted; relaunching, attempt 2" in done.err
    assert rrun.results() == {"step": b"7\n"}
    assert_nothing_is_left(kube)


@pytest.mark.parametrize("is_running", [False, True], ids=["while it starts", "while rrun connects"])
def test_a_pod_that_is_evicted_before_its_job_has_started_is_replaced(
    rrun: Rrun, kube: lab.Namespace, tmp_path: Path, is_running: bool
) -> None:
    evicted = tmp_path / "evicted"
    slow = {"spec": {"initContainers": [{"name": "slow", "image": "busybox", "command": ["sleep", "4"]}]}}
    put_before_kubectl(
        rrun, tmp_path, f'case "$*" in *" exec "*) until [ -e {evicted} ]; do sleep 0.1; done; esac; exec $REAL "$@"'
    )
    client = rrun.start(
        "launch", *ON, "--pod-template", json.dumps(slow), "--devices", "1", *sh("echo w >model; echo ran")
    )
    phase = "Running" if is_running else "Pending"
    until(lambda: [pod["status"]["phase"] for pod in kube.get("pods") if pod["spec"].get("nodeName")] == [phase], phase)
    pod = kube.get("pods")[0]
    kube.evict(pod)
    until(lambda: pod["metadata"]["name"] not in kube.admin("get", "pods"), "the pod to end")
    evicted.touch()
    done = finish(client, 0)
    assert (done.out, rrun.results()) == ("ran\n", {"model": b"w\n"})
    assert re.search("The pod was evicted.*; relaunching, attempt 2", done.err), done.err
    assert_nothing_is_left(kube)


def test_a_job_that_is_preempted_with_no_client_goes_on_when_that_is_back(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(rrun, "--devices", "2", *sh(SAVES))
    rrun.die()
    kube.admin("create", "priorityclass", kube.name, "--value=1000")
    kube.occupy(
        "urgent",
        priorityClassName=kube.name,
        nodeSelector={"kubernetes.io/hostname": kube.pods()[0]["spec"]["nodeName"]},
    )
    until(lambda: [pod["metadata"]["name"] for pod in kube.get("pods")] == ["urgent"], "the preemption")
    done = rrun.run("attach", run)
    assert done.out == "begun\nresumed from 7\n"
    assert "preempted" in done.err
    assert_nothing_is_left(kube)


@pytest.mark.slow
def test_a_job_goes_on_without_its_node_and_two_copies_never_write_one_folder(rrun: Rrun, kube: lab.Namespace) -> None:
    patience = [
        {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 1, "effect": "NoExecute"}
    ]
    script = f"[ ! -e step ] || {{ echo resumed with $(ls); {WAIT}; exit; }}; echo 7 >step; exec 3>torn.pt; sleep 3; "
    script += "echo begun; while :; do date >>late; sleep 1; done"
    run = begin(rrun, "--pod-template", json.dumps({"spec": {"tolerations": patience}}), *sh(script))
    node = kube.cluster.nodes[kube.pods()[0]["spec"]["nodeName"]]
    node.freeze(is_frozen=True)
    rrun.wait_for_output("resumed with late step")
    node.freeze(is_frozen=False)
    until(lambda: len(kube.pods()) == 1, "the old pod to go")
    let_go(kube)
    assert "The pod has lost its node; relaunching" in rrun.run("attach", run).err
    assert_nothing_is_left(kube)


def test_a_job_that_somebody_deletes_is_not_relaunched(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(rrun, *sh(SAVES))
    kube.admin("delete", "jobs", "--all")
    assert "the pod was deleted, and not through rrun" in rrun.run("attach", run, status=130).err
    assert rrun.results() == {"step": b"7\n"}
    assert_nothing_is_left(kube)


def test_out_of_memory_has_its_cure(rrun: Rrun, kube: lab.Namespace) -> None:
    done = launch(rrun, "--memory", "100M", *sh("echo w >model; exec tail /dev/zero"), status=137)
    assert "Ask for more with --memory" in done.err
    assert rrun.results() == {"model": b"w\n"}
    assert_nothing_is_left(kube)


def test_with_no_storage_class_it_says_so_and_behaves_like_spot(rrun: Rrun, kube: lab.Namespace) -> None:
    kube.remove_default_class()
    until(lambda: "no default storage class" in rrun.run("launch", "--dry-run", *ON, "--", "true").err, "the warning")
    run = begin(rrun, *sh(SAVES))
    assert kube.get("pvc") == []
    kube.evict(kube.pods()[0])
    assert rrun.run("attach", run).out == "begun\nresumed from 7\n"
    assert "a controller keeps the results" in launch(rrun, "--controller", "k8s", "--", "true", status=125).err
    run = begin(rrun, "--retries", "0", *sh(SAVES))
    rrun.die()
    kube.evict(kube.pods()[0])
    until(lambda: not kube.pods(), "the pod to end")
    assert "It had no claim" in rrun.run("attach", run, status=125).err
    assert "would have no disk that lasts" in rrun.run("dev", *ON, "--detach", status=125).err
    assert_nothing_is_left(kube)


def test_another_cluster_under_the_same_name_is_not_taken_for_the_end(rrun: Rrun, kube: lab.Namespace) -> None:
    run = begin(rrun, *sh(f"echo begun; {WAIT}"))
    rrun.die()
    config = rrun.write(
        "../config", Path(rrun.env["KUBECONFIG"]).read_text().replace("https://198.18.", "https://198.19.")
    )
    assert (
        "but the context lab now names"
        in rrun.run("down", "--yes", run, env=rrun.env | {"KUBECONFIG": str(config)}, status=125).err
    )
    rrun.run("cancel", run)
    assert_nothing_is_left(kube)
