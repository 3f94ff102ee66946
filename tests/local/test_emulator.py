"""The adapter against the pinned ministack."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from boto3.dynamodb.conditions import Key
from botocore.exceptions import ClientError

from emaos_local import launcher, web
from tests.local.bare import all_pages, ends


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
