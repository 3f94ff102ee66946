"""Seeded sequences of what people, models and services do to a run that pays. A bank is the judge.

Sequences go in step, a move each a round, so that a tool can be changed for all of them between
two rounds.
"""

import contextlib
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from emaos.base.errors import Conflict, UserError
from emaos_local import stack
from tests.support.harness import until, use

ROUNDS, LAST_ROUNDS = 5, 14
VERSIONS = [("dollars", ""), ("cents", ""), ("cents", "approval=True")]
SPOILED = ["refuse", "hang up", "cut", "504", "html", "object", "refused", "exit", "bug", "kill"]
TO = "${{ item.to }}"
AGENTS = {
    "payer": {"tools": ["pay"], "max_tokens": 200},
    "lead": {"delegates": ["payer"], "max_tokens": 200},
}


class Sequence:
    def __init__(self, seed, world):
        self.seed, self.world, self.rng = seed, world, random.Random(seed)
        self.name, self.moves, self.runs, self.is_calm = f"S{seed}", [], [], False
        self.run = None
        self.items, self.allowed, self.needs_consent = [], Counter(), False
        self.repeats, self.consents, self.first_seen, self.units = Counter(), [], {}, {}
        each = {"over": "${{ steps.read.output }}", "on_failure": "partial"}
        each |= {"max_concurrent": self.rng.choice([1, 3]), "step": self._step(depth=3)}
        pay = {"id": "pay", "when": "${{ steps.read.status != 'failed' }}", "fan_out": each}
        steps = [{"id": "read", "tool": "read", "with": {"name": self.name}}, pay]
        steps += [{"id": "other", "tool": "sleep", "with": {"seconds": 0}}]
        self.workflow = {"agents": AGENTS, "budget": {"agents": 500}, "steps": steps}

    def _step(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.5:
            inner = self._step(depth - 1)
            step = rng.choice(
                [
                    {"steps": [inner]},
                    {"pipeline": {"stages": [inner]}},
                    {"fan_out": {"over": ["${{ item }}"], "step": inner}},
                ]
            )
        else:
            step = self._leaf()
        is_judged = "tool" not in step and rng.random() < 0.35
        return step | ({"critic": {"checks": ["is_good"], "attempts": 2}} if is_judged else {})

    def _leaf(self):
        pay = {"tool": "pay", "with": {"to": TO, "amount": 5}}
        ask = {"approval": {"prompt": f"Pay {TO}?"}, "on_failure": "continue"}
        box = self.rng.choice(
            [{"steps": [ask]}, {"fan_out": {"over": ["${{ item }}"], "step": ask}}]
        )
        task = f"[[step=planner]] Plan for {TO}."
        leaves = {
            "tool": pay,
            "wire": {**pay, "tool": "wire"},
            "approval": {"steps": [{"id": "box", **box}, {**pay, "depends_on": ["box"]}]},
            "workflow": {"workflow": "one", "with": {"to": TO}},
            "agent": {"agent": "payer", "task": f"[[step=payer]] Pay {TO}."},
            "delegate": {"agent": "lead", "task": f"[[step=lead]] Have {TO} paid."},
            "plan": {"plan": {"task": task, "agents": ["payer"]}},
            "supervisor": {"supervisor": {"task": task, "workers": ["payer"], "merge": "list"}},
        }
        self.kind = self.rng.choice(list(leaves))
        self.needs_consent = self.kind in ("wire", "approval")
        return leaves[self.kind]

    def play(self, is_calm):
        """One round. A calm one only answers yes and resumes, to bring the run to its end."""
        self.is_calm, rng, service = is_calm, self.rng, self.world.service
        if is_calm:
            self.world.bank.partial.discard(self.name)
        if not self.runs:
            self._change_the_list()
            definition = self.world.project.compile(self.world.app.write(self.workflow, self.name))
            self._follow(service.start(definition, {}, self.name))
        elif self.run.status == "waiting" and (is_calm or rng.random() < 0.8):
            self._answer()
        elif not is_calm and rng.random() < 0.25:
            self._fork()
        elif self.run.status == "waiting":
            self._move("cancel")
            service.cancel(self.run.id)
        elif self.run.status != "complete":
            if not is_calm and rng.random() < 0.7:
                self._change_the_list()
            self._resume()
        if not is_calm and rng.random() < 0.3:
            self._interrupt()
        until(lambda: service.store(self.runs[-1]).run().status != "running", 300, pause=0.5)
        before, self.run = self.run, service.show(self.runs[-1])
        is_stuck = before and before.status == "partial" and before.missing == self.run.missing
        self.is_going = self.run.status != "complete" and not (is_calm and is_stuck)
        for step in (step for step in self.run.steps if step.question):
            self.first_seen.setdefault(
                (self.run.id, step.id, step.question.key), self.world.version
            )

    def _move(self, name):
        self.moves.append(name)

    def _follow(self, run_id):
        self.units[run_id] = self.units[self.runs[0]] if self.runs else self.world.version[0]
        self.runs.append(run_id)
        self.world.sequences[run_id] = self

    def _resume(self):
        self._move("resume")
        self.world.service.resume(self.runs[-1], {}, None)

    def _change_the_list(self):
        """Items come, go, move and are reworded, and several may name one payee."""
        rng, bank = self.rng, self.world.bank
        self._move("changed list" if self.items else "start")
        items = [item for item in self.items if rng.random() < 0.85]
        for _ in range(rng.randint(1, 2) if items else rng.randint(2, 3)):
            item = {"to": f"{self.name}{rng.choice('ABCD')}", "note": rng.randint(0, 1)}
            items.insert(rng.randint(0, len(items)), item)
        if self.items and self.kind not in ("agent", "delegate", "plan", "supervisor"):
            items = [{**item, "note": rng.choice([item["note"], 2])} for item in items]
        self.items = bank.values[self.name] = items[:4]
        bank.partial.add(self.name)
        # An agent that words its call anew is known by its item, so each item may be paid once.
        self.allowed |= Counter((item["to"], self._identity(item)) for item in self.items)

    def _identity(self, item):
        return item["note"] if self.kind in ("agent", "delegate", "plan", "supervisor") else None

    def _interrupt(self):
        time.sleep(self.rng.uniform(0, 1))
        if self.rng.random() < 0.3:
            self._move("killed worker")
            self.world.kill_a_worker(self.rng)
            return
        self._move("cancel")
        self.world.service.cancel(self.runs[-1])
        if self.rng.random() < 0.6:
            self._resume()

    def _fork(self):
        service, source = self.world.service, self.run.id
        paths = [step.id for step in self.run.steps]
        if not paths:
            return
        if self.run.status == "waiting":
            service.cancel(source)
        fork = (source, self.rng.choice(paths), service.definition(source), f"{source}f")
        try:
            service.fork(*fork)
        except UserError as refusal:
            self._move("fork refused")
            if self.rng.random() < 0.5 or self.kind == "workflow":  # Its calls name no payee.
                return
            self._move("fork that repeats")
            self.repeats.update(to.upper() for to in re.findall(r'"to": "(\w+)"', refusal.cause))
            service.fork(*fork, repeat_effects=True)
        self._move("fork")
        self._follow(fork[-1])

    def _answer(self):
        for step in (step for step in self.run.steps if step.question):
            asked, value = step.question, None
            if asked.kind == "outcome_unknown":  # The person looks it up at the bank.
                booked = [p for p in self.world.bank.booked if p["key"] == asked.key.split(":")[1]]
                is_yes, value = bool(booked), booked[0]["receipt"] if booked else None
                self._move("asked what happened")
            elif is_yes := self.is_calm or self.rng.random() < 0.8:
                to = re.search(rf"{self.name}[A-D]", asked.prompt.upper())
                unit, _ = self.first_seen[self.run.id, step.id, asked.key]
                units = {unit, self.units[self.run.id]} if asked.kind == "approval" else {unit}
                self.consents.append((self.run.id, to and to[0], units, time.time()))
            self._move("yes" if is_yes else "no")
            with contextlib.suppress(Conflict):
                self.world.service.answer(
                    self.run.id, step.id, approved=is_yes, value=value, question=asked.key
                )

    def spoil(self, payment):
        if self.is_calm or self.rng.random() > 0.25:
            return None
        way = self.rng.choice(SPOILED)
        self._move("killed worker" if way == "kill" else "spoiled reply")
        return (lambda: self.world.kill_worker_of(payment["pid"])) if way == "kill" else way

    def rejects(self):
        is_rejected = not self.is_calm and self.rng.random() < 0.4
        self.moves += ["rejection"] * is_rejected
        return is_rejected

    def problems(self):
        booked = [payment for payment in self.world.bank.booked if payment["run"] in self.runs]
        paid, allowed = Counter(payment["to"] for payment in booked), self.repeats.copy()
        for (to, _), times in self.allowed.items():
            allowed[to] += times
        for to in paid - allowed:
            yield f"{to} was paid {paid[to]} times, and asked for {allowed[to]}"
        asked = self.run.steps[0].output if self.run.status == "complete" else []
        for to in Counter(item["to"] for item in asked) - paid:
            yield f"the run is complete, and {to} is still owed"
        if self.run.status != "complete" and "no" not in self.moves:
            yield f"it ended {self.run.status}: {self.run.error or self.run.missing}"
        yield from self._unapproved(booked)
        yield from self._unlogged(booked)

    def _unapproved(self, booked):
        left = list(self.consents)
        for payment in (p for p in booked if self.needs_consent or p["is_guarded"]):
            fitting = (
                (run, to, units, given)
                for run, to, units, given in left
                if (run, to) == (payment["run"], payment["to"])
                and payment["unit"] in units
                and given < payment["time"]
            )
            if consent := min(fitting, key=lambda consent: len(consent[2]), default=None):
                left.remove(consent)
            else:
                yield f"nobody approved {payment}"

    def _unlogged(self, booked):
        service, patience = self.world.service, time.time() + 45
        for run_id in self.runs:
            keys = {payment["key"] for payment in booked if payment["run"] == run_id}
            while missing := keys - _logged(service.events(run_id)):
                if time.time() > patience:
                    yield f"the log of {run_id} has no outcome for {len(missing)} payments"
                    break
                time.sleep(1)


def _logged(events):
    return {
        e["call"] for e in events if e["type"] == "tool.called" and e.get("outcome") != "failed"
    }


class World:
    def __init__(self, app, bank):
        self.app, self.bank, self.sequences, self.count = app, bank, {}, Counter()
        bank.spoil = lambda payment: self.sequences[payment["run"]].spoil(payment)
        bank.rejections = lambda asked: self.sequences[asked["run"]].rejects()
        (app.project / "workflows" / "one.yaml").write_text("steps: [{tool: pay_input}]")
        app.script(payer=[self._pay], lead=[self._lead], planner=[self._plan])
        self._wording = random.Random(0)

    def deploy(self, version):
        self.version = version
        self.bank.write_project(self.app.project, *version, timeout=8)
        self.project = self.app.client.project
        self.service = self.app.client.service(self.project)

    def _pay(self, prompt):
        """It pays whatever it is told of earlier attempts, in new words, and never insists."""
        if "[[step=lead]]" in prompt:  # Its task for the payer is the last mark in its history.
            return {"text": "Done."}
        to, after = re.search(r"\[\[step=payer\]\] Pay (\w+)\.(.*)", prompt, re.DOTALL).groups()
        if '"amount": 5' in after:
            return {"text": "Done."}
        words = self._wording.choice(
            [{}, {"amount": 5.0}, {"memo": ""}, {"memo": "again"}, {"to": to.lower()}]
        )
        return use("pay", **{"to": to, "amount": 5} | words)

    def _lead(self, prompt):
        to = re.search(r"Have (\w+) paid", prompt)[1]
        return use("delegate", agent="payer", task=f"[[step=payer]] Pay {to}.")

    def _plan(self, prompt):
        self.count["changed plan"] += "<feedback>" in prompt
        task = f"[[step=payer]] Pay {re.search(r'Plan for (S[0-9]+[A-D])', prompt)[1]}."
        step = {"id": f"n{self._wording.randint(0, 999)}", "agent": "payer", "task": task}
        return {"json": {"steps": [step]}}

    def _workers(self):
        return [
            w
            for zygote in psutil.Process(stack.status()["pid"]).children()
            for w in zygote.children()
        ]

    def kill_worker_of(self, pid):
        with contextlib.suppress(psutil.Error):
            family = {pid, psutil.Process(pid).ppid()}
            for worker in (worker for worker in self._workers() if worker.pid in family):
                worker.kill()

    def kill_a_worker(self, rng):
        with contextlib.suppress(psutil.Error, IndexError):
            rng.choice([w for w in self._workers() if w.status() == "running"]).kill()

    def play(self, seeds):
        """Returns everything that went wrong."""
        rng, sequences = random.Random(seeds[0]), [Sequence(seed, self) for seed in seeds]
        self.sequences |= {sequence.name: sequence for sequence in sequences}
        self.deploy(VERSIONS[0])
        with ThreadPoolExecutor(len(sequences)) as pool:
            for number in range(ROUNDS + LAST_ROUNDS):
                if number in (2, 4):
                    self.deploy(
                        rng.choice([version for version in VERSIONS if version != self.version])
                    )
                    self.count["changed tool"] += len(sequences)
                going = [s for s in sequences if number <= ROUNDS or s.is_going]
                list(pool.map(Sequence.play, going, [number >= ROUNDS] * len(going)))
            found = list(pool.map(lambda sequence: list(sequence.problems()), sequences))
        for sequence in sequences:
            self.count.update([*sequence.moves, "sequences", f"ended {sequence.run.status}"])
            self.count["payments"] += sum(p["run"] in sequence.runs for p in self.bank.booked)
        return [
            f"{s.name} ({s.kind}): {problem}; after {', '.join(s.moves)}"
            for s, problems in zip(sequences, found, strict=True)
            for problem in problems
        ]
