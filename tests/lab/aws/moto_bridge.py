"""The way into moto. It takes seconds to import, so that happens on first use."""

import functools
import gc
import os
import threading
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from lab.aws.wire import AwsError, Call, Data, ec2_operation
from lab.system import once
from lab.web import Reply, Request

_lock = threading.RLock()  # moto has state that all accounts share, and no locks for most of it.


@dataclass(frozen=True)
class _Moto:
    backends: Any
    types: Any
    client: Any
    parser: Any


@once
def _moto() -> _Moto:
    os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    from botocore.parsers import EC2QueryParser  # noqa: PLC0415
    from moto.core import responses  # noqa: PLC0415
    from moto.ec2.models import ec2_backends, instance_types  # noqa: PLC0415
    from moto.moto_server.werkzeug_app import create_backend_app  # noqa: PLC0415

    ec2_operation("DescribeVpcs")  # Loads the API model now, and not during a call that a test is timing.
    responses.method_names_from_class = functools.cache(responses.method_names_from_class)  # a third of each call
    loaded = _Moto(ec2_backends, instance_types, create_backend_app("ec2").test_client(), EC2QueryParser())
    gc.freeze()  # Each full collection would otherwise walk all of moto's data.
    return loaded


@functools.cache
def _client(service: str) -> Any:  # noqa: ANN401
    from moto.moto_server.werkzeug_app import create_backend_app  # noqa: PLC0415

    return create_backend_app(service).test_client()


def instance_type_data() -> Any:  # noqa: ANN401
    return _moto().types


def backend(account_id: str, region: str) -> Any:  # noqa: ANN401
    with _lock:
        return _moto().backends[account_id][region]


def forget(account_id: str) -> None:
    with _lock:
        _moto().backends.pop(account_id, None)
        _forget_buckets(account_id)


def _forget_buckets(account_id: str) -> None:
    """Their names are shared by all accounts."""
    from moto.s3.models import s3_backends  # noqa: PLC0415

    s3_backends.pop(account_id, None)
    for name, (_, owner) in list(s3_backends.bucket_accounts.items()):
        if owner == account_id:
            del s3_backends.bucket_accounts[name]


def forward_as_it_is(service: str, account_id: str, request: Request) -> Reply:
    headers = {name: value for name, value in request.headers.items() if name.lower() not in ("host", "expect")}
    with _lock:
        reply = _client(service).open(
            request.path,
            method=request.method,
            base_url=f"http://{service}.amazonaws.com",
            headers=headers | {"x-moto-account-id": account_id},
            data=request.body,
        )
    kept = {name: value for name, value in reply.headers.items() if name.lower() not in ("date", "server")}
    return Reply(reply.data, reply.status_code, kept)


def forward(account_id: str, call: Call) -> Data:
    """Lets moto perform an EC2 call, in this process. Paging is left to the caller."""
    params = {key: value for key, value in call.params.items() if key not in ("NextToken", "MaxResults")}
    with _lock:
        reply = _moto().client.post(
            "/",
            base_url=f"http://ec2.{call.region}.amazonaws.com",
            data=urlencode(params),
            content_type="application/x-www-form-urlencoded",
            headers={"x-moto-account-id": account_id},
        )
        response = {"status_code": reply.status_code, "headers": {}, "body": reply.data}
        result: Data = _moto().parser.parse(response, ec2_operation(call.action).output_shape)
    if error := result.get("Error"):
        raise AwsError(error["Code"], error["Message"], reply.status_code)
    del result["ResponseMetadata"]
    return result
