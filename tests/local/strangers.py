"""Requests to the tests' own servers, made as another user."""

import os
import shutil
import subprocess

import pytest

NOBODY = 65534

needs_root = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("curl"), reason="only root can start curl as another user"
)


def curl(url, *options, user=None):
    """The status of the answer, or 0 if there is none."""
    command = ["curl", "-qs", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}", *options]
    return int(subprocess.run([*command, url], user=user, cwd="/", capture_output=True).stdout)
