"""FatturaPA, KSeF and CFDI, and XML that is none of the formats we know."""

import pytest

from .cases import codes, judge
from .test_einvoices import UBL

BODY = """<FatturaElettronicaBody><DatiGenerali><DatiGeneraliDocumento>
  <TipoDocumento>TD06</TipoDocumento><Divisa>EUR</Divisa><Data>2026-03-04</Data><Numero>77</Numero>
  <DatiRitenuta><ImportoRitenuta>20.00</ImportoRitenuta></DatiRitenuta>
  <ImportoTotaleDocumento>122.00</ImportoTotaleDocumento>
</DatiGeneraliDocumento></DatiGenerali><DatiBeniServizi>
  <DettaglioLinee><Descrizione>Viti</Descrizione><PrezzoTotale>100.00</PrezzoTotale></DettaglioLinee>
  <DatiRiepilogo><AliquotaIVA>22.00</AliquotaIVA><ImponibileImporto>100.00</ImponibileImporto>
  <Imposta>22.00</Imposta></DatiRiepilogo>
</DatiBeniServizi><DatiPagamento><DettaglioPagamento><ModalitaPagamento>MP05</ModalitaPagamento>
  <ImportoPagamento>102.00</ImportoPagamento><IBAN>NL91ABNA0417164300</IBAN>
</DettaglioPagamento></DatiPagamento></FatturaElettronicaBody>"""
FATTURA = f"""<p:FatturaElettronica xmlns:p="http://ivaservizi.agenziaentrate.gov.it/docs/xsd/fatture/v1.2">
<FatturaElettronicaHeader><CedentePrestatore><DatiAnagrafici><Anagrafica>
  <Denominazione>Falco Viti S.r.l.</Denominazione>
</Anagrafica></DatiAnagrafici></CedentePrestatore></FatturaElettronicaHeader>{BODY}</p:FatturaElettronica>"""
KSEF = """<Faktura xmlns="http://crd.gov.pl/wzor/2025/06/25/13775/">
<Podmiot1><DaneIdentyfikacyjne><Nazwa>Sokół sp. z o.o.</Nazwa></DaneIdentyfikacyjne></Podmiot1>
<Fa><KodWaluty>PLN</KodWaluty><P_1>2026-03-04</P_1><P_2>77</P_2>
  <P_13_1>100</P_13_1><P_14_1>22</P_14_1><P_14_1W>95</P_14_1W><P_15>122</P_15>
  <RodzajFaktury>VAT</RodzajFaktury><FaWiersz><P_7>Śruby</P_7><P_11>100</P_11></FaWiersz>
  <Platnosc><ZaplataCzesciowa><KwotaZaplatyCzesciowej>20</KwotaZaplatyCzesciowej></ZaplataCzesciowa>
  <RachunekBankowy><NrRB>61109010140000071219812874</NrRB></RachunekBankowy></Platnosc>
</Fa></Faktura>"""
CFDI = """<c:Comprobante xmlns:c="http://www.sat.gob.mx/cfd/4" Folio="77" Fecha="2026-03-04T10:00:00"
  TipoDeComprobante="I" Moneda="MXN" SubTotal="110.00" Descuento="10.00" Total="102.00">
<c:Emisor Nombre="TORNILLOS HALCON"/>
<c:Conceptos><c:Concepto Descripcion="Tornillos" Importe="110.00"/></c:Conceptos>
<c:Impuestos TotalImpuestosTrasladados="22.00" TotalImpuestosRetenidos="20.00"><c:Traslados>
  <c:Traslado Base="100.00" TipoFactor="Tasa" TasaOCuota="0.220000" Importe="22.00"/>
</c:Traslados></c:Impuestos></c:Comprobante>"""


@pytest.mark.parametrize(
    ("xml", "currency", "ibans"),
    [
        (FATTURA, "EUR", ["NL91ABNA0417164300"]),
        (FATTURA.replace("MP05", "MP19"), "EUR", []),
        (FATTURA.replace("122.00", "102.00"), "EUR", ["NL91ABNA0417164300"]),
        (KSEF, "PLN", ["PL61109010140000071219812874"]),
        (CFDI, "MXN", []),
    ],
    ids=["FatturaPA", "by direct debit", "total after withholding", "KSeF", "CFDI"],
)
def test_the_total_has_the_tax_and_what_is_due_has_not_what_is_withheld_or_paid(
    xml, currency, ibans
):
    invoice = judge(xml, "a.xml")
    assert (invoice.flags, invoice.invoice_number, invoice.currency) == ([], "77", currency)
    assert (invoice.net, invoice.tax, invoice.total, invoice.amount_due) == (100, 22, 122, 102)
    assert (invoice.taxes[0].rate, invoice.ibans) == (22, ibans)


@pytest.mark.parametrize(
    "xml",
    [
        FATTURA.replace("TD06", "TD04"),
        CFDI.replace('="I"', '="E"'),
        KSEF.replace("VAT", "KOR")
        .replace(">100", ">-100")
        .replace(">22", ">-22")
        .replace(">122", ">-122"),
    ],
    ids=["FatturaPA", "CFDI", "KSeF"],
)
def test_a_credit_note_is_negative(xml):
    invoice = judge(xml, "a.xml")
    assert (invoice.flags, invoice.type, invoice.total) == ([], "credit_note", -122)


@pytest.mark.parametrize(
    ("xml", "code"),
    [
        (FATTURA.replace(BODY, BODY * 2), "several"),
        (FATTURA.replace("TD06", "TD17"), "type"),
        (FATTURA.replace("102.00", "202.00"), "due"),
        (KSEF.replace("<P_15>122", "<P_15>132"), "sums"),
        (KSEF.replace("VAT", "KOR"), "type"),
        (CFDI.replace('Total="102.00"', 'Total="202.00"'), "due"),
        (CFDI.replace('="I"', '="P"'), "not_an_invoice"),
        (UBL.replace('">242.00</cbc:PayableAmount', '">342.00</cbc:PayableAmount'), "due"),
    ],
    ids=lambda value: value[:16],
)
def test_a_faulty_one(xml, code):
    assert codes(judge(xml, "a.xml")) == [code]


def test_an_envelope_is_opened():
    assert judge(f"<Envelope><Header/>{UBL.partition('?>')[2]}</Envelope>", "a.xml").total == 242


def test_an_e_invoice_to_somebody_else_is_held():
    assert codes(judge(UBL, "a.xml", company={"names": ["Oakhollow Foods"]})) == ["buyer"]


def test_other_xml_is_read_as_text_and_held():
    xml = """<Invoice><ID>9</ID><InvoiceNumber>A-77</InvoiceNumber><SellerName>Falco Ltd</SellerName>
        <Sums currency="EUR"><GrandTotal>122.00</GrandTotal></Sums></Invoice>"""
    invoice = judge(xml, "a.xml")
    assert (invoice.invoice_number, invoice.total, "xml" in codes(invoice)) == ("A-77", 122, True)
