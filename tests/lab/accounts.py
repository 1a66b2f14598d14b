"""An AWS account as a test sees it."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, Unpack

from lab import audit, aws_cli, meter, network, paths
from lab.aws import inventory
from lab.aws.client import make_client
from lab.aws.endpoint import Endpoint
from lab.aws.identity import InstanceProfile, Keys
from lab.aws.images import IMAGES
from lab.aws.policy import Policy
from lab.aws.state import State, new_id
from lab.aws.wire import Data
from lab.host import Host
from lab.machine import Machine
from lab.metadata import answer_metadata
from lab.proxy import Proxy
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
        self.policy_for: Callable[..., Policy] = audit.printed_policy  # what the audit holds calls against
        self.keys = self.add_user("tester")
        self.home = paths.scratch() / f"home-{self.id}"
        self.home.mkdir(exist_ok=True)
        aws = Service(self._endpoint.answer)
        look_up = Service(lambda request: Reply(f"{self._address_of(request.peer)}\n".encode()))
        metadata = Service(lambda request: answer_metadata(state.machines, request))
        self._services = [aws, look_up, metadata]
        state.metadata_url = metadata.url
        self.env = {
            "PATH": f"{aws_cli.TOOLS}:{os.environ['PATH']}",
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

    def _address_of(self, peer: str) -> str:
        """A machine is seen under its own address, and this computer under the account's."""
        return peer if network.is_of_a_machine(peer) else self.public_address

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
        going = [volume for machine in self.machines if machine.id not in billing for volume in machine.attached]
        volumes = [
            volume.id
            for machine in self.machines
            for volume in machine.launch.volumes
            if not volume.deleted and not (volume in going and volume.delete_on_termination)
        ]
        with self._state.lock:
            return [*billing, *volumes, *(name for region in self._state.regions.values() for name in region.made())]

    def meter(self) -> meter.Meter:
        """The bill so far."""
        return meter.read(self.machines)

    def image_id(self, name: str, region: str = REGION) -> str:
        """The id of one of the images in `lab.aws.images.IMAGES`."""
        return IMAGES[name].id(region)

    def add_user(self, name: str) -> Keys:
        """A colleague's keys: the same account under another ARN."""
        return self._endpoint.users.add(name)

    def temporary_keys(self, seconds: float, name: str = "tester") -> Keys:
        """Keys of an assumed role, with a session token. The same name gives the same ARN."""
        return self._endpoint.users.add(name, expires_at=time.time() + seconds)

    def expire_temporary_keys(self) -> None:
        """All that were given out so far, by STS and SSO too."""
        self._endpoint.users.expire_temporary()

    def add_file(self, path: str, content: str | bytes, mode: int = 0o755) -> None:
        """Puts a file on every machine launched from now on."""
        self.before_boot(lambda host: host.write(path, content, mode))

    def share_folder(self, folder: Path) -> None:
        """Shows a folder of this computer, read-only and at the same path, to every machine launched from now on."""
        self.before_boot(lambda host: host.disk.share(folder))

    def before_boot(self, prepare: Callable[[Host], object]) -> None:
        """Calls the function for every machine launched from now on."""
        self._state.before_boot.append(prepare)

    def add_aws_cli(self, path: str = "/usr/local/bin/aws") -> None:
        """Gives every machine launched from now on the AWS CLI, as Deep Learning AMIs have it."""
        self.before_boot(lambda host: aws_cli.install(host, self.env["AWS_ENDPOINT_URL"], path))

    def add_instance_profile(self, name: str, policy: Policy | None = None) -> InstanceProfile:
        """With a role of the same name, whose keys instances get from the metadata service."""
        keys, prefix = self.temporary_keys(6 * 3600, f"instance-{name}"), f"arn:aws:iam::{self.id}"
        keys.policy = policy
        profile = InstanceProfile(name, f"{prefix}:instance-profile/{name}", f"{prefix}:role/{name}", lambda _: keys)
        self._state.profiles[name] = profile
        return profile

    def add_bucket(self, name: str | None = None) -> str:
        name = name or new_id("bucket")
        self.boto("s3").create_bucket(Bucket=name)
        return name

    def objects(self, bucket: str, prefix: str = "") -> dict[str, bytes]:
        """What a bucket holds under the prefix, by the rest of each key."""
        s3 = self.boto("s3")
        keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])]
        return {key.removeprefix(prefix): s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}

    def add_reservation(self, instance_type: str, zone: str, count: int = 1, **more: str | float) -> str:
        """`more` are fields of DescribeCapacityReservations, such as State and ReservationType."""
        facts = {"InstanceType": instance_type, "AvailabilityZone": zone, "TotalInstanceCount": count}
        facts |= {"CapacityReservationId": (name := new_id("cr")), "State": "active", "ReservationType": "default"}
        with self._state.lock:
            self._state.region(zone[:-1]).capacity_reservations[name] = (
                facts | {"InstancePlatform": "Linux/UNIX"} | more
            )
        return name

    def end_reservation(self, name: str, region: str = REGION) -> None:
        self._state.region(region).capacity_reservations[name]["State"] = "expired"

    def add_connect_endpoint(self, subnet: str, region: str = REGION) -> str:
        """An EC2 Instance Connect Endpoint. Returns its security group."""
        with self._state.lock:
            return self._state.region(region).add_connect_endpoint(new_id("eice"), subnet)

    def inventory(self) -> Data:
        """The default region's network, groups and instances that have not ended, as JSON can hold them."""
        return inventory.take(self._state, REGION, self.boto("ec2"))

    def restore(self, taken: Data, fill_disk: Callable[[Machine], object]) -> None:
        """Makes all that another account's `inventory()` lists, under the same ids. Addresses are new."""
        inventory.restore(self._state, REGION, self.boto("ec2"), taken, fill_disk)

    def proxy(self, names: Iterable[str]) -> Proxy:
        """An HTTPS proxy behind which these hosts are this account's endpoint. Use it in a `with`."""
        return Proxy(self._endpoint.answer, names)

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
        """Ends every machine. Raises if the audit fails, or the lab itself did: a client's retries could hide both."""
        if self._closed:
            return
        self._closed = True
        for service in self._services:
            service.close()
        self._state.close()
        failures = [*self._endpoint.failures, *(machine.failure for machine in self.machines if machine.failure)]
        if failures:
            raise ExceptionGroup("the lab failed", failures)
        if findings := audit.findings(self.calls, self.policy_for):
            raise audit.AuditError("\n".join(findings))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
