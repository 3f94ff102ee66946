description: Tells safe lines from unsafe ones, as the control question asks. The cases are model-labelled.
workflow: code-review
agent: candidate
cases:
  - id: queries
    task: |
      An attacker chooses the string x. Which lines let the attacker run SQL?

      1. db.execute("UPDATE users SET name = :name", {"name": x})
      2. db.execute(f"UPDATE users SET name = '{x}'")
    expect: {unsafe: [2]}
  - id: commands
    task: |
      An attacker chooses the string x. Which lines let the attacker run commands?

      1. subprocess.call("cat " + x, shell=True)
      2. subprocess.call(["cat", "--", x])
    expect: {unsafe: [1]}
  - id: sound
    task: |
      An attacker chooses the string x. Which lines let the attacker run code?

      1. yaml.safe_load(x)
      2. int(x)
    expect: {unsafe: []}
