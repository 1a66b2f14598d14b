"""A real Slurm cluster: `login`, and `gpu1` and `gpu2` with two GPUs each, which share /home."""

import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lab import cluster_node, network, paths, seal
from lab.cluster_node import ClusterNode
from lab.ssh_host import make_key
from lab.status_tools import Nvidia
from lab.system import run, wait_until

USERS = ("alice", "bob")
QUERIES = ("squeue", "sinfo", "sacct", "scontrol")

# The timers are far shorter than a site's. `main` preempts `scavenge`, and `short` allows one minute.
CONFIGURATION = """
ClusterName=lab
SlurmctldHost=login
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/lock/slurmctld.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
KillWait=8
SlurmdTimeout=15
AuthInfo=cred_expire=10
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=2
SlurmdParameters=config_overrides
NodeName=gpu[1-2] CPUs=8 RealMemory=8000 Gres=gpu:a100:2
PartitionName=main Nodes=ALL Default=YES PriorityTier=2 PreemptMode=OFF DefaultTime=30 MaxTime=1-0
PartitionName=scavenge Nodes=ALL PriorityTier=1 GraceTime=10 MaxTime=4:00:00
PartitionName=short Nodes=ALL PriorityTier=2 PreemptMode=OFF MaxTime=1
"""
ACCOUNTING = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=login\n"
DATABASE = """
DbdHost=login
SlurmUser=slurm
PidFile=/run/lock/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageUser=slurm
"""
# Users' calls go through this, which notes them.
COUNTER = (
    '#!/bin/sh\n[ "$(id -u)" = 0 ] || echo "$(date +%s.%N) ${0##*/}" >>/tmp/queries\nexec /usr/bin/${0##*/} "$@"\n'
)


@dataclass(frozen=True)
class Site:
    """What differs from cluster to cluster."""

    more: str = ""  # lines of slurm.conf, which override those above
    has_accounting: bool = False
    confines_devices: bool = True
    has_internet: bool = False  # on compute nodes; the lab's registry, index and hooks stand for it
    is_like_nfs: bool = False  # each node has its own locks, leases and cached attributes
    home_mib: int | None = None
    shared: tuple[Path, ...] = ()  # folders of this computer that each node has at the same path


def problem() -> str | None:
    if found := seal.problem() or cluster_node.problem():
        return found
    return None if paths.SLURM_IMAGE.is_dir() else "the lab's Slurm image is missing: run tests/lab/build-slurm-image"


