"""The AWS CLI, for this computer and for machines. See tools/aws."""

import json
from pathlib import Path

from lab import paths
from lab.host import Host

TOOLS = paths.SOURCE / "tools"
PACKAGES = Path("/usr/lib/python3/dist-packages")
PACKAGES_ON_MACHINE = "/opt/lab-aws"


def install(host: Host, endpoint_url: str, path: str = "/usr/local/bin/aws") -> None:
    """Before the host boots. Machines are Debian too, so they borrow this computer's packages."""
    host.disk.share(PACKAGES, PACKAGES_ON_MACHINE)
    environment = {"AWS_ENDPOINT_URL": endpoint_url, **host.environment}
    host.write("/etc/lab-aws.json", json.dumps({"packages": [PACKAGES_ON_MACHINE], "environment": environment}))
    host.write(path, (TOOLS / "aws").read_bytes(), 0o755)
