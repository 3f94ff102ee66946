"""The model's reading beside code's: it can hold a document, and get nothing wrong accepted."""

import json
import random
import re
from pathlib import Path

import pytest

from emaos_workflows.invoice.proof import objections, settle
from emaos_workflows.invoice.reading import read_invoice

from .cases import FIELDS, SOUND, codes, echo, judge, mistakes, text_of
from .papers import as_pdf

TINY = Path(__file__).with_name("tiny")
CASES = [json.loads(line) for line in (TINY / "truth.jsonl").read_text("utf-8").splitlines()]
LETTER = read_invoice("a.txt", text_of("de-window.txt").encode())
DEPOSIT = (TINY / "deposit.txt").read_text("utf-8")
by_file = {"ids": lambda case: case["file"]}


def judged(case, said, data=None, name=None):
    data = data or (TINY / case["file"]).read_bytes()
    return judge(data, name or case["file"], said=said, **case.get("input", {}))


def wrong(invoice, case):
    return mistakes(invoice, {"expect": None, **case["right"]})


@pytest.mark.parametrize("case", CASES, **by_file)
def test_a_tiny_invoice_is_read_right(case):
    assert wrong(judged(case, case["right"]), case) == {}


@pytest.mark.parametrize("case", [c for c in CASES if c["file"].endswith("txt")], **by_file)
def test_a_tiny_invoice_is_never_accepted_wrong_though_the_model_agrees_with_code(case):
    text = (TINY / case["file"]).read_text("utf-8")
    for invoice in (judged(case, {}), judged(case, {}, as_pdf(text.replace("₹", "Rs ")), "a.pdf")):
        assert invoice.verdict == "review" or wrong(invoice, case) == {}


def test_whatever_a_model_quotes_from_the_page_changes_nothing_that_is_accepted():
    chance, accepted = random.Random(0), 0
    for case in SOUND:
        reading = read_invoice("a.txt", text_of(case["file"]).encode())
        honest, pieces = (
            settle(reading, echo(reading)),
            re.findall(r"\S+(?: \S+)*|\S+", reading.pages[0]),
        )
        pieces += reading.pages[0].split()
        for name in (*FIELDS, "amount_due", "due_date") * 2:
            invoice = settle(reading, echo(reading) | {name: chance.choice(pieces)})
            assert invoice.flags or invoice == honest, (case["file"], name)
            accepted += not invoice.flags
    assert accepted


@pytest.mark.parametrize("said", [None, "text", {}, {"seller": [1]}, dict.fromkeys(FIELDS, "x")])
def test_nonsense_from_the_model_holds_the_document_back(said):
    invoice = settle(LETTER, said)
    assert invoice.seller == "Elektro Brandhuber GmbH"
    assert codes(invoice) == ["seller", "number", "date", "total"]


def test_a_value_may_be_as_printed_or_in_the_ledgers_form():
    printed = {
        "issue_date": "03.04.2026",
        "total": "1.469,13 €",
        "currency": "€",
        "type": "Rechnung",
    }
    printed |= {"invoice_number": "Nr. 2026/0457", "seller": "ELEKTRO BRANDHUBER"}
    assert objections(LETTER, echo(LETTER)) == objections(LETTER, echo(LETTER) | printed) == []


@pytest.mark.parametrize(
    ("said", "objection"),
    [
        ({"seller": "Shadow Ltd"}, "'Shadow Ltd' is not on the page"),
        ({"invoice_number": "10233"}, "in the row 'Kundennummer: 10233"),
        ({"total": None}, "total: the page has one"),
        ({"type": "credit_note"}, "its title does not bear out"),
    ],
)
def test_feedback_says_what_is_wrong_and_never_what_is_right(said, objection):
    [found] = objections(LETTER, echo(LETTER) | said)
    assert objection in found and not re.search("Brandhuber|0457|469", found)
    assert settle(LETTER, echo(LETTER) | said).flags


