"""Reads a PDF's text layer, and sends the pages that are pictures to OCR."""

import math
import threading
from collections import defaultdict
from contextlib import closing

import pypdfium2 as pdfium
from pypdfium2 import raw

from .layout import Box, lay_out
from .page import MAX_PAGES, MAX_SCANNED_PAGES, Document, Page, Unreadable, limit_pages

# A stamp or a scanner's footer on a picture of a page is no text layer.
FEW_LETTERS = 200
BOX_SEGMENTS = 20
"""A rule or a box, even with round corners, has no more."""

_PDFIUM = threading.Lock()  # pdfium is not thread-safe, even across documents


def read_pdf(data: bytes) -> Document:
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as pdf:
            limit_pages(len(pdf), MAX_PAGES)
            pages = [_text_layer(pdf, index) for index in range(len(pdf))]
            limit_pages(pages.count(None), MAX_SCANNED_PAGES, "scanned pages")
            files = [pdf.get_attachment(index) for index in range(pdf.count_attachments())]
            attachments = {file.get_name(): _contents(file) for file in files}
        # A scanner's own OCR is poorer than ours, and serves only where there is too much to scan.
        rescan = sum(page is None or page.scanned for page in pages) <= MAX_SCANNED_PAGES
        read = [
            _scan(data, index, page) if page is None or (page.scanned and rescan) else page
            for index, page in enumerate(pages)
        ]
        return Document(read, attachments)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("the PDF is locked: save a copy without the password") from error
        raise Unreadable("the PDF is damaged: get a new copy") from error


def _contents(attachment: pdfium.PdfAttachment) -> bytes:
    try:
        return bytes(attachment.get_data())
    except pdfium.PdfiumError:
        return b""  # the pages are still worth reading


def _text_layer(pdf: pdfium.PdfDocument, index: int) -> Page | None:
    """None for a page that needs OCR."""
    with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
        directions = sorted(_words(layer).values(), key=len, reverse=True)
        text = "\n\n".join(map(lay_out, directions))
        letters = sum(map(str.isalnum, text))
        if not letters:
            return None if any(True for _ in page.get_objects()) else Page("")
        pictured = _pictured_share(page)
        if letters < FEW_LETTERS and pictured > 0.3:
            return None
        if pictured > 0.7 and any(map(_is_invisible, page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))):
            # A scanner's own OCR, which does not say how sure it was.
            return Page(text, scanned=True, unsure=tuple(text.split()))
        outlines = map(raw.FPDFPath_CountSegments, page.get_objects([raw.FPDF_PAGEOBJ_PATH]))
        return Page(text, has_artwork=pictured > 0 or any(n > BOX_SEGMENTS for n in outlines))


def _is_invisible(text: pdfium.PdfObject) -> bool:
    return bool(raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE)


def _pictured_share(page: pdfium.PdfPage) -> float:
    bounds = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return float(area / max(math.prod(page.get_size()), 1))


def _words(layer: pdfium.PdfTextPage) -> dict[int, list[Box]]:
    """The words by the direction that they run in, each turned upright."""
    words: dict[int, list[Box]] = defaultdict(list)
    word, direction = None, 0
    for index in range(layer.count_chars()):
        letter = chr(min(raw.FPDFText_GetUnicode(layer, index), 0x10FFFF))
        if raw.FPDFText_IsHyphen(layer, index):
            letter = "-"
        if letter.isspace() or not letter.isprintable():
            word = None
            continue
        degrees = round(math.degrees(raw.FPDFText_GetCharAngle(layer, index)) / 45) * 45 % 360
        box = _upright(letter, layer.get_charbox(index, loose=True), degrees)
        if word and degrees == direction and _continues(word, box):
            word.text, word.right = word.text + letter, max(word.right, box.right)
        else:
            word, direction = box, degrees
            words[degrees].append(word)
    return words


def _upright(letter: str, bounds: tuple[float, float, float, float], degrees: int) -> Box:
    left, bottom, right, top = bounds
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    one, other = complex(left, bottom) * turn, complex(right, top) * turn
    start, end = sorted((one.real, other.real))
    return Box(letter, start, end, -(one.imag + other.imag) / 2, abs(one.imag - other.imag))


def _continues(word: Box, letter: Box) -> bool:
    height = max(word.height, letter.height)
    level = abs(word.middle - letter.middle) < 0.5 * height
    return level and -height < letter.left - word.right < 0.3 * height


def _scan(data: bytes, index: int, scanners: Page | None) -> Page:
    from .ocr import reading_scale, recognise

    with (
        _PDFIUM,
        closing(pdfium.PdfDocument(data)) as pdf,
        closing(pdf[index]) as page,
        closing(page.render(reading_scale(*page.get_size()))) as bitmap,
    ):
        image = bitmap.to_pil().copy()
    return recognise(image, witness=scanners.text if scanners else "")
