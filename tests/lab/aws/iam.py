"""IAM: moto's, which checks policies and refuses what AWS refuses. Its instance profiles become the lab's."""

import functools
import json
import time
from typing import Any

from lab.aws import moto_bridge
from lab.aws.identity import InstanceProfile, Keys, Users
from lab.aws.state import State
from lab.web import Reply, Request


def perform(state: State, users: Users, request: Request) -> Reply:
    from moto.iam.models import iam_backends  # noqa: PLC0415

    with state.lock:
        backend = iam_backends[state.account_id]["global"]
        for name in backend.instance_profiles:
            state.profiles.pop(name, None)
        reply = moto_bridge.forward_as_it_is("iam", state.account_id, request)
        for name, profile in backend.instance_profiles.items():
            for role in profile.roles:
                keys_for = functools.cache(functools.partial(_session_of, users, role))
                state.profiles[name] = InstanceProfile(name, profile.arn, role.arn, keys_for)
    return reply


def _session_of(users: Users, role: Any, instance_id: str) -> Keys:  # noqa: ANN401
    keys = users.add(instance_id, time.time() + 6 * 3600, role.name)
    keys.policy = {"Statement": [each for text in role.policies.values() for each in json.loads(text)["Statement"]]}
    return keys
