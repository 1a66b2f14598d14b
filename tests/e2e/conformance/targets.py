"""The targets that the suite runs against. A new kind of target adds a row to `TARGETS`."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest


@dataclass
class Target:
    on: str
    shell: Callable[[str], str]  # runs a script where the job runs, outside any container
    image: str = "none"
    leftovers: Callable[[], list[str]] = list  # beyond those in the account
    has_docker: bool = True

    @property
    def options(self) -> tuple[str, ...]:
        return ("--on", self.on, "--image", self.image)


def this_computer(_: pytest.FixtureRequest, image: str) -> Target:
    return Target("local", subprocess.getoutput, image)


def ssh_host(request: pytest.FixtureRequest, image: str) -> Target:
    host = request.getfixturevalue("ssh_host")
    return Target(f"ssh://{host.alias}", lambda script: host.host.shell(script).stdout, image)


def ec2(request: pytest.FixtureRequest, image: str) -> Target:
    account = request.getfixturevalue("account")
    account.settings.kind = "light" if image == "none" else "booted"
    return Target("m6i.large", lambda script: account.machines[-1].host.shell(script).stdout, image)


def slurm(request: pytest.FixtureRequest, image: str) -> Target:
    cluster = request.getfixturevalue("cluster")

    def on_its_nodes(script: str) -> str:
        return "".join(cluster.nodes[name].shell(script).stdout for name in ("gpu1", "gpu2"))

    return Target("slurm://login", on_its_nodes, image, cluster.leftovers, has_docker=False)


def kubernetes(request: pytest.FixtureRequest, image: str) -> Target:
    kube = request.getfixturevalue("kube")

    def on_its_nodes(script: str) -> str:
        return "".join(kube.cluster.nodes[name].shell(script).stdout for name in ("node1", "node2"))

    return Target("k8s", on_its_nodes, image, kube.leftovers, has_docker=False)


TARGETS = {
    "local": (this_computer, "none"),
    "ssh": (ssh_host, "none"),
    "ssh-container": (ssh_host, "busybox"),
    "slurm": (slurm, "none"),
    "slurm-container": (slurm, "busybox"),
    "k8s": (kubernetes, "busybox"),
    "ec2": (ec2, "none"),
    "ec2-container": (ec2, "busybox"),
}
