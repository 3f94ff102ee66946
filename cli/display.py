"""Runs for people: progress on standard error, and the result on standard output."""

import json
import shlex
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NoReturn

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from emaos.base.encoding import clip
from emaos.client import Client
from emaos.service.views import Run, RunSummary, StepView

from . import consoles
from .text import print_json, printable

EXIT_STATUS = {"complete": 0, "running": 0, "failed": 1, "cancelled": 1, "partial": 3, "waiting": 4}
INTERRUPTED = 130
ROWS = 25
_COLOURS = {
    "complete": "green",
    "failed": "red",
    "running": "cyan",
    "partial": "yellow",
    "waiting": "yellow",
}

out, err = (
    Console(highlight=False, markup=False),
    Console(stderr=True, highlight=False, markup=False),
)


def follow(client: Client, run_id: str, as_json: bool) -> NoReturn:
    """Show progress until the run ends or waits, then its result, and exit with its status."""
    try:
        run = _watch_live(client, run_id) if err.is_terminal else _watch_in_lines(client, run_id)
    except KeyboardInterrupt:
        run = client.service().show(run_id, outputs=False)
        note(f"\nRun {run_id} is {run.status}; Ctrl-C stops only this view of it.")
        for verb, command in (("follow", f"show {run_id} --follow"), ("stop", f"cancel {run_id}")):
            note(f"  To {verb} it: {_command(client, command)}")
        raise typer.Exit(INTERRUPTED) from None
    report(client, run, as_json, steps=err.is_terminal)
    raise typer.Exit(EXIT_STATUS[run.status])


def _watch_live(client: Client, run_id: str) -> Run:
    with Live(console=err, transient=True) as live:
        return client.wait(run_id, watch=lambda run: live.update(Group(_steps(run), _totals(run))))


def _watch_in_lines(client: Client, run_id: str) -> Run:
    said: set[tuple[str, str, int]] = set()

    def say(run: Run) -> None:
        for step in run.steps:
            if (
                step.status != "pending"
                and (state := (step.id, step.status, step.attempts)) not in said
            ):
                said.add(state)
                note(f"{step.id}: {step.status} {_remark(step)}".rstrip())

    note(f"run {run_id}")
    say(run := client.wait(run_id, watch=say))
    return run


def report(client: Client, run: Run, as_json: bool, *, steps: bool = True) -> None:
    if steps and run.steps and not as_json:
        err.print(_steps(run))
    if as_json:
        print_json(run.model_dump(mode="json"))
    elif run.output is not None:
        _print_output(run.output)
    err.print(_totals(run), soft_wrap=True)
    for line in _what_next(client, run):
        note(line)


def note(text: str) -> None:
    err.print(printable(text), soft_wrap=True)


def _print_output(output: object) -> None:
    markdown = output.get("report") if isinstance(output, dict) else None
    if isinstance(markdown, str) and out.is_terminal:
        from rich.markdown import Markdown

        out.print(Markdown(printable(markdown), hyperlinks=False))
        return
    text = markdown if isinstance(markdown, str) else output
    text = text if isinstance(text, str) else json.dumps(text, indent=2, ensure_ascii=False)
    print(printable(text) if out.is_terminal else text)


def _what_next(client: Client, run: Run) -> Iterable[str]:
    if run.error:
        where = f"step '{run.error.step}': " if run.error.step else ""
        yield f"error: {where}{run.error.code}: {run.error.message}"
    else:
        yield from (f"missing: {gap}" for gap in run.missing)
    for step in (step for step in run.steps if step.question):
        assert step.question
        asked, answer = step.question, f"approve {run.id} {shlex.quote(step.id)}"
        yield f"waiting: {step.id}: {asked.prompt}"
        if asked.kind in ("tool_call", "outcome_unknown"):  # The step may go on to ask another.
            answer += f" --question {shlex.quote(asked.key)}"
        if asked.kind == "outcome_unknown" or asked.value_required:
            answer += " --value JSON"
        yield f"  {_command(client, answer)}   (or reject)"
    if run.status in ("failed", "partial", "cancelled"):
        yield f"To run only what is missing: {_command(client, f'resume {run.id}')}"
    if run.artifacts:
        names = ", ".join(file.name for file in run.artifacts)
        yield f"To save {names}: {_command(client, f'download {run.id}')}"
    if client.stack:
        links = consoles.links(client.service().store(run.id))
        yield from (f"{title}: {link}" for title, link in links.items())


def _command(client: Client, command: str) -> str:
    where = {"stack": client.stack, "profile": client.profile, "region": client.region}
    stack = "".join(f" --{name} {shlex.quote(value)}" for name, value in where.items() if value)
    return f"emaos {command}{stack}" + (
        "" if client.tenant == "default" else f" --tenant {client.tenant}"
    )


def _steps(run: Run) -> Table:
    """In a large run, the steps that need attention come before those that went well."""
    routine = ("complete", "skipped", "pending")
    kept = {step.id for step in sorted(run.steps, key=lambda step: step.status in routine)[:ROWS]}
    table = Table(box=None, show_header=False, pad_edge=False)
    for step in (step for step in run.steps if step.id in kept):
        table.add_row(
            step.id, _status(step.status), _seconds(step.started, step.ended), _remark(step)
        )
    if left := Counter(step.status for step in run.steps if step.id not in kept):
        table.caption = "and " + ", ".join(f"{count:,} {status}" for status, count in left.items())
    return table


def _remark(step: StepView) -> str:
    attempt = f"attempt {step.attempts}" if step.attempts > 1 else ""
    error = step.error and step.error.step == step.id and f"{step.error.code}: {step.error.message}"
    return printable(clip(" ".join(f"{attempt} {error or ''}".split()), 100))


def _totals(run: Run) -> Text:
    usage = run.usage
    spend = (
        f"{_seconds(run.created, run.finished)}, {usage.calls:,} model calls, "
        f"{usage.input_tokens + usage.output_tokens:,} tokens, "
        f"${usage.usd:.4f} of ${run.budget.usd:f}"
    )
    return Text.assemble(f"{run.workflow} {run.id} ", _status(run.status), f" ({spend})")


def list_runs(runs: list[RunSummary]) -> None:
    table = Table("Id", "Workflow", "Status", "Started", "Time", "Cost", box=None, pad_edge=False)
    table.columns[0].no_wrap, table.columns[0].min_width = True, max(len(run.id) for run in runs)
    for run in runs:
        started = f"{datetime.fromisoformat(run.created).astimezone():%Y-%m-%d %H:%M}"
        took = _seconds(run.created, run.finished)
        table.add_row(
            run.id, run.workflow, _status(run.status), started, took, f"${run.usage.usd:.4f}"
        )
    (out if out.is_terminal else Console(width=300, markup=False)).print(table)


def _status(status: str) -> Text:
    return Text(status, _COLOURS.get(status, "dim"))


def _seconds(start: str | None, end: str | None) -> str:
    if not start:
        return ""
    until = datetime.fromisoformat(end).timestamp() if end else time.time()
    return f"{until - datetime.fromisoformat(start).timestamp():.1f} s"
