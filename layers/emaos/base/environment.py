"""The environment variables that emaos reads."""

import os
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

TRACE_VARIABLE = "_X_AMZN_TRACE_ID"


class Environment(BaseModel):
    """A field such as `model_url` is the variable EMAOS_MODEL_URL, unless it names another."""

    model_config = ConfigDict(
        alias_generator=lambda name: f"EMAOS_{name.upper()}", validate_by_name=True
    )

    # The user sets these. docs/local.md says what each does.
    tenant: str = "default"
    stack: str | None = None
    home: str | None = None
    cache: str | None = None
    port: str = ""
    enforce_iam: str = ""
    provider: str = ""
    model: str | None = None
    model_url: str | None = None
    embedding_model: str | None = None
    ocr: str = "rapidocr"
    sandbox: str = "none"
    sandbox_pypi: str | None = None
    sandbox_npm: str | None = None
    xray_address: str | None = None
    openai_api_key: str = Field(default="none", alias="OPENAI_API_KEY")
    openai_base_url: str = Field(default="", alias="OPENAI_BASE_URL")

    # The stack sets these for its functions.
    resources: str = ""
    function: str = "handler"
    write_once: bool = False
    metrics: bool = False
    project_dir: Path = Path("/opt/python/emaos_project")
    deployed_dir: Path = Path("/opt/python")
    issuer: str = ""
    sandbox_project: str | None = None
    bubblewrap: str | None = None
    bedrock_credentials: str = "{}"
    embedder: str = ""
    embedder_daily_usd: Decimal = Decimal(0)
    embedder_folder: Path = Path()

    # Lambda sets these.
    trace: str = Field(default="", alias=TRACE_VARIABLE)
    xray_daemon: str | None = Field(default=None, alias="AWS_XRAY_DAEMON_ADDRESS")

    def variables(self) -> dict[str, str]:
        """The fields that were given, to be set for a function."""
        given = self.model_dump(by_alias=True, exclude_unset=True)
        return {name: str(value) for name, value in given.items()}


_NAMES = [str(field.alias) for field in Environment.model_fields.values()]


def environment() -> Environment:
    """As it is now. An empty variable counts as unset."""
    return Environment.model_validate({n: value for n in _NAMES if (value := os.environ.get(n))})
