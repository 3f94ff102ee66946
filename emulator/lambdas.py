"""Runs Python functions in forked workers, with the setup that the CLI last wrote."""

import hashlib
import io
import json
import os
import re
import threading
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

from ministack.core.lambda_runtime import execution_credentials
from ministack.services import eventbridge, lambda_svc

from .patching import around, replace
from .pool import Launch, Pool, Zygote

CALL_MODELS = ("critic", "executor", "memory", "planner")

# Imported only when first needed, and too slow for each worker to import for itself.
LANGCHAIN = ["langchain_core.tracers.context", "langchain_core.tracers.stdout"]
PROVIDER_MODULES = {
    "bedrock": [*LANGCHAIN, "emaos.providers.bedrock"],
    "local": [*LANGCHAIN, "emaos.providers.compatible", "langchain_ollama"],
    "ollama": [*LANGCHAIN, "emaos.providers.compatible", "langchain_ollama"],
    "openai": [*LANGCHAIN, "emaos.providers.compatible", "langchain_openai", "openai.resources"],
}

# How many invocations of a function run at once; the rest queue. Model calls and tools mostly
# wait, while the other functions compute, and more of those would only take turns.
WIDTHS = {**dict.fromkeys(CALL_MODELS, 128), "tools": 64}
DEFAULT_WIDTH = 8


class Functions:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._pools: dict[str, Pool] = {}
        self._zygotes = {True: Zygote(home), False: Zygote(home)}
        self._code: dict[bytes, Path] = {}
        self._setup: dict[str, Any] = {}
        self._stamp: object = None

    def invoke(self, function: dict[str, Any], event: Any, request_id: str) -> dict[str, Any]:
        config = function["config"]
        invocation = {
            "event": event,
            "request_id": request_id,
            "arn": config["FunctionArn"],
            "timeout": config["Timeout"],
            "trace": lambda_svc._xray_trace_id_for_invocation(config),
        }
        return self._pool(config).invoke(lambda: self._launch(function), invocation)

    def tend(self) -> None:
        """Keeps one current worker ready for each function, and lets the other idle ones go."""
        with self._lock:
            library = self._current_setup()["library"]
        for zygote in self._zygotes.values():
            zygote.prepare(library)
        for function in list(lambda_svc._functions.all_values()):
            if _is_python(function):
                self._pool(function["config"]).tend(self._launch(function))

    def _pool(self, config: dict[str, Any]) -> Pool:
        with self._lock:
            if (arn := config["FunctionArn"]) not in self._pools:
                role = _role(config)
                zygote = self._zygotes[role in CALL_MODELS]
                self._pools[arn] = Pool(zygote, WIDTHS.get(role, DEFAULT_WIDTH))
            return self._pools[arn]

    def _launch(self, function: dict[str, Any]) -> Launch:
        config = function["config"]
        with self._lock:
            setup, code = self._current_setup(), str(self._unpacked(function["code_zip"]))
        region = config["FunctionArn"].split(":")[3]
        role = _role(config)
        calls_models = role in CALL_MODELS
        environment = {
            **config.get("Environment", {}).get("Variables", {}),
            **setup["environment"],
            **(setup["model_environment"] if calls_models else {}),
            **execution_credentials(config),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{os.environ['GATEWAY_PORT']}",
            "AWS_REGION": region,
            "AWS_DEFAULT_REGION": region,
            "AWS_LAMBDA_FUNCTION_NAME": config["FunctionName"],
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(config["MemorySize"]),
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "LAMBDA_TASK_ROOT": code,
        }
        packages = [] if calls_models else setup["packages"]
        modules = PROVIDER_MODULES.get(setup["provider"], []) if calls_models else []
        modules = _builtin_tools(setup["library"]) if role == "tools" else modules
        return Launch(setup["library"], modules, [code, *packages], config["Handler"], environment)

    def _current_setup(self) -> dict[str, Any]:
        file = self._home / "setup.json"
        status = file.stat()
        if (stamp := (status.st_ino, status.st_mtime_ns)) != self._stamp:
            self._setup, self._stamp = json.loads(file.read_bytes()), stamp
        return self._setup

    def _unpacked(self, archive: bytes) -> Path:
        if archive not in self._code:
            folder = self._home / "tmp" / hashlib.sha256(archive).hexdigest()[:16]
            zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
            self._code[archive] = folder
        return self._code[archive]


def install(home: Path) -> Functions:
    functions = Functions(home)
    replace(lambda_svc, "_ACCOUNT_CONCURRENCY_CAP", 0)  # the pools queue instead of throttling

    @around(lambda_svc, "_execute_function_warm")
    def _(original: Any, function: dict[str, Any], event: Any, request_id: str) -> Any:
        return (functions.invoke if _is_python(function) else original)(function, event, request_id)

    @around(eventbridge, "_dispatch_to_lambda")
    def _(_original: Any, arn: str, payload: str) -> None:
        """A rule's invocation that fails is tried twice more, as on AWS."""
        function, config, _name = lambda_svc._get_func_record_for_ref(arn)
        if function:
            record = lambda_svc._execution_record_for_config(function, config)
            lambda_svc.invoke_async_with_retry(record, json.loads(payload))

    return functions


@cache
def _builtin_tools(library: str) -> list[str]:
    files = Path(library).glob("emaos_workflows/*/tools.py")
    return ["emaos.spec.yaml_file", *(f"emaos_workflows.{f.parent.name}.tools" for f in files)]


def _is_python(function: dict[str, Any]) -> bool:
    return bool(function.get("code_zip")) and function["config"]["Runtime"].startswith("python")


def _role(config: dict[str, Any]) -> str:
    """The function's folder under functions/. CloudFormation names it after its construct."""
    named = re.search(r"Functions([A-Z][a-z]+)|-(memory)$", config["FunctionName"])
    return (named[1] or named[2]).lower() if named else ""
