"""An AWS account as a test sees it."""

import os
import time
from pathlib import Path
from typing import Any, Self, Unpack

from lab import paths
from lab.aws.client import make_client
from lab.aws.endpoint import Endpoint
from lab.aws.identity import Keys
from lab.aws.images import IMAGES
from lab.aws.state import State
from lab.machine import Machine
from lab.metadata import answer_metadata
from lab.settings import Options, Settings
from lab.web import Reply, Service

REGION = "us-east-1"


def account(**options: Unpack[Options]) -> "Account":
    """A fresh account, which shares nothing with any other. Close it, or use it in a `with`."""
    return Account(Settings(**options))


class Account:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._state = state = State(settings)
        self._endpoint = Endpoint(state)
        self._closed = False
        self.id = state.account_id
        self.calls = self._endpoint.calls
        self.faults = self._endpoint.faults
        self.keys = self.add_user("tester")
        self.home = paths.scratch() / f"home-{self.id}"
        self.home.mkdir()
        aws = Service(self._endpoint.answer)
        look_up = Service(lambda _: Reply(f"{self.public_address}\n".encode()))
        metadata = Service(lambda request: answer_metadata(state.machines, request))
        self._services = [aws, look_up, metadata]
        state.metadata_url = metadata.url
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "AWS_ENDPOINT_URL": aws.url,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "RRUN_PUBLIC_IP_URL": look_up.url,
            **self.keys.env,
        }

    @property
    def machines(self) -> list[Machine]:
        """Every instance ever launched, oldest first."""
        return list(self._state.machines.values())

    @property
    def public_address(self) -> str:
        return self._state.caller.address

    def actions(self) -> list[str]:
        return [call.action for call in self.calls]

    def computing(self) -> list[str]:
        """Instances that bill for compute, or are about to."""
        return [machine.id for machine in self.machines if machine.state in ("pending", "running")]

    def billing(self) -> list[str]:
        """Instances that still cost money; a stopped one does, through its disk."""
        return [machine.id for machine in self.machines if machine.state not in ("shutting-down", "terminated")]

    def leftovers(self) -> list[str]:
        """All that remains in any region. What is shutting down counts as gone, with the volumes that it takes."""
        billing = self.billing()
        volumes = [
            volume.id
            for machine in self.machines
            for volume in machine.launch.volumes
            if not volume.deleted and (machine.id in billing or not volume.delete_on_termination)
        ]
        with self._state.lock:
            return [*billing, *volumes, *(name for region in self._state.regions.values() for name in region.made())]

    def image_id(self, name: str, region: str = REGION) -> str:
        """The id of one of the images in `lab.aws.images.IMAGES`."""
        return IMAGES[name].id(region)

    def add_user(self, name: str) -> Keys:
        """A colleague's keys: the same account under another ARN."""
        return self._endpoint.users.add(name)

    def temporary_keys(self, seconds: float, name: str = "tester") -> Keys:
        """Keys of an assumed role, with a session token. The same name gives the same ARN."""
        return self._endpoint.users.add(name, expires_at=time.time() + seconds)

    def add_file(self, path: str, content: str | bytes, mode: int = 0o755) -> None:
        """Puts a file on every machine launched from now on."""
        self._state.files[path] = (content, mode)

    def share_folder(self, folder: Path) -> None:
        """Shows a folder of this computer, read-only and at the same path, to every machine launched from now on."""
        self._state.shared_folders.append(folder)

    def change_public_address(self) -> str:
        self._state.caller.move()
        return self.public_address

    def remove_default_vpc(self, region: str = REGION) -> None:
        with self._state.lock:
            self._state.region(region).remove_default_vpc()

    def add_subnet(self, *, routed: bool = True, region: str = REGION, zone: str = "a") -> str:
        """A subnet in a new VPC, with or without a route to the internet. It assigns no public address by itself."""
        with self._state.lock:
            return self._state.region(region).add_subnet(region + zone, routed=routed)

    def boto(self, service: str, region: str = REGION, keys: Keys | None = None) -> Any:  # noqa: ANN401
        """A boto3 client that never retries. Its calls are recorded and meet faults like any others."""
        return make_client(service, region, self.env["AWS_ENDPOINT_URL"], keys or self.keys)

    def close(self) -> None:
        """Ends every machine. Raises if the lab itself went wrong, which a client's retries could otherwise hide."""
        if self._closed:
            return
        self._closed = True
        for service in self._services:
            service.close()
        self._state.close()
        failures = [*self._endpoint.failures, *(machine.failure for machine in self.machines if machine.failure)]
        if failures:
            raise ExceptionGroup("the lab failed", failures)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
