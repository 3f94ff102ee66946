description: Copies the right values from the page. The cases are model-labelled.
workflow: invoice
agent: clerk
cases:
  - id: buyer-comes-first
    task: |
      <invoice>
      Bill to: Harbour Dental Ltd
      From: Oakfield Stationery Ltd
      Invoice 5521 | Total 84.00
      </invoice>
    expect: {seller: Oakfield Stationery Ltd, buyer: Harbour Dental Ltd}
  - id: order-number
    task: |
      <invoice>
      Your order | PO-7781
      Invoice | A-20419
      Delivery note | DN-3302
      </invoice>
    expect: {invoice_number: A-20419}
  - id: german-dates
    task: |
      <invoice>
      Rechnungsdatum | 04.03.2026
      Lieferdatum | 27.02.2026
      Zahlbar bis | 03.04.2026
      </invoice>
    expect: {issue_date: "04.03.2026"}
  - id: total-or-due
    task: |
      <invoice>
      Subtotal | 200.00
      VAT 20% | 40.00
      Total | 240.00
      Deposit | -100.00
      To pay | 140.00
      </invoice>
    expect: {net: "200.00", tax: "40.00", total: "240.00"}
