"""OpenSSH's own programs, given nothing but the config file that rrun keeps."""

import subprocess

from e2e.harness import Rrun
from e2e.promises.support import PATIENCE


def openssh(rrun: Rrun, program: str, *words: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs with a bare environment in the project folder, as an editor would start it."""
    command = [program, "-F", rrun.home / "ssh_config", "-oBatchMode=yes", *words]
    env = {"PATH": rrun.env["PATH"]}
    return subprocess.run(
        command, input=stdin, cwd=rrun.project, env=env, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
