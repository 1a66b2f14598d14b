"""The instance metadata service (IMDSv2), at a URL that starts with the instance's id."""

import json
import time

from lab.machine import Machine
from lab.web import Reply, Request

SESSION = "lab-session"


def answer_metadata(machines: dict[str, Machine], request: Request) -> Reply:
    instance_id, _, path = request.path.lstrip("/").partition("/")
    if path == "latest/api/token" and request.method == "PUT":
        return Reply(SESSION.encode())
    if request.headers.get("X-aws-ec2-metadata-token") != SESSION or instance_id not in machines:
        return Reply(status=401)
    machine = machines[instance_id]
    answers = {
        "latest/user-data": machine.launch.user_data,
        "latest/meta-data/instance-id": machine.id.encode(),
        "latest/meta-data/instance-type": machine.launch.type.encode(),
    }
    if machine.reclaim_at:
        notice = {"action": "terminate", "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(machine.reclaim_at))}
        answers["latest/meta-data/spot/instance-action"] = json.dumps(notice).encode()
    return Reply(answers[path]) if path in answers else Reply(status=404)
