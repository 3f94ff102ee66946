"""A run and its forks make each side effect once between them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from emaos import UserError

WORKFLOW = """
    steps:
      - {id: read, tool: read, with: {name: payee}}
      - {id: pay, tool: pay, with: {to: "${{ steps.read.output }}", amount: 5}}
      - {id: last, depends_on: [pay], tool: sleep, with: {seconds: 0}}
"""


@pytest.fixture
def unpaid(app, bank):
    bank.values["payee"] = None
    run = app.run(WORKFLOW)
    assert (run.status, bank.paid) == ("failed", [])
    bank.values["payee"] = "A"
    return run


def test_a_second_fork_lists_what_the_first_has_paid(app, bank, unpaid):
    first = app.client.fork(unpaid.id, "read")
    with pytest.raises(UserError, match=r'pay: pay\(\{"to": "A"'):
        app.client.fork(unpaid.id, "read")
    assert (app.client.fork(first.id, "last").status, bank.paid) == ("complete", ["A"])
    again = app.client.fork(unpaid.id, "read", repeat_effects=True)
    assert (again.status, bank.paid) == ("complete", ["A", "A"])


def test_a_resume_does_not_pay_what_a_fork_has_paid(app, bank, unpaid):
    fork = app.client.fork(unpaid.id, "read")
    resumed = app.resume(unpaid)
    assert (resumed.error.code, bank.paid) == ("not_allowed", ["A"])
    assert fork.id in resumed.error.message


def test_forks_at_once_pay_once(app, bank, unpaid):
    def fork(_):
        try:
            return app.client.fork(unpaid.id, "read").status
        except UserError:
            return "refused"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fork, range(4))).count("complete") == 1
    assert bank.paid == ["A"]


def test_a_payment_that_a_fork_failed_to_make_is_still_open_to_the_others(app, bank, unpaid):
    bank.spoil_next("refuse")
    fork = app.client.fork(unpaid.id, "read")
    assert (fork.status, app.resume(unpaid).status) == ("failed", "complete")
    assert (app.resume(fork).error.code, bank.paid) == ("not_allowed", ["A"])
