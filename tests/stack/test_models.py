"""Models that misbehave, and the budget that holds anyway."""

import time
from decimal import Decimal

import pytest

from emaos.base.errors import UserError
from emaos.store.table import Table
from tests.support.harness import statuses, until, use

SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer", "minimum": 1}},
    "required": ["n"],
}


def one_step(agent=None, marker="", **step):
    return {
        "agents": {"a": agent or {}},
        "steps": [{"id": "a", "agent": "a", "task": f"[[step=a{marker}]]", **step}],
    }


def wide(count, budget, marker="sleep=0.3 out=800", **step):
    steps = [
        {"id": f"s{n}", "agent": "a", "task": f"[[step=s{n} {marker}]]", **step}
        for n in range(count)
    ]
    return {"agents": {"a": {"max_tokens": 800}}, "budget": budget, "steps": steps}


def test_twenty_parallel_calls_use_a_cap_that_fits_five_and_never_pass_it(app):
    run = app.run(wide(20, {"tokens": 4200}))
    assert (run.status, run.error.code) == ("failed", "budget_exceeded")
    assert (
        4200 - 900 < app.billed_tokens() == run.usage.input_tokens + run.usage.output_tokens <= 4200
    )
    assert "budget.tokens is 4,200" in run.error.message
    assert app.resume(run, budget_tokens=20_000).status == "complete"
    assert len(app.calls()) == 20


def test_a_call_that_does_not_fit_waits_for_those_in_flight(app):
    run = app.run(
        wide(4, {"usd": 0.0009}, "sleep=0.3 out=5")
    )  # Two reservations, but every real cost.
    assert run.status == "complete"


def test_a_steps_own_budget_stops_that_step_alone(app):
    workflow = wide(2, {}, "out=800", on_failure="partial")
    workflow["steps"][0]["budget"] = {"tokens": 500}
    run = app.run(workflow)
    assert statuses(run) == {"s0": "failed", "s1": "complete"}
    assert "budget.tokens of step 's0'" in run.step("s0").error.message


def test_a_tenants_daily_ceiling_spans_its_runs(app):
    project = app.client.project
    definition = project.compile(app.write(wide(1, {}, "out=800"))).model_copy(
        update={"daily_usd": Decimal("0.001")}
    )
    service = app.client.service(project)
    runs = [app.wait(service.start(definition, {})) for _ in range(3)]
    assert [run.status for run in runs] == ["complete", "complete", "failed"]
    assert "daily_usd" in runs[-1].error.message


def test_cached_tokens_are_counted_and_priced(app):
    usage = {
        "inputTokens": 10,
        "outputTokens": 10,
        "cacheReadInputTokens": 1000,
        "cacheWriteInputTokens": 100,
    }
    app.script(a=[{"text": "ok", "usage": usage}])
    run = app.run(one_step({"model": "us.anthropic.claude-sonnet-5-6"}))
    assert run.usage.input_tokens == 1110
    assert run.usage.usd == Decimal("1.1") * (10 * 2 + 10 * 10 + 100 + 250) / 10**6


def test_a_model_with_no_price_is_refused_before_any_spend(app):
    with pytest.raises(UserError, match="no known price"):
        app.run(one_step({"model": "acme.mystery-1"}))


def test_invalid_structured_output_gets_two_repairs(app):
    app.script(a=[{"json": {"n": 0}}])
    run = app.run(one_step(output=SCHEMA))
    assert (run.error.code, len(app.calls()), run.usage.calls) == ("invalid_output", 3, 3)
    assert "less than the minimum" in app.calls()[1]["text"]


@pytest.mark.parametrize(
    "model", ["fast", "smart", "global.anthropic.claude-opus-5-6", "global.amazon.nova-2-lite-v1:0"]
)
@pytest.mark.parametrize("thinking", [False, True])
def test_structured_output_works_on_every_model(app, model, thinking):
    app.script(a=[{"json": {"n": 2}}])
    run = app.run(
        one_step({"model": model, "thinking": thinking, "temperature": 0.2}, output=SCHEMA)
    )
    assert (run.output, [call["status"] for call in app.calls()]) == ({"n": 2}, [200])
    assert not (thinking and "toolChoice" in app.calls()[0]["body"]["toolConfig"])


