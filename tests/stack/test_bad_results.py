"""Values that once crashed a handler, or were stored again for every item."""

import json

import pytest

from tests.support.harness import use


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def test_a_tools_result_that_nests_too_deeply_is_an_error_with_a_cause(app):
    run = app.run({"steps": [{"tool": "nest", "with": {"levels": 240}}]})
    assert (run.error.code, "levels deep" in run.error.message) == ("tool_error", True)
    assert (
        app.cli(
            "show", app.run({"steps": [{"tool": "nest", "with": {"levels": 99}}]}).id, "--json"
        ).returncode
        == 0
    )


@pytest.mark.parametrize("levels", [120, 240, 400])
def test_an_answer_that_nests_too_deeply_fails_its_step_with_no_restart(app, levels):
    app.script(a=[use("answer", value=nested(levels))])
    step = {"agent": "a", "task": "[[step=a]]", "output": {"type": "array"}}
    run = app.run({"agents": {"a": {}}, "steps": [step]})
    assert (run.status, run.error.code, app.events(run, "worker.replaced")) == (
        "failed",
        "invalid_output",
        [],
    )
    assert app.cli("show", run.id, "--json").returncode == 0 and app.client.verify(run.id)


def test_a_confidence_that_is_no_float_is_only_data(app):
    value = {"confidence": 10**400}
    assert (
        app.run({"steps": [{"tool": "echo", "with": {"value": "${{ input }}"}}]}, value).output
        == value
    )


def test_an_exception_that_will_recur_fails_the_step_with_its_cause(app):
    forged = {"$file": "no hash", "name": "a", "size": 1, "media_type": "text/plain"}
    run = app.run({"steps": [{"tool": "echo", "with": {"value": forged}}]})
    assert (run.error.code, app.events(run, "worker.replaced")) == ("internal_error", [])
    assert "ValidationError" in run.error.message and "$file" in run.error.message


@pytest.mark.parametrize(
    "step",
    [
        {"critic": {"checks": ["is_in_the_input"]}},
        {"with": {"value": "${{ item }}", "also": "${{ input.text }}"}},
    ],
)
def test_a_large_input_is_stored_once_however_many_items_are_given_it(app, step):
    step = {"tool": "echo", "with": {"value": "${{ item }}"}, **step}
    run = app.run(
        {"steps": [{"fan_out": {"over": list("abcdefgh"), "step": step}}]},
        {"text": "abcdefgh" * 30_000},
    )
    deployment = app.client.service().deployment
    stored = deployment.client("s3").list_objects_v2(
        Bucket=deployment.resources.bucket, Prefix=f"data/{app.tenant}/"
    )
    assert (run.output, sum(entry["Size"] for entry in stored["Contents"]) < 600_000) == (
        list("abcdefgh"),
        True,
    )