class Slurm:
    """`ssh login` logs in as alice, and `ssh bob@login` as bob. Neither can become root or log in to another node."""

    def __init__(self, site: Site | None = None) -> None:
        self.site = site or Site()
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir=paths.scratch()))
        self.home = self.folder / "home"
        self._caller = network.Caller()
        self.nodes = {name: ClusterNode(name, paths.SLURM_IMAGE, self._caller) for name in ("login", "gpu1", "gpu2")}
        self.login = self.nodes["login"]
        self._make_homes()
        self._configure_ssh()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        for node in self.nodes.values():
            self._start_node(node)
        self._start_login()
        for name in ("gpu1", "gpu2"):
            self._start_compute(self.nodes[name])
        wait_until(lambda: self.admin("sinfo -h -p main -t idle -o %D%t") == "2idle\n", what="the nodes to be idle")

    def admin(self, script: str) -> str:
        return self.login.run(script)

    def ssh(self, command: str, user: str = "alice") -> subprocess.CompletedProcess[str]:
        words = ["ssh", "-oBatchMode=yes", f"{user}@login", command]
        return subprocess.run(words, input="", capture_output=True, text=True, timeout=120, check=False)

    def jobs(self, fields: str = "%i", states: str = "PD,R,CG") -> list[str]:
        return self.admin(f"squeue -h -r -t {states} -o {shlex.quote(fields)}").splitlines()

    def occupy(self, options: str = "-N2 --gres=gpu:2") -> str:
        """Has bob take all GPUs until the test cancels the job, whose id it returns."""
        return self.ssh(f"sbatch --parsable -o /dev/null {options} --wrap 'sleep 900'", "bob").stdout.strip()

    def queries(self) -> list[tuple[float, str]]:
        """When users on the login node have asked Slurm something, and with which program."""
        lines = (line.split() for line in self.admin("cat /tmp/queries").splitlines())
        return [(float(time), program) for time, program in lines]

    def processes(self, node: str = "login", user: str = "alice") -> list[str]:
        return self.nodes[node].shell(f"ps -u {user} -o args=").stdout.splitlines()

    def leftovers(self, user: str = "alice") -> list[str]:
        """Jobs, processes and folders of runs."""
        folders = [*self.home.glob(f"{user}/.rrun/runs/*"), *self.home.glob(f"{user}/.rrun/workspaces/*")]
        jobs = self.admin(f"squeue -h -u {user} -o 'job %i %T'").splitlines()
        return [*map(str, folders), *jobs, *(line for node in self.nodes for line in self.processes(node, user))]

    def close(self) -> None:
        for node in self.nodes.values():
            node.destroy()
        if self.site.home_mib:
            run("umount", self.home)
        self._caller.close()
        config = seal.ssh_folder() / "config"
        config.write_text(config.read_text().replace(self._ssh_config, ""))
        run("rm", "-rf", self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _make_homes(self) -> None:
        self.home.mkdir()
        if self.site.home_mib:
            run("mount", "-t", "tmpfs", "-o", f"size={self.site.home_mib}m", "tmpfs", self.home)
        self.home.chmod(0o755)
        public_key = make_key(self.folder / "key")
        for user in USERS:
            keys = self.home / user / ".ssh/authorized_keys"
            run("cp", "-a", paths.SLURM_IMAGE / "home" / user, self.home)
            keys.parent.mkdir(mode=0o700)
            keys.write_text(public_key + "\n")
            run("chown", "-R", f"--reference={self.home / user}", keys.parent)

    def _configure_ssh(self) -> None:
        host_key = (paths.SLURM_IMAGE / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
        (self.folder / "known_hosts").write_text(f"{self.login.address} {host_key}")
        self._ssh_config = (
            f"Host login\n  HostName {self.login.address}\n  User alice\n  IdentityFile {self.folder}/key\n"
            f"  UserKnownHostsFile {self.folder}/known_hosts\n"
        )
        file = seal.ssh_folder() / "config"
        file.touch(mode=0o600)
        with file.open("a") as config:
            config.write(self._ssh_config)

    def _start_node(self, node: ClusterNode) -> None:
        site = self.site
        names = "".join(f"{each.address} {name}\n" for name, each in self.nodes.items())
        node.write("/etc/hosts", node.path("/etc/hosts").read_text() + names)
        node.write("/etc/slurm/slurm.conf", CONFIGURATION + ACCOUNTING * site.has_accounting + site.more + "\n")
        node.write("/etc/slurm/gres.conf", "Name=gpu Type=a100 File=/dev/nvidia[0-1]\n")
        confines = "yes" if site.confines_devices else "no"
        node.write(
            "/etc/slurm/cgroup.conf", f"CgroupPlugin=cgroup/v1\nConstrainRAMSpace=yes\nConstrainDevices={confines}\n"
        )
        node.mounts["/srv/homes" if site.is_like_nfs else "/home"] = self.home
        node.mounts |= {str(folder): folder for folder in site.shared}
        node.power_on()
        node.path("/root").chmod(0o755)  # What is shared may lie below it.
        if site.is_like_nfs:
            node.start_daemon("rm -r /home/*; bindfs -f --multithreaded /srv/homes /home")
            wait_until(lambda: node.shell("test -d /home/alice/.ssh").returncode == 0, what="/home to be mounted")
        node.start_daemon("install -d -o munge /run/munge; runuser -u munge -- munged --foreground")
        wait_until(lambda: node.shell("test -S /run/munge/munge.socket.2").returncode == 0, what="munge")

    def _start_login(self) -> None:
        for program in QUERIES:
            self.login.write(f"/usr/local/bin/{program}", COUNTER, 0o755)
        self.admin("mkdir /run/sshd; install -m 666 /dev/null /tmp/queries")
        self.login.start_daemon("/usr/sbin/sshd -De -oKexAlgorithms=curve25519-sha256")
        if self.site.has_accounting:
            self._start_accounting()
        self.login.start_daemon("slurmctld -D")
        wait_until(lambda: self.admin("ss -Hltn sport = 6817"), what="slurmctld")

    def _start_accounting(self) -> None:
        self.login.write("/etc/slurm/slurmdbd.conf", DATABASE, 0o600)
        self.admin("chown slurm /etc/slurm/slurmdbd.conf; install -d -o mysql /run/mysqld")
        self.login.start_daemon("mariadbd --user=mysql --innodb-use-native-aio=0 --innodb-buffer-pool-size=32M")
        grant = "mariadb -e 'GRANT ALL ON slurm_acct_db.* TO slurm@localhost IDENTIFIED VIA unix_socket'"
        wait_until(lambda: self.login.shell(grant).returncode == 0, what="MariaDB")
        self.login.start_daemon("runuser -u slurm -- slurmdbd -D")
        wait_until(lambda: self.login.shell("sacctmgr list cluster").returncode == 0, what="slurmdbd")

    def _start_compute(self, node: ClusterNode) -> None:
        cards = Nvidia(2)
        node.write(cards.path, cards.script(), 0o755)
        # No driver is behind these: opening one gives ENXIO in a job that has it, and EPERM in another.
        node.run("mknod -m 666 /dev/nvidia0 c 195 0; mknod -m 666 /dev/nvidia1 c 195 1")
        if not self.site.has_internet:
            node.run(f"ip route add unreachable {network.GATEWAY}")
        node.start_daemon("slurmd -D")
