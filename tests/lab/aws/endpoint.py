"""The path of one request: authenticate, record, pass through the faults, perform."""

import functools
import json
import time
from collections.abc import Callable
from email.utils import formatdate
from urllib.parse import parse_qsl

from lab import registry
from lab.aws import (
    catalog,
    groups,
    iam,
    images,
    instances,
    launch,
    models,
    moto_bridge,
    placement,
    prices,
    quotas,
    reservations,
    s3,
    tags,
    tunnels,
    volumes,
)
from lab.aws.identity import AUTHORIZATION, Keys, Users
from lab.aws.listing import paginate
from lab.aws.needs import needs_of
from lab.aws.policy import allows
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data, ec2_operation, ec2_reply, json_reply
from lab.faults import Fault, denial
from lab.web import Reply, Request

REGIONS = (*catalog.REGIONS, *catalog.PARTITIONS)
TOKEN = "lab-token"  # the one valid token of SSO and of web identity


def _describe_subnets(state: State, call: Call) -> Data:
    mode = {"InternetGatewayBlockMode": "block-ingress" if state.settings.blocks_public_access else "off"}
    subnets = moto_bridge.forward(state.account_id, call)["Subnets"]
    return {"Subnets": [subnet | {"BlockPublicAccessStates": mode} for subnet in subnets]}


JSON_ACTIONS: dict[tuple[str, str], Callable[[State, Call], Data]] = {
    ("ssm", "GetParameter"): lambda _, call: images.get_parameter(call),
    ("ssm", "StartSession"): tunnels.start_session,
    ("ec2-instance-connect", "OpenTunnel"): tunnels.open_tunnel,
    ("ec2-instance-connect", "SendSSHPublicKey"): tunnels.send_public_key,
    ("pricing", "GetProducts"): lambda state, call: prices.get_products(state.settings, call),
    ("servicequotas", "GetServiceQuota"): quotas.get_service_quota,
    ("ecr", "GetAuthorizationToken"): lambda _, call: registry.ecr_token(call.region),
}
CATALOG_ACTIONS: dict[str, Callable[[Call], Data]] = {
    "DescribeImages": images.describe_images,
    "DescribeInstanceTypeOfferings": catalog.describe_offerings,
    "DescribeInstanceTypes": catalog.describe_instance_types,
    "DescribeRegions": catalog.describe_regions,
}
# Any other EC2 action goes to moto unchanged.
ACCOUNT_ACTIONS: dict[str, Callable[[State, Call], Data]] = {
    "RunInstances": instances.run,
    "DescribeInstances": instances.describe,
    **dict.fromkeys(instances.TRANSITIONS, instances.change_state),
    "DescribeInstanceAttribute": instances.describe_attribute,
    "ModifyInstanceAttribute": instances.modify_attribute,
    "ModifyInstancePlacement": instances.modify_placement,
    "ModifyInstanceCapacityReservationAttributes": instances.modify_reservation,
    "DescribeSubnets": _describe_subnets,
    "CreateTags": tags.change,
    "DeleteTags": tags.change,
    "DescribeCapacityReservations": reservations.describe,
    "DescribeInstanceConnectEndpoints": tunnels.describe_endpoints,
    "DescribeSpotPriceHistory": lambda state, call: prices.describe_spot_prices(state.settings, call),
    "DescribeVolumes": volumes.describe,
    "DescribeVolumesModifications": volumes.describe_modifications,
    "ModifyVolume": volumes.modify,
    "AttachVolume": volumes.attach,
    "DetachVolume": volumes.detach,
    "DeleteVolume": volumes.delete,
    "CreateSecurityGroup": groups.create,
    "DescribeSecurityGroups": groups.describe,
    "AuthorizeSecurityGroupIngress": groups.change_rules,
    "AuthorizeSecurityGroupEgress": groups.change_rules,
    "RevokeSecurityGroupIngress": groups.change_rules,
    "DeleteSecurityGroup": groups.delete,
    "CreatePlacementGroup": placement.create,
    "DescribePlacementGroups": placement.describe,
    "DeletePlacementGroup": placement.delete,
}


