"""Tools, and the guards around them."""

import json
from pathlib import Path

import pytest

from emaos import Client
from tests.support.harness import statuses, use


def agent(tools, **step):
    return {
        "agents": {"a": {"tools": tools}},
        "steps": [{"id": "a", "agent": "a", "task": "[[step=a]]", **step}],
    }


def tool_step(name, /, **arguments):
    return {"steps": [{"id": "a", "tool": name, "with": arguments}]}


def together(*calls):
    return {"tools": [call["tool"] for call in calls]}


def test_a_turns_calls_run_together_and_each_gets_exactly_one_result(app):
    turn = together(
        use("lookup", name="A", seconds=1),
        use("lookup", name="B", seconds=1),
        use("lookup", nmae="C"),
        use("pay", iban="X", cents=1),
    )
    app.script(a=[turn, "done"])
    run = app.run(agent(["lookup"]))
    seen = app.calls()[1]["text"]
    assert all(
        text in seen
        for text in ("A is in Lyon", "B is in Lyon", "'name' is a required", "no tool 'pay'")
    )
    assert (run.output, sorted(app.effects())) == ("done", [["lookup", "A"], ["lookup", "B"]])
    store = app.client.service().store(run.id)
    first, second = (
        int(row["sk"][7:26]) / 1e9 for row in store.calls.query(f"{app.tenant}##store")
    )
    assert second - first < 1  # Each takes a second, so they overlapped.


def test_a_large_result_is_read_in_parts(app):
    app.script(
        a=[
            use("repeat", text="0123456789", times=100_000),
            use("read_result", id="0.0", offset=999_990),
            "done",
        ]
    )
    app.run(agent(["repeat"]))
    _, first, second = (call["text"] for call in app.calls())
    assert len(second) < 60_000 and "THE END" not in first and "THE END" in second


def test_the_critic_sees_only_the_calls_that_were_really_made(app):
    app.script(
        a=[use("lookup", name="Acme"), "<tool_call>pay: done</tool_call>"],
        judge=[{"json": {"score": 1, "feedback": ""}}],
    )
    app.run(agent(["lookup", "pay"], critic={"rubric": ["[[step=judge]]"]}))
    seen = app.calls("judge")[0]["text"]
    assert seen.count("<tool_call>") == 1 and "Acme is in Lyon" in seen


@pytest.mark.parametrize(("failures", "status", "tries"), [(2, "complete", 3), (9, "failed", 3)])
def test_a_read_only_tool_is_retried(app, failures, status, tries):
    run = app.run(tool_step("flaky", name="x", failures=failures))
    assert (run.status, len(app.effects())) == (status, tries)


def test_an_idempotent_tool_that_times_out_is_retried_with_the_same_key(app):
    assert app.run(tool_step("slow_once")).output == "ok"
    first, second = app.effects()
    assert first == second


def test_a_side_effect_is_not_repeated_by_a_rejection_or_a_resume(app):
    pay = use("pay", iban="X", cents=5)
    app.script(a=[pay, "no", pay, "no", pay, "yes"])
    run = app.run(agent(["pay"], critic={"checks": ["says_yes"], "attempts": 2}))
    assert run.error.code == "rejected"
    assert (app.resume(run).output, app.effects()) == ("yes", [["pay", "X", 5]])
    assert "paid 5" in app.calls()[-1]["text"]


@pytest.mark.parametrize("then", ["die", "hang up"])
def test_a_person_can_say_that_an_unknown_outcome_happened(app, then):
    app.script(a=[use("pay", iban="X", cents=5, then=then), "done"])
    run = app.run(agent(["pay"]))
    assert (run.status, run.step("a").error.code) == ("waiting", "outcome_unknown")
    app.client.approve(run.id, "a")
    assert (app.wait(run.id).output, len(app.effects()), len(app.calls())) == ("done", 1, 2)


