"""Starts the emulator, and makes sessions that reach it and nothing else."""

import os
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore.config import Config

from emaos.base.environment import environment
from emaos.base.errors import UserError
from emaos_infra.bundling import package_files
from emaos_infra.cache import cache_root, digest, snapshot

from . import programs, web
from .home import Home, make_private
from .servers import Server, listen, listen_anywhere

REGION = "us-east-1"
KEY = "test"  # the emulator's root user


@dataclass(frozen=True)
class Emulator:
    python: Path
    adapter: Path
    enforce_iam: bool

    @classmethod
    def installed(cls, *, enforce_iam: bool) -> "Emulator":
        make_private(cache_root(), "EMAOS_CACHE")  # it holds the code that the stack runs
        files = package_files("emaos_emulator")
        return cls(programs.runtime(), snapshot(files, cache_root() / "adapters"), enforce_iam)

    @property
    def version(self) -> str:
        return digest(repr(self))

    def start(self, home: Home, listener: socket.socket) -> Server:
        shutil.rmtree(home.folder("tmp"), ignore_errors=True)
        port = listener.getsockname()[1]
        variables = {
            # Workers inherit all of this, so nothing here comes from the user's environment.
            "AUTH": str(self.enforce_iam),
            "AWS_EC2_METADATA_DISABLED": "true",
            "DOCKER_HOST": f"unix://{home.root}/no-docker",  # or it would remove containers
            "GATEWAY_PORT": str(port),
            "HOME": str(home.folder("tmp")),
            "IOT_MTLS_ENABLED": "0",
            "LANG": "C.UTF-8",
            "LOG_LEVEL": "WARNING",
            "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
            "OPENBLAS_NUM_THREADS": "1",  # its threads do not survive a fork
            "PATH": os.pathsep.join([str(self.python.parent), "/usr/local/bin", os.defpath]),
            "PYTHONPATH": str(self.adapter),
            "S3_DATA_DIR": str(home.folder("data") / "s3"),
            "S3_PERSIST": "1",
            "SFTP_ENABLED": "0",
            "STATE_DIR": str(home.folder("tmp")),
            "TMPDIR": str(home.folder("tmp")),
            "TZ": "UTC",
        }
        return Server.start(
            [self.python, "-P", "-m", "emaos_emulator", home.root, str(listener.fileno())],
            port=port,
            environment=variables,
            log=home.log("emulator"),
            inherit=[listener.fileno()],
        )


def wait_for(server: Server, home: Home) -> None:
    """The socket listens from the start, so the request waits until the data is loaded."""
    if web.status(f"{server.url}/_ministack/health", timeout=600) != 200:
        reason = home.log("emulator").read_text(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"the emulator did not start: {reason}", fix=f"see {home.log('emulator')}")


def checkpoint(server: Server) -> None:
    web.call(f"{server.url}/_emaos/checkpoint", {}).close()


def api_url(server: Server, on_aws: str) -> str:
    """Where the emulator serves the REST API that would be at ID.execute-api.…/STAGE on AWS."""
    address = urlsplit(on_aws)
    api = address.netloc.partition(".")[0]
    return f"{server.url}/_aws/execute-api/{api}{address.path}".rstrip("/")


def fixed_port() -> int | None:
    text = environment().port.strip()
    if text and not (text.isdecimal() and 0 < int(text) < 65536):
        raise UserError(f"'{text}' is not a port", fix="use 1 to 65535", place="EMAOS_PORT")
    return int(text) if text else None


def claim_port(previous: Server | None) -> socket.socket:
    if not (port := fixed_port()):
        return listen_anywhere(previous)
    try:
        return listen(port)
    except OSError as error:
        raise UserError(
            f"cannot use port {port}: {os.strerror(error.errno or 0).lower()}",
            fix="choose another, or unset EMAOS_PORT to take any free one",
            place="EMAOS_PORT",
        ) from error


def session() -> boto3.Session:
    """Ignores the user's AWS profiles and proxies, which are meant for the real thing."""
    files = dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
    core = botocore.session.Session({"profile": (None, None, None, None), **files})
    core.set_default_client_config(Config(proxies={}, use_fips_endpoint=False))
    return boto3.Session(KEY, KEY, region_name=REGION, botocore_session=core)
