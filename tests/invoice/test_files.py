"""Files of every kind become pages, or are named as what is wrong with them."""

import io

import pytest
from botocore.stub import ANY, Stubber
from PIL import Image

from emaos import documents
from emaos.documents import Document, Page, media_type, ocr, read_document, read_pages
from emaos_workflows.invoice import reading

from .cases import codes, judge, text_of
from .papers import as_pdf, as_scan, as_searchable_scan

TEXT = text_of("uk-letterhead.txt")
PDF = as_pdf(TEXT)


def picture(size=(200, 100), kind="PNG", **options):
    out = io.BytesIO()
    Image.new("1", size, 1).save(out, kind, **options)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.pdf", b"", "empty"),
        ("a.txt", b" \n\n", "empty"),
        ("a.pdf", as_pdf(" "), "empty"),
        ("a.pdf", PDF[:400], "damaged"),
        ("a.pdf", b"<html>Not found</html>", "damaged"),
        ("a.png", picture()[:50], "damaged"),
        ("a.xml", b"<Invoice><ID>", "damaged"),
        ("a.xml", b'<!DOCTYPE a [<!ENTITY b "c">]><Invoice>&b;</Invoice>', "damaged"),
        ("a.pdf", as_pdf(TEXT, password="secret"), "locked"),
        ("a.png", picture((9100, 9100)), "too large"),
        ("a.txt", b"1.00 " * 700_000, "too large"),
        ("a.txt", b"a\f" * 3000, "too large"),
        ("a.docx", b"PK\3\4\0\0", "unknown kind"),
        ("a.xml", b"<feed/>", "not an invoice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable(name, data, reason):
    invoice = judge(data, name)
    assert invoice.verdict == "unread"
    assert reason in invoice.flags[0]


def test_a_file_past_the_size_limit(monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", len(PDF) - 1)
    assert "too large" in judge(PDF, "a.pdf").flags[0]


def test_content_outranks_the_name():
    assert media_type("scan.txt", PDF) == "application/pdf"
    assert media_type("notes", b"text") == "text/plain"


@pytest.mark.parametrize("sideways", [False, True])
def test_rows_stay_together_whatever_the_order_of_drawing(sideways):
    [page] = read_pages("a.pdf", as_pdf(TEXT, sideways=sideways))
    assert page.split() == TEXT.split()


@pytest.mark.parametrize("kind", ["JPEG", "PDF"])
def test_a_tilted_scan(kind):
    invoice = judge(as_scan(TEXT, kind=kind), f"scan.{kind}")
    assert (invoice.source, invoice.invoice_number, str(invoice.total)) == (
        "scan",
        "HF-20931",
        "2208.00",
    )
    assert set(codes(invoice)) <= {"ocr"}


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_scan_that_was_fed_in_the_wrong_way_round(degrees):
    turned = io.BytesIO()
    upright = Image.open(io.BytesIO(as_scan(text_of("minimal.txt"))))
    upright.crop((0, 0, 1240, 500)).rotate(degrees, expand=True).save(turned, "PNG")
    invoice, typed = judge(turned.getvalue(), "scan.png"), judge(text_of("minimal.txt"))
    assert (invoice.invoice_number, invoice.total) == (typed.invoice_number, typed.total)


def see(monkeypatch, **scores):
    """Has OCR find these words, each with its score."""
    box = [0, 50, 50 + 10j, 10j]
    phrases = [
        ocr.Phrase(word, [corner + 20j * row for corner in box], [score] * len(word))
        for row, (word, score) in enumerate(scores.items())
    ]
    monkeypatch.setitem(ocr.BACK_ENDS, "rapidocr", lambda image: phrases)


def test_a_poor_page_raises_the_bar_for_all_its_words(monkeypatch):
    see(monkeypatch, Finch=0.95, Oak=0.999)
    assert read_document("a.png", picture()).pages[0].unsure == ()
    see(monkeypatch, Finch=0.95, Oak=0.999, smudge=0.5)
    assert read_document("a.png", picture()).pages[0].unsure == ("Finch", "smudge")


def test_a_scanners_own_text_only_confirms_what_we_read(monkeypatch):
    see(monkeypatch, Finch=0.5, Oak=0.5)
    [page] = read_document("a.pdf", as_searchable_scan("Finch 0ak " * 40)).pages
    assert (page.text.split(), page.unsure) == (["Finch", "Oak"], ("Oak",))


def test_the_blank_back_of_a_sheet_is_no_lost_page(monkeypatch):
    see(monkeypatch)
    assert read_document("a.png", picture()).pages == [Page("")]
    faded, out = Image.new("L", (200, 100), 250), io.BytesIO()
    faded.paste(210, (20, 20, 120, 30))
    faded.save(out, "PNG")
    assert read_document("a.png", out.getvalue()).pages == [Page("", scanned=True)]


@pytest.mark.parametrize(
    ("unsure", "flags"), [("Oak", []), ("HF-20931", ["ocr"]), ("Finch", ["ocr"])]
)
def test_a_field_that_ocr_doubts_is_not_accepted(monkeypatch, unsure, flags):
    scan = Document([Page(TEXT, scanned=True, unsure=(unsure,))])
    monkeypatch.setattr(reading, "read_document", lambda *_: scan)
    assert codes(judge(b"scan")) == flags


def test_a_picture_without_text_is_not_dropped_silently(monkeypatch):
    pages = Document([Page(TEXT), Page("", scanned=True)])
    monkeypatch.setattr(reading, "read_document", lambda *_: pages)
    assert judge(b"scan").flags == ["pages: page 2 is a picture in which no text could be read"]


def word(text, left, top, confidence=99):
    corners = [(left, top), (left + 0.2, top), (left + 0.2, top + 0.1), (left, top + 0.1)]
    geometry = {"Polygon": [{"X": x, "Y": y} for x, y in corners]}
    return {"BlockType": "WORD", "Text": text, "Confidence": confidence, "Geometry": geometry}


def test_textract_reads_each_page_of_a_tiff(monkeypatch):
    settings = {
        "EMAOS_OCR": "textract",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    ocr.textract_client.cache_clear()
    tiff = picture(kind="TIFF", save_all=True, append_images=[Image.new("1", (200, 100))])
    with Stubber(ocr.textract_client()) as stub:
        for blocks in ([word("9.50", 0.7, 0.11, 60), word("Total", 0.1, 0.1, 99.9)], []):
            stub.add_response(
                "detect_document_text", {"Blocks": blocks}, {"Document": {"Bytes": ANY}}
            )
        first, second = read_document("fax.tiff", tiff).pages
    assert (first.text.split(), first.unsure, second.text) == (["Total", "9.50"], ("9.50",), "")