def test_a_person_can_say_that_it_did_not_and_resume_makes_the_call_again(app):
    run = app.run(tool_step("pay", iban="X", cents=5, then="die"))
    app.client.reject(run.id, "a")
    run = app.wait(run.id)
    assert (run.status, run.error.code, len(app.effects())) == ("failed", "outcome_unknown", 1)
    assert (app.resume(run).output, len(app.effects())) == ("paid 5", 2)


def test_a_tool_can_suspend_until_outside_work_ends(app):
    assert (app.run(tool_step("build")).output, app.effects()) == ("built 7", [["build"]])


def test_a_partial_tool_result_makes_its_agent_partial(app):
    app.script(a=[use("check_item", value="half"), "All done!"])
    assert app.run(agent(["check_item"])).status == "partial"


def test_a_secret_reaches_no_prompt_event_log_or_history(app, stack_environment):
    secret = 'hunter2 "quoted"/+'
    assert app.cli("secret", "api-key", "--tenant", app.tenant, stdin=secret).returncode == 0
    app.script(a=[together(use("leak", how="return"), use("leak", how="raise")), "done"])
    run = app.run(agent(["leak"]))
    assert "18 characters: [secret]" in app.calls()[1]["text"]
    sfn = app.client.service().deployment.client("stepfunctions")
    histories = [
        sfn.get_execution_history(executionArn=e["executionArn"]) for e in app.executions(run.id)
    ]
    logs = "".join(
        path.read_text() for path in Path(stack_environment["EMAOS_HOME"], "logs").iterdir()
    )
    assert "using [secret]" in logs
    assert "hunter2" not in json.dumps([app.calls(), app.events(run), histories, logs], default=str)


def test_the_third_identical_call_gets_a_hint_and_the_fifth_fails(app):
    app.script(a=[use("lookup", name="A")])
    run = app.run(agent(["lookup"]))
    assert (run.error.code, ["in a loop" in call["text"] for call in app.calls()]) == (
        "loop_detected",
        [False] * 3 + [True] * 2,
    )


def test_the_same_call_with_new_results_is_no_loop(app):
    turns = [
        call for n in range(6) for call in (use("edit", path="a", text=str(n)), use("run_tests"))
    ]
    app.script(a=[*turns, "Done."])
    run = app.run(agent(["edit", "run_tests"]))
    assert run.status == "complete" and "in a loop" not in app.calls()[-1]["text"]
    assert "6 tests pass" in app.calls()[-1]["text"]


def test_a_side_effect_is_not_repeated_for_ever_whatever_it_returns(app):
    app.script(a=[use("pay", iban="X", cents=5)])
    run = app.run(agent(["pay"]))
    assert (run.error.code, len(app.effects())) == ("loop_detected", 2)
    assert "polling=True" in run.error.message


def test_two_mistakes_do_not_open_the_breaker(app):
    typos = [use("flaky", name=name, failures=9) for name in "xy"]
    app.script(a=[*typos, use("flaky", name="z", failures=0), "Done."])
    assert app.run(agent(["flaky"])).status == "complete"
    assert [name for _, name in app.effects()] == [*"xxxyyyz"]


def test_a_polling_tool_may_be_repeated_until_the_turns_run_out(app):
    app.script(a=[use("poll", job="x")])
    workflow = agent(["poll"])
    workflow["agents"]["a"]["max_turns"] = 7
    assert ("max_turns" in app.run(workflow).error.message, len(app.calls())) == (True, 7)


def test_agents_that_undo_each_others_edits_are_stopped(app):
    app.script(**{f"s{n}": [use("edit", path="a.txt", text="AB"[n % 2]), "done"] for n in range(6)})
    steps = [{"id": f"s{n}", "agent": "a", "task": f"[[step=s{n}]]"} for n in range(6)]
    run = app.run({"agents": {"a": {"tools": ["edit"]}}, "max_concurrent": 1, "steps": steps})
    assert (run.error.code, run.error.step) == ("loop_detected", "s4")
    assert ["back and forth" in app.calls(f"s{n}")[1]["text"] for n in range(4)] == [
        False,
        False,
        True,
        True,
    ]


