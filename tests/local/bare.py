"""The emulator with no stack on it, for tables and functions of the tests' own."""

import io
import json
import time
import zipfile
from uuid import uuid4

import psutil
from botocore.config import Config

from emaos_local import launcher
from emaos_local.servers import listen
from emaos_local.setup import Setup, library

HANDLER = """
import os, subprocess, time

def handler(event, context):
    if "detail" in event:
        open(f"{event['detail']['folder']}/{os.getpid()}", "w").close()
    if "exit" in event or "detail" in event:
        os._exit(1)
    if "raise" in event:
        raise KeyError("no")
    if "meet" in event:
        folder, count = event["meet"]
        open(f"{folder}/{os.getpid()}", "w").close()
        while len(os.listdir(folder)) < count:
            time.sleep(0.1)
    child = subprocess.Popen(["sleep", "60"]).pid if "spawn" in event else None
    time.sleep(event.get("sleep", 0))
    return {"pid": os.getpid(), "child": child, "env": dict(os.environ)}
"""


class Bare:
    def __init__(self, home):
        self.home, self.session = home, launcher.session()
        self.setup = Setup(library=library())
        self.setup.write(home)
        self.start()

    def start(self):
        with listen(0) as listener:
            self.server = launcher.Emulator.installed(enforce_iam=False).start(self.home, listener)
        launcher.wait_for(self.server, self.home)

    def client(self, service):
        config = Config(max_pool_connections=120, retries={"total_max_attempts": 1})
        return self.session.client(service, endpoint_url=self.server.url, config=config)

    def table(self, name=None):
        tables = self.session.resource("dynamodb", endpoint_url=self.server.url)
        if name:
            return tables.Table(name)
        types = {"pk": "S", "sk": "S", "group": "S", "rank": "N"}

        def keys(partition, sort):
            return [
                {"AttributeName": partition, "KeyType": "HASH"},
                {"AttributeName": sort, "KeyType": "RANGE"},
            ]

        return tables.create_table(
            TableName=uuid4().hex,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[
                {"AttributeName": n, "AttributeType": t} for n, t in types.items()
            ],
            KeySchema=keys("pk", "sk"),
            GlobalSecondaryIndexes=[
                {
                    "IndexName": "ranked",
                    "KeySchema": keys("group", "rank"),
                    "Projection": {"ProjectionType": "ALL"},
                }
            ],
        )

    def function(self, role="conductor", timeout=30):
        code, client = io.BytesIO(), self.client("lambda")
        name = f"Functions{role.title()}-{uuid4().hex}"
        with zipfile.ZipFile(code, "w") as archive:
            archive.writestr("handler.py", HANDLER)
        self.last_function = client.create_function(
            FunctionName=name,
            Runtime="python3.13",
            Role="arn:aws:iam::000000000000:role/any",
            Handler="handler.handler",
            Code={"ZipFile": code.getvalue()},
            Timeout=timeout,
        )
        return lambda event: json.load(
            client.invoke(FunctionName=name, Payload=json.dumps(event))["Payload"]
        )


def ends(pid):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        try:
            process = psutil.Process(pid)  # Its sockets close with the last of its threads.
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


def all_pages(table, **query):
    page = table.query(**query)
    yield from page["Items"]
    if "LastEvaluatedKey" in page:
        yield from all_pages(table, **{**query, "ExclusiveStartKey": page["LastEvaluatedKey"]})
