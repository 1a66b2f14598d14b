"""What the tests of accounts share: AWS's files, an SSO login, and where launches were aimed."""

import hashlib
import json
import shutil
from pathlib import Path

import lab
from e2e.harness import Rrun
from lab.aws.endpoint import TOKEN

BARE = ("--image", "none", "--wait-cleanup")
START_URL = "https://login.lab/start"
SSO = f"sso_start_url = {START_URL}\nsso_region = us-east-1\nsso_account_id = 123456789012\nsso_role_name = sso\n"


def write_home(rrun: Rrun, name: str, text: str) -> Path:
    file = Path(rrun.env["HOME"], name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def forget(rrun: Rrun, *names: str) -> None:
    """By default, the keys."""
    for name in names or ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        del rrun.env[name]


def sso_login(rrun: Rrun, *, expired: bool = False) -> None:
    """Leaves what `aws sso login` does, and no keys from an earlier login."""
    name = hashlib.sha1(START_URL.encode()).hexdigest()
    token = {"accessToken": "stale" if expired else TOKEN, "expiresAt": f"{2020 if expired else 2099}-01-01T00:00:00Z"}
    write_home(rrun, f".aws/sso/cache/{name}.json", json.dumps(token))
    shutil.rmtree(Path(rrun.env["HOME"], ".aws/cli"), ignore_errors=True)


def let_time_pass(rrun: Rrun, account: lab.Account, seconds: int) -> None:
    """From now on, this computer's clock and AWS's are this far ahead of the true time."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    rrun.env |= {"LD_PRELOAD": str(library), "FAKETIME": f"+{seconds}"}
    rrun.env |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
    account.settings.clock_offset_seconds = seconds


def only_programs(rrun: Rrun, *more: str) -> Path:
    """Narrows PATH to what rrun needs anyway and these programs, and returns its one folder."""
    folder = rrun.project.parent / "bin"
    folder.mkdir()
    for name in ("sh", "git", "ssh", "ssh-keygen", *more):
        (folder / name).symlink_to(shutil.which(name, path=rrun.env["PATH"]))
    rrun.env["PATH"] = str(folder)
    return folder


def calls_of(account: lab.Account, action: str) -> list[lab.Call]:
    return [call for call in account.calls if call.action == action and call.client == "rrun"]


def asked(account: lab.Account) -> list[tuple[str, str]]:
    """The type and zone of each RunInstances, in order."""
    calls, zones = calls_of(account, "RunInstances"), {}
    for region in {call.region for call in calls}:
        subnets = account.boto("ec2", region).describe_subnets()["Subnets"]
        zones |= {subnet["SubnetId"]: subnet["AvailabilityZone"] for subnet in subnets}
    return [(call.params["InstanceType"], zones[call.params["NetworkInterface.1.SubnetId"]]) for call in calls]
