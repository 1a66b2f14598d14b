"""S3: moto's, behind the lab's signatures and policies. Buckets are addressed by path."""

from urllib.parse import parse_qs, unquote

from lab.aws.policy import Need
from lab.aws.wire import Call
from lab.web import Request

OBJECT_ACTIONS = {"GET": "GetObject", "HEAD": "GetObject", "DELETE": "DeleteObject"}
BUCKET_ACTIONS = {"PUT": "CreateBucket", "DELETE": "DeleteBucket"}


def read_call(request: Request, at: float, region: str) -> Call:
    """The call is named after the permission that it takes, and has the `params` Bucket and Key."""
    path, _, query = request.path.partition("?")
    bucket, _, key = unquote(path).lstrip("/").partition("/")
    if key:
        action = OBJECT_ACTIONS.get(request.method, "PutObject")
        action = "AbortMultipartUpload" if action == "DeleteObject" and "uploadId" in query else action
    else:
        action = BUCKET_ACTIONS.get(request.method, "ListBucket")
    context = {"s3:prefix": prefix} if (prefix := parse_qs(query, keep_blank_values=True).get("prefix")) else {}
    need = Need(f"s3:{action}", f"arn:aws:s3:::{bucket}/{key}" if key else f"arn:aws:s3:::{bucket}", context)
    return Call(at, region, "s3", action, {"Bucket": bucket, "Key": key}, needs=[need])
