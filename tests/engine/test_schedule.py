"""Who is next. It is a pure function, so these need no stack."""

from hypothesis import given
from hypothesis import strategies as st

from emaos.engine.assignment import StepContext
from emaos.engine.schedule import Child, Schedule
from emaos.spec.format import Step
from emaos.steps import KINDS  # noqa: F401 (it adds the patterns to the format)
from emaos.store.blobs import Ref

CONTEXT = StepContext(workflow="w", input=Ref(text="{}"))


def graph(needs, limit=None, priorities=None):
    steps = [
        Step(id=name, tool="t", depends_on=list(needed), priority=(priorities or {}).get(name, 0))
        for name, needed in needs.items()
    ]
    return Schedule(
        context=CONTEXT, children=[Child(name=s.id, step=s) for s in steps], limit=limit
    )


def items(values, *earlier):
    schedule = Schedule(context=CONTEXT, children=[], items=list(values))
    schedule.keep_keys_of(earlier)
    return schedule


def test_a_step_starts_when_its_own_dependencies_have_ended():
    diamond = graph({"a": "", "b": "a", "c": "a", "d": "bc", "e": "b"})
    assert diamond.under_way([], []) == ["a"]
    assert diamond.under_way(["a"], []) == ["b", "c"]
    assert diamond.under_way(["a", "b"], []) == ["c", "e"]
    assert diamond.under_way(list("abcde"), []) == []


def test_under_a_limit_priority_goes_first_and_then_the_longest_path():
    needs = {"a": "", "b": "", "c": "b"}
    assert graph(needs, limit=1).under_way([], []) == ["b"]
    assert graph(needs, limit=1, priorities={"a": 1}).under_way([], []) == ["a"]


def test_after_a_fatal_failure_those_under_way_go_on_and_none_starts():
    assert graph({"a": "", "b": "", "c": "a", "d": "b"}).under_way(["a"], ["a"]) == ["b"]


@given(st.data(), st.integers(1, 10), st.integers(1, 4))
def test_any_graph_runs_each_step_once_in_order_and_within_its_limit(data, size, limit):
    names = "abcdefghij"[:size]
    needs = {
        name: data.draw(st.sets(st.sampled_from(names[:n]))) if n else set()
        for n, name in enumerate(names)
    }
    schedule, ended, before = graph(needs, limit), [], set()
    while running := schedule.under_way(ended, []):
        assert len(running) <= limit and before - set(ended) <= set(running)
        assert all(needs[name] <= set(ended) for name in running)
        before = set(running)
        ended.append(data.draw(st.sampled_from(running)))
    assert sorted(ended) == list(names)


def test_an_item_keeps_its_key_when_it_moves():
    assert items("xab").item_keys[1:] == items("ab").item_keys


@given(st.lists(st.text("ab", max_size=5), min_size=2, max_size=5))
def test_equal_items_have_distinct_keys_and_one_that_stays_put_keeps_its_own(lists):
    history = []
    for values in lists:
        schedule = items(values, *history)
        assert len(set(schedule.item_keys)) == len(values)
        for before in history[:1]:
            for n in range(min(len(values), len(before.items))):
                assert values[n] != before.items[n] or schedule.item_keys[n] == before.item_keys[n]
        history.insert(0, schedule)
