"""boto3 clients for tests."""

import threading
from typing import Any

from lab.aws.identity import Keys
from lab.system import once

_lock = threading.Lock()  # A session is not thread-safe, though its clients are.


@once
def _session() -> Any:  # noqa: ANN401
    import boto3  # noqa: PLC0415

    return boto3.Session()


def make_client(service: str, region: str, url: str, keys: Keys) -> Any:  # noqa: ANN401
    from botocore.config import Config  # noqa: PLC0415

    with _lock:
        return _session().client(
            service,
            region,
            endpoint_url=url,
            aws_access_key_id=keys.access_key,
            aws_secret_access_key=keys.secret_key,
            aws_session_token=keys.token,
            config=Config(retries={"total_max_attempts": 1}, proxies={}, request_checksum_calculation="when_required"),
        )
