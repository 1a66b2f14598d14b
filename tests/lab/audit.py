"""Holds every call of rrun's, in every test, against AWS's API models and against `rrun iam-policy`."""

import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import replace

from lab import paths
from lab.aws import catalog
from lab.aws.policy import Policy, allows
from lab.aws.wire import Call
from lab.system import run

TUNNELS = ("StartSession", "OpenTunnel")  # which rrun opens through the AWS CLI

TAGGED = {f"{source}/rrun:owner": ["any"] for source in ("aws:ResourceTag", "ssm:resourceTag")}


class AuditError(AssertionError):
    pass


@functools.cache
def printed_policy(*options: str) -> Policy:
    policy: Policy = json.loads(run("env", "-i", "HOME=/nonexistent", paths.PROGRAM, "iam-policy", *options))
    return policy


def findings(calls: Iterable[Call], policy_for: Callable[..., Policy] = printed_policy) -> list[str]:
    found = []
    for call in calls:
        if not call.client.startswith("rrun") and call.action not in TUNNELS:
            continue
        found += [f"{call.action} is not valid: {fault}" for fault in call.model_faults]
        for need in call.needs:
            options = ("--instance-role", need.resource) if need.action == "iam:PassRole" else ()
            if catalog.partition(call.region) != "aws":
                options += ("--region", call.region)
            # What is gone is denied by any policy that goes by tags, and rrun has to expect that.
            if not allows(policy_for(*options), replace(need, context=TAGGED) if need.is_missing else need):
                found.append(f"{call.action} is not allowed by `rrun iam-policy`: {need}")
    return list(dict.fromkeys(found))
