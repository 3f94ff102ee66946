"""The few kinds of state that the machines are made of. `${name}` is a function's ARN."""

from typing import Any

from emaos.engine.ticket import Route

State = dict[str, Any]

DONE = "Done"
A_YEAR = 31_000_000

_RETRY = [
    {
        "ErrorEquals": ["Lambda.TooManyRequestsException"],
        "IntervalSeconds": 1,
        "MaxAttempts": 10,
        "MaxDelaySeconds": 10,
        "JitterStrategy": "FULL",
    },
    # A handler returns what it expects as data, so an error is a crash, and replaying is safe.
    {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 1, "MaxAttempts": 3, "BackoffRate": 1.5},
]


def machine(comment: str, states: dict[str, State]) -> dict[str, Any]:
    return {
        "Comment": comment,
        "QueryLanguage": "JSONata",
        "StartAt": next(iter(states)),
        "States": {**states, DONE: {"Type": "Succeed"}},
    }


def invoke(function: str, then: str, payload: Any = "{% $states.input %}") -> State:
    return {
        "Type": "Task",
        "Resource": "arn:${partition}:states:::lambda:invoke",
        "Arguments": {"FunctionName": f"${{{function}}}", "Payload": payload},
        "Output": "{% $states.result.Payload %}",
        "Retry": _RETRY,
        "Next": then,
    }


def phase(name: str, then: str = DONE) -> State:
    return invoke("conductor", then, {"ticket": "{% $states.input %}", "phase": name})


def phase_with_children(name: str, then: str) -> State:
    """Lasts until the children that the phase starts have ended."""
    state = phase(name, then)
    state["Resource"] += ".waitForTaskToken"
    state["Arguments"]["Payload"]["token"] = "{% $states.context.Task.Token %}"
    return {**state, "Output": "{% $states.result %}", "TimeoutSeconds": A_YEAR}


def route(targets: dict[Route, str]) -> State:
    """It has no default, so any other route fails the execution, and the watchdog says so."""
    choices = [
        {"Condition": f"{{% $states.input.next = '{name}' %}}", "Next": target}
        for name, target in {**targets, Route.DONE: DONE}.items()
    ]
    return {"Type": "Choice", "Choices": choices}


def wait(then: str) -> State:
    return {"Type": "Wait", "Seconds": "{% $states.input.seconds %}", "Next": then}
