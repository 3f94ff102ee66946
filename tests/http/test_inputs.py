"""Every way in takes and refuses the same inputs."""

import json
import os

import pytest

from emaos.base.errors import UserError


def test_an_input_is_measured_in_bytes_and_before_it_is_parsed(app, bucket, tmp_path):
    with pytest.raises(UserError, match="input: it is over 50 MB"):
        app.client.start("echo", {"value": "請" * 17_000_000})
    (file := tmp_path / "large.json").write_text("{" + " " * 50_000_000)
    bucket.drop("echo/large.json", file.read_bytes())
    assert "over 50 MB" in bucket.result("echo/large.json")["error"]["message"]
    assert "over 50 MB" in app.cli("start", "echo", "--input", f"@{file}").stderr
    assert "over 50 MB" in app.cli("start", "echo", "--input", "@-", stdin=file.read_text()).stderr


def test_an_escaped_emoji_is_kept_and_half_of_one_is_refused(app, api, bucket):
    workflow = {"steps": [{"tool": "echo", "with": {"value": "😀 ${{ input }}"}}]}
    assert app.run(workflow, "😀").output == "😀 😀"
    half = {"value": "\ud83d"}
    bucket.drop("echo/half.json", half)
    for said in (
        bucket.result("echo/half.json")["error"]["message"],
        api.post("/runs", workflow="echo", input=half).json()["message"],
        app.cli("start", "echo", "--input", json.dumps(half)).stderr,
    ):
        assert "half of a character" in said


def test_a_number_that_is_not_finite_never_becomes_null(app):
    refused = app.cli("start", "echo", "--input", '{"value": 1e999}')
    assert (refused.returncode, "must be finite" in refused.stderr) == (2, True)
    run = app.run("steps: [{tool: echo, with: {value: '${{ to_number(input) }}'}}]", "inf")
    assert (run.error.code, "finite" in run.error.message) == ("invalid_expression", True)


def test_a_file_whose_name_is_not_utf_8_is_still_taken(app, tmp_path):
    (file := tmp_path / os.fsdecode(b"caf\xe9.txt")).write_text("menu")
    assert app.client.run("shout", files=file).output["name"] == "caf?.txt"
