"""Where a run can be seen in the AWS console."""

from emaos.base.xray import trace_id
from emaos.store.paths import ROOT
from emaos.store.run_store import RunStore

_DOMAINS = {"aws-cn": "console.amazonaws.cn", "aws-us-gov": "console.amazonaws-us-gov.com"}


def links(store: RunStore) -> dict[str, str]:
    """By title: the run's trace, its execution, and that of the step which made it fail."""
    run, machines = store.run(), store.deployment.resources.machine_prefix
    _, partition, _, region, *_ = machines.split(":")
    console = f"https://{region}.{_DOMAINS.get(partition, 'console.aws.amazon.com')}"
    executions = machines.replace(":stateMachine:", ":execution:")
    found = {}
    if trace := trace_id(run.trace):
        found["X-Ray"] = f"{console}/cloudwatch/home?region={region}#xray:traces/{trace}"
    failed = [run.result.error.step] if run.result and run.result.error else []
    for path, step in sorted(store.steps([ROOT, *failed]).items()):
        if step.execution:
            page = f"states/home?region={region}#/v2/executions/details"
            title = f"Step Functions, step '{path}'" if path != ROOT else "Step Functions"
            found[title] = f"{console}/{page}/{executions}{step.execution}"
    return found
