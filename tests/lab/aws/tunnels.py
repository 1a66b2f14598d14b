"""Session Manager and Instance Connect. Both kinds of tunnel answer with where tools/ is to connect, and from where."""

import time

from lab import network
from lab.aws.listing import named, select
from lab.aws.state import State, new_id
from lab.aws.wire import AwsError, Call, Data

FILTERS = {"vpc-id": "VpcId", "subnet-id": "SubnetId", "state": "State"}


def describe_endpoints(state: State, call: Call) -> Data:
    ids, existing = call.values("InstanceConnectEndpointId"), state.region(call.region).connect_endpoints
    found = named(ids, existing, "InvalidInstanceConnectEndpointId.NotFound", "endpoint")
    return {"InstanceConnectEndpoints": select(call, found, FILTERS)}


def start_session(state: State, call: Call) -> Data:
    """The SSM agent registers only once the machine has booted, and only with a role."""
    machine = state.machines.get(call.json["Target"])
    is_up = machine and machine.launch.region == call.region and machine.state == "running" and machine.host.boots
    if not (machine and is_up and machine.launch.profile):
        raise AwsError("TargetNotConnected", f"{call.json['Target']} is not connected.")
    if call.json.get("DocumentName") != "AWS-StartSSHSession":
        raise AwsError("InvalidDocument", "The lab has only the document AWS-StartSSHSession")
    (port,) = call.json.get("Parameters", {}).get("portNumber", ["22"])
    return {"SessionId": new_id("lab"), "TokenValue": "lab", "StreamUrl": f"{network.SSM} {machine.address} {port}"}


def open_tunnel(state: State, call: Call) -> Data:
    (machine,) = state.visible_machines(call.region, [call.json["InstanceId"]])
    if not endpoint_of(state, call):
        raise AwsError("NotFoundException", "There are no available instance connect endpoints.")
    return {"StreamUrl": f"{network.CONNECT_ENDPOINT} {machine.address} 22"}


def send_public_key(state: State, call: Call) -> Data:
    """The key is good for a minute. A real instance fetches it from the metadata service."""
    (machine,) = state.visible_machines(call.region, [call.json["InstanceId"]])
    if machine.state != "running":
        raise AwsError("EC2InstanceStateInvalidException", "Unable to connect because the instance is not running.")
    expiry = time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + 60))
    file = machine.host.path(f"/home/{call.json['InstanceOSUser']}/.ssh/authorized_keys2")
    if file.parent.exists():
        with file.open("a") as keys:
            keys.write(f'expiry-time="{expiry}" {call.json["SSHPublicKey"]}\n')
        file.chmod(0o644)
    return {"RequestId": "lab", "Success": True}


def endpoint_of(state: State, call: Call) -> str:
    machine = state.machines.get(call.json["InstanceId"])
    endpoints = state.region(call.region).connect_endpoints.items()
    return next((key for key, each in endpoints if machine and each["VpcId"] == machine.launch.vpc_id), "")
