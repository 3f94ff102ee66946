# What invoices.py compares the invoice workflow with: one call on the page's text, and a critic.
# At its cheapest: nothing is done again after a rejection.
name: invoice-baseline
agents:
  reader: {model: smart, instructions: You extract fields from invoices., max_tokens: 300}
steps:
  - id: extract
    agent: reader
    task: |
      ${{ input.text }}

      Give the seller's name, the invoice number, the issue date as YYYY-MM-DD, the currency's
      ISO code, and the total with tax.
    output:
      type: object
      additionalProperties: false
      required: [seller, invoice_number, issue_date, currency, total]
      properties:
        seller: {type: string}
        invoice_number: {type: string}
        issue_date: {type: string}
        currency: {type: string}
        total: {type: number}
    critic:
      model: smart
      rubric: [Every value is as the invoice prints it.]
      attempts: 1
    on_failure: continue
result: ${{ steps.extract.output }}
