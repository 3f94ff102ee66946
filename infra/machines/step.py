from emaos.engine.ticket import Route
from emaos.steps import agent, tool

from .states import invoke, machine, phase, phase_with_children, route, wait

NEXT = "What next?"

DEFINITION = machine(
    "Runs one step: execute, criticise, retry. Every wait happens here, and none in a function.",
    {
        NEXT: route(
            {
                Route.EXECUTE: "Execute",
                Route.RECALL: "Ask memory",
                Route.PLAN: "Plan",
                Route.PREPARE: "Prepare or collect the call",
                Route.CRITICISE: "Criticise",
                Route.TOOLS: "Run tools",
                Route.CHILDREN: "Wait for delegates",
                Route.WAIT: "Back off",
            }
        ),
        "Execute": invoke("executor", NEXT),
        "Ask memory": invoke(
            "memory", NEXT, {"operation": "recall", "ticket": "{% $states.input %}"}
        ),
        "Plan": invoke("planner", NEXT),
        "Prepare or collect the call": phase(tool.KIND.name_of(tool.prepare), NEXT),
        "Criticise": invoke("critic", NEXT),
        "Run tools": invoke("tools", NEXT),
        "Wait for delegates": phase_with_children(agent.KIND.name_of(agent.await_delegates), NEXT),
        "Back off": {
            **wait(NEXT),
            "Output": "{% $merge([$states.input, {'next': "
            f"$count($states.input.calls) > 0 ? '{Route.TOOLS}' : $states.input.then}}]) %}}",
        },
    },
)
