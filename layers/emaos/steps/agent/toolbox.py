"""An agent's tool calls: checked, guarded, made together, and journalled turn by turn."""

from collections import Counter
from typing import Any

from pydantic import BaseModel

from emaos.base.encoding import digest, to_text
from emaos.base.errors import Interrupted, StepFailure
from emaos.documents.files import File, files_in
from emaos.engine.job import StepJob
from emaos.engine.tool_calls import ordering
from emaos.memory import asking
from emaos.providers import guardrails
from emaos.providers.messages import ANSWER, Call, CallResult, Message, ToolDefinition
from emaos.spec.expressions import describe
from emaos.spec.schemas import violations
from emaos.steps.agent import delegation, loops, repeats
from emaos.steps.agent.earlier import EarlierCall
from emaos.steps.agent.overflow import READ, Overflow
from emaos.steps.agent.tool_uses import ToolUse
from emaos.store.calls import CallRecord, CallRequest
from emaos.store.events import Event, ToolRefused

CALLS_IN_A_TURN = 20
_WAYS_OUT = {
    "circuit_open": "The agent tried again at once. Resume the run when the tool works, and have "
    "the tool raise ToolError for a caller's mistakes, which never count.",
    "delegation_cycle": "The agent tried again. Change its instructions, or its 'delegates'.",
}


class Turn(BaseModel):
    uses: list[ToolUse]


