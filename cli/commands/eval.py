"""Testing an agent or a workflow on a suite of cases."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emaos.base.errors import UserError

from ..options import AsJson, Stack, client, json_option
from ..text import print_json, printable

if TYPE_CHECKING:
    from emaos.evals import Report, Variant
    from emaos.evals.report import CaseResult, Score

app = typer.Typer()

REGRESSION, INCOMPLETE = 1, 3


@app.command("eval")
def evaluate(
    suite: Annotated[str | None, typer.Argument(help="A suite's name or YAML file.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model to compare; repeatable.")] = None,
    prompt: Annotated[
        list[Path] | None, typer.Option(help="A file of instructions to compare; repeatable.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="The --json output of an earlier evaluation.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first cases.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Runs at once.")] = 4,
    id: Annotated[
        str | None, typer.Option(help="Carry on with this evaluation, reusing its runs.")
    ] = None,
    tenant: Annotated[
        str | None, typer.Option(help="Whose data [default: a new tenant for each variant].")
    ] = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """Score an agent or workflow on a suite of cases, or list the suites.

    Exit status: 1 on a regression, 3 if a case could not be scored.
    """
    from emaos import evals
    from emaos.evals.runner import AS_WRITTEN
    from emaos.evals.suite import suites_in
    from emaos.service.starting import new_id

    from ..display import INTERRUPTED, note

    emaos = client(tenant, stack)
    if suite is None:
        print(*suites_in(emaos.project), sep="\n")
        return
    loaded, id = evals.Suite.load(suite, emaos.project), id or new_id()
    loaded.cases = loaded.all_cases[:limit]
    if given := _variants(model or [], prompt or []):
        is_alone = len(given) == 1 and not baseline
        loaded.variants = {AS_WRITTEN: evals.Variant(), **given} if is_alone else given
    try:
        report = evals.evaluate(
            emaos,
            loaded,
            baseline=_saved(baseline) if baseline else None,
            id=id,
            concurrency=concurrency,
            isolated=not tenant,
            watch=_note_outcome,
        )
    except KeyboardInterrupt:
        note(f"\nNo more runs are started. To carry on, add --id {id}")
        raise typer.Exit(INTERRUPTED) from None
    print_json(report.model_dump(mode="json")) if as_json else print_report(report)
    for failure in report.failures:
        note(f"regression: {failure}")
    if not report.is_whole:
        note(f"Some cases could not be scored. To try those again, add --id {id}")
    raise typer.Exit(REGRESSION if report.failures else 0 if report.is_whole else INCOMPLETE)


def _note_outcome(score: Score, outcome: CaseResult) -> None:
    from ..display import note

    note(f"{outcome.case} [{score.variant}] {outcome.verdict}")
    if outcome.problems:
        note(f"  {outcome.problems[0]} (emaos show {outcome.run_id} --tenant {score.tenant})")


def _variants(models: list[str], prompts: list[Path]) -> dict[str, Variant]:
    from emaos.documents import Unreadable, read_pages
    from emaos.evals import Variant

    variants = {model: Variant(model=model) for model in models}
    for path in prompts:
        try:
            text = "\n".join(read_pages(path.name, path.read_bytes()))
        except (OSError, Unreadable) as problem:
            raise UserError(str(problem), fix="name a text file", place="--prompt") from problem
        variants[str(path)] = Variant(instructions=text.strip())
    return variants


def _saved(path: Path) -> Report:
    from emaos.evals import Report

    try:
        return Report.model_validate(json_option("--baseline", f"@{path}"))
    except ValueError as problem:
        fix = "make it with `emaos eval SUITE --json > FILE`"
        raise UserError("this is no evaluation's result", fix=fix, place=str(path)) from problem


def print_report(report: Report) -> None:
    from rich.console import Console
    from rich.table import Table

    headings = (
        "Variant",
        "Passed",
        "Accuracy",
        "95% interval",
        "Calls",
        "Tokens",
        "USD",
        "Seconds",
    )
    table = Table(*headings, box=None, pad_edge=False)
    for score in report.scores:
        each, (low, high) = score.per_case, score.interval
        table.add_row(
            printable(score.variant),
            f"{score.count('passed')} of {score.scored}",
            "-" if score.accuracy is None else f"{score.accuracy:.0%}",
            f"{low:.0%} to {high:.0%}",
            f"{each['calls']:.1f}",
            f"{each['tokens']:,.0f}",
            f"{each['usd']:.5f}",
            f"{each['seconds']:.1f}",
        )
    Console(width=160, markup=False, highlight=False).print(table)
    print("Calls, tokens, USD and seconds are means for one case, without the scoring.")
    for compared in report.comparisons:
        print(
            printable(
                f"{compared.variant} against {compared.baseline}: {len(compared.gained)} gained, "
                f"{len(compared.lost)} lost of {compared.cases} cases (p = {compared.p_value:.2g})"
            )
        )
