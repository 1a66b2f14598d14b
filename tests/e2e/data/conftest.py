import pytest

import lab


@pytest.fixture
def bucket(account: lab.Account) -> str:
    """Instances have the AWS CLI, and the instance profile `worker` may read and write this bucket."""
    name = account.add_bucket()
    actions = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListBucket"]
    rule = {"Effect": "Allow", "Action": actions, "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]}
    account.add_instance_profile("worker", {"Statement": [rule]})
    account.add_aws_cli()
    return name
