"""From an upload to its run, and from the run to its result. Any message may come twice."""

from emaos.base.deployment import Deployment
from emaos.base.encoding import digest
from emaos.base.errors import NotFound, UserError
from emaos.entry.inbox import messages, outbox
from emaos.entry.inbox.messages import Arrived, Object, Stopped
from emaos.service import Caller, Service, starting
from emaos.service.deployed import deployed
from emaos.service.inputs import check_file_size, check_input_size, parse_json
from emaos.spec.definition import Definition
from emaos.store.inbox import InboxUpload, Queue

CALLER = Caller("s3:inbox", groups=())
REMINDER_SECONDS = {"running": 60, "waiting": 900}


def handle(deployment: Deployment, detail: Arrived | Stopped) -> None:
    if isinstance(detail, Stopped):
        _settle(Service(deployment, detail.tenant, CALLER), detail)
    elif not detail.object.key.endswith("/"):  # The console's mark for a folder.
        _receive(deployment, detail.object)


def _receive(deployment: Deployment, named: Object) -> None:
    s3 = deployment.client("s3")
    version = {"VersionId": named.version} if named.version else {}
    if not (found := outbox.head(deployment, Key=named.key, **version)):
        gone = NotFound("the upload was deleted before it was read", fix="upload it again")
        outbox.refuse(deployment, InboxUpload(key=named.key, run_id="", order=""), gone)
        return
    upload = InboxUpload.of(named.key, found, named.sequencer)
    try:
        service = Service(deployment, upload.tenant, CALLER)
        queue = Queue(deployment, service.tenant)
        if not queue.find(upload.run_id):
            definition = deployed().definition(upload.workflow)
            is_input = _is_input(definition, upload.name)
            (check_input_size if is_input else check_file_size)(found["ContentLength"], upload.name)
            read = s3.get_object(Bucket=deployment.resources.bucket, Key=named.key, **version)
            if read["ETag"] != found["ETag"]:  # With no versions, it was replaced meanwhile.
                return
            if is_input:
                given = parse_json(read["Body"].read(), upload.name)
            else:
                given = {"files": [service.upload(upload.name, read["Body"].read()).model_dump()]}
            upload.input = service.blobs.save(starting.checked_input(definition, given))
            queue.join(upload)
    except UserError as reason:
        outbox.refuse(deployment, upload, reason)
    else:
        _advance(service)


def _is_input(definition: Definition, name: str) -> bool:
    """Whether the upload is the input itself, and not a file in it."""
    schema = definition.schema_of(definition.workflows[definition.root].input or {})
    takes_files = "files" in (*schema.get("properties", ()), *schema.get("required", ()))
    return name.lower().endswith(".json") and not takes_files


def _advance(service: Service) -> None:
    """Start whichever uploads have reached the front of the queue."""
    queue, width = Queue(service.deployment, service.tenant), deployed().inbox_concurrency
    has_room = True
    while has_room:
        has_room = False
        for upload in [upload for upload, has_started in queue.front(width) if not has_started]:
            try:
                _start(service, upload)
            except UserError as reason:
                outbox.refuse(service.deployment, upload, reason)
                queue.leave(upload)
                has_room = True
            else:
                _remind(service, upload.run_id, "running")
                queue.note_started(upload)


def _start(service: Service, upload: InboxUpload) -> None:
    if not service.store(upload.run_id).find_run():
        definition = deployed().definition(upload.workflow)
        service.start(definition, service.blobs.load(upload.input), upload.run_id)


def _settle(service: Service, stopped: Stopped) -> None:
    """A run that waits for a person reports that, and gives up its place."""
    queue, run_id = Queue(service.deployment, service.tenant), stopped.run_id
    if not (upload := queue.find(run_id)):
        return
    has_started = queue.has_started(upload)
    run = service.store(run_id).find_run()
    if run and run.status != "running":
        state = digest(run.status, run.finished, run.waiting_since)
        if upload.reported != state:
            outbox.deliver(
                service.deployment, upload, lambda: service.show(run_id).model_dump_json()
            )
            queue.note_reported(upload, state)
        queue.leave(upload)
    elif has_started and not run:  # Retention has deleted it.
        queue.leave(upload)
    _advance(service)
    if run and not run.is_over and stopped.is_reminder:
        _remind(service, run_id, run.status)


def _remind(service: Service, run_id: str, status: str) -> None:
    reminder = Stopped(tenant=service.tenant, run_id=run_id, is_reminder=True)
    messages.send(service.deployment, reminder, REMINDER_SECONDS[status])
