description: Replaces the faulty line with a sound one. The cases are model-labelled.
workflow: code-review
agent: fixer
cases:
  - id: unsafe-yaml
    task: |
      These lines are from app.py:
      ```
      def settings(text):
          return yaml.load(text, Loader=yaml.UnsafeLoader)
      ```

      Unsafe deserialisation. Fix it.
    expect:
      contains(@, 'def settings(text):'): true
      contains(@, 'safe_load') || contains(@, '.SafeLoader'): true
  - id: no-verification
    task: |
      These lines are from app.py:
      ```
      def download(url):
          return requests.get(url, verify=False, timeout=10).content
      ```

      The server's certificate is not verified. Fix it.
    expect:
      contains(@, 'verify=False'): false
      contains(@, 'timeout=10'): true
  - id: sql-injection
    task: |
      These lines are from app.py:
      ```
      def user(db: sqlite3.Connection, name):
          return db.execute("SELECT id FROM users WHERE name = '%s'" % name).fetchone()
      ```

      SQL injection. Fix it.
    expect:
      contains(@, '% name'): false
      contains(@, '= ?') || contains(@, '= :'): true
