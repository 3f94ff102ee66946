"""The routes for runs and their files."""

from decimal import Decimal
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Path, Query

from emaos.base.errors import Forbidden, NotFound
from emaos.entry.http import pages, routing, uploads
from emaos.entry.http.bodies import Answer, Events, NewUpload, Resume, RunPage, Runs, Start, Upload
from emaos.entry.http.problems import documented
from emaos.entry.http.routing import AFTER, After, Reply, RunId, app, reply, service
from emaos.service.deployed import deployed
from emaos.spec.format import RunBudget
from emaos.store.records import RunStatus

Limit = Annotated[int, Query(ge=1, le=1000)]

_THE_RUN = documented(200, "The run.", RunPage)
_STARTED = documented(202, "The run, which goes on by itself.", RunPage)


@app.post("/runs", summary="Start a run", responses=_STARTED)
def start_run(body: Start) -> Reply:
    own, definition = service(), deployed().definition(body.workflow)
    given = uploads.claimed(own, {} if body.input is None else body.input)
    return reply(pages.run(own, own.start(definition, given, body.id)), 202)


@app.get("/runs", summary="List runs, newest first", responses=documented(200, "A page.", Runs))
def list_runs(
    status: Annotated[RunStatus | None, Query()] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
    after: After = None,
) -> Reply:
    return reply(pages.runs(service(), status, limit, after))


@app.get("/runs/<id>", summary="Read a run, with a page of its steps", responses=_THE_RUN)
def show_run(id: RunId, limit: Limit = pages.STEPS, after: After = None) -> Reply:
    return reply(pages.run(service(), id, limit, after))


@app.get(
    "/runs/<id>/events",
    summary="List a run's events, oldest first",
    responses=documented(200, "A page.", Events),
)
def list_events(
    id: RunId,
    limit: Limit = 1000,
    after: Annotated[str | None, Query(description=AFTER, pattern="^[0-9a-f-]{0,64}$")] = None,
) -> Reply:
    return reply(pages.events(service(), id, limit, after))


@app.post("/runs/<id>/cancel", summary="Cancel a run", responses=_THE_RUN)
def cancel_run(id: RunId) -> Reply:
    service().cancel(id)
    return reply(pages.run(service(), id))


@app.post("/runs/<id>/resume", summary="Run what is missing", responses=_STARTED)
def resume_run(id: RunId, body: Resume = Resume()) -> Reply:  # noqa: B008 (it is frozen)
    own, caps = service(), body.budget.model_dump(exclude_none=True)
    _check_ceiling(caps, own.store(id).run().budget)
    own.resume(id, caps)
    return reply(pages.run(own, id), 202)


def _check_ceiling(asked: dict[str, float], current: RunBudget) -> None:
    for name, amount in asked.items():
        most = max(getattr(budget, name) for budget in (deployed().budget_ceiling, current))
        if Decimal(str(amount)) > Decimal(str(most)):
            fix = "ask for less, or have 'budget_ceiling' raised in emaos.yaml"
            cause = f"{amount} is over this deployment's ceiling of {most}"
            raise Forbidden(cause, fix=fix, place=f"budget.{name}")


@app.post("/runs/<id>/approvals", summary="Answer a waiting step", responses=_THE_RUN)
def answer_step(id: RunId, body: Answer) -> Reply:
    own = service()
    own.store(id).run()  # Another tenant's run is a 404, whatever the caller's rights.
    if not routing.login().may_approve:
        raise Forbidden("this routing.login may not approve or reject", fix="ask an approver")
    own.answer(id, **dict(body) | {"value": uploads.claimed(own, body.value)})
    return reply(pages.run(own, id))


@app.post(
    "/uploads",
    summary="Get a URL to upload a file to",
    responses=documented(201, "Where to put the file.", Upload),
)
def begin_upload(body: NewUpload = NewUpload()) -> Reply:  # noqa: B008 (it is frozen)
    return reply(uploads.begin(service(), body), 201)


@app.get(
    "/files/<sha256>",
    summary="Download a file",
    responses=documented(303, "`Location` has the file, for 15 minutes."),
)
def download_file(
    sha256: Annotated[str, Path(description="The file's `$file`.", pattern="^[0-9a-f]{64}$")],
) -> Reply:
    if not service().blobs.written(sha256):
        raise NotFound(f"there is no file {sha256}")
    return routing.redirect(sha256)
