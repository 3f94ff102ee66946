"""What layers and settings give a function on AWS: its code, packages and environment.

The emulator reads this record before each invocation and retires idle workers that have an older
one. A changed tool or provider thus needs no deployment, and interrupts nothing.
"""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field

from emaos.base.environment import Environment
from emaos_infra.bundling import install_packages, library_files
from emaos_infra.cache import cache_root, snapshot
from emaos_infra.workflows import local_workflows

from . import embeddings, programs
from .home import Home, Record

if TYPE_CHECKING:
    from emaos.project import Project

NETWORK = ("*_CA_BUNDLE", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS", "HTTP_PROXY", "HTTPS_PROXY")
DOWNLOADS = ("HF_HUB_*", "HF_ENDPOINT")
FOR_FUNCTIONS = (
    "EMAOS_*",
    "OPENAI_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_AGENT_RUNTIME",
    *NETWORK,
    *DOWNLOADS,
)
WITHHELD = (
    "EMAOS_BEDROCK_CREDENTIALS",
    "EMAOS_CACHE",
    "EMAOS_ENFORCE_IAM",
    "EMAOS_HOME",
    "EMAOS_PORT",
    "EMAOS_STACK",
    "EMAOS_TENANT",  # as a setting, each change of it would retire the warm workers
)


class Setup(Record):
    FILE = "setup.json"

    provider: str = ""
    model: str = ""
    library: str = ""
    packages: list[str] = Field(default_factory=list)
    environment: dict[str, str] = Field(default_factory=dict)
    model_environment: dict[str, str] = Field(default_factory=dict)
    """Only for functions that call a model. It may hold credentials."""

    @classmethod
    def of(cls, project: "Project", home: Home) -> Self:
        extra = project.requirements
        code = snapshot(project.code_files(), home.folder("projects"))
        settings, sources = passed_on(*FOR_FUNCTIONS), library()
        return cls(
            provider=project.settings.provider,
            library=sources,
            packages=[str(install_packages("tools", extra, None) / "python")] if extra else [],
            environment={
                **programs.bubblewrap(),
                **{name: value for name, value in settings.items() if name not in WITHHELD},
                **network(),
                **embeddings.environment(project.settings),
                **Environment(
                    project_dir=code, deployed_dir=local_workflows(project, sources)
                ).variables(),
            },
        )

    def forget_other_projects(self, home: Home) -> None:
        """Only while no worker runs, since one may still be reading an older copy."""
        current = Path(self.environment.get("EMAOS_PROJECT_DIR", "")).name
        for path in home.folder("projects").iterdir():
            if path.stem != current:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def library() -> str:
    """A copy, so that editing the source cannot break a worker halfway through its imports."""
    return str(snapshot(library_files(), cache_root() / "sources"))


def network() -> dict[str, str]:
    """The user's certificates and proxies. Loopback never goes through a proxy."""
    direct = ",".join(filter(None, [*passed_on("NO_PROXY").values(), "127.0.0.1", "localhost"]))
    return {**passed_on(*NETWORK), "NO_PROXY": direct, "no_proxy": direct}


def passed_on(*patterns: str) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
    }
