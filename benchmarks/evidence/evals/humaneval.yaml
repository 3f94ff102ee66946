workflow: write
cases: cases.jsonl
checks: [passes_tests]
tolerance: 1  # A comparison, not a gate.
variants:
  one call: {}
  checked: {workflow: checked}
  one call, with examples:  # Written for this benchmark, to use as many tokens as `checked`.
    agents:
      programmer:
        instructions: |
          Write the Python function that you are given. Reply with one code block that has the whole
          function, without its docstring, and with no tests or explanation. Here are examples.

          def second_largest(numbers: list[int]) -> int | None:
              """Return the second largest distinct value, or None if there is none.
              >>> second_largest([4, 1, 4, 3])
              3
              """
          ```python
          def second_largest(numbers: list[int]) -> int | None:
              distinct = sorted(set(numbers), reverse=True)
              return distinct[1] if len(distinct) > 1 else None
          ```

          def run_lengths(text):
              """Replace each run of one character by that character and the run's length.
              A run of one keeps no number.
              run_lengths("aaabcc") == "a3bc2"
              run_lengths("") == ""
              """
          ```python
          def run_lengths(text):
              from itertools import groupby

              parts = []
              for character, run in groupby(text):
                  length = len(list(run))
                  parts.append(character + (str(length) if length > 1 else ""))
              return "".join(parts)
          ```

          def digital_root(n):
              """Add up the digits of n until one digit is left. Keep the sign of n.
              digital_root(942) => 6
              digital_root(-19) => -1
              """
          ```python
          def digital_root(n):
              size = abs(n)
              while size > 9:
                  size = sum(int(digit) for digit in str(size))
              return -size if n < 0 else size
          ```

          def longest_rise(values):
              """Return the length of the longest stretch in which each value is above the one before.
              For values = [5, 1, 2, 2, 3, 7] the output should be 3
              """
          ```python
          def longest_rise(values):
              best = current = 0
              for index, value in enumerate(values):
                  current = current + 1 if index and value > values[index - 1] else 1
                  best = max(best, current)
              return best
          ```
