"""Sending again what the local stack's SQS queue held when it stopped: that lives in memory."""

from emaos.base.deployment import Deployment
from emaos.entry.inbox import messages, outbox
from emaos.entry.inbox.messages import Arrived, Object, Stopped
from emaos.store.inbox import INBOX, InboxUpload, all_queued


def recover_inbox(deployment: Deployment) -> None:
    for upload in all_queued(deployment):
        reminder = Stopped(tenant=upload.tenant, run_id=upload.run_id, is_reminder=True)
        messages.send(deployment, reminder)
    objects = deployment.client("s3").get_paginator("list_objects_v2")
    for page in objects.paginate(Bucket=deployment.resources.bucket, Prefix=INBOX):
        for found in page.get("Contents", []):
            upload = InboxUpload.of(found["Key"], found)
            answer = outbox.head(deployment, Key=outbox.key_for(upload.key))
            if not answer or answer["Metadata"].get("run") != upload.run_id:
                messages.send(deployment, Arrived(object=Object(key=upload.key)))
