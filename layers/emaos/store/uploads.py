"""Files that a caller puts in S3 through a presigned URL.

Each is the one part of a multipart upload, because such a URL ends with its upload. One for a
whole object would work until it expired, even after its tenant was erased.
"""

from collections.abc import Iterator
from contextlib import suppress

from emaos.base.deployment import Deployment


class Uploads:
    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._deployment, self._s3 = deployment, deployment.client("s3")
        self._bucket, self._prefix = deployment.resources.bucket, f"uploads/{tenant}/"

    def begin(self, name: str, size: int | None, seconds: int) -> str:
        """Returns the URL that takes the file."""
        key, length = self._prefix + name, {"ContentLength": size} if size else {}
        upload = self._s3.create_multipart_upload(Bucket=self._bucket, Key=key)["UploadId"]
        part = {"Key": key, "UploadId": upload, "PartNumber": 1, **length}
        return self._deployment.presigned("upload_part", seconds, **part)

    def finish(self, name: str) -> int | None:
        """The size of the file, which can no longer change. None if it has not been put yet."""
        for upload in self._unfinished(name):
            with suppress(self._s3.exceptions.NoSuchUpload):  # Another request was first.
                for part in self._s3.list_parts(**upload).get("Parts", []):
                    parts = {"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
                    self._s3.complete_multipart_upload(**upload, MultipartUpload=parts)
                    return int(part["Size"])
        listed = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + name)
        return next((int(found["Size"]) for found in listed.get("Contents", [])), None)

    def read(self, name: str) -> bytes:
        found = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name)
        return bytes(found["Body"].read())

    def abort_all(self) -> int:
        uploads = list(self._unfinished())
        for upload in uploads:
            with suppress(self._s3.exceptions.NoSuchUpload):
                self._s3.abort_multipart_upload(**upload)
        return len(uploads)

    def _unfinished(self, name: str = "") -> Iterator[dict[str, str]]:
        listing = self._s3.get_paginator("list_multipart_uploads")
        for page in listing.paginate(Bucket=self._bucket, Prefix=self._prefix + name):
            for upload in page.get("Uploads", []):
                yield {"Bucket": self._bucket, "Key": upload["Key"], "UploadId": upload["UploadId"]}
