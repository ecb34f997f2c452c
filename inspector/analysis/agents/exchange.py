"""The model's latest reply and the results that answer it, as one task's router saw them."""

from collections.abc import Iterator
from typing import Literal

from ...model.decisions import Act, Cause, Writer
from ...model.messages import ToolCall, role_of, text_of, tool_calls_of
from ...model.paths import StatePath, format_path, value_at
from ...model.previews import Preview
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.values import MISSING, Value
from ..state.lineage import Lineage
from ..state.task_input import routed_on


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

    def text(self, at: int) -> Cause:
        return self.quote(text_of(self.messages[at]), self.field, at, "content")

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
        return Act(kind="answered", by=by)

    def intercepted(self, call: ToolCall, by: str) -> Act:
        """A call that something other than its tool has answered."""
        at = self.answers[call.id]
        return Act(kind="blocked" if self.failed(at) else "responded", tool=call.name, by=by, text=self.text(at))

    def failed(self, at: int) -> bool:
        return bool(self.messages[at].get("status") == "error")

    def own_results(self) -> list[int]:
        """Where the tool results are that this task added."""
        before = self.recording.state_before(self.step).values.get(self.field)
        earlier = before[self.at + 1 :] if isinstance(before, list) else []
        known = {str(message.get("tool_call_id")) for message in earlier if role_of(message) == "tool"}
        return [at for call_id, at in self.answers.items() if call_id not in known]

    def results(self, *, direct: bool = False) -> Iterator[Act]:
        for at in self.own_results():
            message = self.messages[at]
            names = (call.name for call in self.calls if call.id == message.get("tool_call_id"))
            tool = str(message.get("name") or next(names, "a tool"))
            if self.failed(at):
                yield Act(kind="failed", tool=tool, text=self.text(at))
            if direct or not self.failed(at):
                yield Act(kind="returned_directly" if direct else "returned", tool=tool)

    def result_causes(self) -> tuple[Cause, ...]:
        return tuple(
            self.cause(self.field, at, "name" if self.messages[at].get("name") else "content")
            for at in self.own_results()
        )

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

    def _path(self, keys: StatePath) -> str:
        if self._from_end and keys[1:] and isinstance(keys[1], int):
            keys = (keys[0], keys[1] - len(self.messages), *keys[2:])
        return format_path(keys)
