"""The adapter against the pinned ministack, with tables and functions of the tests' own."""

import io
import json
import os
import random
import signal
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psutil
import pytest
from boto3.dynamodb.conditions import Key
from botocore.config import Config
from botocore.exceptions import ClientError

from emaos_local import launcher, web
from emaos_local.home import Home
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
    """The emulator with no stack on it."""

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


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMAOS_HOME", str(tmp_path_factory.mktemp("bare")))
        emulator = Bare(Home())
    yield emulator
    emulator.server.stop()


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


def test_queries_agree_with_sorting_and_filtering_while_items_change(bare):
    chance, table, items = random.Random(1), bare.table(), {}
    operators = {
        "eq": lambda value, a, b: value == a,
        "lt": lambda value, a, b: value < a,
        "lte": lambda value, a, b: value <= a,
        "gt": lambda value, a, b: value > a,
        "gte": lambda value, a, b: value >= a,
        "between": lambda value, a, b: a <= value <= b,
        "begins_with": lambda value, a, b: value.startswith(a),
    }

    def word():
        return "".join(chance.choices("ab#é😀", k=chance.randint(1, 3)))

    for _ in range(6):
        with table.batch_writer(["pk", "sk"]) as batch:
            for sort in (word() for _ in range(40)):
                items[sort] = {"pk": "p", "sk": sort, "group": chance.choice("gh")}
                items[sort]["rank"] = chance.randint(-3, 12)
                batch.put_item(items[sort])
            for sort in chance.sample(sorted(items), 5):
                batch.delete_item({"pk": "p", "sk": items.pop(sort)["sk"]})
        for name, holds in operators.items():
            indexed = name != "begins_with" and chance.random() < 0.5
            field, partition = ("rank", ("group", "g")) if indexed else ("sk", ("pk", "p"))
            low, high = sorted(chance.randint(-3, 12) if indexed else word() for _ in "ab")
            condition = getattr(Key(field), name)(*[low, high][: 1 + (name == "between")])
            forward = chance.random() < 0.5
            found = all_pages(
                table,
                KeyConditionExpression=Key(partition[0]).eq(partition[1]) & condition,
                ScanIndexForward=forward,
                Limit=chance.randint(5, 30),
                **({"IndexName": "ranked"} if indexed else {}),
            )
            wanted = [
                i for i in items.values() if partition in i.items() and holds(i[field], low, high)
            ]
            wanted.sort(key=lambda item: (item[field], item["sk"]), reverse=not forward)
            assert list(found) == wanted, (name, field, low, high)


def test_a_page_still_ends_at_a_megabyte(bare):
    table = bare.table()
    for index in range(30):
        table.put_item(Item={"pk": "p", "sk": f"{index:02}", "text": "x" * 100_000})
    query = {"KeyConditionExpression": Key("pk").eq("p")}
    assert table.query(**query)["Count"] == 10
    assert len(list(all_pages(table, **query))) == 30


def test_racing_transactions_never_pass_their_condition(bare):
    table, client = bare.table(), bare.client("dynamodb")
    table.put_item(Item={"pk": "cap", "sk": "cap", "tokens": 50})
    take = {
        "TableName": table.name,
        "Key": {"pk": {"S": "cap"}, "sk": {"S": "cap"}},
        "UpdateExpression": "SET tokens = tokens - :one",
        "ConditionExpression": "tokens >= :one",
        "ExpressionAttributeValues": {":one": {"N": "1"}},
    }

    def claim(index):
        put = {"TableName": table.name, "Item": {"pk": {"S": "claim"}, "sk": {"S": str(index)}}}
        try:
            return bool(client.transact_write_items(TransactItems=[{"Put": put}, {"Update": take}]))
        except ClientError:
            return False

    with ThreadPoolExecutor(20) as pool:
        assert sum(pool.map(claim, range(120))) == 50
    assert table.query(KeyConditionExpression=Key("pk").eq("claim"))["Count"] == 50


@pytest.mark.parametrize(
    ("event", "error"),
    [
        ({"raise": 1}, "KeyError"),
        ({"exit": 1}, "Runtime.ExitError"),
        ({"sleep": 9}, "Sandbox.Timedout"),
    ],
)
def test_a_failure_has_its_aws_name_and_the_next_call_works(bare, event, error):
    call = bare.function(timeout=1)
    assert call(event)["errorType"] == error
    assert "pid" in call({})