@pytest.mark.parametrize(
    ("schema", "replies", "output"),
    [
        (SCHEMA, ['Here:\n```json\n{"n": 2}\n```'], {"n": 2}),
        (SCHEMA, ['{"n": NaN}', '{"n": 2}'], {"n": 2}),
        ({"type": "array"}, [{"json": {"value": [1]}}], [1]),
        (None, [" ", "text"], "text"),
        (
            None,
            [
                {"text": "x", "stop": "malformed_model_output"},
                {"text": "x", "stop": "malformed_tool_use"},
                "text",
            ],
            "text",
        ),
        (None, [use("imaginary"), "text"], "text"),
        (None, [{"text": "half", "stop": "max_tokens"}, "whole"], "whole"),
    ],
)
def test_odd_replies_are_repaired(app, schema, replies, output):
    app.script(a=replies)
    assert app.run(one_step(output=schema)).output == output


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        ("max_tokens", "truncated"),
        ("model_context_window_exceeded", "truncated"),
        ("content_filtered", "model_error"),
        ("guardrail_intervened", "model_error"),
        ("stop_sequence", "model_error"),
        ("something_new", "model_error"),
    ],
)
def test_a_reply_that_did_not_end_by_itself_is_never_acted_on(app, stop, code):
    app.script(a=[{**use("pay", iban="X", cents=1), "stop": stop}])
    run = app.run(one_step({"tools": ["pay"], "max_tokens": 100}))
    assert (run.error.code, app.effects()) == (code, [])
    limits = [call["body"]["inferenceConfig"]["maxTokens"] for call in app.calls()]
    assert limits == ([100, 400, 1600] if stop == "max_tokens" else [100])


def test_a_refused_request_is_not_repeated_and_no_temperature_is_sent_unasked(app):
    app.script(a=[{"error": "ValidationException"}])
    run = app.run(one_step({"model": "global.amazon.nova-2-lite-v1:0"}))
    [call] = app.calls()
    assert (run.error.code, run.usage.usd) == ("model_error", 0)
    assert "temperature" not in call["body"]["inferenceConfig"]


def test_throttling_backs_off_and_lowers_the_runs_concurrency(app):
    app.script(a=[{"error": "ThrottlingException"}, {"error": "InternalServerException"}, "ok"])
    run = app.run(one_step())
    first, second, third = app.calls()
    assert (run.output, run.usage.calls) == ("ok", 1)
    assert second["start"] - first["end"] > 0.9 and third["start"] - second["end"] > 0.9
    service = app.client.service()
    row = Table(service.deployment, "budget").get(service.store(run.id).pk, "run")
    assert row["width"] == 2


def test_throttling_lasts_until_the_deadline_and_finished_steps_stay(app):
    app.script(s1=[{"error": "ThrottlingException"}])
    run = app.run(wide(2, {"minutes": 0.12}, "out=5"))
    assert (run.error.code, statuses(run)) == ("timeout", {"s0": "complete", "s1": "failed"})


def test_a_call_whose_reply_was_lost_stays_booked(app):
    app.script(a=[{"error": "ModelTimeoutException"}, "ok"])
    run = app.run(one_step({"max_tokens": 700}))
    assert (run.output, run.usage.calls, run.usage.output_tokens) == ("ok", 2, 701)


def test_a_late_result_changes_nothing(app):
    run = app.run(one_step(marker=" sleep=6", timeout_seconds=3))
    assert (run.error.code, run.step("a").output) == ("timeout", None)
    assert run.usage.input_tokens + run.usage.output_tokens >= app.billed_tokens() > 0
    until(lambda: app.calls()[0]["end"])
    assert app.client.show(run.id) == run


@pytest.mark.parametrize("has_native", [True, False])
def test_a_model_that_cannot_be_forced_is_repaired_with_native_output_if_it_has_that(
    app, has_native
):
    app.script(
        a=["It is two.", *[{"error": "ValidationException"}] * (not has_native), {"json": {"n": 2}}]
    )
    run = app.run(one_step({"model": "smart"}, output=SCHEMA))
    assert (run.output, run.usage.calls) == ({"n": 2}, 2)
    asked = [str(call["body"].get("outputConfig", "")) for call in app.calls()]
    assert [bool(config) for config in asked] == [False, True, *[False] * (not has_native)]
    assert "minimum" not in asked[1] and '"additionalProperties":false' in asked[1]


def test_a_slow_reply_is_asked_for_once_and_two_minutes_of_throttling_pass(app):
    app.script(s1=[{"error": "ThrottlingException"}])
    workflow = wide(2, {}, "out=5")
    workflow["steps"][0]["task"] = "[[step=s0 sleep=70]]"
    workflow["steps"][1]["depends_on"] = "pause"
    workflow["steps"].append({"id": "pause", "tool": "echo", "with": {"seconds": 2}})
    run_id = app.start(workflow)
    first = until(lambda: app.calls("s1"))[0]
    until(lambda: time.time() > first["start"] + 120, 130)
    app.script()
    assert (app.wait(run_id).status, len(app.calls("s0"))) == ("complete", 1)
    assert 3 < len(app.calls("s1")) < 25