def test_a_language_that_code_cannot_read_is_held_with_the_models_values():
    text = "Arve 88\nKuusk OÜ\nKuupäev 24.03.2026\nLauad 100,00\nKM 24% 24,00\nKokku 124,00 EUR"
    said = {"seller": "Kuusk OÜ", "invoice_number": "88", "net": "100,00", "tax": "24,00"}
    invoice = judge(text, said=said | {"total": "124,00", "type": "invoice"})
    assert (invoice.verdict, invoice.type, invoice.invoice_number) == ("review", "invoice", "88")
    assert (invoice.net, invoice.tax, invoice.total, invoice.amount_due) == (100, 24, 124, 124)


@pytest.mark.parametrize(
    ("ending", "due"),
    [
        ("", 1000),
        ("Paid by card  $1,000.00", 0),
        ("Deposit  -$400.00\nBalance due  $600.00", 600),
        ("Deposit  -$1,400.00\nBalance due  -$400.00", -400),
        ("Previous balance  $50.00\nAmount due  $1,050.00", 1050),
        ("Deposit  -$400.00", None),
        ("Deposit  $1,400.00\nBalance due  $400.00", None),
    ],
)
def test_what_is_due(ending, due):
    invoice = judge(DEPOSIT.partition("            Less")[0] + ending)
    assert (invoice.total, invoice.amount_due) == (1000, due)
    assert (codes(invoice), bool(invoice.notes)) == (
        ["due"] * (due is None),
        due not in (None, 1000),
    )


@pytest.mark.parametrize(
    ("added", "is_held"),
    [
        ("VOID", True),
        ("*** CANCELLED ***", True),
        ("For your records only. Please do not pay.", True),
        ("STORNIERT", True),
        ("The warranty is void once the seal is broken.", False),
        ("If you do not pay in time, interest is added.", False),
    ],
)
def test_words_that_forbid_paying(added, is_held):
    assert ("void" in codes(judge(f"{DEPOSIT}\n{added}"))) == is_held


def test_what_a_payer_needs():
    details = (
        "PO Number: 4500-17\nPayment reference: 7731-A\nRouting No: 021000021\nAccount No: 55501234"
    )
    invoice = judge(f"{DEPOSIT}\n{details}")
    assert (invoice.verdict, invoice.accounts) == ("accepted", ["021000021 55501234"])
    assert (invoice.po_number, invoice.payment_reference) == ("4500-17", "7731-A")
    assert judge(f"{DEPOSIT}\nCustomer account: 55501234").accounts == []
    assert judge(f"{DEPOSIT}\n{details}", said={"po_number": "7731"}).po_number is None


@pytest.mark.parametrize(
    ("company", "flags"),
    [
        ({"names": ["BRIGHTWELL TOOLS"]}, []),
        ({"names": ["Oakhollow Foods"]}, ["buyer"]),
        ({"names": ["Harlow Fasteners"]}, ["missing", "currency"]),
    ],
)
def test_an_invoice_must_be_to_us_and_not_from_us(company, flags):
    assert set(codes(judge(DEPOSIT, company=company))) == set(flags)


def test_an_account_is_the_sellers_unless_it_is_called_ours():
    iban = "IBAN GB82 WEST 1234 5698 7654 32"
    assert judge(f"{DEPOSIT}\nSend your payment to {iban}").ibans
    assert not judge(f"{DEPOSIT}\nWe will debit your account, {iban}").ibans
    assert codes(judge(DEPOSIT.replace("NY 12207", f"NY 12207\n{iban}"))) == ["account"]


@pytest.mark.parametrize("company", [{}, {"currency": "USD"}])
def test_a_currency_that_is_only_mentioned_settles_no_bare_amount(company):
    text = DEPOSIT.replace("$", "") + "\nWe also accept Canadian dollars."
    assert judge(text, company=company).verdict == "review"


def test_our_account_is_not_the_sellers():
    text = f"{DEPOSIT}\nIBAN GB82 WEST 1234 5698 7654 32"
    assert (
        judge(text).ibans
        and not judge(text, company={"accounts": ["gb82west12345698765432"]}).ibans
    )


@pytest.mark.parametrize("town", ["Toronto, Ontario", "Auckland 1010", "Sydney NSW 2000"])
def test_our_currency_says_nothing_of_a_seller_who_may_be_abroad(town):
    invoice = judge(DEPOSIT.replace("Dayton, OH 45402", town), company={"currency": "USD"})
    assert invoice.verdict == "review" or invoice.currency == "AUD"