def test_a_worker_or_zygote_killed_while_idle_costs_no_call(bare):
    call = bare.function()
    worker = psutil.Process(call({})["pid"])
    for process in (worker.parent(), worker):
        process.kill()
        assert ends(process.pid)
    assert call({})["pid"] != worker.pid


def test_an_event_is_delivered_again_after_its_worker_dies(bare, tmp_path):
    bare.function()
    events = bare.client("events")
    events.put_rule(Name="all", EventPattern=json.dumps({"source": ["test"]}))
    events.put_targets(Rule="all", Targets=[{"Id": "a", "Arn": bare.last_function["FunctionArn"]}])
    detail = json.dumps({"folder": str(tmp_path)})
    events.put_events(Entries=[{"Source": "test", "DetailType": "any", "Detail": detail}])
    deadline = time.monotonic() + 20
    while len(list(tmp_path.iterdir())) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_invocations_past_the_width_queue(bare):
    with ThreadPoolExecutor(30) as pool:
        results = list(pool.map(bare.function(), [{"sleep": 0.1}] * 30))
    assert 1 < len({result["pid"] for result in results}) <= 9  # eight, and the one kept warm


def test_a_hundred_model_calls_can_be_in_flight(bare, tmp_path):
    with ThreadPoolExecutor(100) as pool:
        results = pool.map(bare.function("executor"), [{"meet": [str(tmp_path), 100]}] * 100)
        assert len({result["pid"] for result in results}) == 100


def test_a_rest_api_answers_at_its_local_address(bare):
    apis = bare.client("apigateway")
    api = apis.create_rest_api(name="any")["id"]
    root = {"restApiId": api, "resourceId": apis.get_resources(restApiId=api)["items"][0]["id"]}
    runs = apis.create_resource(restApiId=api, parentId=root["resourceId"], pathPart="runs")
    method = {"restApiId": api, "resourceId": runs["id"], "httpMethod": "GET"}
    apis.put_method(**method, authorizationType="NONE")
    apis.put_integration(**method, type="MOCK")
    apis.create_deployment(restApiId=api, stageName="v1")
    url = launcher.api_url(bare.server, f"https://{api}.execute-api.us-east-1.amazonaws.com/v1/")
    assert web.status(f"{url}/runs") == 200
    assert web.status(f"{url}/other") != 200


def test_a_new_setup_reaches_the_next_call_and_spares_the_one_in_flight(bare):
    executor, tools = bare.function("executor"), bare.function("tools")
    executor({})
    with ThreadPoolExecutor() as pool:
        in_flight = pool.submit(executor, {"sleep": 1.5})
        time.sleep(0.5)
        bare.setup.model_environment = {"SECRET": "new"}
        bare.setup.write(bare.home)
        assert executor({})["env"]["SECRET"] == "new"
        assert "SECRET" not in tools({})["env"]
        assert "SECRET" not in in_flight.result()["env"]
    assert ends(in_flight.result()["pid"])


def test_executions_share_parsed_expressions_and_not_their_values(bare):
    machines = bare.client("stepfunctions")
    output = "{% $map($states.input.items, function($n) { {'n': $n, 'none': null} })[n >= 0] %}"
    states = {"Only": {"Type": "Pass", "Output": output, "End": True}}
    arn = machines.create_state_machine(
        name="echo",
        roleArn="arn:aws:iam::000000000000:role/any",
        definition=json.dumps({"QueryLanguage": "JSONata", "StartAt": "Only", "States": states}),
    )["stateMachineArn"]

    def execute(number):
        given = json.dumps({"items": [number] * 30})
        started = machines.start_execution(stateMachineArn=arn, input=given)["executionArn"]
        while (seen := machines.describe_execution(executionArn=started))["status"] == "RUNNING":
            time.sleep(0.01)
        return json.loads(seen["output"])

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(execute, range(40))) == [
            [{"n": n, "none": None}] * 30 for n in range(40)
        ]


