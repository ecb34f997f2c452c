"""The samples' chat model: a few rules by default, or a real one named by GRAPH_INSPECTOR_MODEL=provider:model."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from sample_graphs.parts.rules import Tool, respond

MODEL_VARIABLE = "GRAPH_INSPECTOR_MODEL"

Rules = Callable[[Sequence[BaseMessage], Sequence[Tool], bool], AIMessage]
"""The reply to some messages, given the tools on offer and whether one must be called."""


def chat_model(rules: Rules = respond) -> BaseChatModel:
    name = os.environ.get(MODEL_VARIABLE, "").strip()
    if not name:
        return RuleBasedChatModel(rules=rules)
    try:
        from langchain.chat_models import init_chat_model

        return init_chat_model(name)
    except ImportError as error:
        raise ImportError(
            f"{MODEL_VARIABLE}={name} needs a package that is not installed: {error}\n"
            "Install the provider's package, such as langchain-openai, "
            f"or unset {MODEL_VARIABLE} to use the offline model."
        ) from None


class RuleBasedChatModel(BaseChatModel):
    """Not an LLM: it answers its prompt by a few rules, and so reports no token counts."""

    rules: Rules = Field(default=respond, repr=False)

    @property
    def _llm_type(self) -> str:
        return "rule-based"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        """How it is named in traces."""
        return {"ls_provider": self._llm_type, "ls_model_name": "not an LLM", "ls_model_type": "chat"}

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], tool_choice=tool_choice, **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=_reply(self.rules, messages, **kwargs))])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = _reply(self.rules, messages, **kwargs)
        for word in re.findall(r"\S+\s*|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        calls = [
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last"))


def _reply(
    rules: Rules,
    messages: list[BaseMessage],
    tools: Sequence[dict[str, Any]] = (),
    tool_choice: str | None = None,
    **_: Any,
) -> AIMessage:
    offered = [tool["function"] for tool in tools if tool_choice != "none"]
    named = [tool for tool in offered if tool["name"] == tool_choice]
    return rules(messages, named or offered, bool(offered) and tool_choice not in (None, "auto"))
