"""Access keys, and the checks that AWS makes on every request's signature."""

import hashlib
import hmac
import json
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from lab.aws.policy import Policy
from lab.aws.wire import XML, AwsError, Call
from lab.web import Reply, Request

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>\w+)/(?P<scope>\d+/(?P<region>[\w-]+)/(?P<service>[\w.-]+)/aws4_request),"
    r" ?SignedHeaders=(?P<headers>.+?), ?Signature=(?P<signature>\w+)"
)
ALLOWED_SKEW_SECONDS = 300
# The code for each cause on EC2, on STS and on the JSON services.
REFUSALS = {
    "unknown": ("AuthFailure", "InvalidClientTokenId", "UnrecognizedClientException"),
    "signature": ("AuthFailure", "SignatureDoesNotMatch", "InvalidSignatureException"),
    "expired": ("RequestExpired", "ExpiredToken", "ExpiredTokenException"),
}


@dataclass
class Keys:
    arn: str
    access_key: str
    secret_key: str
    token: str | None = None
    expires_at: float | None = None
    policy: Policy | None = None  # None: all is allowed

    @property
    def user_id(self) -> str:
        """That of a role's session ends in the session's name."""
        principal, _, session = self.arn.rpartition("/")
        digest = hashlib.sha256((principal if self.token else self.arn).encode()).hexdigest()[:17].upper()
        return f"AROA{digest}:{session}" if self.token else f"AIDA{digest}"

    @property
    def env(self) -> dict[str, str]:
        keys = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        return keys | ({"AWS_SESSION_TOKEN": self.token} if self.token else {})

    def process_output(self) -> str:
        """What a `credential_process` prints."""
        output = {"Version": 1, "AccessKeyId": self.access_key, "SecretAccessKey": self.secret_key}
        if self.expires_at:
            expiration = datetime.fromtimestamp(self.expires_at, UTC).isoformat(timespec="seconds")
            output |= {"SessionToken": self.token, "Expiration": expiration}
        return json.dumps(output)

    def expire(self) -> None:
        self.expires_at = time.time()


@dataclass
class InstanceProfile:
    name: str
    arn: str
    role: str
    keys_for: Callable[[str], Keys]  # by the id of an instance


class Users:
    def __init__(self, account_id: str) -> None:
        self._account_id = account_id
        self._keys: dict[str, Keys] = {}

    def add(self, name: str, expires_at: float | None = None, role: str = "lab") -> Keys:
        # Real secrets and tokens hold these signs, which careless quoting or parsing breaks on.
        suffix, secret = secrets.token_hex(8).upper(), f"lab/{secrets.token_hex(16)}+key"
        if expires_at is None:
            keys = Keys(f"arn:aws:iam::{self._account_id}:user/{name}", "AKIA" + suffix, secret)
        else:
            arn = f"arn:aws:sts::{self._account_id}:assumed-role/{role}/{name}"
            keys = Keys(arn, "ASIA" + suffix, secret, f"lab/{secrets.token_hex(32)}+==", expires_at)
        self._keys[keys.access_key] = keys
        return keys

    def expire_temporary(self) -> None:
        for keys in list(self._keys.values()):
            if keys.token:
                keys.expire()

    def authenticate(self, request: Request, signed: re.Match[str], now: float) -> Keys:
        keys = self._keys.get(signed["key"])
        service, stamp = signed["service"], request.headers.get("X-Amz-Date", "")
        if keys is None or keys.token != request.headers.get("X-Amz-Security-Token"):
            raise _refusal(service, "unknown", "The security token included in the request is invalid.")
        if not re.fullmatch(r"\d{8}T\d{6}Z", stamp) or _signature(request, signed, keys) != signed["signature"]:
            raise _refusal(service, "signature", "The request signature we calculated does not match yours.")
        if abs(datetime.fromisoformat(stamp).timestamp() - now) > ALLOWED_SKEW_SECONDS:
            raise _refusal(service, "signature", f"Signature expired: {stamp} is more than 5 min. from the time here")
        if keys.expires_at is not None and time.time() >= keys.expires_at:
            raise _refusal(service, "expired", "The security token included in the request is expired")
        return keys

    def assume_role(self, call: Call) -> Reply:
        """The session is named after the role, so that a test can tell who calls."""
        keys = self.add(call.required("RoleArn").rpartition("/")[2], time.time() + 3600)
        expiration = datetime.fromtimestamp(keys.expires_at or 0, UTC).isoformat(timespec="seconds")
        body = (
            f"<{call.action}Response><{call.action}Result><Credentials><AccessKeyId>{keys.access_key}</AccessKeyId>"
            f"<SecretAccessKey>{keys.secret_key}</SecretAccessKey><SessionToken>{keys.token}</SessionToken>"
            f"<Expiration>{expiration}</Expiration></Credentials></{call.action}Result></{call.action}Response>"
        )
        return Reply(body.encode(), headers=dict(XML))

    def caller_identity(self, keys: Keys) -> Reply:
        body = (
            '<GetCallerIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><GetCallerIdentityResult>'
            f"<Arn>{keys.arn}</Arn><UserId>{keys.user_id}</UserId><Account>{self._account_id}</Account>"
            "</GetCallerIdentityResult></GetCallerIdentityResponse>"
        )
        return Reply(body.encode(), headers=dict(XML))


def _refusal(service: str, cause: str, message: str) -> AwsError:
    code = REFUSALS[cause][{"ec2": 0, "sts": 1}.get(service, 2)]
    # EC2 does not say what was wrong, not even for a skewed clock.
    vague = {
        "AuthFailure": "AWS was not able to validate the provided access credentials",
        "RequestExpired": "Request has expired.",
    }
    return AwsError(code, vague.get(code, message))


def _signature(request: Request, signed: re.Match[str], keys: Keys) -> str:
    path, _, query = request.path.partition("?")
    headers = "".join(
        f"{name}:{','.join(' '.join(value.split()) for value in request.headers.get_all(name, []))}\n"
        for name in signed["headers"].split(";")
    )
    query = "&".join(f"{name}={value}" for name, _, value in sorted(p.partition("=") for p in query.split("&") if p))
    body = hashlib.sha256(request.body).hexdigest()
    if signed["service"] == "s3":
        body = request.headers.get("X-Amz-Content-SHA256", body)
    canonical = [request.method, path, query, headers, signed["headers"], body]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], signed["scope"], digest])
    key = f"AWS4{keys.secret_key}".encode()
    for part in (*signed["scope"].split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()
