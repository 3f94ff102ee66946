"""Time and money that are saved without changing the result."""

import random

import pytest

from tests.support.harness import statuses, until, use

GOOD, BAD = ({"json": {"score": score, "feedback": "Again."}} for score in (1, 0))


def judged(name, *needs, seconds=0.0, judging=0.0, **more):
    critic = {"rubric": [f"[[step=judge-{name} sleep={judging}]]"], "attempts": 2}
    task = f"[[step={name} sleep={seconds}]]"
    return {"id": name, "agent": "a", "task": task, "depends_on": needs, "critic": critic, **more}


def workflow(*steps, **more):
    return {
        "agents": {"a": {"max_tokens": 100}, "payer": {"tools": ["pay"]}},
        "steps": steps,
        **more,
    }


def script(app, rejected=(), **replies):
    verdicts = [{"step": f"judge-{name}", "replies": [BAD, GOOD]} for name in rejected]
    app.script(*verdicts, {"contains": "The rubric:", "replies": [GOOD]}, **replies)


def story(app, run):
    """Each step's public events, in order."""
    told = {}
    for event in app.events(run):
        if event["type"].startswith("step."):
            told.setdefault(event["step_id"], []).append(event["type"])
    return told


def test_a_step_starts_while_its_dependency_is_judged_and_nothing_of_it_escapes(app):
    script(app)
    run_id = app.start(workflow(judged("a", judging=4), judged("b", "a"), judged("c", "b")))
    until(lambda: app.calls("judge-c"))
    early = app.client.show(run_id)
    assert (statuses(early), early.step("b").output) == (
        {"a": "running", "b": "pending", "c": "pending"},
        None,
    )
    assert list(story(app, early)) == ["a"]
    run = app.wait(run_id)
    assert (run.status, len(app.calls())) == ("complete", 6)
    assert [event["step_id"] for event in app.events(run, "step.approved")] == ["a", "b", "c"]


def test_work_on_a_rejected_result_is_thrown_away_and_redone(app):
    script(app, rejected="a", a=["FIRST", "SECOND"], b=["ON FIRST", "ON SECOND"])
    run = app.run(workflow(judged("a", judging=2), judged("b", "a")))
    assert (run.output, run.step("b").attempts) == ("ON SECOND", 1)
    assert ["SECOND" in call["text"] for call in app.calls("b")] == [False, True]
    assert story(app, run)["b"] == ["step.ready", "step.completed", "step.approved"]
    assert [event["step_id"] for event in app.events(run, "work.discarded")] == ["b"]
    assert run.usage.input_tokens + run.usage.output_tokens == app.billed_tokens()


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"agent": "payer"}, {}),
        ({}, {"run_ahead": False}),
        ({"task": "x" * 3000 + "[[step=b]]"}, {"budget": {"tokens": 20_000}}),
    ],
    ids=["side effects", "switched off", "over a tenth of the cap"],
)
def test_some_steps_wait_for_the_verdict(app, changes, settings):
    script(app)
    run = app.run(workflow(judged("a", judging=1.5), {**judged("b", "a"), **changes}, **settings))
    [verdict], [call] = app.calls("judge-a"), app.calls("b")
    assert run.status == "complete" and call["start"] >= verdict["end"]


def test_nothing_runs_ahead_once_half_the_cap_is_spent(app):
    script(app, a=[{"text": "x", "usage": {"inputTokens": 60_000}}])
    app.run(workflow(judged("a", judging=1.5), judged("b", "a"), budget={"tokens": 100_000}))
    assert app.calls("b")[0]["start"] >= app.calls("judge-a")[0]["end"]


def test_running_ahead_stops_where_rejections_are_frequent(app):
    """Unchecked, each of the eight rejections that has a step after it would start one."""
    names = "abcde"
    app.script({"contains": "The rubric:", "replies": [BAD]})
    steps = [
        judged(name, *names[:n][-1:], seconds=1, on_failure="continue")
        for n, name in enumerate(names)
    ]
    run = app.run(workflow(*steps))
    assert 3 <= len(app.events(run, "work.ahead")) < 8


