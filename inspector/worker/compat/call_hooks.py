"""Puts a stand-in between LangChain's callbacks and the code that would really make a model, tool or retriever call.

The public method runs on a shallow copy of the object, whose private method is the stand-in. So callbacks, argument
checks and parsers all run as usual, and a provider's own class needs no patch.
"""

import asyncio
import copy
import functools
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID, uuid4

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import BaseMessage
from langchain_core.outputs import (
    ChatGeneration,
    ChatGenerationChunk,
    ChatResult,
    Generation,
    GenerationChunk,
    LLMResult,
)
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool


@dataclass(frozen=True)
class Outgoing:
    """A call that is about to be made."""

    run_id: UUID | None
    target: Any  # the model, tool or retriever
    options: dict[str, Any] = field(default_factory=dict)  # a model's bound arguments, or all of a tool's
    is_async: bool = False


class ServedReply(Protocol):
    """Each method raises the recorded error, if there was one."""

    seconds: float  # to wait before it is given

    def messages(self) -> list[BaseMessage]: ...

    def chunks(self) -> Iterator[Any]: ...

    def result(self, tool_call_id: str | None) -> Any: ...


Ask = Callable[[Outgoing], ServedReply | None]
"""None has the call really made."""


def intercept_calls(ask: Ask) -> None:
    for is_async, a in ((False, ""), (True, "a")):
        _wrap(BaseChatModel, f"_{a}generate_with_cache", _chat_invoke(ask, is_async))
        _wrap(BaseChatModel, f"{a}stream", _stream(ask, f"_{a}stream", _chat_chunks))
        _wrap(BaseChatModel, f"_{a}iter_v2_events", _chat_events(ask, f"_{a}stream"))
        _wrap(BaseLLM, f"_{a}generate_helper", _text_invoke(ask, f"_{a}generate"))
        _wrap(BaseLLM, f"{a}stream", _stream(ask, f"_{a}stream", _text_chunks))
        _wrap(BaseTool, f"{a}run", _tool(ask, f"_{a}run"))
        _wrap(BaseRetriever, f"{a}invoke", _retriever(ask, f"_{a}get_relevant_documents"))


def _wrap(owner: type, name: str, around: Callable[..., Any]) -> None:
    if original := vars(owner).get(name):  # older releases have no events of a model's own

        @functools.wraps(original)
        def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return around(original, self, *args, **kwargs)

        async def coroutine(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return await method(self, *args, **kwargs)

        is_coroutine = name.startswith(("a", "_a")) and not name.endswith(("stream", "events"))
        setattr(owner, name, functools.wraps(original)(coroutine) if is_coroutine else method)


def _with(real: Any, name: str, serve: Callable[..., Any], **more: Any) -> Any:
    """A copy of `real` whose method `name` is `serve`. LangChain reads the signature to see what to pass it."""
    twin = copy.copy(real)
    vars(twin).update({name: functools.wraps(getattr(real, name))(serve)}, **more)
    return twin


def _given(reply: ServedReply, make: Callable[[ServedReply], Any], is_async: bool) -> Any:
    async def later() -> Any:
        await asyncio.sleep(reply.seconds)
        return make(reply)

    if is_async:
        return later()
    time.sleep(reply.seconds)
    return make(reply)


def _streamed(reply: ServedReply, chunks_of: Callable[[ServedReply], Iterator[Any]], is_async: bool) -> Any:
    async def later() -> AsyncIterator[Any]:
        for chunk in await _given(reply, chunks_of, True):
            yield chunk

    return later() if is_async else _given(reply, chunks_of, False)


def _chat_result(reply: ServedReply) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=message) for message in reply.messages()])


def _chat_chunks(reply: ServedReply) -> Iterator[ChatGenerationChunk]:
    return (ChatGenerationChunk(message=chunk) for chunk in reply.chunks())


def _text_chunks(reply: ServedReply) -> Iterator[GenerationChunk]:
    return (GenerationChunk(text=chunk.content) for chunk in reply.chunks())


def _chat_invoke(ask: Ask, is_async: bool) -> Callable[..., Any]:
    def around(original: Any, model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kw: Any) -> Any:
        reply = ask(Outgoing(run_manager and run_manager.run_id, model, {**kw, "stop": stop}, is_async))
        if reply is None:
            return original(model, messages, stop=stop, run_manager=run_manager, **kw)
        return _given(reply, _chat_result, is_async)

    return around


