"""A sealed stand-in for AWS, SSH hosts and registries, whose machines really boot. See docs/internals/lab.md."""

from lab import faults
from lab.accounts import Account, account
from lab.aws.identity import Keys
from lab.aws.wire import Call
from lab.host import Host
from lab.kube_cluster import KubeCluster
from lab.machine import Machine
from lab.namespace import Namespace
from lab.settings import Settings
from lab.slurm import Site, Slurm
from lab.ssh_host import SshHost
from lab.system import wait_until

__all__ = [
    "Account",
    "Call",
    "Host",
    "Keys",
    "KubeCluster",
    "Machine",
    "Namespace",
    "Settings",
    "Site",
    "Slurm",
    "SshHost",
    "account",
    "faults",
    "wait_until",
]
