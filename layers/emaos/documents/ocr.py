"""Reads pictures of pages. EMAOS_OCR chooses the back end: `rapidocr` or `textract`."""

import cmath
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from PIL import Image, ImageOps, ImageSequence

from emaos.base.environment import environment
from emaos.base.errors import UserError, suggest

from .layout import Box, lay_out
from .page import MAX_SCANNED_PAGES, Page, Unreadable, limit_pages

MAX_PIXELS = 80_000_000
READING_PIXELS = 2_800_000  # A4 at 170 dpi. By area, so that a long receipt keeps its detail.
LONGEST_SIDE = 8000
# On spoiled scans, 1 word in 10 that scored 0.9 to 0.995 was wrong, and 1 in 200 above that.
SURE_ON_A_CLEAR_PAGE, SURE = 0.9, 0.995
CLEAR_SHARE = 0.9
_WORD = re.compile(r"[^\s:]*[^\s.,:]")


@dataclass(frozen=True)
class Phrase:
    text: str
    corners: list[complex]
    """Clockwise from the top left, in pixels."""
    scores: list[float]
    """How likely each character is to be right."""


def read_image(data: bytes) -> list[Page]:
    return [recognise(frame) for frame in frames(data)]


def recognise(image: Image.Image, witness: str = "") -> Page:
    """`witness` is another program's reading of the page, which confirms the words it shares."""
    name = environment().ocr
    if name not in BACK_ENDS:
        raise UserError(f"unknown OCR '{name}'", fix=suggest(name, BACK_ENDS), place="EMAOS_OCR")
    phrases = BACK_ENDS[name](image.convert("RGB"))
    if not phrases and _is_blank(image):
        return Page("")
    confirmed = set(_WORD.findall(witness))
    unsure = tuple(word for word in _unsure_words(phrases) if word not in confirmed)
    return Page(lay_out(_straightened(phrases)), scanned=True, unsure=unsure)


def reading_scale(width: float, height: float) -> float:
    return min(math.sqrt(READING_PIXELS / (width * height)), LONGEST_SIDE / max(width, height))


def _is_blank(image: Image.Image) -> bool:
    """As the back of a sheet is, in a scan of both sides."""
    shades = image.convert("L").histogram()
    paper = shades.index(max(shades))
    return sum(shades[: max(paper - 25, 1)]) < sum(shades) / 2000  # even faded ink is darker


def _unsure_words(phrases: list[Phrase]) -> list[str]:
    """By each word's worst letter, since a mean would hide one bad digit, at its best place."""
    scored = [
        (word[0], min(phrase.scores[word.start() : word.end()]))
        for phrase in phrases
        for word in _WORD.finditer(phrase.text)
    ]
    clear = sum(score >= SURE_ON_A_CLEAR_PAGE for _, score in scored) >= CLEAR_SHARE * len(scored)
    sure = {word for word, score in scored if score >= (SURE_ON_A_CLEAR_PAGE if clear else SURE)}
    return [word for word in dict(scored) if word not in sure]


def frames(data: bytes) -> Iterator[Image.Image]:
    too_large = Unreadable(f"the image is too large: the limit is {MAX_PIXELS // 10**6} megapixels")
    try:
        with Image.open(io.BytesIO(data)) as image:
            # Only a TIFF's further frames are pages; a phone's JPEG carries previews there.
            paged = image.format == "TIFF"
            limit_pages(getattr(image, "n_frames", 1) if paged else 1, MAX_SCANNED_PAGES)
            for frame in ImageSequence.Iterator(image) if paged else [image]:
                if frame.width * frame.height > MAX_PIXELS:
                    raise too_large
                upright = ImageOps.exif_transpose(frame).convert("RGBA")
                scale = reading_scale(*upright.size)
                upright.thumbnail((upright.width * scale + 1, upright.height * scale + 1))
                yield Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable("the image is damaged, or is not JPEG, PNG, TIFF or WebP") from error


def _straightened(phrases: list[Phrase]) -> Iterator[Box]:
    """Turns the page upright. Even a tilt would put an amount on its neighbour's row."""
    baselines = sorted((phrase.corners[1] - phrase.corners[0] for phrase in phrases), key=abs)
    longest = baselines[len(baselines) // 2 :]
    way = sum(longest) or 1  # angles are measured from it, so that none wraps around
    turn = cmath.rect(1, -cmath.phase(way) - median([cmath.phase(x / way) for x in longest] or [0]))
    for phrase in phrases:
        corners = [corner * turn for corner in phrase.corners]
        edges = [corner.real for corner in corners]
        middle, height = sum(corners).imag / 4, abs(corners[3] - corners[0])
        yield Box(phrase.text.strip(), min(edges), max(edges), middle, height)


@cache
def _rapidocr_engine() -> Any:
    import rapidocr

    # Naming the bundled weights rules out a download.
    models = Path(rapidocr.__file__).parent / "models"
    settings: dict[str, object] = {
        f"{part.title()}.model_path": str(next(models.glob(f"*_{part}_*.onnx")))
        for part in ("det", "cls", "rec")
    }
    settings |= {
        "Global.log_level": "error",
        "Global.return_word_box": True,
        "Global.max_side_len": LONGEST_SIDE,
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    }
    return rapidocr.RapidOCR(params=settings)


def _rapidocr(image: Image.Image) -> list[Phrase]:
    """Stage by stage: the whole pipeline turns single lines over, and misplaces their scores."""
    from rapidocr.main import RapidOCRError

    engine = _rapidocr_engine()
    try:
        crops, found = engine.detect_and_crop(*engine.preprocess_img(engine.load_img(image)))
    except RapidOCRError:  # no text
        return []
    boxes = [[complex(x, y) for x, y in box] for box in found.boxes]
    # A tall box is cropped a quarter turn to the left.
    turns = int(sum(abs(box[3] - box[0]) - abs(box[1] - box[0]) for box in boxes) > 0)
    sides = [side for side, _ in engine.cls_and_rotate(crops)[1].cls_res]
    if sides.count("180") > len(sides) / 2:
        turns, crops = turns + 2, [crop[::-1, ::-1] for crop in crops]
    read = engine.recognize_txt(crops)
    return [
        Phrase(text, box[turns:] + box[:turns], line.confs)
        for text, line, mean, box in zip(
            read.txts, read.word_results, read.scores, boxes, strict=True
        )
        if text.strip() and mean >= engine.text_score
    ]


@cache
def textract_client() -> Any:
    import boto3

    return boto3.session.Session().client("textract")


def _textract(image: Image.Image) -> list[Phrase]:
    picture = io.BytesIO()
    image.save(picture, "JPEG", quality=85)
    found = textract_client().detect_document_text(Document={"Bytes": picture.getvalue()})
    blocks = found["Blocks"]
    return [
        Phrase(
            block["Text"],
            [
                complex(p["X"] * image.width, p["Y"] * image.height)
                for p in block["Geometry"]["Polygon"]
            ],
            [block["Confidence"] / 100] * len(block["Text"]),
        )
        for block in blocks
        if block["BlockType"] == "WORD"
    ]


BACK_ENDS = {"rapidocr": _rapidocr, "textract": _textract}
