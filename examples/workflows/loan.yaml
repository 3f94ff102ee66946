# emaos run loan loan-pack
description: >
  Each document is classified and read by its own schema, and code cross-checks them. A large
  loan waits for a person, and a declined one gets a letter.
input:
  required: [files]
agents:
  sorter:
    instructions: You sort documents by the title on their first line.
    temperature: 0
    output:
      type: object
      required: [kind]
      properties: {kind: {enum: [application, payslip, bank_statement]}}
  application: &reader
    model: [fast, smart]
    instructions: Copy each value exactly as the document gives it.
    temperature: 0
    output: Application
    critic: {checks: [is_in_the_document]}
  payslip: {<<: *reader, output: Payslip}
  bank_statement: {<<: *reader, output: BankStatement}
  writer: {instructions: You write a short and polite letter for a bank., max_tokens: 400}
steps:
  - id: documents
    fan_out:
      over: ${{ input.files }}
      step:
        steps:
          - {id: sort, agent: sorter, task: "Is ${{ item }} a payslip, a bank statement or an application?"}
          - {id: read, agent: "${{ steps.sort.output.kind }}", task: "Read ${{ item }}."}
  - id: assess
    tool: cross_check
    with:
      documents: ${{ steps.documents.output }}
  - id: review
    when: ${{ steps.assess.output.is_sound && steps.assess.output.amount > `25000` }}
    on_failure: continue
    approval:
      group: underwriters
      prompt: Lend ${{ steps.assess.output.amount }} to ${{ steps.assess.output.name }}?
  - id: offer
    when: ${{ steps.assess.output.is_sound && steps.review.status != 'failed' }}
    tool: send_letter
    with:
      text: Dear ${{ steps.assess.output.name }}, we offer you ${{ steps.assess.output.amount }}.
  - id: refusal
    when: ${{ !(steps.assess.output.is_sound) || steps.review.status == 'failed' }}
    steps:
      - id: write
        agent: writer
        task: Tell ${{ steps.assess.output.name }} that we cannot offer the loan.
      - {id: send, tool: send_letter, with: {text: "${{ steps.write.output }}"}}
result:
  assessment: ${{ steps.assess.output }}
  offered: ${{ steps.offer.status == 'complete' }}
  letter: ${{ steps.offer.output || steps.refusal.output }}
