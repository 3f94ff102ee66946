"""Each function starts from its layers alone, as it must on Lambda."""

import os
import subprocess
from functools import partial

import pytest

from emaos.base.errors import UserError
from emaos.project import Project
from emaos_infra import bundling
from emaos_infra.conda import lambda_python
from emaos_local.programs import node_bin

HANDLERS = bundling.package_folder("emaos_functions").glob("*/handler.py")
FUNCTIONS = sorted(handler.parent.name for handler in HANDLERS)
EVERY_FUNCTION = "retention_days: 30\notlp: {endpoint: 'https://example.com'}\n"
CALL_MODELS = {"critic", "executor", "memory", "planner"}
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1",
    "AWS_SECRET_ACCESS_KEY": "test",
}


@pytest.fixture(scope="module")
def paths_of(tmp_path_factory):
    """Each function's import path as the stack for AWS gives it, but built for this machine."""
    folder = tmp_path_factory.mktemp("layers")
    (folder / "emaos.yaml").write_text(EVERY_FUNCTION)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(node_bin()), prepend=os.pathsep)
        patch.setattr(bundling, "build_layer", partial(bundling.build_layer, platform=None))
        from aws_cdk import App

        from emaos_infra.stack import EmaosStack

        context = {"aws:cdk:disable-asset-staging": True, "aws:cdk:enable-asset-metadata": True}
        app = App(outdir=str(folder / "out"), context=context)
        EmaosStack(app, "emaos", project=Project(folder))
        resources = app.synth().get_stack_by_name("emaos").template["Resources"]

    def asset(resource):
        return folder / "out" / resource["Metadata"]["aws:asset:path"]

    return {
        asset(function).name: [
            asset(function),
            *(asset(resources[layer["Ref"]]) / "python" for layer in layers),
        ]
        for function in resources.values()
        if (layers := function.get("Properties", {}).get("Layers"))
    }


def run_clean(code, paths):
    """Runs code in Lambda's Python with nothing else to import, and returns the modules loaded."""
    script = f"import sys; sys.path[:0] = sys.argv[1:]\n{code}\nprint(*sys.modules)"
    command = [lambda_python(), "-I", "-S", "-B", "-c", script, *paths]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_handler_imports_from_its_layers(paths_of, name):
    modules = run_clean("from handler import handler", paths_of[name])
    assert name in CALL_MODELS or not [module for module in modules if "langchain" in module]


@pytest.mark.parametrize(
    ("function", "code"),
    [
        ("executor", "import emaos.providers.bedrock"),
        (
            "tools",
            "from emaos_workflows.code_review.analysis import analyse; assert analyse({'a.py': 'eval(input())'}).findings",
        ),
        (
            "tools",
            "import mcp, pypdfium2, emaos.toolhost.registry as r; assert r.Registry(None).tools",
        ),
    ],
)
def test_what_is_imported_late_is_there_too(paths_of, function, code):
    run_clean(code, paths_of[function])


@pytest.mark.parametrize("name", ["models", "tools"])
def test_the_layers_for_lambda_are_arm_and_fit(name):
    layers = [bundling.build_layer("base"), bundling.build_layer(name), bundling.build_library()]
    assert sum(map(bundling.megabytes, layers)) < bundling.LAMBDA_LIMIT_MB
    binaries = [file for layer in layers for file in layer.rglob("*.so")]
    assert binaries and {file.read_bytes()[18] for file in binaries} == {0xB7}  # ELF's AArch64


def test_a_layer_past_the_limit_names_its_largest_package(monkeypatch):
    monkeypatch.setattr(bundling, "LAMBDA_LIMIT_MB", 100)
    with pytest.raises(UserError, match=r"Lambda allows 100 MB(.|\n)*largest are numpy"):
        bundling.build_layer("models")


def test_a_requirement_that_conflicts_with_the_base_layer_names_its_file(tmp_path):
    requirements = tmp_path / "requirements.txt"
    requirements.write_text("pydantic<2\n")
    with pytest.raises(UserError, match="pydantic") as caught:
        bundling.build_layer("tools", requirements)
    assert caught.value.place == str(requirements)