class Endpoint:
    def __init__(self, state: State) -> None:
        self.users = Users(state.account_id)
        self.calls: list[Call] = []
        self.faults: list[Fault] = []
        self.failures: list[Exception] = []
        self._state = state

    def answer(self, request: Request) -> Reply:
        now = time.time() + self._state.settings.clock_offset_seconds
        reply = self._answer(request, now)
        reply.headers["Date"] = formatdate(now, usegmt=True)
        return reply

    def _answer(self, request: Request, now: float) -> Reply:
        signed = AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))
        if not signed:
            return self._answer_unsigned(request)
        call = _read_call(request, signed["region"], signed["service"])
        call.client = request.headers.get("User-Agent", "")
        call.address = request.headers.get("Host", "") + request.path.rstrip("/")
        self.calls.append(call)
        try:
            self._examine(call, request)
            keys = self.users.authenticate(request, signed, now)
            call.arn, call.policy = keys.arn, keys.policy
            reply = self._through(list(self.faults), call, lambda: self._perform(call, request, keys))
        except AwsError as error:
            reply = error.reply(call.service)
        except Exception as failure:  # noqa: BLE001
            self.failures.append(failure)
            reply = AwsError("LabFailure", repr(failure)).reply(call.service)
        call.status = 0 if reply.lost else reply.status
        return reply

    def _answer_unsigned(self, request: Request) -> Reply:
        """The two calls that trade a token for keys."""
        call = _read_call(request, "", "sts")
        if call.action == "AssumeRoleWithWebIdentity" and call.params.get("WebIdentityToken") == TOKEN:
            return self.users.assume_role(call)
        if request.path.startswith("/federation/credentials"):
            if request.headers.get("x-amz-sso_bearer_token") != TOKEN:
                return AwsError("UnauthorizedException", "Session token not found or invalid", 401).reply("sso")
            keys = self.users.add(call.params["role_name"], time.time() + 3600)
            role = {"accessKeyId": keys.access_key, "secretAccessKey": keys.secret_key, "sessionToken": keys.token}
            return json_reply({"roleCredentials": role | {"expiration": int(1000 * (keys.expires_at or 0))}})
        return AwsError("AuthFailure", "The request is not signed").reply("ec2")

    def _examine(self, call: Call, request: Request) -> None:
        """For the audit, which covers the calls that are refused too."""
        if call.service == "s3":
            call.needs[0].context["s3:ResourceAccount"] = [self._state.account_id]
            return
        if call.action != "OpenTunnel":  # a WebSocket on AWS, and so in no model
            call.model_faults = models.faults_in(call, request)
        with self._state.lock:
            if call.region in REGIONS and not self._state.closed:
                call.needs = needs_of(self._state, call)

    def _through(self, faults: list[Fault], call: Call, perform: Callable[[], Reply]) -> Reply:
        """Each fault wraps those after it. However often it proceeds, the call takes effect once."""
        if faults:
            proceed = functools.cache(lambda: self._through(faults[1:], call, perform))
            return faults[0](call, proceed) or proceed()
        try:
            return perform()
        except AwsError as error:
            return error.reply(call.service)

    def _perform(self, call: Call, request: Request, keys: Keys) -> Reply:
        if call.model_faults:
            raise AwsError("ValidationError", "; ".join(call.model_faults))
        for need in call.needs:
            if keys.policy is not None and not allows(keys.policy, need, keys.user_id):
                raise denial(call, need.action)
        if call.service == "s3":
            return moto_bridge.forward_as_it_is("s3", self._state.account_id, request)
        if call.service == "iam":
            return iam.perform(self._state, self.users, request)
        if (call.service, call.action) == ("sts", "GetCallerIdentity"):
            return self.users.caller_identity(keys)
        if (call.service, call.action) == ("sts", "AssumeRole"):
            return self.users.assume_role(call)
        if handler := JSON_ACTIONS.get((call.service, call.action)):
            return json_reply(handler(self._state, call))
        if call.service != "ec2":
            raise AwsError("AccessDeniedException", f"{call.service}:{call.action} is not in the lab")
        return self._perform_ec2(call)

    def _perform_ec2(self, call: Call) -> Reply:
        if call.region not in REGIONS:
            raise AwsError("AuthFailure", "AWS was not able to validate the provided access credentials")
        if call.params.get("DryRun") == "true":
            if call.action == "RunInstances":
                launch.check_request(self._state, call)
            raise AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
        result = CATALOG_ACTIONS[call.action](call) if call.action in CATALOG_ACTIONS else self._in_account(call)
        output = ec2_operation(call.action).output_shape
        if output and "NextToken" in output.members:
            result = paginate(call, result, self._state.settings)
        return ec2_reply(call.action, result)

    def _in_account(self, call: Call) -> Data:
        state = self._state
        with state.lock:
            if state.closed:  # A kept-alive connection outlives the listening socket.
                raise AwsError("AuthFailure", "The account is closed")
            state.region(call.region)
            handler = ACCOUNT_ACTIONS.get(call.action)
            result = handler(state, call) if handler else moto_bridge.forward(state.account_id, call)
            if not call.action.startswith("Describe"):
                groups.enforce(state, call.region)
            return result


def _read_call(request: Request, region: str, service: str) -> Call:
    if service == "s3":
        return s3.read_call(request, time.time(), region)
    if target := request.headers.get("X-Amz-Target"):
        return Call(time.time(), region, service, target.rpartition(".")[2], {}, json.loads(request.body or "{}"))
    form = request.body.decode() or request.path.partition("?")[2]
    params = dict(parse_qsl(form, keep_blank_values=True))
    return Call(time.time(), region, service, params.get("Action", ""), params)
