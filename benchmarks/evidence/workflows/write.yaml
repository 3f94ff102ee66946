description: One call writes a function.
agents:
  programmer:
    instructions: >-
      Write the Python function that you are given. Reply with one code block that has the whole
      function, without its docstring, and with no tests or explanation.
    temperature: 0
    max_tokens: 600
steps:
  - {agent: programmer, task: "${{ input.stub }}"}
