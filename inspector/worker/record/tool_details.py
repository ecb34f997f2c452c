"""What a model is told of its tools, as a call records it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ...model.previews import clean_text, preview
from ...model.values import Json
from ...tracing import source_of
from ..compat import callback_frames

_OFFERED_BUDGET = 50_000  # of each description and schema


def tool_called(serialized: Any) -> dict[str, Json]:
    """Its `description`; and where known, its `undescribed` arguments and the `location` of its function."""
    description = clean_text((serialized or {}).get("description") or "").strip()
    tool = next(
        (names["self"] for names in callback_frames.calling_locals() if isinstance(names["self"], BaseTool)), None
    )
    if tool is None:
        return {"description": description}
    schema: Any = tool.tool_call_schema
    arguments = schema if isinstance(schema, dict) else schema.model_json_schema()
    details: dict[str, Json] = {"description": description, "undescribed": _undescribed(arguments, description)}
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    source = source_of(function) if function else None
    return details | ({"location": f"{source.file}:{source.line}"} if source and source.file else {})


def tools_offered(event: dict[str, Any]) -> list[Json]:
    """Those bound to a model, as `Call.tools` has them."""
    bound = (event.get("invocation_params") or {}).get("tools")
    return list(_described(bound)) if isinstance(bound, list | tuple) else []


def must_use_tool(event: dict[str, Any]) -> bool:
    """As it must for structured output."""
    parameters = event.get("invocation_params") or {}
    is_structured = "ls_structured_output_format" in (event.get("options") or {})
    is_free = parameters.get("tool_choice") in (None, False, "auto", "none", {"type": "auto"})
    return is_structured or not is_free


def _described(tools: list[Any] | tuple[Any, ...]) -> Iterator[Json]:
    """Each provider has a form of its own. Its built-in tools, such as a web search, have no arguments to describe."""
    for tool in tools:
        with suppress(ValueError, TypeError, KeyError):  # a form that LangChain cannot convert
            converted = convert_to_openai_tool(tool)
            function = converted.get("function", converted)
            arguments, description = function["parameters"], clean_text(function.get("description") or "").strip()
            yield {
                "name": clean_text(function["name"]),
                "description": preview(description, _OFFERED_BUDGET),
                "undescribed": _undescribed(arguments, description),
                "parameters": preview(arguments, _OFFERED_BUDGET),
            }


def _undescribed(schema: dict[str, Any], description: str) -> list[str]:
    return [
        name
        for name, argument in schema.get("properties", {}).items()
        if not (isinstance(argument, dict) and argument.get("description"))
        and not re.search(rf"\b{re.escape(name)}\s*(\([^)]*\))?:", description)
    ]
