"""Files that a caller puts in S3 first, and names in a run's input afterwards."""

import secrets
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from emaos.base.errors import NotFound, UserError
from emaos.base.threads import in_parallel
from emaos.entry.http import links
from emaos.entry.http.bodies import UPLOAD, NewUpload, Upload, UploadedFile
from emaos.service import Service
from emaos.service.inputs import check_file_size
from emaos.store.uploads import Uploads

# What one request can hash and store before API Gateway stops waiting for it.
MAX_FILES, MAX_TOTAL_BYTES = 1000, 400_000_000


def begin(service: Service, asked: NewUpload) -> Upload:
    file = UploadedFile.model_validate({UPLOAD: secrets.token_hex(16), "name": asked.name})
    url = Uploads(service.deployment, service.tenant).begin(file.id, asked.size, links.SECONDS)
    return Upload(url=url, expires_in=links.SECONDS, file=file)


def claimed(service: Service, value: Any) -> Any:
    """The value with a stored file for each upload."""
    uploads: list[UploadedFile] = []
    _replaced(value, uploads.append)
    if not uploads:
        return value
    if len(uploads) > MAX_FILES:
        raise UserError(f"it has over {MAX_FILES:,} uploads", fix="give fewer", place="input")
    stored = Uploads(service.deployment, service.tenant)

    def size_of(file: UploadedFile) -> int:
        if (size := stored.finish(file.id)) is None:
            fix = "PUT its bytes to the upload's url first"
            raise NotFound(f"there is no file '{file.name}'", fix=fix, place="input")
        check_file_size(size, file.name)
        return size

    def store(file: UploadedFile) -> dict[str, Any]:
        return service.upload(file.name, stored.read(file.id)).model_dump()

    sizes = in_parallel(size_of, uploads)
    if sum(sizes) > MAX_TOTAL_BYTES:
        cause = f"its uploads are over {MAX_TOTAL_BYTES // 10**6} MB in all"
        raise UserError(cause, fix="split them between runs", place="input")
    files = iter(in_parallel(store, uploads))
    return _replaced(value, lambda _: next(files))


def _replaced(value: Any, change: Callable[[UploadedFile], Any]) -> Any:
    if isinstance(value, list):
        return [_replaced(part, change) for part in value]
    if not isinstance(value, dict):
        return value
    if UPLOAD not in value:
        return {key: _replaced(part, change) for key, part in value.items()}
    try:
        file = UploadedFile.model_validate(value)
    except ValidationError as invalid:
        fix = "pass on the `file` that POST /uploads gave"
        raise UserError("an upload's reference is malformed", fix=fix, place="input") from invalid
    return change(file)
