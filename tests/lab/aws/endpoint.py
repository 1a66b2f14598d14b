"""The path of one request: authenticate, record, pass through the faults, perform."""

import functools
import json
import time
from collections.abc import Callable
from email.utils import formatdate
from urllib.parse import parse_qsl

from lab.aws import catalog, groups, images, instances, moto_bridge, placement, volumes
from lab.aws.identity import AUTHORIZATION, Users
from lab.aws.listing import paginate
from lab.aws.state import State
from lab.aws.wire import AwsError, Call, Data, check_parameter_names, ec2_operation, ec2_reply, json_reply
from lab.faults import Fault
from lab.web import Reply, Request

JSON_ACTIONS = {("ssm", "GetParameter"): images.get_parameter, ("pricing", "GetProducts"): catalog.get_products}
CATALOG_ACTIONS: dict[str, Callable[[Call], Data]] = {
    "DescribeImages": images.describe_images,
    "DescribeInstanceTypeOfferings": catalog.describe_offerings,
    "DescribeInstanceTypes": catalog.describe_instance_types,
    "DescribeRegions": catalog.describe_regions,
    "DescribeSpotPriceHistory": catalog.describe_spot_prices,
}
# Any other EC2 action goes to moto unchanged.
ACCOUNT_ACTIONS: dict[str, Callable[[State, Call], Data]] = {
    "RunInstances": instances.run,
    "DescribeInstances": instances.describe,
    **dict.fromkeys(instances.TRANSITIONS, instances.change_state),
    "DescribeInstanceAttribute": instances.describe_attribute,
    "ModifyInstanceAttribute": instances.modify_attribute,
    "ModifyInstancePlacement": instances.modify_placement,
    "CreateTags": instances.change_tags,
    "DeleteTags": instances.change_tags,
    "DescribeVolumes": volumes.describe,
    "DescribeVolumesModifications": volumes.describe_modifications,
    "ModifyVolume": volumes.modify,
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
            return AwsError("AuthFailure", "The request is not signed").reply("ec2")
        call = _read_call(request, signed["region"], signed["service"])
        self.calls.append(call)
        try:
            call.arn = self.users.authenticate(request, signed, now).arn
            reply = self._through(list(self.faults), call)
        except AwsError as error:
            reply = error.reply(call.service)
        except Exception as failure:  # noqa: BLE001
            self.failures.append(failure)
            reply = AwsError("LabFailure", repr(failure)).reply(call.service)
        call.status = 0 if reply.lost else reply.status
        return reply

    def _through(self, faults: list[Fault], call: Call) -> Reply:
        """Each fault wraps those after it. However often it proceeds, the call takes effect once."""
        if faults:
            proceed = functools.cache(lambda: self._through(faults[1:], call))
            return faults[0](call, proceed) or proceed()
        try:
            return self._perform(call)
        except AwsError as error:
            return error.reply(call.service)

    def _perform(self, call: Call) -> Reply:
        if (call.service, call.action) == ("sts", "GetCallerIdentity"):
            return self.users.caller_identity(call.arn)
        if handler := JSON_ACTIONS.get((call.service, call.action)):
            return json_reply(handler(call))
        if call.service != "ec2":
            raise AwsError("AccessDeniedException", f"{call.service}:{call.action} is not in the lab")
        if call.region not in catalog.REGIONS:
            raise AwsError("AuthFailure", "AWS was not able to validate the provided access credentials")
        output = ec2_operation(call.action).output_shape
        check_parameter_names(call)
        if call.params.get("DryRun") == "true":
            raise AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
        result = CATALOG_ACTIONS[call.action](call) if call.action in CATALOG_ACTIONS else self._in_account(call)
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
    if target := request.headers.get("X-Amz-Target"):
        return Call(time.time(), region, service, target.rpartition(".")[2], {}, json.loads(request.body or "{}"))
    form = request.body.decode() or request.path.partition("?")[2]
    params = dict(parse_qsl(form, keep_blank_values=True))
    return Call(time.time(), region, service, params.get("Action", ""), params)
