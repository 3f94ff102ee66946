"""Files for a Bedrock model: as an image or a document within Bedrock's limits, else as text."""

from typing import Any

from emaos.documents.files import File
from emaos.providers.messages import Message
from emaos.providers.tokens import file_as_text, size_of

IMAGES, IMAGE_BYTES = 20, 3_750_000
DOCUMENTS, DOCUMENT_BYTES, DOCUMENT_PAGES = 5, 4_500_000, 30
PICTURE_TOKENS = 5000
"""At most, for an image or the picture of a page, which models scale down."""

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class RequestFiles:
    """The files of one request."""

    def __init__(self) -> None:
        self._images = self._documents = 0
        self.newest_tokens = 0
        """The most that the last message given to `content` can take."""

    def content(self, message: Message) -> list[dict[str, Any]]:
        attached = [self._blocks(file) for file in message.files]
        self.newest_tokens = size_of(message.text, *(r.id + r.text for r in message.results))
        self.newest_tokens += sum(tokens for _, tokens in attached)
        text = [{"type": "text", "text": message.text}] if message.text.strip() else []
        return [*(block for blocks, _ in attached for block in blocks), *text]

    def _blocks(self, file: File) -> tuple[list[dict[str, Any]], int]:
        """Converse content blocks, and the most tokens that they can take."""
        label = f"[file: {file.name}]"
        if file.media_type in _IMAGE_TYPES and file.size <= IMAGE_BYTES and self._images < IMAGES:
            self._images += 1
            image = {"format": file.media_type.partition("/")[2], "source": {"bytes": file.bytes}}
            return [{"text": label}, {"image": image}], size_of(label) + PICTURE_TOKENS
        fits = file.size <= DOCUMENT_BYTES and self._documents < DOCUMENTS
        if file.media_type == "application/pdf" and fits and (pages := _text_layer(file)):
            self._documents += 1
            name = f"document {self._documents}"  # Bedrock refuses most real file names.
            document = {"format": "pdf", "name": name, "source": {"bytes": file.bytes}}
            tokens = size_of(label, *pages) + PICTURE_TOKENS * len(pages)
            return [{"text": label}, {"document": document}], tokens
        text = file_as_text(file)
        return [{"text": text}], size_of(text)


def _text_layer(file: File) -> list[str] | None:
    """None for a PDF that is long, unreadable or scanned: Converse may pass on its text alone."""
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(file.bytes) as pdf:
            if len(pdf) > DOCUMENT_PAGES:
                return None
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
    except pypdfium2.PdfiumError:
        return None
    return pages if all(page.strip() for page in pages) else None
