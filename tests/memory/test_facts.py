"""Which facts repeat or contradict each other."""

from itertools import permutations

import pytest

from emaos.memory import facts
from emaos.store.memories import Source

REPEATS = """
Acme's payment terms are 30 days. | acme\N{RIGHT SINGLE QUOTATION MARK}s  payment terms are 30 days
Acme's payment terms are 30 days | The payment terms of Acme are 30 days!
The office is closed on Sundays | Office is still closed on Sundays.
"""
CONTRADICTIONS = """
Acme's payment terms are 30 days | Acme's payment terms are now 45 days
Acme's payment terms are net 30 | The payment terms for Acme are two weeks
Acme's payment terms are 30 days | Acme's payment terms changed from 30 to 45 days
Acme pays within 30 days | Acme now pays within 60 days
Acme charges 19% VAT | Acme now charges 7 % VAT
Acme's IBAN is DE89 3704 0044 0532 | Acme's IBAN is NL91ABNA0417164300
The CEO of Acme is Jane Doe | Acme's CEO is Wei Zhang
Acme's contact is ann@acme.example | Acme's contact is bob@acme.example
Acme is based in Berlin | Acme is based in Munich
Acme accepts cheques | Acme no longer accepts cheques
Acme doesn't accept cheques | Acme accepts cheques
Invoice 17 is due on 3 March | Invoice 17 is due on 9 April
The freezer's temperature is 5 | The freezer's temperature is -5
"""
COMPATIBLE = """
Acme's payment terms are 30 days | Globex's payment terms are 30 days
Invoice INV-1001 is paid | Invoice INV-1002 is paid
Supplier 17 pays within 30 days | Supplier 18 pays within 45 days
Acme paid 300 EUR | Acme paid 450 EUR
Acme ordered 30 chairs | Acme ordered 45 chairs
Acme ships to Berlin | Acme ships to Munich
Acme is a supplier | Acme is a customer
Acme is certified in Germany | Acme is certified in France
The office is closed on 25 December | The office is closed on 1 January
Acme's warehouse is in Berlin | Acme's warehouse is 20 years old
Acme is 30 days late on invoice 17 | Acme is 30 days late on invoice 18
Acme's debt to Globex is 5 EUR | Globex's debt to Acme is 5 EUR
A 30 day licence costs 10 EUR | A 60 day licence costs 10 EUR
A contact of Acme is Ann | A contact of Acme is Bob
This is note number 1 | This is note number 2
Acme charges 19% VAT | Acme charges 7% VAT
Acme offers a 12 month plan | Acme offers a 24 month plan
Acme offers a 12 month plan | Acme now offers a 24 month plan
Acme sells vouchers for 50 EUR | Acme sells vouchers for 100 EUR
One option is 12 months | One option is 24 months
Acme's terms are 30 days | Acme's terms are not 45 days
We use C | We use C++
Room 1.5 has a screen | Room 15 has a screen
Lot 1 of the order is 5 EUR | Lot 2 of the order is 5 EUR
The rent for 2025 is 900 EUR | The rent for 2026 is 950 EUR
"""


def pairs(table):
    return [line.split(" | ") for line in table.strip().splitlines()]


def stated(*texts):
    return [facts.fact(text, Source(name=f"p{n}", date=str(n))) for n, text in enumerate(texts)]


@pytest.mark.parametrize("texts", pairs(REPEATS), ids=str)
def test_a_repeat_is_merged(texts):
    old, new = stated(*texts)
    merged = facts.combined(old, new)
    assert old.id == new.id and not merged.superseded
    assert [source.name for source in merged.sources] == ["p0", "p1"]


@pytest.mark.parametrize("texts", pairs(CONTRADICTIONS), ids=str)
def test_the_newer_of_a_contradiction_stands(texts):
    old, new = stated(*texts)
    merged = facts.combined(old, new)
    assert old.id == new.id and not facts.can_both_hold(old, new)
    assert [*(earlier.text for earlier in merged.superseded), merged.text] == texts


@pytest.mark.parametrize("texts", pairs(COMPATIBLE), ids=str)
def test_facts_that_can_both_hold_stay_apart(texts):
    old, new = stated(*texts)
    assert old.id != new.id or facts.can_both_hold(old, new)


def test_order_of_arrival_and_replays_change_nothing():
    entries = stated(*(f"Acme's terms are {days} days" for days in (30, 45, 60)))
    for first, *rest in permutations(entries):
        for entry in [*rest, first, *rest]:
            first = facts.combined(first, entry)
        assert first.text == entries[2].text
        assert [earlier.text for earlier in first.superseded] == [e.text for e in entries[:2]]
