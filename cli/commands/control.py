"""Steering a run."""

from typing import Annotated

import typer

from ..options import AsJson, NewId, RunId, Stack, Tenant, client, json_option
from ..text import print_json

app = typer.Typer()

StepId = Annotated[str, typer.Argument(metavar="STEP", help="The waiting step's id.")]
Comment = Annotated[str, typer.Option("--comment", "--reason", "-m", help="Why, for the record.")]
By = Annotated[str | None, typer.Option("--by", help="Who answers [default: your user name].")]

Question = Annotated[
    str | None,
    typer.Option(
        metavar="KEY", help="Answer only if the step still asks the question of this key."
    ),
]


@app.command()
def cancel(
    run_id: RunId, tenant: Tenant = None, stack: Stack = None, as_json: AsJson = False
) -> None:
    """Stop a run. Finished steps are kept."""
    run = client(tenant, stack).cancel(run_id)
    if as_json:
        print_json(run.model_dump(mode="json"))
    else:
        print(f"{run.id} is {run.status}")


@app.command()
def resume(
    run_id: RunId,
    budget_usd: Annotated[
        float | None, typer.Option(help="The new cap, with what is spent.")
    ] = None,
    budget_tokens: int | None = None,
    budget_agents: int | None = None,
    budget_minutes: float | None = None,
    tenant: Tenant = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """Run what a failed, partial or cancelled run is missing, and wait."""
    from ..display import follow

    emaos = client(tenant, stack)
    emaos.resume(
        run_id,
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        budget_agents=budget_agents,
        budget_minutes=budget_minutes,
        wait=False,
    )
    follow(emaos, run_id, as_json)


@app.command()
def fork(
    run_id: RunId,
    from_step: Annotated[
        str, typer.Option("--from", metavar="STEP", help="The first step to redo.")
    ],
    workflow: Annotated[str | None, typer.Option(help="An edited workflow to use instead.")] = None,
    model: Annotated[str | None, typer.Option(help="The model for all that is redone.")] = None,
    id: NewId = None,
    repeat_effects: Annotated[
        bool, typer.Option("--repeat-effects", help="Make the redone steps' side effects again.")
    ] = False,
    tenant: Tenant = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """Make a new run that reuses everything before a step, and wait."""
    from ..display import follow

    emaos = client(tenant, stack)
    forked = emaos.fork(
        run_id,
        from_step,
        workflow=workflow,
        model=model,
        id=id,
        repeat_effects=repeat_effects,
        wait=False,
    )
    follow(emaos, forked.id, as_json)


@app.command()
def approve(
    run_id: RunId,
    step: StepId,
    comment: Comment = "",
    value: Annotated[
        str | None, typer.Option(metavar="JSON|@FILE", help="A corrected value.")
    ] = None,
    question: Question = None,
    by: By = None,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Say yes to a waiting step, or mend the result that a person gave for its call."""
    client(tenant, stack, by).approve(
        run_id, step, comment=comment, value=json_option("--value", value), question=question
    )
    print(f"approved {step}")


@app.command()
def reject(
    run_id: RunId,
    step: StepId,
    comment: Comment = "",
    question: Question = None,
    by: By = None,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Say no to a waiting step."""
    client(tenant, stack, by).reject(run_id, step, comment=comment, question=question)
    print(f"rejected {step}")
