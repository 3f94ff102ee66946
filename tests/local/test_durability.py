"""What the emulator acknowledges outlives it."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from boto3.dynamodb.conditions import Key

from emaos_local import launcher
from tests.local.bare import all_pages, ends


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


def test_an_unfinished_upload_outlives_kill_9_and_an_aborted_one_does_not(bare):
    s3, place = bare.client("s3"), {"Bucket": "parts", "Key": "a"}
    s3.create_bucket(Bucket="parts")
    kept, aborted = (s3.create_multipart_upload(**place)["UploadId"] for _ in range(2))
    tag = s3.upload_part(**place, UploadId=kept, PartNumber=1, Body=b"\xff part")["ETag"]
    s3.abort_multipart_upload(**place, UploadId=aborted)
    launcher.checkpoint(bare.server)

    bare.server.stop()
    bare.start()
    s3, parts = bare.client("s3"), {"Parts": [{"PartNumber": 1, "ETag": tag}]}
    assert [u["UploadId"] for u in s3.list_multipart_uploads(Bucket="parts")["Uploads"]] == [kept]
    s3.complete_multipart_upload(**place, UploadId=kept, MultipartUpload=parts)
    assert s3.get_object(**place)["Body"].read() == b"\xff part"
