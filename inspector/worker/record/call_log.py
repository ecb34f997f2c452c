"""The model, tool, retriever and chain calls made inside a task, heard through LangChain's callbacks."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from msgspec.structs import replace

from ...model.previews import clean_text, preview
from ...model.trace import Call
from ...model.values import Json
from ..compat import callback_frames
from ..compat.channel_ops import CONTROL, Writes
from ..failures import failure_of
from .attempt_draft import CURRENT, Draft, Halt
from .chat_history import LOADER, ChatHistory, keys_of, text_of
from .tool_details import must_use_tool, tool_called, tools_offered
from .whole_values import Whole, error_parts, kept_prompt, kept_reply, kept_result, packed, search_settings, settings_of

_MAX_CHAINS = 1000  # an attempt that has made this many calls keeps only those that a replay needs
_MAX_CALLS = 20_000
_CHAIN_BUDGET = 1500


@dataclass(slots=True)
class _OpenRun:
    """A LangChain run that has not ended. It has no `id` when it is LangGraph's plumbing rather than a call."""

    draft: Draft
    parent: "_OpenRun | None"
    id: str | None = None
    history: ChatHistory | None = None  # set on the run of a RunnableWithMessageHistory
    loads: ChatHistory | None = None  # set on the run that loads its stored messages
    shared: dict[str, Json] = field(default_factory=dict)  # becomes its call's
    is_tool: bool = False
    writes: list[dict[str, Any]] = field(default_factory=list)  # that a tool made by itself, each of one field
    tokens: list[str] = field(default_factory=list)  # of a reply that is streamed

    def lineage(self) -> Iterator["_OpenRun"]:
        run: _OpenRun | None = self
        while run and run.draft is self.draft:
            yield run
            run = run.parent


