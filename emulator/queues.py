"""Keeps SQS messages in the journal, so that an upload which waits its turn outlives a crash."""

from functools import partial
from typing import Any

from ministack.services import eventbridge, s3, sqs

from .journal import Journal
from .patching import around, replace

KIND = "sqs"
"""Stands where an item's key has its table's id."""

CHANGES = ("DeleteMessage", "DeleteMessageBatch", "PurgeQueue", "SendMessage", "SendMessageBatch")


class Messages:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._saved: set[tuple[str, str]] = set()

    def restore(self) -> None:
        """A message comes back as it was sent, so one that was being handled is delivered anew."""
        queues = {queue["name"]: queue for queue in sqs._queues.all_values()}
        for queue in queues.values():
            queue["messages"] = []
        for (_, name, message_id), message in self._journal.items(KIND):
            self._saved.add((name, message_id))
            if name in queues:
                queues[name]["messages"].append(message)

    def change(self, operation: Any, *arguments: Any, **options: Any) -> Any:
        """Also takes the lock: ministack loses a message that arrives while it rebuilds a queue."""
        with self._journal.lock:
            try:
                return operation(*arguments, **options)
            finally:
                self._save()

    def _save(self) -> None:
        queues = sqs._queues.all_values()
        present = {(queue["name"], m["id"]): m for queue in queues for m in queue["messages"]}
        if changed := self._saved ^ present.keys():
            for name, message_id in changed:
                self._journal.note_item((KIND, name, message_id), present.get((name, message_id)))
            self._journal.commit()
            self._saved = set(present)


def install(journal: Journal) -> None:
    """Call this once the queues themselves are restored."""
    messages = Messages(journal)
    messages.restore()
    around(eventbridge, "_dispatch_to_sqs")(messages.change)
    around(sqs, "_delete_messages_for_esm")(messages.change)
    around(sqs, "_dlq_sweep")(messages.change)
    for action in CHANGES:
        sqs._HANDLERS[action] = partial(messages.change, sqs._HANDLERS[action])

    def notify(bucket: str, key: str, event: str, *arguments: Any, **options: Any) -> None:
        """Not in the background: an object is acknowledged only after its event is queued."""
        if bucket in s3._bucket_notifications:
            sequencer = s3._next_event_sequencer(event)
            s3._fire_s3_event(bucket, key, event, *arguments, sequencer=sequencer, **options)

    replace(s3, "_fire_s3_event_async", notify)