def _stream(ask: Ask, name: str, chunks_of: Callable[[ServedReply], Iterator[Any]]) -> Callable[..., Any]:
    def around(original: Any, model: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
        run_id = (config or {}).get("run_id") or uuid4()  # the private method is not told its run
        twin = _with(model, name, _streaming(ask, model, name, run_id, chunks_of))
        is_streamed = isinstance(model, BaseLLM) or model._should_stream(
            async_api=name.startswith("_a"), **{**kwargs, "stream": True}
        )  # or else it is invoked, and a model that keeps count of its calls must not be a copy
        return original(twin if is_streamed else model, input, {**(config or {}), "run_id": run_id}, **kwargs)

    return around


def _chat_events(ask: Ask, name: str) -> Callable[..., Any]:
    def around(original: Any, model: Any, messages: Any, *, run_manager: Any, stream: Any, **kwargs: Any) -> Any:
        reply = ask(Outgoing(run_manager.run_id, model, kwargs, name.startswith("_a")))
        if reply is not None:
            chunks = _streamed(reply, _chat_chunks, name.startswith("_a"))
            model = _with(model, name, lambda *_, **__: chunks, **{f"{name}_chat_model_events": None})
        return original(model, messages, run_manager=run_manager, stream=stream, **kwargs)

    return around


def _streaming(
    ask: Ask, model: Any, name: str, run_id: UUID, chunks_of: Callable[[ServedReply], Iterator[Any]]
) -> Callable[..., Any]:
    def serve(*args: Any, **kwargs: Any) -> Any:
        options = {key: value for key, value in kwargs.items() if key != "run_manager"}
        reply = ask(Outgoing(run_id, model, options, is_async := name.startswith("_a")))
        return getattr(model, name)(*args, **kwargs) if reply is None else _streamed(reply, chunks_of, is_async)

    return serve


def _text_invoke(ask: Ask, name: str) -> Callable[..., Any]:
    def around(original: Any, model: Any, prompts: Any, stop: Any, run_managers: Any, *args: Any, **kw: Any) -> Any:
        def serve(*given: Any, **options: Any) -> Any:
            bound = {key: value for key, value in options.items() if key != "run_manager"}
            replies = [ask(Outgoing(it.run_id, model, bound, name.startswith("_a"))) for it in run_managers]
            if not replies or None in replies:
                return getattr(model, name)(*given, **options)
            served = list(filter(None, replies))
            texts = ([Generation(text=str(it.content)) for it in reply.messages()] for reply in served)
            return _given(served[0], lambda _: LLMResult(generations=list(texts)), name.startswith("_a"))

        return original(_with(model, name, serve), prompts, stop, run_managers, *args, **kw)

    return around


def _tool(ask: Ask, name: str) -> Callable[..., Any]:
    def around(original: Any, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        run_id = kwargs.get("run_id") or uuid4()

        def serve(*given: Any, **arguments: Any) -> Any:
            if (reply := ask(Outgoing(run_id, tool, arguments, name == "_arun"))) is None:
                return getattr(tool, name)(*given, **arguments)
            return _given(reply, result_of, name == "_arun")

        def result_of(reply: ServedReply) -> Any:
            result = reply.result(kwargs.get("tool_call_id"))  # a ToolMessage passes through as it is
            return (result, None) if tool.response_format == "content_and_artifact" else result

        return original(_with(tool, name, serve), *args, **{**kwargs, "run_id": run_id})

    return around


def _retriever(ask: Ask, name: str) -> Callable[..., Any]:
    def around(original: Any, retriever: BaseRetriever, /, *args: Any, **kwargs: Any) -> Any:
        run_id = kwargs.get("run_id") or uuid4()

        def serve(*given: Any, **options: Any) -> Any:
            if (reply := ask(Outgoing(run_id, retriever))) is None:
                return getattr(retriever, name)(*given, **options)
            return _given(reply, lambda it: it.result(None), name.startswith("_a"))

        return original(_with(retriever, name, serve), *args, **{**kwargs, "run_id": run_id})

    return around