class CallLog(BaseCallbackHandler):
    """One handler serves all runs. An event belongs to the current attempt, or else to that of its parent run."""

    run_inline = True

    def __init__(self) -> None:
        self._runs: dict[UUID, _OpenRun] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **event: Any) -> None:
        if (run := self._open(run_id, event)) is None:
            return
        plumbing = run.draft.plumbing
        if plumbing and plumbing[-1] is inputs:
            plumbing.pop()
            return
        with run.draft.capturing("A chain call"):
            if isinstance(next(callback_frames.calling_locals(), {}).get("self"), Pregel):
                return  # a subgraph's steps are recorded as steps
            self._begin(run, run_id, "chain", _name(serialized, event), preview(inputs, _CHAIN_BUDGET))
            if event.get("name") == LOADER and (history := ChatHistory.being_loaded(inputs)):
                run.loads = history
                list(run.lineage())[history.depth].history = history

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        if (run := self._runs.pop(run_id, None)) and run.id:
            with run.draft.capturing("A chain call"):
                run.draft.result_ids[run.id] = id(outputs)
                if run.loads:
                    run.loads.loaded(outputs)
                if run.history:
                    run.history.details["output_keys"] = keys_of(outputs)
                if "inputs" in event:  # a streamed run only learns its input as it goes
                    self._amend(run, input=preview(event["inputs"], _CHAIN_BUDGET))
                self._end(run, output=preview(outputs, _CHAIN_BUDGET))

    def on_chat_model_start(self, serialized: Any, messages: list[list[Any]], *, run_id: UUID, **event: Any) -> None:
        self._model_start(serialized, messages[0], run_id, event)

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **event: Any) -> None:
        self._model_start(serialized, [{"type": "human", "content": prompt} for prompt in prompts], run_id, event)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **event: Any) -> None:
        if run := self._runs.get(run_id):
            message = getattr(event.get("chunk"), "message", None)
            run.tokens.append(token if isinstance(token, str) else text_of(message) if message else "")
            run.draft.streamed.append(run.tokens[-1])

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        if run := self._runs.pop(run_id, None):
            with run.draft.capturing("A model's reply"):
                reply = response.generations[0][0]
                message = getattr(reply, "message", None) or {"type": "ai", "content": reply.text}
                run.draft.result_ids[run.id or ""] = id(getattr(reply, "message", reply.text))
                given, made = _tokens(message, response)
                others = [
                    Whole(getattr(it, "message", None) or {"type": "ai", "content": it.text}, run.shared).value
                    for it in response.generations[0][1:]
                ]
                kept = kept_reply(message, run.shared, has_files=True, chunks=[*map(len, run.tokens)], others=others)
                self._end(run, **kept, input_tokens=given, output_tokens=made)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        """A stream that breaks off has already sent part of a reply."""
        if (run := self._runs.get(run_id)) and any(run.tokens):
            sent = {"type": "ai", "content": clean_text("".join(run.tokens))}
            self._amend(run, output=sent, form={"chunks": [*map(len, run.tokens)]})
        self.on_chain_error(error, run_id=run_id)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **event: Any) -> None:
        if run := self._open(run_id, event):
            with run.draft.capturing("A tool call"):
                run.is_tool = True
                arguments = Whole(input_str if event.get("inputs") is None else event["inputs"])
                self._begin(run, run_id, "tool", _name(serialized, event), arguments.value)
                self._amend(
                    run, details=tool_called(serialized), input_cut=arguments.cut, lacks=_lacks(arguments.is_cut)
                )

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        if (run := self._runs.pop(run_id, None)) and run.id:
            with run.draft.capturing("A tool's result"):
                run.draft.result_ids[run.id] = id(output)
                if isinstance(output, ToolMessage) and output.status == "error":
                    run.draft.calls[run.id].details["status"] = "error"
                self._end(run, **kept_result(output, run.shared))

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **event: Any) -> None:
        if run := self._open(run_id, event):
            with run.draft.capturing("A retriever call"):
                self._begin(run, run_id, "retriever", _name(serialized, event), Whole(query).value)
                if settings := search_settings():
                    run.shared["settings"] = settings
                    self._amend(run)

    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **event: Any) -> None:
        if run := self._runs.pop(run_id, None):
            with run.draft.capturing("The documents"):
                run.draft.result_ids[run.id or ""] = id(documents)
                self._end(run, **kept_reply(documents, run.shared))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if (run := self._runs.pop(run_id, None)) and run.id:
            with run.draft.capturing("A call's error"):
                if isinstance(error, GraphBubbleUp | Halt):
                    self._end(run, is_open=True)
                else:
                    form = run.draft.calls[run.id].form | {"error": error_parts(error)}
                    self._end(run, error=failure_of(error), form=form, is_open=not isinstance(error, Exception))

    on_tool_error = on_retriever_error = on_chain_error

    def note_log(self, draft: Draft, record: logging.LogRecord) -> None:
        """LangChain only logs the error of a listener, such as the one that saves a turn to the history."""
        arguments = record.args if isinstance(record.args, tuple) else ()
        if record.name == "langchain_core.callbacks.manager" and arguments and "RootListeners" in str(arguments[0]):
            histories = [run.history for run in list(self._runs.values()) if run.draft is draft and run.history]
            if len(histories) == 1:  # with several at once, there is no telling whose it was
                histories[0].details["listener_error"] = clean_text(str(arguments[-1]))

    def note_writes(self, draft: Draft, writes: Writes) -> None:
        """A tool may write to the state past its result, as deepagents' file tools and `push_message` do."""
        run = self._runs.get(running_id())  # type: ignore[arg-type]
        for tool in (it for it in run.lineage() if it.is_tool) if run and run.draft is draft else ():
            tool.writes += ({name: value} for name, value in writes if name not in CONTROL)

    def call_of(self, run_id: UUID | None) -> tuple[Draft, Call] | None:
        """The record of a LangChain run that has begun."""
        run = self._runs.get(run_id) if run_id else None
        return (run.draft, run.draft.calls[run.id]) if run and run.id else None

    def call_around(self, draft: Draft, run_id: UUID | None) -> str | None:
        """The id of the innermost call of `draft` that this LangChain run is, or is part of."""
        run = self._runs.get(run_id) if run_id else None
        return next((above.id for above in run.lineage() if above.id), None) if run and run.draft is draft else None

    def _open(self, run_id: UUID, event: dict[str, Any]) -> _OpenRun | None:
        parent = self._runs.get(event.get("parent_run_id"))  # type: ignore[arg-type]
        draft = CURRENT.get() or (parent.draft if parent else None)
        if draft is None:
            return None
        run = self._runs[run_id] = _OpenRun(draft, parent)
        return run

    def _model_start(self, serialized: Any, prompt: list[Any], run_id: UUID, event: dict[str, Any]) -> None:
        if run := self._open(run_id, event):
            with run.draft.capturing("A model call"):
                kept, is_cut = kept_prompt(prompt, run.shared)
                self._begin(run, run_id, "model", _name(serialized, event), kept)
                reported = event.get("metadata") or {}
                names = {"model": reported.get("ls_model_name"), "provider": reported.get("ls_provider")}
                details = {key: preview(name) for key, name in names.items() if name}
                if tools := tools_offered(event):
                    run.shared["tools"] = tools
                    details |= {"tool_required": True} if must_use_tool(event) else {}
                if settings := settings_of(event):
                    run.shared["settings"] = settings
                self._amend(run, details=details, lacks=_lacks(is_cut))
                if run.draft.streamed:
                    run.draft.streamed.append("\n")
                for above in run.lineage():
                    if above.history:
                        above.history.prompted(prompt)

    def _begin(
        self, run: _OpenRun, run_id: UUID, kind: Literal["model", "tool", "retriever", "chain"], name: str, input: Json
    ) -> None:
        if not has_room(run.draft, kind):
            return
        parent = next((above.id for above in run.lineage() if above.id), None)
        run.id = str(run_id)
        call = Call(id=run.id, parent=parent, kind=kind, name=name, started=time.time(), input=input)
        run.draft.calls[run.id] = call if kind == "chain" else replace(call, is_whole=True, is_open=True)

    def _amend(self, run: _OpenRun, **changes: Any) -> None:
        if run.id:
            run.draft.calls[run.id] = replace(run.draft.calls[run.id], shared=dict(run.shared), **changes)

    def _end(self, run: _OpenRun, **changes: Any) -> None:
        if run.id:
            if run.history:
                changes["details"] = run.history.details
            call = run.draft.calls[run.id]
            if run.writes:
                run.shared["packed_writes"] = packed(run.writes)
                changes["form"] = changes.get("form", {}) | {"has_writes": True}
            changes["lacks"] = (*call.lacks, *changes.get("lacks", ()))
            self._amend(run, **{"seconds": time.time() - call.started, "is_open": False, **changes})


