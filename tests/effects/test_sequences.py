"""`python -m benchmarks.payments` plays many more."""

from tests.support.payment_sequences import World

MOVES = {
    "resume",
    "cancel",
    "fork",
    "rejection",
    "changed list",
    "changed plan",
    "changed tool",
    "spoiled reply",
    "killed worker",
}


def test_no_payment_is_repeated_unapproved_or_missing_from_the_log(app, bank):
    world = World(app, bank)
    assert world.play(range(14)) == []
    assert len(MOVES - set(+world.count)) <= 1 and world.count["payments"] > 20
