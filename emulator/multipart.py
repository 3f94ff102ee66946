"""Keeps each unfinished multipart upload in a file. ministack holds them in memory alone."""

import json
from pathlib import Path
from typing import Any

from ministack.core.persistence import _json_default, _json_object_hook
from ministack.services import s3

from .journal import FORMAT
from .patching import around


def install(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    uploads = s3._multipart_uploads
    for file in folder.glob("*.json"):
        upload = json.loads(file.read_bytes(), object_hook=_json_object_hook)["upload"]
        parts = {int(number): part for number, part in upload["parts"].items()}
        uploads[file.stem] = {**upload, "parts": parts}

    def save(name: str) -> None:
        record = json.dumps({"format": FORMAT, "upload": uploads[name]}, default=_json_default)
        s3._atomic_write(str(folder / f"{name}.json"), record, text=True)

    @around(s3, "_create_multipart_upload")
    def _(create: Any, *arguments: Any) -> Any:
        status, headers, body = create(*arguments)
        if status == 200:
            save(s3.fromstring(body).findtext("{*}UploadId"))
        return status, headers, body

    def change(original: Any, *arguments: Any) -> Any:
        response = original(*arguments)
        if response[0] < 300:
            name = s3._qp(next(a for a in arguments if isinstance(a, dict)), "uploadId")
            if name in uploads:
                save(name)
            else:
                (folder / f"{name}.json").unlink(missing_ok=True)
        return response

    for name in ("_upload_part", "_complete_multipart_upload", "_abort_multipart_upload"):
        around(s3, name)(change)
