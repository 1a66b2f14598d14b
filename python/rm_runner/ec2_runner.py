from __future__ import annotations

import logging
import os
import secrets
from typing import TypedDict

from rrun._launch import call_launch
from rrun._run import Run, concluded
from rrun._sinks import Lines

logger = logging.getLogger(__name__)

# rrun names the packages that fit the driver when it chooses a vendor's image. rm-runner's default image held them.
_INSTALL_VENDOR_PACKAGES = """\
if [ -n "${RRUN_VENDOR_PACKAGES:-}" ]; then
  echo "Installing $RRUN_VENDOR_PACKAGES"
  if python3 -m pip --version >/dev/null 2>&1; then
    PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet $RRUN_VENDOR_PACKAGES
  elif command -v pip >/dev/null; then
    PIP_BREAK_SYSTEM_PACKAGES=1 pip install --quiet $RRUN_VENDOR_PACKAGES
  else
    echo "rrun: warning: the image has no pip, so the job runs without $RRUN_VENDOR_PACKAGES"
  fi
fi
"""


class Summary(TypedDict):
    """The dict that `launch` returns. Times are whole seconds; the cost is in dollars, None if it is unknown."""

    total_time: int
    startup_time: int
    exec_time: int
    terminate_time: int
    estimated_cost: float | None
    exit_code: int | None
    results: str


class EC2RemoteRunner:
    """Runs commands in a container, each on an EC2 instance of its own that is terminated afterwards.

    Args:
        run_name: The name in `rrun ls`; by default a new one for each runner.
        instance_type: The EC2 type.
        container: The image; by default one that fits the instance's driver, on Gaudi with optimum-habana added.
        access_key_id, secret_access_key, session_token: AWS keys, which win over any profile.
        region, profile: As for the AWS CLI.
    """

    def __init__(
        self,
        run_name: str | None = None,
        instance_type: str = "t3.micro",
        container: str | None = None,
        access_key_id: str | None = None,
        secret_access_key: str | None = None,
        session_token: str | None = None,
        region: str | None = None,
        profile: str | None = None,
    ) -> None:
        if (access_key_id or secret_access_key or session_token) and not (access_key_id and secret_access_key):
            raise ValueError("give both access_key_id and secret_access_key, or no keys at all")
        # Programs written for rm-runner count on it to show its steps. This leaves their own set-up alone.
        logging.basicConfig(format="%(asctime)s | %(levelname)s | %(message)s", level=logging.INFO)
        self.run_name = run_name or f"rm-runner-{secrets.token_hex(4)}"
        self.instance_type = instance_type
        self.container = container
        self.region = region
        self.profile = profile
        self.runtime_args: str | None = None
        keys = {
            "AWS_ACCESS_KEY_ID": access_key_id,
            "AWS_SECRET_ACCESS_KEY": secret_access_key,
            "AWS_SESSION_TOKEN": session_token,
        }
        self._keys = {name: value for name, value in keys.items() if value}

    def launch(
        self, command: str, source_dir: str | os.PathLike[str] | None = None, runtime_args: str | None = None
    ) -> Summary:
        """Runs a shell command with no time limit, and returns when all that was made for it is gone.

        The job's stdout and stderr go to `sys.stdout`. If it fails, that is logged and `exit_code` says so.

        Args:
            command: A line for `sh -c`.
            source_dir: The folder to send, which becomes the working folder. With None nothing is sent.
            runtime_args: Docker flags in place of the accelerator vendor's.

        Raises:
            rrun.Error: The job could not be run, or its results could not be brought back.
        """
        if not isinstance(command, str):
            raise TypeError(f"command must be a string, not {type(command).__name__}")
        settings = self._settings(command, source_dir, runtime_args)
        run = concluded(call_launch(settings, os.devnull, stderr=Lines(_Log()), environment=self._environment()))
        if run.state != "succeeded":
            logger.error("The job failed with exit code %s. `rrun logs %s` prints its output.", run.exit_code, run.id)
        return _summarise(run)

    def _settings(
        self, command: str, source_dir: str | os.PathLike[str] | None, runtime_args: str | None
    ) -> dict[str, object]:
        return {
            # One stream in the order of writing, as from rm-runner's terminal. That leaves stderr to rrun's own lines.
            "command": f"exec 2>&1; {command}" if command.strip() else None,
            "name": self.run_name,
            "on": self.instance_type,
            "region": self.region or None,
            "profile": None if self._keys else self.profile or None,
            "image": self.container or None,
            "setup": None if self.container else _INSTALL_VENDOR_PACKAGES,
            "runtime_args": runtime_args or self.runtime_args or None,
            "docker_arg": None if self.container == "none" else "--cap-add=sys_nice",
            # rm-runner sent the whole folder, and its programs keep data where git ignores it.
            **({"source": source_dir, "exclude": "!*"} if source_dir else {"no_source": True}),
            "max_time": "none",
            "wait_cleanup": True,
        }

    def _environment(self) -> dict[str, str] | None:
        """Keys travel in the program's environment alone. A profile that is named there yields to them."""
        if not self._keys:
            return None
        environment = dict(os.environ)
        for name in ("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN", "AWS_CREDENTIAL_EXPIRATION"):
            environment.pop(name, None)  # they belong to other keys
        if self.profile:
            environment["AWS_PROFILE"] = environment["AWS_DEFAULT_PROFILE"] = self.profile
        return environment | self._keys


class _Log:
    """Logs the lines that rrun prints, at the level that each names."""

    _LEVELS = (("rrun: error: ", logging.ERROR), ("rrun: warning: ", logging.WARNING), ("", logging.INFO))

    def __init__(self) -> None:
        self._level = logging.INFO

    def __call__(self, line: bytes) -> None:
        text = line.decode(errors="replace").rstrip()
        if not text.startswith("  "):  # an indented line goes on from the one before
            prefix, self._level = next(row for row in self._LEVELS if text.startswith(row[0]))
            text = text.removeprefix(prefix or "rrun: ")
        if text:
            logger.log(self._level, "%s", text)


def _summarise(run: Run) -> Summary:
    # The moments are rounded rather than the spans, so that the parts add up to the total.
    seconds = run.seconds
    started = round(seconds.startup)
    ended = round(seconds.startup + seconds.execution)
    total = max(round(seconds.total), ended)
    cost = None if run.cost_usd is None else round(float(run.cost_usd), 2)
    logger.info("Total time:       %ss", total)
    logger.info("Startup time:     %ss", started)
    logger.info("Execution time:   %ss", ended - started)
    logger.info("Termination time: %ss", total - ended)
    logger.info("Estimated cost:  %s", "unknown" if cost is None else f"${cost}")
    return {
        "total_time": total,
        "startup_time": started,
        "exec_time": ended - started,
        "terminate_time": total - ended,
        "estimated_cost": cost,
        "exit_code": run.exit_code,
        "results": str(run.results),
    }
