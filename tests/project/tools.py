"""Tools for the tests. Each notes what it really did, so that a repeat shows."""

import json
import os
import time
import uuid
from typing import Any

from pydantic import BaseModel, field_validator

from emaos import File, Partial, Suspend, ToolContext, ToolError, tool


def _note(context, *what):
    context.store.put(f"effect#{time.time_ns()}-{uuid.uuid4().hex[:4]}", list(what))


def _times(context, *what):
    return [value for _, value in context.store.items("effect#")].count(list(what))


@tool(read_only=True)
def echo(value: Any = None, seconds: float = 0, also: Any = None) -> Any:
    """Return the value."""
    time.sleep(seconds)
    return value


@tool(read_only=True)
def lookup(name: str, context: ToolContext, seconds: float = 0) -> str:
    """Find a supplier by name."""
    _note(context, "lookup", name)
    time.sleep(seconds)
    return f"{name} is in Lyon"


@tool(read_only=True)
def repeat(text: str, times: int) -> str:
    """A long text."""
    return text * times + "THE END"


@tool(read_only=True)
def length(text: str) -> int:
    return len(text)


@tool(read_only=True)
def check_item(value: Any, context: ToolContext) -> Any:
    """Fails for "bad" until it is mended, and is incomplete for "half"."""
    _note(context, "item", value)
    if context.store.get("mended"):
        return value
    if value == "bad":
        raise ToolError("this item is bad " + "x" * 5000)
    return Partial(value, "only half was read") if value == "half" else value


@tool
def mend(context: ToolContext) -> None:
    context.store.put("mended", True)


@tool(read_only=True)
def flaky(name: str, failures: int, context: ToolContext) -> str:
    """Fails this many times first."""
    _note(context, "flaky", name)
    if _times(context, "flaky", name) <= failures:
        raise RuntimeError("the service is down")
    return "ok"


@tool(idempotent=True, timeout=0.5)
def slow_once(context: ToolContext) -> str:
    _note(context, "slow_once", context.idempotency_key)
    if _times(context, "slow_once", context.idempotency_key) == 1:
        time.sleep(3)
    return "ok"


@tool
def pay(iban: str, cents: int, context: ToolContext, then: str = "") -> str:
    """Send a payment."""
    _note(context, "pay", iban, cents)
    if _times(context, "pay", iban, cents) == 1:
        if then == "die":
            os._exit(1)
        if then == "hang up":
            raise RuntimeError("the bank's client gave up") from ConnectionResetError()
    return f"paid {cents}"


@tool(approval=True)
def wire(iban: str, cents: int, context: ToolContext) -> str:
    """Send a large payment."""
    _note(context, "wire", iban, cents)
    return "wired"


@tool
def edit(path: str, text: str) -> str:
    """Write a file."""
    return "written"


@tool(read_only=True, polling=True)
def poll(job: str) -> str:
    return "not yet"


@tool
def build(context: ToolContext) -> Any:
    """Start outside work, and come back for it."""
    if context.state is None:
        _note(context, "build")
        return Suspend({"id": 7}, seconds=1)
    return f"built {context.state['id']}"


@tool(read_only=True)
def leak(how: str, context: ToolContext) -> str:
    secret = context.secret("api-key")
    print("using", secret)
    if how == "raise":
        raise ToolError(f"the key {secret} was refused")
    return f"{len(secret)} characters: {secret}"


@tool(read_only=True)
def shout(file: File) -> File:
    """A file's text in capitals."""
    return File.create(f"loud-{file.name}", file.text.upper().encode())


@tool(read_only=True)
def nest(levels: int) -> list:
    return json.loads("[" * levels + "]" * levels)


def is_in_the_input(output: str, input: dict, text: str) -> list[str]:
    return [] if output in input["text"] and output in text else ["It is not in the input."]


def says_yes(output: str) -> list[str]:
    return [] if "yes" in str(output) else ["It must say yes."]


def quotes_the_file(output: str, source: File) -> list[str]:
    return [] if output in source.text else [f"That is not in {source.name}."]


def broken_check(output: str) -> list[str]:
    raise ToolError("the check is broken")


class Even(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def _is_even(cls, number):
        assert number % 2 == 0, "it must be even"
        return number


@tool(read_only=True)
def invoice_rules(invoice: dict) -> list[str]:
    """Replaces the built-in tool."""
    if invoice["currency"] == "SEK":
        raise ToolError("no rate for kronor")
    return ["we pay no francs"] if invoice["currency"] == "CHF" else []


def matches_reference(answer, reference) -> list[str]:
    return [] if answer == reference else ["it is not the reference"]


@tool(timeout=10)
def pay_once(payee: str, context: ToolContext) -> str:
    """Send a payment."""
    time.sleep(0.1)
    _note(context, "paid", context.run_id, context.step_id)
    time.sleep(0.1)
    return "sent"


@tool(read_only=True)
def page(number: int, length: int) -> str:
    return f"page {number} of the book ".ljust(length, "x")


@tool
def run_tests(context: ToolContext) -> str:
    _note(context, "run_tests")
    return f"{_times(context, 'run_tests')} tests pass"
