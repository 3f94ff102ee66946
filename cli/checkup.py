"""What in an AWS account would stop a run, found with the caller's own credentials."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from emaos.providers import embedder
from emaos.spec.models import ALIASES, GEOGRAPHIES
from emaos.spec.settings import Settings

BOOTSTRAP_VERSION = "/cdk-bootstrap/hnb659fds/version"
ENOUGH_CONCURRENCY = 100
BUILDS = "Concurrently running builds for Linux/Small environment"
_CONFIG = Config(connect_timeout=5, read_timeout=120, retries={"total_max_attempts": 2})

# By what Bedrock's refusal says, the most telling first.
_MODEL_FIXES = {
    "use case": "submit Anthropic's use-case form once, in the Bedrock console's model catalog",
    "marketplace|payment": "have an administrator with aws-marketplace:Subscribe call it once, "
    "as this command does; the account needs a valid payment method",
    "retention": "choose another model in emaos.yaml, or let AWS keep prompts (data retention)",
    "throttling": "ask for more of its tokens a minute and a day, in Service Quotas",
    "accessdenied": "allow bedrock:InvokeModel for yourself; for a global. model, your "
    "organization's policies must allow it in every Region",
    "": "check that this Region has the model, or name another under 'models:' in emaos.yaml",
}


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "problem"]
    text: str
    fix: str = ""


Findings = Iterator[Finding]


class Checkup:
    def __init__(self, session: Any, settings: Settings) -> None:
        self._session, self._settings = session, settings
        self._region = session.region_name

    def findings(self, *, is_deployed: bool) -> Findings:
        models = {self._settings.resolve(name).id for name in {*ALIASES, *self._settings.models}}
        checks: dict[str, Callable[[], Findings]] = {
            **({} if is_deployed else {"the CDK's bootstrap": self._bootstrap}),
            **{model: partial(self._model, model, self._converse) for model in sorted(models)},
            "the embedding model": self._embedding_model,
            "Bedrock's quotas": partial(self._model_quotas, sorted(models)),
            "Lambda's quota": self._concurrency,
            "CodeBuild's quota": self._builds,
        }
        for subject, check in checks.items():
            try:
                yield from check()
            except (BotoCoreError, ClientError) as error:
                yield Finding("warning", f"cannot check {subject}: {error}")

    def _client(self, service: str) -> Any:
        return self._session.client(service, config=_CONFIG)

    def _bootstrap(self) -> Findings:
        ssm = self._client("ssm")
        try:
            ssm.get_parameter(Name=BOOTSTRAP_VERSION)
        except ssm.exceptions.ParameterNotFound:
            fix = "run `npx aws-cdk bootstrap` once"
            yield Finding("problem", f"the CDK is not bootstrapped in {self._region}", fix)
        else:
            yield Finding("ok", "the CDK is bootstrapped")

    def _model(self, model: str, call: Callable[[str], object]) -> Findings:
        """Only a call shows everything that can stand in a call's way."""
        try:
            call(model)
        except (BotoCoreError, ClientError) as error:
            fix = next(f for sign, f in _MODEL_FIXES.items() if re.search(sign, str(error), re.I))
            yield Finding("problem", f"{model} does not answer: {error}", fix)
        else:
            yield Finding("ok", f"{model} answers")

    @cached_property
    def _bedrock(self) -> Any:
        return self._client("bedrock-runtime")

    def _converse(self, model: str) -> None:
        hello = [{"role": "user", "content": [{"text": "Say OK."}]}]
        self._bedrock.converse(modelId=model, messages=hello, inferenceConfig={"maxTokens": 16})

    def _embedding_model(self) -> Findings:
        def embed(model: str) -> None:
            self._bedrock.invoke_model(modelId=model, body=json.dumps({"inputText": "OK"}))

        for found in self._model(embedder.chosen(self._settings, deployed=True).id, embed):
            only_memory = Finding("warning", f"{found.text} (only memory needs it)", found.fix)
            yield found if found.verdict == "ok" else only_memory

    def _quotas(self, service: str) -> dict[str, float]:
        pages = self._client("service-quotas").get_paginator("list_service_quotas")
        found = pages.paginate(ServiceCode=service, PaginationConfig={"PageSize": 100})
        return {quota["QuotaName"]: quota["Value"] for page in found for quota in page["Quotas"]}

    def _model_quotas(self, models: list[str]) -> Findings:
        quotas = self._quotas("bedrock")
        for model in models:
            own = {name: value for name, value in quotas.items() if _limits(name, model)}
            if not own:
                yield Finding("warning", f"Service Quotas lists nothing for {model}")
            for name, value in own.items():
                yield _quota(name, value, 1, "Amazon Bedrock")

    def _concurrency(self) -> Findings:
        limits = self._client("lambda").get_account_settings()["AccountLimit"]
        free = limits["UnreservedConcurrentExecutions"]
        yield _quota("Concurrent executions (unreserved)", free, ENOUGH_CONCURRENCY, "AWS Lambda")

    def _builds(self) -> Findings:
        if (builds := self._quotas("codebuild").get(BUILDS)) is not None:
            found = _quota(BUILDS, builds, 1, "AWS CodeBuild")
            only_sandbox = Finding(
                "warning", f"{found.text} (only the sandbox needs it)", found.fix
            )
            yield found if builds else only_sandbox


def _quota(name: str, value: float, enough: int, service: str) -> Finding:
    text = f"{name}: {value:,.0f}"
    if value >= enough:
        return Finding("ok", text)
    fix = f"ask for more in Service Quotas, under {service}"
    return Finding("warning" if value else "problem", text, fix)


def _limits(quota: str, model: str) -> bool:
    """Quotas go by a model's title: `… tokens per minute for Anthropic Claude Haiku 5.5`."""
    route, _, title = quota.lower().partition(" model inference ")
    prefix, _, rest = model.partition(".")
    routes = {"global": "global cross-region", **dict.fromkeys(GEOGRAPHIES, "cross-region")}
    is_same_model = _words(title.partition(" for ")[2]) == _words(
        rest if prefix in routes else model
    )
    return route == routes.get(prefix, "on-demand") and is_same_model


def _words(name: str) -> list[str]:
    """Less the date and the version that end some ids and titles."""
    return re.findall(r"[a-z]+|\d+", re.sub(r"(-\d{8})?[- ]v\d+(:\d+)?$", "", name))
