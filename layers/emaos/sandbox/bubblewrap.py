"""The local sandbox: Linux namespaces that hold the system's programs and nothing of the user's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from emaos.base.environment import environment
from emaos.sandbox.job import (
    ANSWER_BYTES,
    INSTALL_SECONDS,
    Job,
    Outcome,
    Unavailable,
    read_outcome,
    registries,
)

GRACE_SECONDS = 25
SCRATCH_BYTES = 2 << 30
_SYSTEM = [
    *(f"{top}/{name}" for top in ("", "/usr", "/usr/local") for name in ("bin", "lib", "lib64")),
    *("/usr/libexec", "/usr/share", "/etc/alternatives", "/etc/ld.so.cache"),
]
_NETWORK_FILES = ["/etc/resolv.conf", "/etc/hosts", "/etc/ssl", "/etc/pki", "/etc/ca-certificates"]
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def run(job: Job) -> Outcome:
    with TemporaryDirectory(prefix="emaos-sandbox-") as folder:
        bundle, packages = Path(folder, "job.zip"), Path(folder, "packages")
        bundle.write_bytes(job.bundle())
        packages.mkdir()
        passed_on = {k: v for k, v in os.environ.items() if k.upper() in _CERTIFICATES + _PROXIES}
        certificates = [passed_on[name] for name in _CERTIFICATES if name in passed_on]
        online = ["--share-net", *_visible([*_NETWORK_FILES, *certificates])]
        writable = ["--bind", str(packages), "/packages"]
        _enter(bundle, "install", [*online, *writable], passed_on | registries(), INSTALL_SECONDS)

        (hosts := Path(folder, "hosts")).write_text("127.0.0.1 localhost sandbox\n")
        offline = ["--ro-bind", str(packages), "/packages", "--ro-bind", str(hosts), "/etc/hosts"]
        return read_outcome(_enter(bundle, "run", offline, {}, job.seconds), "it was disturbed")


def _visible(paths: list[str]) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", path, path)]


def _enter(
    bundle: Path, phase: str, options: list[str], variables: dict[str, str], seconds: int
) -> bytes:
    program = environment().bubblewrap or shutil.which("bwrap")
    if not program:
        raise Unavailable("there is no sandbox: bubblewrap, which needs Linux, is not installed")
    python = Path(sys.executable).resolve()
    command = [
        *(program, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"),
        *("--cap-drop", "ALL", "--uid", "65534", "--gid", "65534", "--hostname", "sandbox"),
        *("--proc", "/proc", "--dev", "/dev", "--size", str(SCRATCH_BYTES), "--tmpfs", "/tmp"),
        *_visible([*_SYSTEM, str(python.parent), f"{sys.base_prefix}/lib"]),
        *("--ro-bind", str(bundle), "/job.zip", *options, "--remount-ro", "/", "--chdir", "/tmp"),
        *(str(python), "-I", "/job.zip", phase, "/packages"),
    ]
    inside = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", **variables}
    with TemporaryFile() as out, TemporaryFile() as err:
        try:
            status = subprocess.run(
                command,
                env=inside,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=seconds + GRACE_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            raise Unavailable(f"the sandbox gave no result in {seconds} s") from None
        except OSError as problem:
            raise Unavailable(f"there is no sandbox: {problem}") from problem
        out.seek(0)
        err.seek(0)
        if status:
            cause = err.read(ANSWER_BYTES).decode(errors="replace").strip().rpartition("\n")[2]
            raise Unavailable(f"the sandbox failed: {cause[:300] or status}")
        return out.read(ANSWER_BYTES)
