"""Checks a request against botocore's copy of AWS's own API models."""

import base64
import functools
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from lab.aws.wire import Call, Data, service_model
from lab.web import Request

# botocore's name for each signing name.
SERVICES = {name: name for name in ("ec2", "sts", "iam", "ssm", "pricing", "ecr", "ec2-instance-connect")}
SERVICES["servicequotas"] = "service-quotas"
# AWS adds types between releases of botocore, and the user names them.
OPEN_ENUMS = ("InstanceType",)


def faults_in(call: Call, request: Request) -> list[str]:
    """All that the model has against the request; nothing if it is valid."""
    from botocore.validate import ParamValidator  # noqa: PLC0415

    if call.service not in SERVICES:
        return [f"the lab knows no service that is signed as '{call.service}'"]
    model = service_model(SERVICES[call.service])
    if call.action not in model.operation_names:
        return [f"{call.service} has no action '{call.action}'"]
    shape, faults = model.operation_model(call.action).input_shape, list(_envelope_faults(call, request, model))
    value = call.json if "targetPrefix" in model.metadata else _from_form(shape, _tree(call.params), "", faults)
    report = ParamValidator().validate(value, shape)
    return [*faults, *report.generate_report().splitlines(), *_enum_faults(shape, value, "")]


def _envelope_faults(call: Call, request: Request, model: Any) -> Iterator[str]:  # noqa: ANN401
    sent = {"Version": call.params.get("Version"), "X-Amz-Target": request.headers.get("X-Amz-Target")}
    sent["Content-Type"] = request.headers.get_content_type()
    wanted = {"Version": model.api_version, "Content-Type": "application/x-www-form-urlencoded"}
    if prefix := model.metadata.get("targetPrefix"):
        wanted = {"X-Amz-Target": f"{prefix}.{call.action}", "Content-Type": "application/x-amz-json-1.1"}
    yield from (f"{name} is {sent[name]}, not {value}" for name, value in wanted.items() if sent[name] != value)


def _tree(params: dict[str, str]) -> Data:
    """`A.1.B=x` as {"A": {"1": {"B": {"": "x"}}}}."""
    root: Data = {}
    for key in params.keys() - {"Action", "Version"}:
        functools.reduce(lambda node, part: node.setdefault(part, {}), key.split("."), root)[""] = params[key]
    return root


def _from_form(shape: Any, node: Data, path: str, faults: list[str]) -> Any:  # noqa: ANN401
    """The value as a caller of botocore would have given it."""
    if shape.type_name == "structure":
        members = _form_names(shape)
        faults += [f"unknown parameter {path}{key}" for key in node.keys() - members.keys()]
        known = ((key, members[key]) for key in node if key in members)
        return {name: _from_form(shape.members[name], node[key], f"{path}{key}.", faults) for key, name in known}
    if shape.type_name == "list":
        numbers = [str(number) for number in range(1, len(node) + 1)]
        if set(node) != set(numbers):
            faults.append(f"the list {path[:-1]} is not numbered from 1: {sorted(node)}")
        return [_from_form(shape.member, node[key], f"{path}{key}.", faults) for key in numbers if key in node]
    faults += [f"unknown parameter {path}{key}" for key in node.keys() - {""}]
    return _scalar(shape.type_name, node.get("", ""), path[:-1], faults)


def _scalar(kind: str, text: str, path: str, faults: list[str]) -> object:
    readers = {
        "boolean": {"true": True, "false": False}.__getitem__,
        "integer": int,
        "long": int,
        "double": float,
        "timestamp": datetime.fromisoformat,
        "blob": functools.partial(base64.b64decode, validate=True),
    }
    try:
        return readers.get(kind, str)(text)
    except (KeyError, ValueError):
        faults.append(f"{path} is no {kind}: '{text}'")
        return text


@functools.cache
def _form_names(shape: Any) -> dict[str, str]:  # noqa: ANN401
    names = {}
    for name, member in shape.members.items():
        wire = member.serialization.get("queryName") or member.serialization.get("name", name)
        names[wire[0].upper() + wire[1:]] = name
    return names


def _enum_faults(shape: Any, value: object, path: str) -> Iterator[str]:  # noqa: ANN401
    """botocore itself leaves enums, patterns and upper limits to the server."""
    if shape.type_name == "structure" and isinstance(value, dict):
        for name in value.keys() & shape.members.keys():
            yield from _enum_faults(shape.members[name], value[name], f"{path}.{name}".lstrip("."))
    elif shape.type_name == "list" and isinstance(value, list):
        for item in value:
            yield from _enum_faults(shape.member, item, path)
    elif isinstance(value, str) and getattr(shape, "enum", None) and shape.name not in OPEN_ENUMS:
        if value not in shape.enum:
            yield f"{path} is '{value}', and not one of {shape.enum[:8]}"
    elif isinstance(value, str) and path == "QuotaCode" and not re.fullmatch(shape.metadata["pattern"], value):
        yield f"{path} is '{value}', which does not fit its pattern"
    size = len(value) if isinstance(value, str | list) else value
    if isinstance(size, int) and size > shape.metadata.get("max", size):
        yield f"{path} is above its limit of {shape.metadata['max']}"
