"""Turns a text invoice into the PDF or the scan that its seller might have sent instead."""

import io
import random
import re

import pypdfium2
from PIL import Image
from reportlab.pdfgen.canvas import Canvas


def as_pdf(text, *, password=None, sideways=False, logo=False):
    """In a proportional font, with amounts aligned right and the cells drawn in no order."""
    out = io.BytesIO()
    canvas = Canvas(out, pagesize=(595, 842), encrypt=password, invariant=True)
    for page in text.replace("\t", "   \t").split("\f"):
        rows = page.expandtabs(14).splitlines()
        column = min(6, 520 / max(map(len, ["x", *rows])))
        cells = [
            (y, cell) for y, row in enumerate(rows) for cell in re.finditer(r"\S+( \S+)*", row)
        ]
        random.Random(0).shuffle(cells)
        if sideways:
            canvas.transform(0, 0.7, -0.7, 0, 595, 0)
        if logo:
            canvas.drawInlineImage(Image.new("L", (60, 20)), 40, 815)
        canvas.setFont("Helvetica", column * 1.6)
        for y, cell in cells:
            if cell.start() and re.fullmatch(r"\W*[\d.,' ]+[.,]\d\d\W*", cell[0]):
                canvas.drawRightString(40 + cell.end() * column, 800 - 13 * y, cell[0])
            else:
                canvas.drawString(40 + cell.start() * column, 800 - 13 * y, cell[0])
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def as_scan(text, *, kind="JPEG", tilt=1.5):
    """The first page, a little askew."""
    page = pypdfium2.PdfDocument(as_pdf(text))[0].render(150 / 72).to_pil().convert("L")
    out = io.BytesIO()
    page.rotate(tilt, resample=3, fillcolor="white").save(out, kind)
    return out.getvalue()


def as_searchable_scan(text):
    """A picture of a page, with the scanner's own reading of it in invisible ink."""
    out = io.BytesIO()
    canvas = Canvas(out, pagesize=(595, 842))
    canvas.drawInlineImage(Image.new("L", (60, 80)), 0, 0, 595, 842)
    layer = canvas.beginText(40, 800)
    layer.setTextRenderMode(3)
    layer.textLines(text.split())
    canvas.drawText(layer)
    canvas.save()
    return out.getvalue()


def attach(pdf, name, data):
    document = pypdfium2.PdfDocument(pdf)
    document.new_attachment(name).set_data(data)
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()
