"""Takes the pictures in docs/images: `python -m tests.viewer.screenshots`."""

import io
import os
import tempfile
from pathlib import Path

from PIL import Image

from emaos_local import stack
from tests.conftest import PROJECT
from tests.invoice.cases import CLERK
from tests.support.harness import Harness
from tests.support.standin import StandIn

from . import scenes
from .browser import LAPTOP, chromium, serving

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def save(page, name, height=LAPTOP["height"]):
    shot = page.screenshot(full_page=True, clip={"x": 0, "y": 0, **LAPTOP, "height": height})
    image = Image.open(io.BytesIO(shot)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
        IMAGES / f"{name}.png", optimize=True
    )


def photograph(app):
    for pace in (0, 1):  # The first run only warms the functions.
        scenes.script_brief(app, pace)
        brief = app.run(scenes.BRIEF)
    app.script(CLERK)
    invoices = app.client.run("invoice", files=scenes.INVOICES)
    with serving(app.client) as url, chromium() as browser:
        page = browser.new_context(viewport=LAPTOP).new_page()
        page.goto(f"{url}runs/{brief.id}")
        save(page, "run", page.locator("#spend").bounding_box()["y"] - 1)
        page.goto(f"{url}runs/{invoices.id}/review")
        page.get_by_role("link", name="invoice.pdf").click()
        page.wait_for_load_state("networkidle")
        page.get_by_label("Total").focus()
        save(page, "review")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with StandIn() as model, tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "EMAOS_HOME": f"{folder}/home",
            "EMAOS_PROVIDER": "bedrock",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": model.url,
        }
        try:
            photograph(Harness(PROJECT, "default", model, Path(folder)))
        finally:
            stack.down()
