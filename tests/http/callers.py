"""Users of the API and of the bucket."""

import json

import requests

from emaos.entry.inbox.outbox import head
from emaos.service.logins import Login
from emaos_cli.logins import Logins
from emaos_local import stack
from tests.support.harness import until


class Api:
    def __init__(self, token=None):
        self.url, self.token, self.session = stack.status()["api_url"], token, requests.Session()
        self.session.trust_env = False
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    @classmethod
    def of(cls, tenant, name="starter", groups=(), may_approve=False):
        return cls(Logins(stack.connect()).token(Login(name, tenant, groups, may_approve)))

    def send(self, method, path, **options):
        return self.session.request(method, self.url + path, timeout=60, **options)

    def get(self, path, **query):
        return self.send("GET", path, params=query)

    def post(self, path, **body):
        return self.send("POST", path, json=body)

    def start(self, workflow, input=None, **more):
        started = self.post("/runs", workflow=workflow, input=input, **more)
        assert started.status_code == 202, started.text
        return started.json()["id"]

    def wait(self, run_id):
        until(lambda: self.get(f"/runs/{run_id}", limit=1).json()["status"] != "running")
        return self.get(f"/runs/{run_id}").json()

    def run(self, workflow, input=None, **more):
        return self.wait(self.start(workflow, input, **more))

    def upload(self, name, data):
        upload = self.post("/uploads", name=name).json()
        fetch(upload["url"], "PUT", data=data).raise_for_status()
        return upload["file"]

    def pages(self, path, key, **query):
        after = None
        while True:
            page = self.get(path, after=after, **query).json()
            yield page[key]
            if not (after := page["next"]):
                return


def fetch(url, method="GET", **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=60, **options)


class Bucket:
    def __init__(self, tenant):
        self.deployment, self.tenant = stack.connect(), tenant
        self.s3, self.name = self.deployment.client("s3"), self.deployment.resources.bucket

    def drop(self, path, content):
        body = json.dumps(content) if isinstance(content, dict) else content
        self.s3.put_object(Bucket=self.name, Key=f"inbox/{self.tenant}/{path}", Body=body)

    def look(self, key):
        if head(self.deployment, Key=key):
            return json.load(self.s3.get_object(Bucket=self.name, Key=key)["Body"])
        return None

    def result(self, path, wanted=lambda result: True):
        key = f"outbox/{self.tenant}/{path}.json"
        return until(lambda: (found := self.look(key)) and wanted(found) and found)
