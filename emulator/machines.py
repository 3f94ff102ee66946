"""Step Functions without the idle waits, repeated parsing and endless history."""

import time
from collections import deque
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from jsonata import Jsonata, Parser
from ministack.services import stepfunctions

from .patching import around, replace

START_DELAY = 0.15
KEPT_EXECUTIONS = 2000


def install() -> None:
    def sleep(seconds: float) -> None:
        if seconds != START_DELAY:
            time.sleep(seconds)

    replace(stepfunctions, "time", SimpleNamespace(**{**vars(time), "sleep": sleep}))

    # An expression's limit of one second would count the time that its thread waits for its turn.
    replace(Jsonata, "jsonata", lambda expression, timeout=None: Jsonata(expression))
    parser = SimpleNamespace(
        dbg=False, parse=lru_cache(4096)(lambda *source: Parser().parse(*source))
    )
    replace(Jsonata, "get_parser", lambda: parser)

    @around(stepfunctions, "_call_lambda")
    def _(call: Any, function: str, event: Any) -> Any:
        """A function that fails with a task token fails its task, where ministack would hang."""
        try:
            return call(function, event)
        except stepfunctions._ExecutionError as error:
            task = stepfunctions._task_tokens.get(event.get("token"))
            if task and not task["event"].is_set():
                task["error"] = {"Error": error.error, "Cause": error.cause}
                task["event"].set()
            raise

    finished: deque[str] = deque()

    @around(stepfunctions, "_run_execution")
    def _(run: Any, arn: str) -> None:
        run(arn)
        finished.append(arn)
        if len(finished) > KEPT_EXECUTIONS:
            stepfunctions._executions.pop(finished.popleft(), None)
