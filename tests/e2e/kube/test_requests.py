"""What is asked of the cluster, and why it may not start."""

import json
from pathlib import Path

import pytest
import yaml

import lab
from e2e.harness import Rrun
from e2e.kube.support import ON, WAIT, assert_nothing_is_left, begin, launch, let_go, put_before_kubectl
from e2e.promises.support import sh, until

TEMPLATE = """
metadata:
  labels: {team: vision}
spec:
  tolerations: [{key: dedicated, operator: Exists}]
  containers:
    - name: job
      env: [{name: FROM_TEMPLATE, value: "yes"}]
"""


def test_the_options_and_the_template_reach_the_pod_and_no_secret_does(rrun: Rrun, kube: lab.Namespace) -> None:
    rrun.write("pod.yaml", TEMPLATE.replace("\n", "\r\n").encode("utf-16"))
    rrun.env["TOKEN"] = "hunter2"
    options = (
        "--gpu",
        "A100",
        "--devices",
        "2",
        "--cpus",
        "1",
        "--memory",
        "300M",
        "--disk",
        "7G",
        "--pod-template",
        "pod.yaml",
    )
    shown = rrun.run("launch", "--dry-run", *ON, *options, "--", "true").out
    assert yaml.safe_load(shown[shown.index("---") : shown.index("\n...")])["kind"] == "Job"
    assert kube.leftovers() == []

    script = (
        f'dd if=/dev/zero of=/dev/shm/batch bs=1M count=100 && echo begun $FROM_TEMPLATE $RRUN_NUM_DEVICES "$0"; {WAIT}'
    )
    run = begin(rrun, *options, "--secret", "TOKEN", *sh(script), "$(TOKEN) $$")
    (pod,), (job,), (claim,) = kube.pods(), kube.get("jobs"), kube.get("pvc")
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "1", "memory": "300Mi", "nvidia.com/gpu": "2"}
    assert {"dedicated", "nvidia.com/gpu"} <= {each["key"] for each in pod["spec"]["tolerations"]}
    assert (job["metadata"]["name"], job["metadata"]["labels"]["team"]) == (f"rrun-{run}", "vision")
    assert claim["spec"]["resources"]["requests"] == {"storage": "7Gi"}
    assert "hunter2" not in json.dumps(kube.get("jobs,pods,pvc,secrets,configmaps"))
    until(lambda: rrun.json("top", run)["samples"], "a sample")
    assert rrun.json("top", run)["samples"][0]["memory_total_bytes"] == 300 << 20
    let_go(kube)
    assert rrun.run("attach", run).out == "begun yes 2 $(TOKEN) $$\n"
    assert_nothing_is_left(kube)


def test_it_passes_the_restricted_level(rrun: Rrun, kube: lab.Namespace) -> None:
    kube.admin("label", "namespace", kube.name, "pod-security.kubernetes.io/enforce=restricted")
    assert launch(rrun, *sh("id -u; touch ~/own; echo w >model")).out == "1000\n"
    assert rrun.results() == {"model": b"w\n"}


