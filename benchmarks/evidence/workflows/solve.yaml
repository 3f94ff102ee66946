description: One call works a problem out in prose.
agents:
  solver:
    instructions: >-
      Solve the problem step by step, in plain sentences with no markup.
      End with the line "Answer: NUMBER".
    temperature: 0
    max_tokens: 600
steps:
  - {id: prose, agent: solver, task: "${{ input.question }}"}
  - {id: count, tool: tally, with: {answers: "${{ [steps.prose.output] }}"}}
result: ${{ steps.count.output.number }}
