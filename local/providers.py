"""Tells the functions where their model is, after checking that it is there."""

import json
import os
from urllib.parse import urlsplit

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from emaos.base.errors import UserError

from . import web

BEDROCK_URL = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
BEDROCK_CREDENTIALS = "EMAOS_BEDROCK_CREDENTIALS"
MODEL_URL = "EMAOS_MODEL_URL"
OPENAI_KEY = "OPENAI_API_KEY"


def switch(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """The new variables, with those that runs in flight on the other kind of provider still need.

    An address is replaced together with its credentials, which so never reach another server.
    """
    kept = (MODEL_URL, OPENAI_KEY) if BEDROCK_URL in now else (BEDROCK_URL, BEDROCK_CREDENTIALS)
    return {name: before[name] for name in kept if name in before} | now


def bedrock() -> dict[str, str]:
    if url := os.environ.get(BEDROCK_URL):
        return {BEDROCK_URL: url}
    fix = "log in to AWS (`aws login`, or set AWS_PROFILE), or use EMAOS_PROVIDER=local"
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        if not (found := session.get_credentials()):
            raise UserError("Bedrock needs AWS credentials, and there are none", fix=fix)
        keys = found.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise UserError(f"cannot get AWS credentials for Bedrock: {error}", fix=fix) from error
    region = session.region_name or "us-east-1"
    credentials = {
        "aws_access_key_id": keys.access_key,
        "aws_secret_access_key": keys.secret_key,
        "aws_session_token": keys.token,
        "region_name": region,
    }
    return {
        BEDROCK_URL: f"https://bedrock-runtime.{region}.amazonaws.com",
        BEDROCK_CREDENTIALS: json.dumps(credentials),
    }


def ollama(model: str) -> dict[str, str]:
    url = os.environ.get(MODEL_URL) or _ollama_url(os.environ.get("OLLAMA_HOST") or web.LOOPBACK)
    status = web.status(f"{url}/api/show", {"model": model})
    if status is None:
        raise UserError(
            f"no Ollama answers at {url}",
            fix="run `ollama serve`, correct OLLAMA_HOST, or use EMAOS_PROVIDER=local",
        )
    if model and status == 404:
        raise UserError(
            f"the Ollama at {url} has no model '{model}'",
            fix="pull it with `ollama pull`, or set EMAOS_MODEL to a name from `ollama list`",
        )
    return {MODEL_URL: url}


def openai() -> dict[str, str]:
    url = os.environ.get(MODEL_URL) or os.environ.get("OPENAI_BASE_URL")
    if not url:
        raise UserError(
            "the provider 'openai' needs the address of a server",
            fix="set OPENAI_BASE_URL, such as https://api.openai.com/v1",
        )
    token = os.environ.get(OPENAI_KEY) or "none"  # local servers want none, but the client does
    status = web.status(f"{url.rstrip('/')}/models", headers={"Authorization": f"Bearer {token}"})
    if status is None:
        raise UserError(f"no server answers at {url}", fix="start it, or correct OPENAI_BASE_URL")
    if status == 401:
        raise UserError(f"the server at {url} refuses the key", fix=f"set or correct {OPENAI_KEY}")
    return {MODEL_URL: url, OPENAI_KEY: token}


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST may leave out the scheme and the port."""
    if "://" in host:
        return host.rstrip("/")
    has_port = urlsplit(f"//{host}").netloc.rpartition(":")[2].isdigit()
    return f"http://{host}" if has_port else f"http://{host}:11434"
