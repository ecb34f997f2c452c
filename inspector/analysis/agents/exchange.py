"""The model's latest reply and the results that answer it, as one task's router saw them."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from ...model.decisions import Act, Cause, Writer
from ...model.messages import ToolCall, role_of, stop_of, text_of, tool_calls_of
from ...model.paths import StatePath, format_path, value_at
from ...model.previews import Preview
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.values import MISSING, Value
from ..state.lineage import Lineage
from ..state.task_input import graph_of, routed_on
from .deep_agents import is_refusal
from .tools_run import name_of

# What LangChain puts before the reason in a failed call's result, which would fill the whole quote.
_PREAMBLE = re.compile(r"\A.*(?:\n\nTool response:|\d+ validation errors? for \w+| with error:)\s*", re.DOTALL)


class Exchange:
    """`before` is for a tool, which sees the state before its step. `from_end` spells paths as `messages[-1]`."""

    def __init__(
        self,
        recording: Recording,
        lineage: Lineage,
        step: Step,
        task: Task,
        field: str = "messages",
        *,
        before: bool = False,
        from_end: bool = False,
    ) -> None:
        self.recording, self.step, self.task, self.field = recording, step, task, field
        self._lineage, self._before, self._from_end = lineage, before, from_end
        self.state = recording.state_before(step).values if before else routed_on(recording, step, task)
        self.messages: list[Value] = found if isinstance(found := self.state.get(field), list) else []
        self.at = next((at for at in reversed(range(len(self.messages))) if role_of(self.messages[at]) == "ai"), -1)
        self.reply = self.messages[self.at] if self.at >= 0 else None
        self.calls = tool_calls_of(self.reply)
        later = range(self.at + 1, len(self.messages)) if self.reply else ()
        self.answers = {
            str(self.messages[at].get("tool_call_id")): at for at in later if role_of(self.messages[at]) == "tool"
        }

    @property
    def pending(self) -> list[ToolCall]:
        return [call for call in self.calls if call.id not in self.answers]

    @property
    def direct_tools(self) -> tuple[str, ...]:
        """Those of this task's node that are known to have `return_direct`."""
        graph = graph_of(self.recording, self.step)
        node = graph.node(self.task.node) if graph else None
        return node.direct_tools if node else ()

    def cause(self, *keys: str | int) -> Cause:
        """What the state held at a path, and who set it."""
        value = value_at(self.state, keys)
        shown, size = Preview(None if value is MISSING else value), len(value) if isinstance(value, list) else None
        return Cause(
            path=self._path(keys),
            field=str(keys[0]),
            value=shown.value,
            cut=shown.cut,
            missing=value is MISSING,
            size=size,
            written_by=self.writer(*keys),
        )

    def calls_cause(self) -> Cause:
        return self.cause(self.field, self.at, "tool_calls")

    def quote(self, value: Value, *keys: str | int) -> Cause:
        """A value for a sentence. It keeps its path, by which it is masked."""
        return Cause(path=self._path(keys), field=str(keys[0]), value=value)

    def text(self, at: int, *, is_error: bool = False) -> Cause:
        text, is_error = text_of(self.messages[at]), is_error or self.failed(at)
        return self.quote(_PREAMBLE.sub("", text) if is_error else text, self.field, at, "content")

    def writer(self, *keys: str | int) -> Writer | None:
        if self._before:
            return self._lineage.writer_before(self.step, format_path(keys))
        return self._lineage.writer(self.step, self.task, format_path(keys))

    def call(self, call: ToolCall, kind: Literal["called", "structured", "misshapen"] = "called") -> Act:
        keys = (self.field, self.at, "tool_calls", self.calls.index(call))
        arguments = self.quote(call.arguments, *keys, "args")
        return Act(kind=kind, tool=call.name, by=self._author(keys, call.name), arguments=arguments)

    def answer(self) -> Act:
        """A reply that calls no tool."""
        garbled = self.reply.get("invalid_tool_calls") if self.reply else None
        by = self._author((self.field, self.at, "tool_calls"), "")
        if isinstance(garbled, list) and garbled and isinstance(garbled[0], dict):
            return Act(kind="garbled", tool=str(garbled[0].get("name") or "a tool"), by=by)
        if by == "model" and (error := self._model_error()):
            return Act(kind="unanswered", text=self.quote(error, self.field, self.at, "content"))
        return Act(kind="cut_off" if stop_of(self.reply) == "token_limit" and not by else "answered", by=by)

    def intercepted(self, call: ToolCall, by: str) -> Act:
        """A call that something other than its tool has answered."""
        at = self.answers[call.id]
        return Act(kind="blocked" if self.failed(at) else "responded", tool=call.name, by=by, text=self.text(at))

    def failed(self, at: int) -> bool:
        result = self.messages[at]
        return result.get("status") == "error" or is_refusal(result.get("name"), text_of(result))

    def own_results(self) -> list[int]:
        """Where the tool results are that this task added."""
        before = self.recording.state_before(self.step).values.get(self.field)
        earlier = before[self.at + 1 :] if isinstance(before, list) else []
        known = {str(message.get("tool_call_id")) for message in earlier if role_of(message) == "tool"}
        return [at for call_id, at in self.answers.items() if call_id not in known]

    def results(self, *, direct: bool = False) -> Iterator[Act]:
        for at in self.own_results():
            message = self.messages[at]
            call = next((call for call in self.calls if call.id == message.get("tool_call_id")), None)
            tool = str(message.get("name") or (call.name if call else "a tool"))
            if call and call.name == tool:
                tool = name_of(call, self.recording, self.task)
            if self.failed(at):
                yield Act(kind="failed", tool=tool, text=self.text(at))
            if direct or not self.failed(at):
                yield Act(kind="returned_directly" if direct else "returned", tool=tool)

    def result_causes(self) -> tuple[Cause, ...]:
        """Each of several parallel tasks sees its own result last, though the state then holds it further on."""
        places = [(self.field, at, "name" if self.messages[at].get("name") else "content") for at in self.own_results()]
        is_parallel = len(self.step.tasks) > 1
        return tuple(replace(self.cause(*keys), path=self._path(keys, from_end=is_parallel)) for keys in places)

    def _model_error(self) -> str:
        """The last error, if every call of a model failed in the task that wrote the reply."""
        writer = self.writer(self.field, self.at)
        attempts = self.recording.attempts(writer.task_id)[-1:] if writer else ()
        errors = [call.error for attempt in attempts for call in attempt.calls if call.kind == "model"]
        return f"{errors[-1].kind}: {errors[-1].message}" if errors and errors[-1] and all(errors) else ""

    def _author(self, keys: StatePath, tool: str) -> str:
        """Empty for a model. Otherwise the node that made this part of the reply, or changed what the model said."""
        if (writer := self.writer(*keys)) is None:
            return ""
        attempts = self.recording.attempts(writer.task_id)
        if not attempts:
            return writer.node if "." in writer.node or writer.node.startswith("__") else ""
        for call in attempts[-1].calls:
            names = [one.name for one in tool_calls_of(call.output)]
            if call.kind == "model" and not call.error and (tool in names if tool else not names):
                return ""
        return writer.node

    def _path(self, keys: StatePath, *, from_end: bool = False) -> str:
        if (from_end or self._from_end) and keys[1:] and isinstance(keys[1], int):
            keys = (keys[0], keys[1] - len(self.messages), *keys[2:])
        return format_path(keys)
