"""`python -m lab COMMAND...` runs a command against a fresh lab account, for trials by hand."""

import argparse
import json
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import lab
from lab import seal
from lab.cluster_node import ClusterNode
from lab.index import Index


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lab", description=__doc__)
    parser.add_argument("--light", action="store_true", help="launch light machines")
    parser.add_argument("--no-docker", action="store_true", help="launch machines that lack Docker")
    parser.add_argument("--disk-mib", type=int, help="give each machine a small disk")
    parser.add_argument("--aws-cli", action="store_true", help="give each machine the AWS CLI")
    parser.add_argument("--ssh-host", action="store_true", help="boot a plain host, and print its name")
    parser.add_argument("--slurm", action="store_true", help="start a cluster, and a package index for its jobs")
    parser.add_argument("--kube", action="store_true", help="start a Kubernetes cluster, and that index")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name a command to run, such as bash")
    return arguments


def start_index(stack: ExitStack, home: Path) -> None:
    index = stack.enter_context(Index())
    index.add("tiny", "1.0")
    (home / ".config/rrun").mkdir(parents=True)
    (home / ".config/rrun/config.yaml").write_text(json.dumps({"defaults": {"env": index.env}}))


def tell_ways_in(nodes: Mapping[str, ClusterNode]) -> None:
    for name, node in nodes.items():
        print(f"lab: to be root on {name}: {shlex.join(node.entrance())}", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    if problem := seal.problem():
        print(problem, file=sys.stderr)
        return 1
    if not seal.is_sealed():
        return seal.run([sys.executable, "-m", "lab", *sys.argv[1:]])
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the command, which may still need the lab.
    with ExitStack() as stack:
        account = stack.enter_context(lab.account(docker=not arguments.no_docker, disk_mib=arguments.disk_mib))
        account.settings.kind = "light" if arguments.light else "booted"
        if arguments.aws_cli:
            account.add_aws_cli()
        if arguments.ssh_host:
            print(f"lab: ssh host: {stack.enter_context(lab.SshHost()).alias}", file=sys.stderr)
        env = account.env
        if arguments.slurm or arguments.kube:
            start_index(stack, Path(env["HOME"]))
        if arguments.slurm:
            tell_ways_in(stack.enter_context(lab.Slurm()).nodes)
        if arguments.kube:
            cluster = stack.enter_context(closing(lab.KubeCluster()))
            tell_ways_in(cluster.nodes)
            env = (
                env | stack.enter_context(lab.Namespace(cluster)).env | {"ADMIN_KUBECONFIG": str(cluster.admin_config)}
            )
        status = subprocess.call(arguments.command, env=env)
        print(f"lab: left behind: {', '.join(account.leftovers()) or 'nothing'}", file=sys.stderr)
    return seal.exit_status(status)


sys.exit(main())