def running_id() -> UUID | None:
    """Of the LangChain run whose code is running."""
    return getattr((var_child_runnable_config.get() or {}).get("callbacks"), "parent_run_id", None)


def has_room(draft: Draft, kind: str) -> bool:
    if len(draft.calls) >= _MAX_CALLS:
        draft.lacks(f"Only the first {_MAX_CALLS} calls were kept.")
    elif kind == "chain" and len(draft.calls) >= _MAX_CHAINS:
        draft.lacks(f"Chains were kept only among the first {_MAX_CHAINS} calls.")
    else:
        return True
    return False


def _lacks(is_cut: bool) -> tuple[str, ...]:
    return ("request",) if is_cut else ()


def _name(serialized: Any, event: dict[str, Any]) -> str:
    described = serialized or {}
    return clean_text(str(event.get("name") or described.get("name") or (described.get("id") or ["unnamed"])[-1]))


def _tokens(message: Any, response: LLMResult) -> tuple[int | None, int | None]:
    if usage := getattr(message, "usage_metadata", None):
        counts = usage.get("input_tokens"), usage.get("output_tokens")
    else:
        usage = (response.llm_output or {}).get("token_usage")
        counts = (
            (usage.get("prompt_tokens"), usage.get("completion_tokens")) if isinstance(usage, dict) else (None, None)
        )
    given, made = (count if isinstance(count, int) else None for count in counts)
    return given, made


CALL_LOG = CallLog()

HANDLER: ContextVar[BaseCallbackHandler | None] = ContextVar("handler", default=None)
"""Set while a task runs. LangChain then adds it to every call, even one that was given callbacks of its own."""

register_configure_hook(HANDLER, inheritable=True)
