description: The critic runs the docstring's examples in the sandbox, and sends back what fails.
agents:
  programmer:
    instructions: >-
      Write the Python function that you are given. Reply with one code block that has the whole
      function, without its docstring, and with no tests or explanation.
    temperature: [0, 0.8]
    max_tokens: 600
steps:
  - agent: programmer
    task: ${{ input.stub }}
    critic: {checks: [passes_examples], attempts: 5}
