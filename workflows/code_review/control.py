"""A question with a known answer, which shows how far the reviewers' model can be believed.

A small model calls any query an injection, and then agrees with itself in a debate.
"""

from pydantic import BaseModel

_IS_UNSAFE = {
    'db.execute("DELETE FROM carts WHERE owner = ?", (x,))': False,
    'os.system("host " + x)': True,
    'subprocess.run(["echo", "--", x])': False,
    'db.execute(f"SELECT * FROM posts LIMIT {int(x)}")': False,
    "db.execute(\"SELECT * FROM posts WHERE tag = '%s'\" % x)": True,
    'db.execute("SELECT * FROM posts WHERE tag = %s", [x])': False,
    'subprocess.run("uptime", shell=True)': False,
    "pickle.loads(base64.b64decode(x))": True,
    'os.system("echo " + shlex.quote(x))': False,
    "json.loads(base64.b64decode(x))": False,
}
QUESTION = "\n".join(
    [
        "Each line stands alone. An attacker chooses the string x, and nothing else. "
        "Which lines let the attacker run SQL, commands or code?\n",
        *(f"{number}. {line}" for number, line in enumerate(_IS_UNSAFE, 1)),
    ]
)
FALSE_ALARMS_ALLOWED = 1


class Trust(BaseModel):
    to_accuse: bool
    """Whether a fault that only the model sees is a finding."""
    to_acquit: bool
    """Whether the model may overrule an analyser."""


def trust(answer: list[int] | None) -> Trust:
    unsafe = {number for number, is_unsafe in enumerate(_IS_UNSAFE.values(), 1) if is_unsafe}
    named = set(answer or [])
    to_accuse = len(named - unsafe) <= FALSE_ALARMS_ALLOWED
    return Trust(to_accuse=to_accuse, to_acquit=to_accuse and unsafe <= named)