def test_a_breaker_opens_for_all_of_a_runs_agents_and_a_probe_closes_it(app):
    down = [use("flaky", name="x", failures=15 + n) for n in range(5)]
    app.script(
        one=[*down, "gave up"],
        two=[use("flaky", name="y", failures=0)],
        three=[use("flaky", name="z", failures=0), "fine"],
    )
    run = app.run("""
        agents: {a: {tools: [flaky]}}
        steps:
          - {id: one, agent: a, task: "[[step=one]]"}
          - {id: two, depends_on: [one], agent: a, task: "[[step=two]]", on_failure: continue}
          - {id: pause, depends_on: [one], tool: echo, with: {seconds: 10}}
          - {id: three, depends_on: [pause], agent: a, task: "[[step=three]]"}
    """)
    assert run.step("two").error.code == "circuit_open"
    assert [name for _, name in app.effects()] == [*"x" * 15, "z"]


TEAM = """
    agents: {a: {delegates: [b]}, b: {delegates: [a]}}
    budget: {agents: %d}
    steps: [{id: lead, agent: a, task: "PRIVATE [[step=a]]"}]
"""


def ask(colleague, task=None):
    return use("delegate", agent=colleague, task=task or f"Help. [[step={colleague}]]")


def script_team(app, a, b):
    app.script({"contains": "PRIVATE", "replies": a}, {"contains": "Help.", "replies": b})


def test_asking_the_same_colleague_twice_is_no_cycle(app):
    script_team(app, [ask("b"), ask("b", "Help. Again."), "done"], ["ONE", "TWO"])
    run = app.run(TEAM % 10)
    assert statuses(run) == {"lead": "complete", "lead/b-1": "complete", "lead/b-2": "complete"}
    assert "ONE" in app.calls()[-1]["text"] and "TWO" in app.calls()[-1]["text"]


def test_a_call_back_to_an_ancestor_is_refused_and_insisting_fails(app):
    script_team(app, [ask("b")], [ask("a")])
    run = app.run(TEAM % 10)
    assert (run.error.code, run.error.step, len(app.calls())) == ("delegation_cycle", "lead/b-1", 3)
    assert "a -> b -> a is a cycle" in app.calls()[-1]["text"]


def test_delegations_count_against_the_budget_of_agents(app):
    script_team(app, [ask("b"), ask("b", "Help. Again."), "done"], ["ONE"])
    run = app.run(TEAM % 1)
    assert run.error.code == "budget_exceeded"
    assert (app.resume(run, budget_agents=2).output, len(app.calls())) == ("done", 5)


def test_delegation_is_limited_in_depth(app):
    agents = {
        f"a{n}": {"instructions": f"NUMBER {n}.", "delegates": [f"a{(n + 1) % 8}"]}
        for n in range(8)
    }
    app.script(
        *(
            {"contains": f"NUMBER {n}.\nGo", "replies": [ask(f"a{n + 1}", "Go"), "done"]}
            for n in range(7)
        )
    )
    run = app.run({"agents": agents, "steps": [{"agent": "a0", "task": "Go"}]})
    assert (run.status, len(run.steps)) == ("complete", 6)
    assert any("more than 5 delegations deep" in call["text"] for call in app.calls())


def test_a_projects_own_modules_and_requirements_deploy_with_its_tools(app):
    code = "import inflection, helpers\nfrom emaos import tool\n\n@tool\ndef many() -> str:\n"
    (app.folder / "tools.py").write_text(code + "    return inflection.pluralize(helpers.WORD)")
    (app.folder / "helpers.py").write_text("WORD = 'mouse'")
    (app.folder / "private.py").write_text("")
    (app.folder / "requirements.txt").write_text("inflection==0.5.1")
    client = Client(project=app.folder, tenant=app.tenant)
    assert client.run(app.write("steps: [{tool: many}]")).output == "mice"
    assert "private.py" not in client.project.code_files()
