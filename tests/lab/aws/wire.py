"""Calls, errors and replies as they travel. Element names come from botocore's copy of AWS's own API model."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from xml.sax.saxutils import escape

from lab.aws.policy import Need
from lab.web import Reply

# A structure under the names that boto3 and the AWS CLI use.
Data = dict[str, Any]

XML = {"Content-Type": "text/xml;charset=UTF-8"}
JSON = {"Content-Type": "application/x-amz-json-1.1"}
STATUSES = {
    401: ("AuthFailure",),
    403: ("UnauthorizedOperation", "AccessDenied", "ExpiredToken", "InvalidClientTokenId", "SignatureDoesNotMatch"),
    412: ("DryRunOperation",),
    500: ("InternalError", "InternalFailure", "ServerInternal", "InsufficientInstanceCapacity"),
    503: ("RequestLimitExceeded", "ServiceUnavailable", "Unavailable"),
}


class AwsError(Exception):
    def __init__(self, code: str, message: str = "", status: int | None = None) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message or code
        self.status = status or next((usual for usual, codes in STATUSES.items() if code in codes), 400)

    def reply(self, service: str) -> Reply:
        fields = f"<Code>{self.code}</Code><Message>{escape(self.message)}</Message>"
        if service == "ec2":
            body = f"<Response><Errors><Error>{fields}</Error></Errors><RequestID>lab</RequestID></Response>"
        elif service == "s3":
            body = f"<Error>{fields}</Error>"
        elif service in ("sts", "iam"):
            side = "Sender" if self.status < 500 else "Receiver"
            body = (
                f"<ErrorResponse><Error><Type>{side}</Type>{fields}</Error><RequestId>lab</RequestId></ErrorResponse>"
            )
        else:
            return json_reply({"__type": self.code, "message": self.message}, self.status)
        return Reply(body.encode(), self.status, dict(XML))


@dataclass
class Call:
    at: float
    region: str
    service: str
    action: str
    params: dict[str, str]  # the form fields of EC2 and STS, as sent
    json: Data = field(default_factory=dict)  # the body of the other services
    arn: str = ""
    policy: dict[str, Any] | None = None  # of the caller, unless they may do anything
    status: int | None = None  # of the answer, once there is one; 0 if it was lost
    client: str = ""  # the User-Agent
    address: str = ""  # the host and path that it was sent to
    needs: list[Need] = field(default_factory=list)
    model_faults: list[str] = field(default_factory=list)

    def required(self, name: str) -> str:
        if name not in self.params:
            raise AwsError("MissingParameter", f"The request must contain the parameter {name}")
        return self.params[name]

    def values(self, prefix: str) -> list[str]:
        return [value for key, value in self.params.items() if re.fullmatch(rf"{re.escape(prefix)}\.\d+", key)]

    def members(self, prefix: str) -> list[str]:
        """The prefixes of a list's structures, such as `Filter.1` and `Filter.2`."""
        matches = (re.match(rf"{re.escape(prefix)}\.\d+(?=\.)", key) for key in self.params)
        return list(dict.fromkeys(match[0] for match in matches if match))

    def tag_list(self, prefix: str) -> dict[str, str]:
        return {self.required(f"{tag}.Key"): self.params.get(f"{tag}.Value", "") for tag in self.members(prefix)}

    def instance_profile(self) -> str:
        """Its name, whether the request gave that or the ARN."""
        arn = self.params.get("IamInstanceProfile.Arn", "")
        return self.params.get("IamInstanceProfile.Name", arn.partition(":instance-profile/")[2] or arn)

    def tags(self, resource_type: str) -> dict[str, str]:
        for block in self.members("TagSpecification"):
            if self.params.get(f"{block}.ResourceType") == resource_type:
                return self.tag_list(f"{block}.Tag")
        return {}


def tag_set(tags: dict[str, str]) -> list[Data] | None:
    return [{"Key": key, "Value": value} for key, value in tags.items()] or None


def json_reply(value: Data, status: int = 200) -> Reply:
    return Reply(json.dumps(value).encode(), status, dict(JSON))


def ec2_reply(action: str, value: Data) -> Reply:
    shape = ec2_operation(action).output_shape
    content = _xml(shape, value) if shape else "<return>true</return>"
    start = (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<{action}Response xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">'
    )
    return Reply(f"{start}<requestId>lab</requestId>{content}</{action}Response>".encode(), headers=dict(XML))


def service_model(name: str) -> Any:  # noqa: ANN401
    from moto.core.utils import get_service_model  # noqa: PLC0415

    return get_service_model(name)


def ec2_operation(action: str) -> Any:  # noqa: ANN401
    if action not in service_model("ec2").operation_names:
        raise AwsError("InvalidAction", f"The action {action} is not valid for this web service.")
    return service_model("ec2").operation_model(action)


def _xml(shape: Any, value: Any) -> str:  # noqa: ANN401
    if shape.type_name == "structure":
        members = ((name, member) for name, member in shape.members.items() if value.get(name) is not None)
        return "".join(_element(member, name, value[name]) for name, member in members)
    if shape.type_name == "list":
        return "".join(_element(shape.member, "item", item) for item in value)
    if shape.type_name == "timestamp":
        moment = value if isinstance(value, datetime) else datetime.fromtimestamp(value, UTC)
        return moment.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    return str(value).lower() if isinstance(value, bool) else escape(str(value))


def _element(shape: Any, default_name: str, value: object) -> str:  # noqa: ANN401
    name = shape.serialization.get("name", default_name)
    return f"<{name}>{_xml(shape, value)}</{name}>"
