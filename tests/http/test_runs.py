"""Starting, reading and controlling runs over HTTP."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.http.callers import Api, fetch

JSON = {"Content-Type": "application/json"}
INVOICE = Path(__file__).parents[2] / "samples" / "invoice.pdf"


def curl(*arguments):
    command = ["curl", "--silent", "--fail-with-body", "--noproxy", "*", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


def test_an_invoice_sent_by_curl_comes_back_as_a_report(app):
    url = json.loads(app.cli("status", "--json").stdout)["api_url"]
    token = app.cli("token", "--tenant", app.tenant).stdout.strip()
    login = ("-H", f"Authorization: Bearer {token}")
    upload = json.loads(curl(*login, f"{url}/uploads", "-d", '{"name": "invoice.pdf"}'))
    curl("-T", INVOICE, upload["url"])
    body = json.dumps({"workflow": "invoice", "input": {"files": [upload["file"]]}})
    run = Api(token).wait(json.loads(curl(*login, f"{url}/runs", "-d", body))["id"])

    assert run["status"] == "complete"
    assert "2208.00" in run["output"]["report"]
    assert b"HF-20931" in curl(*login, "-L", f"{url}/files/{run['output']['csv']['$file']}")
    for entry in (run, *run["steps"]):
        assert entry.pop("output_url") is None
    assert run == {**app.client.show(run["id"]).model_dump(mode="json"), "next": None}


def test_a_repeated_start_is_one_run_and_a_later_put_cannot_change_its_file(api):
    upload = api.post("/uploads", name="a.txt", size=5).json()
    early = api.post("/runs", workflow="shout", input={"files": [upload["file"]]})
    assert (early.status_code, early.json()["message"]) == (404, "there is no file 'a.txt'")
    assert fetch(upload["url"], "PUT", data=b"too long").status_code == 403
    fetch(upload["url"], "PUT", data=b"first")
    for _ in range(2):
        api.start("shout", {"files": [upload["file"]]}, id="once")
    assert fetch(upload["url"], "PUT", data=b"other").status_code == 404

    assert api.wait("once")["output"]["text"] == "FIRST"
    assert api.post("/runs", workflow="echo", input={"value": 1}, id="once").status_code == 409
    assert len(api.get("/runs").json()["runs"]) == 1


def test_an_uploads_address_ends_when_its_tenant_is_erased(app, api):
    unused, used = (api.post("/uploads", name="a.txt").json() for _ in range(2))
    assert fetch(used["url"], "PUT", data=b"early").status_code == 200
    app.client.erase()
    assert [fetch(u["url"], "PUT", data=b"late").status_code for u in (unused, used)] == [404, 404]
    assert api.post("/runs", workflow="shout", input={"files": [used["file"]]}).status_code == 404


@pytest.mark.parametrize("data", [b"", b"twice"])
def test_an_upload_may_be_empty_and_named_twice(api, data):
    file = api.upload("a.txt", data)
    run = api.wait(api.start("echo", {"value": [file, file]}))
    assert (
        run["status"] == "complete" and json.dumps(run["output"]).count(f'"size": {len(data)}') == 2
    )


def test_only_deployed_workflows_start_and_a_broken_one_stops_no_other(app, api):
    for name in (str(app.project / "workflows" / "echo.yaml"), "../echo", "ecko"):
        refused = api.post("/runs", workflow=name)
        assert refused.status_code == 404
    assert refused.json()["fix"] == "did you mean 'echo'?"
    assert api.post("/runs", workflow={"steps": []}).status_code == 400
    broken = api.post("/runs", workflow="broken")
    assert (broken.status_code, "broken.yaml:2" in broken.json()["message"]) == (400, True)


def test_runs_steps_and_events_come_in_pages(app, api):
    failed = api.run("echo", {"value": "fail"})["id"]
    ids = [api.run("each", {"values": [1, 2, 3], "times": 1})["id"], api.start("loan")]
    assert [[run["id"] for run in page] for page in api.pages("/runs", "runs", limit=2)] == [
        ids[::-1],
        [failed],
    ]
    assert [run["id"] for run in api.get("/runs", status="failed").json()["runs"]] == [failed]
    steps = api.pages(f"/runs/{ids[0]}", "steps", limit=2)
    assert [[step["id"] for step in page] for page in steps] == [
        ["each", "each/0"],
        ["each/1", "each/2"],
    ]
    events = list(api.pages(f"/runs/{ids[0]}/events", "events", limit=4))
    assert len(events[0]) == 4
    assert [event for page in events for event in page] == app.client.events(ids[0])


def test_a_large_output_is_a_link_and_large_steps_shorten_their_page(api):
    run = api.run("each", {"values": list("äöüéèà"), "times": 120_000})
    assert run["output"] is None
    assert fetch(run["output_url"]).json() == [letter * 120_000 for letter in "äöüéèà"]
    first, second = api.pages(f"/runs/{run['id']}", "steps")
    assert [bool(step["output_url"]) for step in first] == [True, False, False, False, False]
    assert [step["output"] for step in second] == ["è" * 120_000, "à" * 120_000]


def test_a_resume_may_raise_the_budget_up_to_the_ceiling(app, api):
    path = f"/runs/{api.run('echo', {'value': 'fail'}, id='r')['id']}/resume"
    for body in (
        {"budget": {"usd": 8.01}},
        {"budget": {"usd": 1e300}},
        {"budget": {"tokens": 10**30}},
    ):
        refused = api.post(path, **body)
        assert (refused.status_code, "ceiling" in refused.json()["message"]) == (403, True)
    assert api.post("/runs", workflow="loan", budget={"usd": 99}).status_code == 400
    app.store.put("mended", True)
    assert api.post(path, budget={"usd": 8}).status_code == 202
    run = api.wait("r")
    assert (run["status"], run["budget"]["usd"]) == ("complete", 8)


def test_a_cancel_and_a_resume_need_no_body(api):
    run_id = api.run("loan")["id"]
    assert api.send("POST", f"/runs/{run_id}/cancel").json()["status"] == "cancelled"
    assert api.send("POST", f"/runs/{run_id}/resume").status_code == 202
    assert api.wait(run_id)["status"] == "waiting"


def test_a_bad_request_is_refused_with_its_cause(api):
    start = '{"workflow": "echo", "input": %s}'
    for body, status, cause in [
        ("", 400, "body.workflow: Field required"),
        ("[]", 400, "not a JSON object"),
        ('{"workflow": ', 400, "not valid JSON"),
        (b'{"workflow": "\xff"}', 400, "not valid JSON"),
        (start % "NaN", 400, "not JSON compliant"),
        (start % "1e999", 400, "not JSON compliant"),
        (start % ("9" * 5000), 400, "not valid JSON"),
        (start % ("[" * 60 + "]" * 60), 400, "nests over 50"),
        (start % ("[" * 100_000), 400, "nests over 50"),
        (start % f'"{"x" * 4_000_000}"', 413, "over 4 MB"),
        (start % "{}", 400, "'value' is a required property"),
        (start % '{"value": {"$upload": "../x", "name": "a"}}', 400, "malformed"),
        ('{"workflow": "loan", "id": "a#b"}', 400, "body.id"),
    ]:
        refused = api.send("POST", "/runs", data=body, headers=JSON)
        assert (refused.status_code, cause in refused.json()["message"]) == (status, True), cause
    assert api.get("/runs", limit=0).json()["place"] == "query.limit"
    assert api.send("DELETE", "/runs").status_code == 405
    assert api.get("/runs").json() == {"runs": [], "next": None}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it_is_read_the_same(api, encoding):
    body = '{"workflow": "echo",\r\n"input": {"value": "Grüße"}}'.encode(encoding)
    started = api.send("POST", "/runs", data=body, headers={"Content-Type": "text/plain"})
    assert api.wait(started.json()["id"])["output"] == "Grüße"


def test_a_response_too_large_for_lambda_is_a_redirect(api):
    run = api.run("long-question", {"text": "x" * 2_000_000})
    assert run["steps"][0]["question"]["prompt"] == "x" * 2_000_000
    assert api.send("GET", f"/runs/{run['id']}", allow_redirects=False).status_code == 303


def test_an_answer_without_a_verdict_is_refused(app, api):
    run_id = api.run("loan")["id"]
    approver = Api.of(app.tenant, "boss", ["finance"], may_approve=True)
    refused = approver.post(f"/runs/{run_id}/approvals", step="ask", comment="No, do not pay")
    assert (refused.status_code, api.get(f"/runs/{run_id}").json()["status"]) == (400, "waiting")
    assert "approved" in refused.json()["message"]
