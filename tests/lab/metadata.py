"""The instance metadata service (IMDSv2), at a URL that starts with the instance's id."""

import json
import time

from lab.machine import Machine
from lab.web import Reply, Request


def answer_metadata(machines: dict[str, Machine], request: Request) -> Reply:
    instance_id, _, path = request.path.lstrip("/").partition("/")
    if (machine := machines.get(instance_id)) is None:
        return Reply(status=401)
    if path == "latest/api/token" and request.method == "PUT":
        lifetime = request.headers.get("X-aws-ec2-metadata-token-ttl-seconds", "")
        is_valid = lifetime.isdigit() and 1 <= int(lifetime) <= 21600
        return Reply(machine.metadata_token.encode()) if is_valid else Reply(status=400)
    if request.headers.get("X-aws-ec2-metadata-token") != machine.metadata_token:
        return Reply(status=401)
    machine.metadata_reads.append(path)
    answers = {f"latest/meta-data/{name}": text.encode() for name, text in _meta_data(machine).items()}
    answers["latest/user-data"] = machine.launch.user_data
    return Reply(answers[path]) if path in answers else Reply(status=404)


def _meta_data(machine: Machine) -> dict[str, str]:
    launch = machine.launch
    answers = {
        "instance-id": machine.id,
        "instance-type": launch.type,
        "instance-life-cycle": "spot" if launch.spot else "on-demand",
        "placement/region": launch.region,
        "placement/availability-zone": launch.zone,
        "placement/availability-zone/": launch.zone,
    }
    if machine.reclaim_at:
        answers["spot/instance-action"] = json.dumps({"action": "terminate", "time": _stamp(machine.reclaim_at)})
    if launch.profile:
        keys = launch.profile.keys_for(machine.id)
        role = {"Code": "Success", "AccessKeyId": keys.access_key, "SecretAccessKey": keys.secret_key}
        role |= {"Token": keys.token, "Expiration": _stamp(keys.expires_at)}
        answers["iam/security-credentials/"] = launch.profile.name
        answers[f"iam/security-credentials/{launch.profile.name}"] = json.dumps(role)
    return answers


def _stamp(at: float | None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
