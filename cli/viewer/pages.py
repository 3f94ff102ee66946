"""The pages that show runs."""

import time
from itertools import islice
from typing import Any, get_args
from urllib.parse import quote

from starlette.datastructures import QueryParams
from starlette.responses import Response

from emaos.base.encoding import clip, to_json
from emaos.base.errors import NotFound, UserError, suggest
from emaos.service import Service, corrections, inbox, mending, views
from emaos.service.attempts import attempts_of
from emaos.service.story import History, Node
from emaos.store.records import RunStatus

from . import forms
from .chart import Chart
from .graph import layout
from .site import Site, page
from .text import timestamp

PAGE = 50
_REFRESH_MILLISECONDS = {"running": 600, "waiting": 1500, "complete": 0}


def runs(site: Site, query: QueryParams) -> Response:
    status, search, before = (query.get(name) or None for name in ("status", "q", "before"))
    found = list(islice(site.service().runs(status, before, search or ""), PAGE + 1))
    return site.page(
        "runs",
        runs=found[:PAGE],
        has_more=len(found) > PAGE,
        statuses=get_args(RunStatus),
        status=status,
        search=search,
        before=before,
        now=time.time(),
    )


def run(site: Site, query: QueryParams, run_id: str) -> Response:
    service = site.service()
    history = History(service.store(run_id))
    result = history.run.result
    cause = history.nodes.get(result.error.step) if result and result.error else None
    tries = attempts_of(cause.path, history.entries, service.blobs) if cause and cause.path else []
    return site.page(
        "run",
        **_explained(service, history, history.root, query),
        usage=views.summary(history.store, history.run).usage,
        output=service.blobs.load(result.output if result else None),
        input=service.blobs.load(history.run.input),
        cause=cause,
        attempts=tries,
        **_review_state(service, history),
    )


def step(site: Site, query: QueryParams, run_id: str) -> Response:
    service, path = site.service(), query.get("path", "")
    history = History(service.store(run_id))
    if not (path and (node := history.nodes.get(path))):
        fix = suggest(path, filter(None, history.nodes))
        raise NotFound(f"run '{run_id}' has no step '{clip(path, 100)}'", fix=fix)
    sides = [child for child in node.children if node.kind == "debate" and not child.needs]
    return site.page(
        "step",
        **_explained(service, history, node, query),
        attempts=attempts_of(path, history.entries, service.blobs),
        is_mendable=history.run.is_over and path in mending.confirmed_calls(history.store),
        sides=[(side.name, _output(service, side)) for side in sides],
    )


def _explained(
    service: Service, history: History, node: Node, query: QueryParams
) -> dict[str, Any]:
    inside = list(node.walk())
    asking = [n.record for n in inside if n.status == "waiting" and n.record and n.record.question]
    return {
        "history": history,
        "run": history.run,
        "node": node,
        "refresh": _REFRESH_MILLISECONDS.get(history.run.status, 10_000),
        "graph": layout(node) if node.children else None,
        "chart": Chart(node, in_full="all" in query),
        "spends": [history.by_step[n.path] for n in inside if n.path in history.by_step],
        "asking": [views.step_view(history.store, history.run, record) for record in asking],
    }


def _output(service: Service, node: Node) -> Any:
    result = node.record.result if node.record else None
    return service.blobs.load(result.output if result else None)


def _review_state(service: Service, history: History) -> dict[str, Any]:
    try:
        review = corrections.review_of(service, history.run.id)
    except NotFound as absent:
        return {"review": None, "review_fault": absent if absent.place else None}
    return {"review": review, "decisions": corrections.decisions(service, history.entries)}


def approvals(site: Site, query: QueryParams) -> Response:
    return site.page("inbox", waiting=inbox.questions(site.service()))


def outcome(site: Site, query: QueryParams, run_id: str) -> Response:
    path, key = query.get("step", ""), query.get("question", "")
    try:
        since = timestamp(query["since"]) if "since" in query else 0
    except ValueError as problem:
        raise UserError(str(problem), fix="give an ISO 8601 time", place="since") from problem
    return site.page("outcome", outcome=inbox.resolution(site.service(), run_id, path, key, since))


def start(site: Site, query: QueryParams) -> Response:
    site.service()
    project = site.client.project
    names = sorted({path: name for name, path in project.workflows.items()}.values())
    chosen = query.get("workflow") or names[0]
    try:
        schema, description = input_schema(site, chosen)
    except UserError as error:
        return site.page("start", names=names, chosen=chosen, error=error)
    fields = forms.fields_of(schema)
    return site.page(
        "start", names=names, chosen=chosen, error=None, description=description, fields=fields
    )


def input_schema(site: Site, name: str) -> tuple[dict[str, Any], str]:
    """With the workflow's description. Only a name will do: a page may not read any file."""
    project = site.client.project
    if name not in project.workflows:
        raise NotFound(f"there is no workflow '{name}'", fix=suggest(name, project.workflows))
    definition = project.compile(name)
    workflow = definition.workflows[definition.root]
    return definition.schema_of(workflow.input or {}), workflow.description


def file(site: Site, query: QueryParams, sha256: str) -> Response:
    return _download(site.service().blobs.read(sha256), query.get("name", sha256))


def log(site: Site, query: QueryParams, run_id: str) -> Response:
    lines = "".join(f"{to_json(line)}\n" for line in site.service().export(run_id))
    return _download(lines.encode(), f"{run_id}.jsonl")


def result(site: Site, query: QueryParams, run_id: str) -> Response:
    return _download(site.service().show(run_id).model_dump_json().encode(), f"{run_id}.json")


def _download(data: bytes, name: str) -> Response:
    """Never shown by the browser, since a file may be HTML or SVG with a script."""
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}"
    return Response(data, 200, {"Content-Disposition": disposition}, "application/octet-stream")


ROUTES = [
    page("/", runs),
    page("/inbox", approvals),
    page("/start", start),
    page("/runs/{run_id}", run),
    page("/runs/{run_id}/step", step),
    page("/runs/{run_id}/outcome", outcome),
    page("/runs/{run_id}/log", log),
    page("/runs/{run_id}/json", result),
    page("/files/{sha256}", file),
]
