"""What a person can do to runs. Each action answers with a notice, or a page to go to."""

import tempfile
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import Any

from starlette.datastructures import FormData, UploadFile

from emaos.audit.chain import Tampered
from emaos.base.errors import Conflict, UserError
from emaos.store.records import QuestionRecord

from . import forms
from .forms import text_of
from .pages import input_schema
from .site import Site, action

_CAPS = ("usd", "tokens", "agents", "minutes")


def start(site: Site, form: FormData) -> dict[str, str]:
    workflow = text_of(form, "workflow")
    given: Any = forms.filled_in(forms.fields_of(input_schema(site, workflow)[0]), form)
    if more := text_of(form, "input"):
        value = forms.from_json(more, "More input")
        if given and not isinstance(value, dict):
            raise UserError("it must be an object", fix="use {…}", place="More input")
        given = value | given if given else value
    with tempfile.TemporaryDirectory() as folder:
        files = _saved(form, "files", Path(folder, "files"))
        if _saved(form, "folder", Path(folder, "folder")):
            files += Path(folder, "folder").iterdir()
        name = text_of(form, "files_as") or "files"
        named: dict[str, Any] = {name: files[0] if len(files) == 1 else files} if files else {}
        return {"go": site.url("runs", site.client.start(workflow, given, files=named))}


def _saved(form: FormData, control: str, folder: Path) -> list[Path]:
    """On disk, so that the command line's rules apply, such as leaving out hidden files."""
    paths = []
    for upload in form.getlist(control):
        if not (isinstance(upload, UploadFile) and upload.filename):
            continue
        name = PurePosixPath(upload.filename)
        if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
            raise UserError("the name leads out of its folder", fix="rename it", place=str(name))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as copy:
                copyfileobj(upload.file, copy)
        except OSError as problem:
            raise UserError(str(problem.strerror), fix="rename it", place=str(name)) from problem
        paths.append(path)
    return paths


def answer(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    service, path, verdict = site.service(), text_of(form, "step"), text_of(form, "verdict")
    if verdict not in ("approve", "reject") or not (key := text_of(form, "question")):
        raise UserError("the answer is incomplete", fix="use the Approve or the Reject button")
    record = service.store(run_id).step(path)
    is_yes = verdict == "approve"
    value = _value(record.question, form) if is_yes and record and record.question else None
    comment = text_of(form, "comment")
    service.answer(run_id, path, approved=is_yes, comment=comment, value=value, question=key)
    return {"notice": f"{'Approved' if is_yes else 'Rejected'} {path}."}


def _value(asked: QuestionRecord, form: FormData) -> Any:
    if asked.kind == "outcome_unknown":
        return forms.json_or_text(text_of(form, "result"))
    return None if asked.value_schema is None else forms.read_value(asked.value_schema, form)


def mend(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    if (value := forms.json_or_text(text_of(form, "result"))) is None:
        raise UserError("the result is empty", fix="type it as JSON, or as plain text")
    site.service().mend(run_id, text_of(form, "step"), value)
    return {"go": site.url("runs", run_id)}


def cancel(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    site.service().cancel(run_id)
    return {"go": site.url("runs", run_id)}


def resume(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    caps: dict[str, Any] = {f"budget_{cap}": text_of(form, cap) or None for cap in _CAPS}
    site.client.resume(run_id, wait=False, **caps)
    return {"go": site.url("runs", run_id)}


def fork(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    model = text_of(form, "model") or None
    step, repeat = text_of(form, "step"), "repeat_effects" in form
    forked = site.client.fork(run_id, step, model=model, repeat_effects=repeat, wait=False)
    return {"go": site.url("runs", forked.id)}


def verify(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    try:
        verified = site.service().verify(run_id)
    except Tampered as finding:
        raise Conflict(f"NOT verified: {finding}") from finding
    return {"notice": f"Verified: all {verified.entries:,} entries are as they were signed."}


ROUTES = [
    action("/start", start),
    *(
        action(f"/runs/{{run_id}}/{a.__name__}", a)
        for a in (answer, mend, cancel, resume, fork, verify)
    ),
]
