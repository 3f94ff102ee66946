# emaos run supervisor
description: A supervisor splits a question among specialists, and writes the report.
input:
  properties:
    idea: {type: string, default: a bicycle repair van}
agents:
  marketer: {description: Judges demand., instructions: Answer in two sentences., max_tokens: 300}
  accountant: {description: Judges costs., instructions: Answer in two sentences., max_tokens: 300}
steps:
  - id: assess
    supervisor:
      task: Is ${{ input.idea }} a good business? Answer in five sentences.
      workers: [marketer, accountant]
