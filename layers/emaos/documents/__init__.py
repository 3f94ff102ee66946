"""Reads PDFs, scans, photos and text files into pages of text that keep their layout."""

import mimetypes

from .page import MAX_PAGES, Document, Page, Unreadable, limit_pages

__all__ = ["Document", "Page", "Unreadable", "decode", "media_type", "read_document", "read_pages"]

MAX_BYTES = 100_000_000

_UTF_MARKS = (b"\xff\xfe", b"\xfe\xff")
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"II*\0": "image/tiff",
    b"MM\0*": "image/tiff",
}


def media_type(name: str, data: bytes) -> str:
    """What the file is, by its first bytes and then by its name."""
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            return kind
    unnamed = "application/octet-stream" if _is_binary(data) else "text/plain"
    return mimetypes.guess_type(name)[0] or unnamed


def read_document(name: str, data: bytes) -> Document:
    """Every page of the file and what is attached to it. Raises `Unreadable`."""
    if len(data) > MAX_BYTES:
        raise Unreadable(f"the file is too large: the limit is {MAX_BYTES // 1_000_000} MB")
    if not data:
        raise Unreadable("the file is empty")
    kind = media_type(name, data)
    # Imported on use: most functions never read a document, and these libraries are slow to load.
    if kind == "application/pdf":
        from .pdf import read_pdf

        return read_pdf(data)
    if kind.startswith("image/") and kind != "image/svg+xml":
        from .ocr import read_image

        return Document(read_image(data))
    if _is_binary(data):
        raise Unreadable(f"unknown kind of file ({kind}): save it as a PDF, an image or UTF-8 text")
    texts = decode(data)[0].rstrip("\f").split("\f", MAX_PAGES)
    limit_pages(len(texts), MAX_PAGES)
    return Document([Page(text) for text in texts])


def read_pages(name: str, data: bytes) -> list[str]:
    """The text of each page. Raises `Unreadable`."""
    return [page.text for page in read_document(name, data).pages]


def decode(data: bytes, declared: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was in."""
    from bs4.dammit import UnicodeDammit

    known = [declared] if declared else []
    found = UnicodeDammit(data, known, user_encodings=["utf-8", "windows-1252"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"


def _is_binary(data: bytes) -> bool:
    """A stray NUL, as fixed-width exports leave, does not make a file binary."""
    head = data[:4096]
    controls = sum(byte < 32 and byte not in b"\t\n\f\r\x1b" for byte in head)
    return controls > len(head) / 20 and not data.startswith(_UTF_MARKS)
