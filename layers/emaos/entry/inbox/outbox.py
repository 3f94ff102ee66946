"""Where an upload's result appears."""

from collections.abc import Callable
from typing import Any

from botocore.exceptions import ClientError

from emaos.base.deployment import Deployment
from emaos.base.encoding import digest, to_json
from emaos.base.errors import UserError
from emaos.store.inbox import INBOX, InboxUpload

OUTBOX = "outbox/"
KEY_BYTES = 1024
_OVERTAKEN = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


def key_for(inbox_key: str) -> str:
    key = f"{OUTBOX}{inbox_key.removeprefix(INBOX)}.json"
    if len(key.encode()) <= KEY_BYTES:
        return key
    return f"{key.encode()[:980].decode(errors='ignore')}-{digest(inbox_key)}.json"


def deliver(deployment: Deployment, upload: InboxUpload, result: Callable[[], str]) -> None:
    """Never over a later upload's result, or a later state: the loser of a race reads again."""
    s3 = deployment.client("s3")
    place = {"Bucket": deployment.resources.bucket, "Key": key_for(upload.key)}
    while True:
        present = head(deployment, Key=place["Key"])
        if present and present["Metadata"].get("upload", "") > upload.order:
            return
        try:
            s3.put_object(
                **place,
                **({"IfMatch": present["ETag"]} if present else {"IfNoneMatch": "*"}),
                Body=result().encode(),
                ContentType="application/json",
                Metadata={"upload": upload.order, "run": upload.run_id},
            )
        except ClientError as error:
            if error.response["Error"]["Code"] not in _OVERTAKEN:
                raise
        else:
            return


def refuse(deployment: Deployment, upload: InboxUpload, reason: UserError) -> None:
    """In the shape of a failed run, so that one reader serves for both."""
    error = {"code": "invalid_input", "message": str(reason), "step": None}
    usage = {"calls": 0, "input_tokens": 0, "output_tokens": 0, "usd": 0}
    result: dict[str, Any] = {"id": None, "status": "failed", "output": None, "error": error}
    result |= {"usage": usage, "steps": []}
    deliver(deployment, upload, lambda: to_json(result))


def head(deployment: Deployment, **place: str) -> dict[str, Any] | None:
    try:
        s3, bucket = deployment.client("s3"), deployment.resources.bucket
        return dict(s3.head_object(Bucket=bucket, **place))
    except ClientError as error:
        if error.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
            raise
        return None
