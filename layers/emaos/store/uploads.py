"""One upload to the inbox."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from emaos.base.encoding import digest
from emaos.base.errors import UserError
from emaos.store.blobs import Ref
from emaos.store.names import checked_name

INBOX = "inbox/"
RUN_PREFIX = "s3-"


class InboxUpload(BaseModel):
    format: int = 1
    key: str
    run_id: str
    """The same for every event about this upload, and for no other upload."""
    order: str
    """Sorts the uploads to one key."""
    input: Ref | None = None
    position: int = 0
    """Its place in the tenant's queue."""
    reported: str = ""
    """The state of its run that the outbox was last given."""

    @classmethod
    def of(cls, key: str, found: dict[str, Any], sequencer: str = "") -> "InboxUpload":
        """From what S3 says of the object, so that it can be known again without its event."""
        modified: datetime = found["LastModified"]
        second = int(modified.timestamp())
        identity = digest(key, found.get("VersionId") or "null", found["ETag"], second)
        order = f"{second:012}-{sequencer:0>32}"
        return cls(key=key, run_id=RUN_PREFIX + identity[:24], order=order)

    @property
    def tenant(self) -> str:
        return checked_name("tenant", self._parts[0])

    @property
    def workflow(self) -> str:
        return self._parts[1]

    @property
    def name(self) -> str:
        return self._parts[2]

    @property
    def _parts(self) -> list[str]:
        parts = self.key.removeprefix(INBOX).split("/", 2)
        if len(parts) < 3:
            fix = f"upload to {INBOX}TENANT/WORKFLOW/NAME"
            raise UserError("the key names no tenant and workflow", fix=fix)
        return parts