class Toolbox:
    def __init__(
        self, job: StepJob, overflow: Overflow, files: list[File], earlier: list[EarlierCall]
    ) -> None:
        self._earlier = earlier
        self._job, self.overflow, self._files = job, overflow, {file.name: file for file in files}
        self._specs = {name: job.definition.catalog.tools[name] for name in job.agent.tools}
        self._seen: Counter[str] = Counter()
        self._tools = {name: self._define(name) for name in self._specs}
        if job.agent.delegates:
            self._tools[delegation.NAME] = delegation.definition(job)
        if job.agent.memory:
            self._tools |= asking.TOOLS
        if self._tools or overflow.texts:
            self._tools = {READ.name: READ, **self._tools}
        self.uses: list[ToolUse] = []
        self.shown: list[tuple[str, Call, CallResult]] = []
        """Each call, after the id by which its result can be read again."""

    def definitions(self) -> list[ToolDefinition]:
        return list(self._tools.values())

    def _define(self, name: str) -> ToolDefinition:
        spec = self._specs[name]
        by_name = {"type": "string", "description": "A file's name, as in [file: NAME]"}
        fields = dict(spec.parameters.get("properties", {}))
        for key in spec.file_parameters:
            is_list = fields[key].get("type") == "array"
            fields[key] = {"type": "array", "items": by_name} if is_list else by_name
        parameters = {**spec.parameters, "properties": fields}
        return ToolDefinition(name=name, description=spec.description, parameters=parameters)

    def use(self, number: int, calls: list[Call]) -> Message:
        uses = [ToolUse(call=call, turn=number, occurrence=self._count(call)) for call in calls]
        turn = self._job.journal.read(f"tools:{number}", Turn) or self._make(number, uses)
        refused_before = {use.refusal for use in self.uses}
        for use in turn.uses:
            if use.refusal and use.refusal in refused_before:
                raise StepFailure(use.refusal, f"{use.text} {_WAYS_OUT[use.refusal]}")
            self._files |= {file.name: file for file in use.files}
        for n, use in enumerate(turn.uses):
            hint = loops.check_result(use, self.uses, self._specs)
            self.uses.append(use)
            name = f"{number}.{n}"
            self.shown.append((name, use.call, self._shown(name, use, use.hint or hint)))
        return Message(results=[result for _, _, result in self.shown[-len(calls) :]])

    def _count(self, call: Call) -> int:
        self._seen[identity := digest(call.name, call.arguments)] += 1
        return self._seen[identity]

    def _shown(self, name: str, use: ToolUse, hint: str) -> CallResult:
        overflow, is_part = self.overflow, use.call.name == READ.name
        text = use.text if is_part else overflow.opening(name, use.text, overflow.part_length)
        notes = [*(f"[Incomplete: {note}]" for note in use.missing), hint]
        notes += [repeats.REPLAYED] if use.is_replayed else []
        text = "\n".join(filter(None, [text if text.strip() else "(nothing)", *notes]))
        return CallResult(id=use.call.id, text=text, is_error=use.is_error)

    def _make(self, number: int, uses: list[ToolUse]) -> Turn:
        job = self._job
        for index, use in enumerate(uses):
            use.hint = loops.check_side_effect(use, [*self.uses, *uses[:index]], self._specs)
            self._vet(index, use)
        for use in uses:
            if use.is_open and use.call.name == READ.name:
                use.close(self.overflow.read(use.call.arguments), is_error=False)
        self._use_memory(number, [use for use in uses if use.is_open])
        events = self._call_tools([u for u in uses if u.is_open and u.call.name in self._specs])
        self._delegate(number, [use for use in uses if use.is_open])
        refused = (use for use in uses[:CALLS_IN_A_TURN] if use.is_error and not use.was_made)
        events += [ToolRefused(job.record.path, tool=u.call.name, reason=u.text) for u in refused]
        turn = Turn(uses=uses)
        job.journal.write(f"tools:{number}", job.blobs.save(turn), events)
        return turn

    def _vet(self, index: int, use: ToolUse) -> None:
        call, guardrail = use.call, self._job.definition.guardrail
        spec = self._specs.get(call.name)
        if call.name == ANSWER and call.name not in self._tools:
            use.close(f"Call '{ANSWER}' alone, once you have seen the other tools' results.")
        elif call.name not in self._tools:
            known = ", ".join(self._tools) or "none"
            use.close(f"There is no tool '{call.name}'. You have: {known}.")
        elif index >= CALLS_IN_A_TURN:
            use.close(f"Not made: at most {CALLS_IN_A_TURN} calls in one turn.")
        elif problems := violations(call.arguments, self._tools[call.name].parameters, "arguments"):
            use.close("Not made: " + "; ".join(problems))
        elif guardrail and guardrails.blocks(guardrail, to_text(call.arguments), "OUTPUT"):
            use.close("Not made: the guardrail blocked these arguments.")
        elif use.hint and spec and not spec.repeatable:
            use.close("Not made again.")
            return
        use.is_owed = bool(spec and not spec.read_only and not use.is_open)

    def _use_memory(self, number: int, uses: list[ToolUse]) -> None:
        recalls = [use for use in uses if use.call.name == asking.RECALL]
        queries = [use.call.arguments["query"] for use in recalls]
        for use, text in zip(recalls, asking.recall(self._job, number, queries), strict=True):
            self._take(use, text)
            use.was_made = True
        for use in (use for use in uses if use.call.name == asking.REMEMBER):
            refusal = asking.refusal(use.call.arguments["fact"])
            text = refusal or "It will be kept if your work is accepted."
            use.close(text, is_error=bool(refusal))
            use.was_made = not refusal

    def _call_tools(self, uses: list[ToolUse]) -> list[Event]:
        job = self._job
        requests = [(use, request) for use in uses if (request := self._request(use))]
        guard, wanted = repeats.Repeats(job, self._earlier, self.uses), []
        suspect = {request.id for use, request in requests if guard.suspects(use, request)}
        found = ordering.find(job, [request for _, request in requests], own_only=suspect)
        for (use, _), call in zip(requests, found, strict=True):
            if objection := guard.objection(use, call):
                use.close(objection)
                use.is_held_back = True
            else:
                wanted.append((use, call))
                if not call.is_taken_over:  # Only a call that is really made can undo an edit.
                    use.hint = use.hint or loops.check_edits(job, call.request)
        calls = ordering.finish(job, [call for _, call in wanted])
        for use, call in wanted:
            self._close(use, call)
        return ordering.log_entries(calls)

    def _close(self, use: ToolUse, call: CallRecord) -> None:
        if call.code == "outcome_unknown" and call.state == "failed":
            raise Interrupted("outcome_unknown", f"{use.call.name}: {call.error}")
        if call.state == "failed":
            is_refusal = call.code == "circuit_open"
            use.close(str(call.error), refusal="circuit_open" if is_refusal else None)
            use.is_owed = call.has_effects
        else:
            self._take(use, self._job.blobs.load(call.result))
            use.is_replayed = call.is_taken_over
            if call.partial:
                use.missing = [f"{use.call.name} in {self._job.record.path}: {call.partial}"]
        use.was_made, use.is_personal = not use.refusal, bool(call.read_from_context)

    def _request(self, use: ToolUse) -> CallRequest | None:
        spec, arguments = self._specs[use.call.name], dict(use.call.arguments)
        try:
            for key in arguments.keys() & spec.file_parameters:
                arguments[key] = self._file(arguments[key])
        except KeyError as unknown:
            use.close(f"There is no file {unknown}. You have: {', '.join(self._files) or 'none'}.")
            use.is_owed = not spec.read_only
            return None
        job = self._job
        request = ordering.request_for(job, spec.name, arguments, use.occurrence, by_agent=True)
        use.signature = request.signature
        return request

    def _file(self, name: str | list[str]) -> Any:
        return self._files[name].model_dump() if isinstance(name, str) else [*map(self._file, name)]

    def _take(self, use: ToolUse, value: Any) -> None:
        text, guardrail = describe(value), self._job.definition.guardrail
        if guardrail and text.strip() and guardrails.blocks(guardrail, text, "INPUT"):
            use.close("The call was made, but the guardrail blocked its result.")
        else:
            use.close(text, is_error=False)
            use.files = list(files_in(value))

    def _delegate(self, number: int, uses: list[ToolUse]) -> None:
        if not uses:
            return
        earlier = [u.call for u in self.uses if u.call.name == delegation.NAME and u.was_made]
        calls = [use.call for use in uses]
        results = delegation.run(self._job, number, earlier, calls, self._files)
        for use, result in zip(uses, results, strict=True):
            if isinstance(result, str):
                use.close(result, refusal="delegation_cycle")
            else:
                self._take(use, self._job.blobs.load(result.output))
                use.was_made = True
                use.missing = result.missing if result.status != "complete" else []