def test_what_can_never_start_is_refused(rrun: Rrun, kube: lab.Namespace) -> None:
    def refusal(*words: str) -> str:
        return rrun.run("launch", "--on", "k8s", "--image", "busybox", *words, "--", "true", status=125).err

    kube.admin("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
    until(lambda: kube.get("quota")[0]["status"].get("used"), "the quota to count")
    assert "exceeded quota: gpus" in refusal("--devices", "2")
    assert 'unknown field "spec.toleration"' in refusal("--pod-template", "{spec: {toleration: [{key: a}]}}")
    assert "Give --image" in refusal("--pod-template", "{spec: {containers: [{name: job, image: other}]}}")
    assert "name it job" in refusal("--pod-template", "{spec: {containers: [{name: main}]}}")
    assert "serviceaccount" in refusal("--pod-template", "{spec: {serviceAccountName: nobody}}")
    assert "tolerations is not a list" in refusal("--pod-template", "{spec: {tolerations: 3}}")
    assert "holds the results" in refusal("--pod-template", "{spec: {volumes: [{name: rrun, emptyDir: {}}]}}")
    assert "get-contexts" in refusal("--context", "nowhere")
    assert "forbidden" in refusal("--namespace", "default")
    assert rrun.json("ls") == []
    assert "its image cannot be pulled" in refusal("--image", "lab/missing")
    assert "Create that claim" in refusal("--cache-claim", "absent")
    assert_nothing_is_left(kube)


@pytest.mark.slow
def test_a_pod_that_fits_no_node_or_volume_fails_soon(rrun: Rrun, kube: lab.Namespace) -> None:
    causes = {
        "--devices=3": "Insufficient nvidia.com/gpu",
        "--gpu=H100": "node affinity",
        "--disk=1T": "gets no volume",
    }
    launches = {option: rrun.start("launch", *ON, option, "--", "true") for option in causes}
    for option, process in launches.items():
        said = process.communicate(timeout=120)[1].decode()
        assert causes[option] in said[said.index("the pod cannot start") :]
    assert_nothing_is_left(kube)


def test_an_init_container_that_fails_or_hangs_is_named(rrun: Rrun, kube: lab.Namespace) -> None:
    def refusal(script: str) -> str:
        first = {"name": "first", "image": "busybox", "command": ["sh", "-c", script]}
        template = json.dumps({"spec": {"initContainers": [first]}})
        return launch(rrun, "--boot-timeout", "6s", "--pod-template", template, "--", "true", status=125).err

    assert "init container first ended with status 3: boom" in refusal("echo boom; exit 3")
    assert "does not start: its init container first is not through" in refusal("sleep 999")
    assert_nothing_is_left(kube)


def test_a_pod_that_ignores_its_notice_gives_the_gpu_back_at_once(
    rrun: Rrun, kube: lab.Namespace, tmp_path: Path
) -> None:
    # On a far cluster, a moment passes between the kinds that one command deletes.
    script = """
for word; do case $word in delete) deletes=yes ;; *jobs,*) kinds=$word ;; esac; done
[ -n "$deletes" ] || exec $REAL "$@"
for kind in $(echo "$kinds" | tr , ' '); do $REAL $(echo "$@" | sed "s/$kinds/$kind/"); sleep 1; done
"""
    put_before_kubectl(rrun, tmp_path, script)
    deaf = json.dumps({"spec": {"initContainers": [{"name": "deaf", "image": "busybox", "command": ["sleep", "999"]}]}})
    options = ("--devices", "1", "--grace", "10m", "--boot-timeout", "8s", "--pod-template", deaf)
    assert "its init container deaf is not through" in launch(rrun, *options, "--", "true", status=125).err
    assert_nothing_is_left(kube)


def test_a_quota_of_one_job_holds_up_no_fetch_and_fits_no_controller(rrun: Rrun, kube: lab.Namespace) -> None:
    kube.admin("create", "quota", "jobs", "--hard=count/jobs.batch=1")
    until(lambda: kube.get("quota")[0]["status"].get("used"), "the quota to count")
    run = begin(rrun, "--hold", "1s", *sh(f"echo w >model; echo begun; {WAIT}"))
    rrun.die()
    let_go(kube)
    until(lambda: not kube.pods(), "the pod to end")
    rrun.run("fetch", run)
    assert rrun.results() == {"model": b"w\n"}
    assert "refuses the Job: exceeded quota" in launch(rrun, "--controller", "k8s", "--", "true", status=125).err
    assert_nothing_is_left(kube)


def test_a_pending_pod_says_why_and_its_wait_counts_against_no_limit(rrun: Rrun, kube: lab.Namespace) -> None:
    for name in ("a", "b"):
        kube.occupy(name)
    run = rrun.detach(*ON, "--devices", "2", "--max-time", "4s", "--", "echo", "ran")
    record = rrun.show()
    assert record["state"] == "queued"
    assert "Insufficient nvidia.com/gpu" in record["queue"]["reason"]
    kube.admin("delete", "pod", "a")
    assert rrun.run("attach", run).out == "ran\n"
    assert_nothing_is_left(kube)


def test_a_lost_reply_makes_no_second_job(rrun: Rrun, kube: lab.Namespace, tmp_path: Path) -> None:
    script = f"""
case "$*" in *batch/v1*jobs*) mkdir {tmp_path}/once 2>/dev/null && {{ $REAL "$@"; echo 'EOF' >&2; exit 1; }} ;; esac
exec $REAL "$@"
"""
    put_before_kubectl(rrun, tmp_path, script)
    begin(rrun, *sh(f"echo begun; {WAIT}"))
    assert (tmp_path / "once").exists()
    assert len(kube.get("jobs")) == 1
    rrun.run("cancel", "last")
    assert_nothing_is_left(kube)


@pytest.mark.slow
def test_a_stream_that_breaks_or_hangs_loses_nothing(rrun: Rrun, kube: lab.Namespace, tmp_path: Path) -> None:
    script = f"""
case "$*" in *' exec '*)
  mkdir {tmp_path}/cut 2>/dev/null && {{ $REAL "$@" | dd bs=1 count=300000 2>/dev/null; exit; }}
  mkdir {tmp_path}/hung 2>/dev/null && {{ $REAL "$@" | {{ dd bs=1 count=300000 2>/dev/null; sleep 200; }}; exit; }} ;;
esac
exec $REAL "$@"
"""
    put_before_kubectl(rrun, tmp_path, script)
    done = launch(rrun, *sh("seq 3000000; seq 1000000 >model; exit 3"), status=3)
    assert done.out == "".join(f"{number}\n" for number in range(1, 3000001))
    assert rrun.results()["model"].count(b"\n") == 1000000
    assert (tmp_path / "hung").exists()
    assert_nothing_is_left(kube)


def test_doctor_names_each_missing_permission(rrun: Rrun, kube: lab.Namespace) -> None:
    assert "results stay on a claim" in rrun.run("doctor", "--on", "k8s").out
    kube.admin("create", "rolebinding", "bob", "--clusterrole=view", "--user=bob")
    rrun.env |= kube.env_of("bob")
    said = rrun.run("doctor", "--on", "k8s", status=125).out
    assert "create jobs, patch jobs, delete jobs, delete pods, create pods/exec" in " ".join(said.split())
    assert "list" not in said
