"""What the user docs of a release show must go on importing."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import emaos

RELEASED = {
    "emaos": "Client File OutcomeUnknown Partial Suspend ToolContext ToolError UserError tool",
    "emaos.audit.chain": "Tampered",
    "emaos.documents": "Document Page Unreadable read_document",
    "emaos.evals": "Suite evaluate",
    "emaos.project": "Project",
    "emaos.sandbox": "Job Outcome Unavailable run",
    "emaos.service": "attempts corrections inbox story timeline",
    "emaos.service.corrections": "decide review_of",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_name_imports_by_itself(module):
    """In a process of its own, so that no other import can help. tests/infra has the CDK's."""
    code = f"from {module} import {', '.join(RELEASED[module].split())}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_two_classes_of_the_library_share_a_name():
    files = Path(emaos.__file__).parent.rglob("*.py")
    trees = (ast.parse(file.read_bytes()) for file in files)
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert emaos.Client.__name__ in names
    assert [name for name, count in names.items() if count > 1] == []
