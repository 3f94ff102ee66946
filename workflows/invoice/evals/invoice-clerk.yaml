description: Picks the right option from the page. The cases are model-labelled.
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
    output:
      type: object
      required: [seller]
      properties:
        seller:
          description: the company that issued the invoice and gets paid
          enum: ["Harbour Dental Ltd", "Oakfield Stationery Ltd", "none of these"]
    expect: {seller: "Oakfield Stationery Ltd"}
  - id: order-number
    task: |
      <invoice>
      Your order | PO-7781
      Invoice | A-20419
      Delivery note | DN-3302
      </invoice>
    output:
      type: object
      required: [invoice_number]
      properties:
        invoice_number:
          description: the invoice's own number
          enum: ["PO-7781", "A-20419", "DN-3302", "none of these"]
    expect: {invoice_number: "A-20419"}
  - id: german-dates
    task: |
      <invoice>
      Rechnungsdatum | 04.03.2026
      Lieferdatum | 27.02.2026
      Zahlbar bis | 03.04.2026
      </invoice>
    output:
      type: object
      required: [issue_date]
      properties:
        issue_date:
          description: the date on which the invoice was issued
          enum: ["04.03.2026", "27.02.2026", "03.04.2026", "none of these"]
    expect: {issue_date: "04.03.2026"}
  - id: net-or-total
    task: |
      <invoice>
      Subtotal | 200.00
      VAT 20% | 40.00
      To pay | 240.00
      </invoice>
    output:
      type: object
      required: [total]
      properties:
        total:
          description: the total with tax
          enum: ["200.00", "40.00", "240.00", "none of these"]
    expect: {total: "240.00"}
