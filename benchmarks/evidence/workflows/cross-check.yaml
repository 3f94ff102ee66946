description: Prose and a program solve a problem apart. Only if they differ are three more asked.
agents:
  solver: &solver
    instructions: >-
      Solve the problem step by step, in plain sentences with no markup.
      End with the line "Answer: NUMBER".
    temperature: 0
    max_tokens: 600
  sampler: {<<: *solver, temperature: 0.7}
  programmer:
    instructions: >-
      Solve the problem with a short Python program. Give each quantity a variable, let Python do
      all the arithmetic, and print only the final number. Reply with the code block alone.
    temperature: 0
    max_tokens: 600
steps:
  - {id: prose, agent: solver, task: "${{ input.question }}", on_failure: continue}
  - {id: program, agent: programmer, task: "${{ input.question }}", on_failure: continue}
  - {id: printed, tool: run_program, with: {answer: "${{ steps.program.output || '' }}"}}
  - {id: both, tool: tally, with: {answers: "${{ [steps.prose.output, steps.printed.output] }}"}}
  - id: more
    when: ${{ !(steps.both.output.is_unanimous) }}
    fan_out:
      over: [1, 2, 3]
      step: {agent: sampler, task: "${{ input.question }}", on_failure: continue}
  - id: count
    tool: tally
    with: {answers: "${{ [steps.prose.output, steps.printed.output, steps.more.output][] }}"}
result: ${{ steps.count.output.number }}
