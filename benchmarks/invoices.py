"""Scores the invoice workflow, or plain calls to the same model, on a folder of documents.

    python benchmarks/invoices.py FOLDER [--baseline | --scripted truth|liar] [--xml] [--only GLOB]

The folder's truth.jsonl has a line for each document: `file`, and any of `seller`,
`invoice_number`, `issue_date`, `currency`, `total`, `net` and `tax`. A null is not scored.
Dollars are the tokens that were really counted, at Bedrock's prices for `fast` and `smart`.
"""

import argparse
import json
import re
import time
import uuid
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatch
from pathlib import Path
from statistics import mean
from typing import Any

from emaos import Client
from emaos.documents import read_pages
from emaos.spec.models import ALIASES, Tokens, bedrock_price
from emaos_workflows.invoice.page.names import name_key
from emaos_workflows.invoice.proof import settle
from emaos_workflows.invoice.reading import read_invoice

FIELDS = ("seller", "invoice_number", "issue_date", "currency", "total")
AMOUNTS = ("total", "net", "tax")
BASELINE = Path(__file__).with_name("invoice-baseline.yaml")
BASELINE_CHARACTERS = 6000

Json = dict[str, Any]


@dataclass
class Score:
    truth: Json
    document: Json
    calls: int
    tokens: int
    seconds: float
    """These three leave out the baseline's critic, and so are those of a single call."""
    usd: Decimal
    usd_if_smart: Decimal

    @property
    def scored(self) -> list[str]:
        return [field for field in FIELDS if self.truth.get(field) is not None]

    @property
    def wrong(self) -> list[str]:
        asked = (*FIELDS, "net", "tax") if "verdict" in self.document else FIELDS
        return [f for f in asked if self.truth.get(f) is not None and not self._is_right(f)]

    @property
    def accepted(self) -> bool:
        return self.document.get("verdict") == "accepted"

    def _is_right(self, field: str) -> bool:
        got, expected = self.document.get(field), self.truth[field]
        if got is None:
            return False
        if field == "seller":  # with or without "Ltd"
            return name_key(got) == name_key(expected)
        if field not in AMOUNTS:
            return bool(got == expected)
        if self.truth.get("document_type") == "credit_note":  # sources differ on the sign
            return abs(Decimal(str(got))) == abs(Decimal(expected))
        return Decimal(str(got)) == Decimal(expected)


def score(path: Path, truth: Json, baseline: bool, xml: bool) -> Score:
    # A tenant of its own, so that no document is the duplicate of another.
    client, began = Client(tenant=f"bench-{uuid.uuid4().hex[:8]}"), time.monotonic()
    if baseline:
        text = re.sub(r" {2,}", "  ", "\n".join(read_pages(path.name, path.read_bytes())))
        run = client.run(BASELINE, {"text": text[:BASELINE_CHARACTERS]})
        document = run.output or {}
    else:
        run = client.run("invoice", {"embedded_xml": xml}, files=[path])
        document = run.output["documents"][0] if run.output else {}
    seconds = time.monotonic() - began
    calls = [event for event in client.events(run.id) if event["type"] == "model.called"]
    own = [call for call in calls if call["agent"] != "critic"]
    return Score(
        truth,
        document,
        calls=len(own),
        tokens=sum(call["tokens"]["input"] + call["tokens"]["output"] for call in own),
        seconds=seconds - sum(call["seconds"] for call in calls if call not in own),
        usd=sum(cost(c, "smart" if baseline or c["attempt"] > 1 else "fast") for c in calls),
        usd_if_smart=sum(cost(call, "smart") for call in calls),
    )


def scripted(path: Path, truth: Json, reader: str, xml: bool) -> Score:
    """Only code's values are ever accepted, so the worst liar is one that repeats its mistakes."""
    reading = read_invoice(path.name, path.read_bytes(), xml)
    said = reading.invoice.model_dump(mode="json")
    if reader == "truth":  # Where there is no label, it is not scored.
        said |= {name: value for name, value in truth.items() if value is not None}
    invoice = settle(reading, said)
    invoice.verdict = "review" if invoice.flags else "accepted"
    return Score(truth, invoice.model_dump(mode="json"), 0, 0, 0, Decimal(0), Decimal(0))


def cost(call: Json, alias: str) -> Decimal:
    return bedrock_price(ALIASES[alias], {}).of(Tokens.model_validate(call["tokens"]))


def row(score: Score) -> str:
    flags = dict.fromkeys(flag.partition(":")[0] for flag in score.document.get("flags", []))
    cells = (
        score.truth["file"],
        score.document.get("verdict", ""),
        ", ".join(flags),
        ", ".join(score.wrong),
        score.calls,
        score.tokens,
        f"{score.seconds:.0f}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def summary(name: str, scores: list[Score]) -> str:
    fields = sum(len(score.scored) for score in scores)
    right = sum(len(set(score.scored) - set(score.wrong)) for score in scores)
    return (
        f"{name}: {right} of {fields} fields right ({right / max(fields, 1):.0%}); of "
        f"{len(scores)} documents, "
        f"{sum(bool(set(s.wrong) & set(FIELDS)) for s in scores)} have a wrong field, "
        f"{sum(s.accepted for s in scores)} are accepted, and "
        f"{sum(s.accepted and bool(s.wrong) for s in scores)} are accepted wrong; each took "
        f"{mean(s.calls for s in scores):.1f} calls, {mean(s.tokens for s in scores):.0f} tokens "
        f"and {mean(s.seconds for s in scores):.0f} s; in all ${sum(s.usd for s in scores):.4f}, "
        f"or ${sum(s.usd_if_smart for s in scores):.4f} with `smart` alone"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--baseline", action="store_true", help="score one call and its critic")
    parser.add_argument("--scripted", choices=["truth", "liar"], help="in the model's place")
    parser.add_argument("--xml", action="store_true", help="use embedded XML, not the page alone")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the files to score")
    options = parser.parse_args()
    lines = (options.folder / "truth.jsonl").read_text("utf-8").splitlines()
    truths = [truth for truth in map(json.loads, lines) if fnmatch(truth["file"], options.only)]
    if not truths:
        parser.error(f"no file in truth.jsonl matches {options.only}")

    if not options.scripted:  # The first document is not to pay for the stack's start.
        (client := Client()).service(client.project)
    print("| File | Verdict | Flags | Wrong | Calls | Tokens | Seconds |\n" + "| --- " * 7 + "|")
    scores = []
    for truth in truths:
        path = options.folder / truth["file"]
        if options.scripted:
            scores.append(scripted(path, truth, options.scripted, options.xml))
        else:
            scores.append(score(path, truth, options.baseline, options.xml))
        print(row(scores[-1]), flush=True)
    print("\n" + summary("All", scores))
    if plain := [
        s for s in scores if s.truth.get("has_text_layer") and not s.truth.get("has_embedded_xml")
    ]:
        print(summary("With a text layer and no XML", plain))


if __name__ == "__main__":
    main()