@pytest.mark.parametrize(("handoff", "is_early"), [("auto", True), ("compress", False)])
def test_a_pipelines_stage_runs_ahead_unless_it_gets_a_summary(app, handoff, is_early):
    script(app, a=["word " * 100])
    stages = [judged("a", judging=1.5), judged("b")]
    run = app.run(workflow({"pipeline": {"stages": stages, "handoff": handoff}}))
    [verdict], [call] = app.calls("judge-a"), app.calls("b")
    assert (run.status, call["start"] < verdict["end"]) == ("complete", is_early)


@pytest.mark.parametrize("seed", range(9))
def test_the_outcome_equals_that_of_waiting(app, seed):
    """Each reply depends on its prompt alone, so work built on the wrong result would show."""
    rng, names = random.Random(seed), [f"s{n}" for n in range(7)]
    steps, rules = [], []
    for n, name in enumerate(names):
        needs = rng.sample(names[:n], min(n, rng.randint(1, 2)))
        timing = {"seconds": rng.choice([0, 0.3]), "judging": rng.choice([0, 0.3, 0.6])}
        steps.append(judged(name, *needs, **timing, on_failure=rng.choice(["partial", "continue"])))
        first, second = rng.choice(
            [("good", "good"), ("bad", "good"), ("bad", "good"), ("bad", "bad")]
        )
        wrong = [
            {"step": name, "contains": f"bad-{need}", "replies": [f"TAINTED-{name}"]}
            for need in needs
        ]
        again = {"step": name, "contains": "Again.", "replies": [f"{second}-{name} again"]}
        rules += [*wrong, again, {"step": name, "replies": [f"{first}-{name}"]}]
    app.script(
        {"contains": "<answer>\nbad-", "replies": [BAD]},
        {"contains": "The rubric:", "replies": [GOOD]},
        *rules,
    )
    if seed % 3 == 2:
        steps[3]["when"] = "${{ `false` }}"
        steps = [{"pipeline": {"stages": steps}}]
    runs = [app.run(workflow(*steps, run_ahead=ahead)) for ahead in (False, True)]
    waited, hurried = (
        (
            run.status,
            run.output,
            [(s.id, s.status, s.attempts, s.output) for s in run.steps],
            story(app, run),
        )
        for run in runs
    )
    assert hurried == waited
    assert app.events(runs[1], "work.ahead")


def test_a_vote_stops_once_its_winner_cannot_change(app):
    run = app.run("""
        steps:
          - id: v
            fan_out:
              over: [a, b, A, a, a, b, b]
              max_concurrent: 1
              merge: vote
              step: {tool: check_item, with: {value: "${{ item }}"}}
    """)
    assert (run.status, run.output) == ("complete", {"winner": "a", "votes": {"a": 4, "b": 1}})
    assert (len(app.effects()), run.step("v/6").status) == (5, "skipped")


def test_a_cached_step_is_reused_only_when_it_is_identical_and_asks_for_it(app):
    script(app)
    cached = workflow(judged("a", cache_minutes=5, task="${{ input.q }} [[step=a]]"))
    runs = [app.run(cached, {"q": q}) for q in ("one", "one", "two")]
    runs.append(app.run(workflow(judged("a", task="one [[step=a]]"))))
    assert [run.usage.calls for run in runs] == [2, 0, 2, 2]
    assert runs[1].output == runs[0].output
    stranger = type(app)(app.project, app.tenant + "x", app.standin, app.folder)
    assert stranger.run(cached, {"q": "one"}).usage.calls == 2


def test_cache_points_go_only_where_a_long_prefix_will_be_read_again(app):
    app.script(turns=[use("lookup", name="A"), "done"])
    long = "Follow the house style. " * 150
    app.run(
        {
            "agents": {
                "long": {"instructions": long},
                "short": {"instructions": "Hi."},
                "user": {"tools": ["lookup"]},
            },
            "steps": [
                {"fan_out": {"over": [1, 2], "step": {"agent": "long", "task": "[[step=many]]"}}},
                {"fan_out": {"over": [1, 2], "step": {"agent": "short", "task": "[[step=short]]"}}},
                {"agent": "long", "task": "[[step=once]]"},
                {"agent": "user", "task": f"{long} [[step=turns]]"},
            ],
        }
    )
    points = {call["step"]: str(call["body"]).count("cachePoint") for call in app.calls()}
    assert points == {"many": 1, "short": 0, "once": 0, "turns": 1}
