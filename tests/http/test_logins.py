"""Who may do what."""

import base64
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import jwt
import pytest
from botocore.exceptions import ClientError

from emaos.base.errors import Forbidden
from emaos.service.logins import Login
from emaos.toolhost import issuer
from emaos_cli.logins import Logins
from tests.http.callers import Api, fetch
from tests.support.harness import use


def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    return {(method.upper(), path) for path, methods in paths.items() for method in methods}


def test_no_route_answers_without_a_valid_login(app, api):
    header, payload, signature = api.token.split(".")
    claims = {**jwt.decode(api.token, options={"verify_signature": False}), "username": "boss"}
    edited = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    assert len(routes(api)) >= 13
    for token in (None, "nonsense", f"{header}.{edited}.{signature}", f"{header}.{payload}."):
        stranger = Api(token)
        for method, path in routes(api):
            assert stranger.send(method, re.sub("{.*?}", "x", path)).status_code == 401, path


def test_no_route_gives_another_tenant_anything(app, api):
    upload = api.upload("private.txt", b"private")
    stored = api.run("shout", {"files": [upload]})["output"]["copy"]
    run = api.run("loan", id="mine")
    other = Api.of(f"{app.tenant}-other", groups=["finance"], may_approve=True)
    other.session.headers["X-Tenant"] = app.tenant
    tried = set()

    def attempt(method, route, id="mine", **options):
        tried.add((method, route))
        return other.send(method, route.format(id=id, sha256=stored["$file"]), **options)

    for method, route, body in [
        ("GET", "/runs/{id}", None),
        ("GET", "/runs/{id}/events", None),
        ("GET", "/files/{sha256}", None),
        ("POST", "/runs/{id}/cancel", None),
        ("POST", "/runs/{id}/resume", None),
        ("POST", "/runs/{id}/approvals", {"step": "ask", "approved": True}),
        ("POST", "/runs", {"workflow": "shout", "input": {"files": [upload]}}),
        ("POST", "/runs", {"workflow": "echo", "input": {"value": {"deep": [stored]}}}),
    ]:
        assert attempt(method, route, json=body).status_code == 404, route
    assert attempt("GET", "/runs", params={"tenant": app.tenant}).json()["runs"] == []
    assert attempt("GET", "/runs", params={"after": "mine"}).status_code == 404
    assert other.post("/runs", workflow="loan", tenant=app.tenant).status_code == 400
    assert f"/uploads/{app.tenant}-other/" in attempt("POST", "/uploads").json()["url"]
    [fact] = api.post("/memory/entries", texts=["Our bank is Crédit Mutuel."]).json()["entries"]
    assert attempt("GET", "/memory/entries").json()["entries"] == []
    assert attempt("GET", "/memory/entries", params={"run_id": "mine"}).status_code == 404
    assert attempt("GET", "/memory/search", params={"query": fact["text"]}).json()["hits"] == []
    replacing = {"texts": ["We have no bank."], "replaces": fact["id"]}
    assert attempt("POST", "/memory/entries", json=replacing).status_code == 404
    assert attempt("DELETE", "/memory/entries/{id}", id=fact["id"]).status_code == 404
    assert api.get("/memory/entries").json()["entries"] == [fact]
    assert other.run("echo", {"value": 1}, id="mine")["output"] == 1

    assert tried == routes(api)
    assert api.get("/runs/mine").json() == run


def test_approving_takes_the_right_the_group_and_someone_else(app):
    starter = Api.of(app.tenant, "ann", ["finance"], may_approve=True)
    path = f"/runs/{starter.run('loan', id='r')['id']}/approvals"
    for caller, cause in [
        (starter, "a run that they started"),
        (Api.of(app.tenant, "bob", ["finance"]), "may not approve"),
        (Api.of(app.tenant, "cy", ["sales"], may_approve=True), "only the group 'finance'"),
    ]:
        refused = caller.post(path, step="ask", approved=True)
        assert (refused.status_code, cause in refused.json()["message"]) == (403, True)

    approver = Api(app.cli("token", "--approver", "--group", "finance").stdout.strip())
    for unclear in (
        {"aproved": False},
        {"approved": None},
        {"approved": "no"},
        {"approved": False, "approve": True},
        {"approved": True, "decision": "reject"},
        {"value": "seven"},
    ):
        assert approver.post(path, step="ask", **unclear).status_code == 400, unclear
    assert approver.post(path, step="ask", approved=True, question="older").status_code == 409
    assert approver.post(path, step="ask", approved=False).status_code == 200
    assert starter.wait("r")["error"]["code"] == "declined"
    starter.post("/runs/r/resume")
    starter.wait("r")
    approver.post(path, step="ask", approved=True, value=7, comment="Less.")
    answer = {"by": f"{app.tenant}/approver", "comment": "Less.", "value": 7}
    assert starter.wait("r")["output"] == answer
    assert approver.post(path, step="ask", approved=False).status_code == 409


