"""Runs a program in private namespaces with no route out, and removes all that it leaves."""

import fcntl
import functools
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab import paths
from lab.system import remove_cgroup

NAMESPACES = ("--net", "--mount", "--pid", "--cgroup", "--fork", "--kill-child", "--mount-proc")

# This shell stays as process 1, where it reaps orphans such as detached supervisors.
INIT = """
set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /sys/fs/cgroup  # Linux does not mount a hierarchy straight onto itself.
mount -t cgroup2 none /sys/fs/cgroup
mkdir /sys/fs/cgroup/lab
echo $$ >/sys/fs/cgroup/lab/cgroup.procs
mount --bind "$RRUN_LAB_SCRATCH/hosts" /etc/hosts
mount --bind "$RRUN_LAB_SCRATCH/ssh" "$0"
ip link set lo up
trap : INT
"$@" || exit
"""


def is_sealed() -> bool:
    return paths.SCRATCH_VARIABLE in os.environ


def ssh_folder() -> Path:
    """The ~/.ssh that ssh reads, whatever $HOME says. Inside the seal it is private and starts empty."""
    return Path(pwd.getpwuid(os.getuid()).pw_dir) / ".ssh"


@functools.cache
def can_seal() -> bool:
    if os.geteuid() != 0 or not shutil.which("unshare") or not shutil.which("ip") or not _cgroup_root():
        return False
    return subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True, check=False).returncode == 0


def problem() -> str | None:
    """Why the lab cannot run here, if it cannot."""
    if not is_sealed() and not can_seal():
        return "the lab needs root, with the right to make namespaces, and the packages in tests/lab/packages.txt"
    if not paths.IMAGE.is_dir():
        return "the lab's image is missing or out of date: run tests/lab/build-image"
    return None


def exit_status(returncode: int) -> int:
    return returncode if returncode >= 0 else 128 - returncode


def run(command: list[str]) -> int:
    """Runs the command sealed, on this process's own standard streams, and returns its exit status."""
    paths.CACHE.mkdir(parents=True, exist_ok=True)
    _sweep_abandoned()
    scratch = Path(tempfile.mkdtemp(prefix="run-", dir=paths.CACHE))
    fcntl.flock(os.open(scratch, os.O_RDONLY), fcntl.LOCK_EX)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        process = _start(command, scratch)
        try:
            return exit_status(process.wait())
        except KeyboardInterrupt:
            # A terminal sends Ctrl-C inside too, so the program gets time for its report.
            return exit_status(process.wait(timeout=15))
    except (KeyboardInterrupt, subprocess.TimeoutExpired):
        return 128 + signal.SIGINT
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
        _remove(scratch)


def wrapped(command: list[str]) -> list[str]:
    """A command that runs this one sealed, with any words that are added."""
    enter = f"import sys; sys.path.insert(0, {str(paths.SOURCE.parent)!r}); from lab import seal"
    return [sys.executable, "-c", f"{enter}; sys.exit(seal.run(sys.argv[1:]))", *command]


def _start(command: list[str], scratch: Path) -> subprocess.Popen[bytes]:
    (scratch / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    (scratch / "ssh").mkdir(mode=0o700)
    ssh_folder().mkdir(mode=0o700, exist_ok=True)
    _cgroup(scratch).mkdir()
    join_cgroup = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(_cgroup(scratch))]
    unshare = ["setpriv", "--pdeathsig", "KILL", "unshare", *NAMESPACES]
    env = {name: value for name, value in os.environ.items() if not _reaches_outside(name)}
    env |= {paths.SCRATCH_VARIABLE: str(scratch), "AWS_EC2_METADATA_DISABLED": "true"}
    return subprocess.Popen([*join_cgroup, *unshare, "sh", "-c", INIT, str(ssh_folder()), *command], env=env)


def _reaches_outside(variable: str) -> bool:
    return variable.upper().endswith("_PROXY") or variable.startswith(("AWS_", "DOCKER_", "SSH_AUTH_SOCK"))


def _cgroup_root() -> str:
    """The last one mounted, since inside a seal that hides the others."""
    mounts = (line.split() for line in reversed(Path("/proc/mounts").read_text().splitlines()))
    return next((mount[1] for mount in mounts if mount[2] == "cgroup2"), "")


def _cgroup(scratch: Path) -> Path:
    return Path(_cgroup_root()) / f"rrun-lab-{scratch.name}"


def _remove(scratch: Path) -> None:
    if _cgroup(scratch).exists():
        remove_cgroup(_cgroup(scratch))
    shutil.rmtree(scratch, ignore_errors=True)


def _sweep_abandoned() -> None:
    """Removes what killed labs left. A live lab holds a lock on its folder, or has only just made it."""
    for scratch in paths.CACHE.glob("run-*"):
        try:
            descriptor = os.open(scratch, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            if time.time() - os.fstat(descriptor).st_mtime > 60:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(scratch)
        except BlockingIOError:
            pass
        finally:
            os.close(descriptor)