@pytest.mark.parametrize("headers", [{"Origin": "https://example.com"}, {"Host": "example.com"}])
def test_a_web_page_is_refused(bare, headers):
    assert web.status(f"{bare.server.url}/_ministack/health", headers=headers) == 403


def test_all_that_was_acknowledged_outlives_kill_9(bare):
    table, client, acknowledged = bare.table(), bare.client("dynamodb"), []
    table.put_item(Item={"pk": "gone", "sk": "gone"})
    table.delete_item(Key={"pk": "gone", "sk": "gone"})
    bare.client("s3").create_bucket(Bucket="kept")
    bare.client("s3").put_object(Bucket="kept", Key="a/é b", Body=b"object")
    bare.client("secretsmanager").create_secret(Name="kept", SecretString="secret")
    key = bare.client("kms").create_key(KeySpec="ECC_NIST_P256", KeyUsage="SIGN_VERIFY")
    signing = {
        "KeyId": key["KeyMetadata"]["KeyId"],
        "Message": b"m",
        "SigningAlgorithm": "ECDSA_SHA_256",
    }
    signature = bare.client("kms").sign(**signing)["Signature"]
    users = bare.client("cognito-idp").create_user_pool(PoolName="kept")["UserPool"]["Id"]
    bare.client("cognito-idp").admin_create_user(UserPoolId=users, Username="ada")
    orphans = bare.function()({"spawn": 1})

    def write_pairs(writer):
        for name in (f"{writer}-{index}" for index in range(10**6)):
            items = [{"pk": {"S": half}, "sk": {"S": name}} for half in ("left", "right")]
            client.transact_write_items(
                TransactItems=[{"Put": {"TableName": table.name, "Item": item}} for item in items]
            )
            acknowledged.append(name)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write_pairs, writer) for writer in range(4)]
        while len(acknowledged) < 100 and not any(writer.done() for writer in writers):
            time.sleep(0.01)
        os.kill(bare.server.pid, signal.SIGKILL)
    assert ends(orphans["pid"]) and ends(orphans["child"])
    bare.server.stop()
    bare.start()

    table = bare.table(table.name)
    left, right, gone = (
        {item["sk"] for item in all_pages(table, KeyConditionExpression=Key("pk").eq(partition))}
        for partition in ("left", "right", "gone")
    )
    assert len(acknowledged) >= 100 and left == right >= set(acknowledged) and not gone
    assert bare.client("s3").get_object(Bucket="kept", Key="a/é b")["Body"].read() == b"object"
    assert (
        bare.client("secretsmanager").get_secret_value(SecretId="kept")["SecretString"] == "secret"
    )
    assert bare.client("kms").verify(**signing, Signature=signature)["SignatureValid"]
    assert bare.client("cognito-idp").admin_get_user(UserPoolId=users, Username="ada")["Enabled"]


def test_an_uploads_queued_event_outlives_kill_9(bare):
    s3, events, sqs = map(bare.client, ("s3", "events", "sqs"))
    queue = {"QueueUrl": sqs.create_queue(QueueName="inbox")["QueueUrl"]}
    s3.create_bucket(Bucket="inbox")
    s3.put_bucket_notification_configuration(
        Bucket="inbox", NotificationConfiguration={"EventBridgeConfiguration": {}}
    )
    events.put_rule(Name="uploads", EventPattern=json.dumps({"source": ["aws.s3"]}))
    target = {"Id": "a", "Arn": "arn:aws:sqs:us-east-1:000000000000:inbox"}
    events.put_targets(Rule="uploads", Targets=[target])
    s3.put_object(Bucket="inbox", Key="handled")
    launcher.checkpoint(bare.server)
    [handled] = sqs.receive_message(**queue)["Messages"]
    sqs.delete_message(**queue, ReceiptHandle=handled["ReceiptHandle"])
    s3.put_object(Bucket="inbox", Key="in-hand")
    assert sqs.receive_message(**queue, VisibilityTimeout=600)["Messages"]
    s3.put_object(Bucket="inbox", Key="waiting")

    bare.server.stop()
    bare.start()
    messages = bare.client("sqs").receive_message(**queue, MaxNumberOfMessages=10)["Messages"]
    keys = [json.loads(message["Body"])["detail"]["object"]["key"] for message in messages]
    assert sorted(keys) == ["in-hand", "waiting"]