def test_a_person_sets_a_password_and_nobody_signs_themselves_up(app):
    given = json.loads(app.cli("add-login", f"dee@{app.tenant}").stdout)
    cognito, client = app.service.deployment.client("cognito-idp"), {"ClientId": given["client_id"]}
    user, password = {"USERNAME": given["username"]}, "A-new-password-1"
    challenge = cognito.initiate_auth(
        **client,
        AuthFlow="USER_PASSWORD_AUTH",
        AuthParameters={**user, "PASSWORD": given["temporary_password"]},
    )
    signed_in = cognito.respond_to_auth_challenge(
        **client,
        ChallengeName="NEW_PASSWORD_REQUIRED",
        Session=challenge["Session"],
        ChallengeResponses={**user, "NEW_PASSWORD": password},
    )["AuthenticationResult"]
    assert Api(signed_in["AccessToken"]).run("echo", {"value": 1})["tenant"] == app.tenant
    assert Api(signed_in["IdToken"]).get("/runs").status_code == 401
    with pytest.raises(ClientError, match="NotAuthorized"):
        cognito.sign_up(**client, Username="stranger", Password=password)


def test_a_machine_gets_the_grants_it_was_given_and_no_more(app, api):
    logins = Logins(app.service.deployment)
    logins.add_machine(Login("other", "elsewhere"))
    given = logins.add_machine(Login("erp", app.tenant, ["finance"], may_approve=True))

    def sign_in(**form):
        form["grant_type"] = "client_credentials"
        secret = (given["client_id"], given["client_secret"])
        return fetch(given["token_url"], "POST", auth=secret, data=form).json()

    machine, run_id = Api(sign_in()["access_token"]), api.run("loan")["id"]
    machine.post(f"/runs/{run_id}/approvals", step="ask", approved=True, value=1)
    assert machine.wait(run_id)["output"]["by"] == f"client:{given['client_id']}"
    widened = sign_in(scope="emaos/call emaos-grants/tenant:elsewhere").get("access_token")
    assert Api(widened).get("/runs").status_code in (401, 403)


@pytest.mark.parametrize("groups", ["tenant:a,finance", "[tenant:a finance]"])
def test_groups_are_read_however_the_gateway_joins_them(groups):
    login = Login.from_claims({"username": "ann", "cognito:groups": groups})
    assert login == Login("ann", "a", ["finance"])


@pytest.mark.parametrize("groups", ["", "finance", "tenant:a,tenant:b"])
def test_a_login_without_exactly_one_tenant_is_refused(groups):
    with pytest.raises(Forbidden, match="tenants"):
        Login.from_claims({"username": "ann", "cognito:groups": groups})


@pytest.fixture
def downstream():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.tokens.append(self.headers["Authorization"].removeprefix("Bearer "))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tokens = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_tool_presents_a_fresh_token_for_the_starter_that_is_recorded_nowhere(
    app, api, downstream
):
    app.script(call=[use("call_out", url=f"http://127.0.0.1:{downstream.server_port}"), "Done."])
    run_id = api.run("call-out")["id"]
    with pytest.raises(Forbidden, match="is waiting"):
        issuer.issue(app.service.store(run_id))
    Api.of(app.tenant, "boss", may_approve=True).post(
        f"/runs/{run_id}/approvals", step="ask", approved=True
    )
    assert api.wait(run_id)["status"] == "complete"

    [token] = downstream.tokens
    [key] = jwt.PyJWKSet.from_dict(Api().get("/.well-known/jwks.json").json())
    claims = jwt.decode(token, key, algorithms=["ES256"], issuer="emaos:emaos")
    assert (claims["sub"], claims["tenant"]) == (f"{app.tenant}/starter", app.tenant)
    assert (claims["run_id"], claims["exp"] - claims["iat"]) == (run_id, 300)

    assert f"{app.tenant}/starter holds [secret]" in json.dumps(app.calls())
    sfn = app.service.deployment.client("stepfunctions")
    histories = [
        sfn.get_execution_history(executionArn=execution["executionArn"])
        for execution in app.executions(run_id)
    ]
    home = Path(os.environ["EMAOS_HOME"])
    kept = [file for folder in ("logs", "data") for file in (home / folder).rglob("*")]
    everything = [repr([histories, app.calls(), app.client.events(run_id)]).encode()]
    everything += [file.read_bytes() for file in kept if file.is_file()]
    for secret in (token, api.token):
        assert not any(secret.rpartition(".")[2].encode() in text for text in everything)
