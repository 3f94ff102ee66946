"""The documents in documents/, and ways to take one through the workflow's logic."""

import json
from datetime import date
from pathlib import Path

from emaos_workflows.invoice.anomalies import History
from emaos_workflows.invoice.company import Company
from emaos_workflows.invoice.ledger import close_batch
from emaos_workflows.invoice.proof import settle
from emaos_workflows.invoice.reading import read_invoice

FOLDER = Path(__file__).with_name("documents")
TRUTH = [json.loads(line) for line in (FOLDER / "truth.jsonl").read_text("utf-8").splitlines()]
SOUND = [case for case in TRUTH if case["expect"] == "accepted"]
FIELDS = (
    "type",
    "seller",
    "buyer",
    "invoice_number",
    "issue_date",
    "currency",
    "net",
    "tax",
    "total",
)
TODAY = date(2027, 1, 1)


class Store(dict):
    """What `ToolContext.store` does, in memory."""

    put = dict.__setitem__
    add = dict.setdefault

    def items(self, prefix=""):
        return [(key, value) for key, value in super().items() if key.startswith(prefix)]


def text_of(name):
    return (FOLDER / name).read_text("utf-8")


def echo(reading):
    """The answer of a model that shares every mistake of code's, and so holds nothing back."""
    return reading.invoice.model_dump(mode="json", include=set(FIELDS))


def read(content, name="a.txt", said=None, company=None, **settings):
    data = content.encode() if isinstance(content, str) else content
    reading = read_invoice(name, data, company=Company(**company or {}), **settings)
    return settle(reading, echo(reading) | (said or {}))


def clerk(prompt):
    """A scripted model's reply, which is what code reads in the same text."""
    text = prompt.partition("<invoice>")[2].partition("</invoice>")[0].replace(" | ", "    ")
    return {"json": echo(read_invoice("a.txt", text.encode()))}


CLERK = {"contains": "<invoice>", "replies": [clerk]}


def close(invoices, store=None, run="r1", confirmed=()):
    history = History(Store() if store is None else store, run, list(confirmed))
    close_batch(invoices, history, TODAY)
    return invoices


def judge(content, name="a.txt", **settings):
    return close([read(content, name, **settings)])[0]


def codes(invoice):
    return [flag.partition(":")[0] for flag in invoice.flags]


def mistakes(invoice, case):
    got = invoice.model_dump(mode="json") | {"line_count": len(invoice.lines)}
    return {k: (got[k], v) for k, v in case.items() if k not in ("file", "expect") and got[k] != v}
