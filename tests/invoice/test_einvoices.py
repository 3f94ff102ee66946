"""E-invoices need no model, must add up, and must agree with their page."""

from pathlib import Path

import pytest

from emaos_workflows.invoice.reading import read_invoice

from .cases import codes, judge, text_of
from .papers import as_pdf, attach

UBL = (Path(__file__).parents[2] / "samples" / "e-invoice.xml").read_text("utf-8")
PAGE = as_pdf(text_of("uk-letterhead.txt") + "IBAN GB82 WEST 1234 5698 7654 32")
CII = """<r:CrossIndustryInvoice
  xmlns:r="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100"
  xmlns="urn:un:unece:uncefact:data:standard:ReusableAggregateBusinessInformationEntity:100">
<r:ExchangedDocument><ID>HF-20931</ID><TypeCode>380</TypeCode>
  <IssueDateTime><DateTimeString format="102">20260304</DateTimeString></IssueDateTime>
</r:ExchangedDocument>
<r:SupplyChainTradeTransaction>
  <ApplicableHeaderTradeAgreement>
    <SellerTradeParty><Name>Harrow &amp; Finch Joinery Ltd</Name></SellerTradeParty>
  </ApplicableHeaderTradeAgreement>
  <ApplicableHeaderTradeSettlement><InvoiceCurrencyCode>GBP</InvoiceCurrencyCode>
    <SpecifiedTradeSettlementPaymentMeans><PayeePartyCreditorFinancialAccount>
      <IBANID>GB82WEST12345698765432</IBANID>
    </PayeePartyCreditorFinancialAccount></SpecifiedTradeSettlementPaymentMeans>
    <SpecifiedTradeSettlementHeaderMonetarySummation>
      <LineTotalAmount>1840.00</LineTotalAmount><TaxBasisTotalAmount>1840.00</TaxBasisTotalAmount>
      <TaxTotalAmount currencyID="EUR">430.00</TaxTotalAmount>
      <TaxTotalAmount currencyID="GBP">368</TaxTotalAmount>
      <GrandTotalAmount>2208.00</GrandTotalAmount>
    </SpecifiedTradeSettlementHeaderMonetarySummation>
  </ApplicableHeaderTradeSettlement>
</r:SupplyChainTradeTransaction></r:CrossIndustryInvoice>"""


def hybrid(xml):
    return attach(PAGE, "factur-x.xml", xml.encode())


def test_ubl():
    assert read_invoice("a.xml", UBL.encode()).excerpt is None
    invoice = judge(UBL, "a.xml")
    assert (invoice.verdict, invoice.seller) == ("accepted", "Vinkhuizen Kantoor B.V.")
    assert (invoice.net, invoice.tax, invoice.total, invoice.lines[0].quantity) == (200, 42, 242, 5)


@pytest.mark.parametrize(
    "xml",
    [
        UBL.replace(">380<", ">381<"),
        UBL.replace("Invoiced", "Credited").replace("Invoice", "CreditNote"),
    ],
    ids=["by code", "by root"],
)
def test_a_credit_note_is_negative(xml):
    invoice = judge(xml, "a.xml")
    assert (invoice.verdict, invoice.type) == ("accepted", "credit_note")
    assert (invoice.tax, invoice.total, invoice.lines[0].amount) == (-42, -242, -200)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("242.00", "252.00", "sums"),
        (">21<", ">9<", "tax"),
        (
            "200.00</cbc:LineExtensionAmount>\n    <cac:Item>",
            "9.00</cbc:LineExtensionAmount><cac:Item>",
            "lines",
        ),
        ("NL91", "NL92", "invalid_iban"),
        ("2025-03-10", "2025-02-30", "impossible_date"),
        ("V-260877", "", "missing"),
        (">380<", ">325<", "not_an_invoice"),
        ("242.00", "NaN", "unread"),
    ],
)
def test_a_faulty_one(old, new, code):
    assert codes(judge(UBL.replace(old, new), "a.xml")) == [code]


def test_embedded_xml_is_used_unless_switched_off():
    invoice = judge(hybrid(CII), "a.pdf")
    assert (invoice.verdict, invoice.source, str(invoice.tax)) == ("accepted", "xml", "368.00")
    assert judge(hybrid(CII), "a.pdf", embedded_xml=False).source == "text"


@pytest.mark.parametrize(
    "changes",
    [
        {"HF-20931": "HF-2093"},
        {"20260304": "20260403"},
        {"Harrow &amp; Finch Joinery Ltd": "Pellam Dental Practice"},
        {"GBP": "USD"},
        {"1840.00": "2840.00", "2208.00": "3208.00"},
        {"1840.00": "2208.00", ">368<": ">0<"},
        {"GB82WEST12345698765432": "NL91ABNA0417164300"},
        {">380<": ">381<"},
    ],
    ids=str,
)
def test_xml_that_differs_from_its_page(changes):
    xml = CII
    for old, new in changes.items():
        xml = xml.replace(old, new)
    assert set(codes(judge(hybrid(xml), "a.pdf"))) == {"xml_mismatch"}


def test_damaged_xml_leaves_the_page_to_read():
    invoice = judge(hybrid(CII[:300]), "a.pdf")
    assert (codes(invoice), invoice.total) == (["xml"], 2208)
