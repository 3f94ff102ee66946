"""`python -m emaos_local.synth FOLDER`: synthesizes the local template, and zips its assets."""

import json
import shutil
import sys
from pathlib import Path

from aws_cdk import App, DefaultStackSynthesizer

from emaos.project import Project
from emaos_infra.stack import EmaosStack

from .template import ASSET_BUCKET, STACK


def main(folder: Path) -> None:
    assembly = folder / "cdk.out"
    synthesizer = DefaultStackSynthesizer(
        generate_bootstrap_version_rule=False, file_assets_bucket_name=ASSET_BUCKET
    )
    app = App(
        outdir=str(assembly), analytics_reporting=False, default_stack_synthesizer=synthesizer
    )
    EmaosStack(app, STACK, project=Project(None), local=True)
    app.synth()

    (folder / "assets").mkdir()
    for asset in json.loads((assembly / f"{STACK}.assets.json").read_bytes())["files"].values():
        source = assembly / asset["source"]["path"]
        [destination] = asset["destinations"].values()
        target = folder / "assets" / destination["objectKey"]
        if asset["source"]["packaging"] == "zip":
            shutil.make_archive(str(target.with_suffix("")), "zip", source)
        else:
            shutil.copyfile(source, target)
    shutil.copyfile(assembly / f"{STACK}.template.json", folder / "assets" / "template.json")
    shutil.rmtree(assembly)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
