"""Node, and the npm programs that check the stack."""

import os
import subprocess

from emaos_infra.cache import cache_root, cached, digest
from emaos_local.programs import node_bin

PACKAGES = ("asl-validator@4.0.0", "aws-cdk@2.1149.0")


def environment():
    """Variables under which `node`, `cdk` and `asl-validator` run, and report to nobody."""
    quiet = {
        "PATH": os.pathsep.join([str(node_bin()), os.environ["PATH"]]),
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "true",
        "npm_config_update_notifier": "false",
    }

    def install(folder):
        options = ["--prefix", folder, "--no-audit", "--no-fund", "--ignore-scripts", "--silent"]
        subprocess.run(["npm", "install", *options, *PACKAGES], env=os.environ | quiet, check=True)

    modules = cached(cache_root() / "npm" / digest(*PACKAGES), install) / "node_modules"
    path = f"{modules / '.bin'}{os.pathsep}{quiet['PATH']}"
    return quiet | {"PATH": path, "NODE_PATH": str(modules)}
