"""Jobs on the lab's Kubernetes cluster, as a user who has only a namespace."""

import contextlib
from pathlib import Path

import lab
from e2e.harness import Result, Rrun

ON = ("--on", "k8s", "--image", "busybox")
WAIT = "until [ -e /tmp/go ]; do sleep 0.2; done"
# Saves when it is told to stop, and ends at once if it finds what it has saved.
SAVES = (
    f"[ ! -e step ] || {{ echo resumed from $(cat step); exit; }}; trap 'echo 7 >step; exit' TERM; echo begun; {WAIT}"
)


def launch(rrun: Rrun, *words: str | Path, status: int = 0) -> Result:
    return rrun.run("launch", *ON, *words, status=status)


def begin(rrun: Rrun, *words: str | Path, says: str = "begun") -> str:
    """Launches a detached job, and waits until it has said that."""
    run = rrun.detach(*ON, *words)
    rrun.wait_for_output(says, run)
    return run


def let_go(kube: lab.Namespace) -> None:
    for pod in kube.pods():
        kube.admin("exec", pod["metadata"]["name"], "--", "touch", "/tmp/go")


def other_computer(rrun: Rrun, kube: lab.Namespace) -> Rrun:
    other = Rrun(rrun.home.with_name("other"))
    other.env |= kube.env
    return other


def assert_nothing_is_left(kube: lab.Namespace) -> None:
    with contextlib.suppress(TimeoutError):
        lab.wait_until(lambda: not kube.leftovers(), 40)
    assert kube.leftovers() == []


def put_before_kubectl(rrun: Rrun, folder: Path, script: str) -> None:
    """The script has the real one as $REAL."""
    real = Path(rrun.env["PATH"].split(":")[0]) / "kubectl"
    (folder / "kubectl").write_text(f"#!/bin/sh\nREAL={real}\n{script}\n")
    (folder / "kubectl").chmod(0o755)
    rrun.env["PATH"] = f"{folder}:{rrun.env['PATH']}"
