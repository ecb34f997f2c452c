"""A tool as a model is offered it, with its JSON schema read out argument by argument."""

from collections.abc import Sequence

from ..model.previews import literal
from ..model.record import Record
from ..model.values import Json

_NOT_RULES = ("type", "description", "title", "anyOf", "items", "properties", "required")


class ArgumentView(Record, frozen=True, kw_only=True):
    name: str
    facts: str  # its type, whether it is required, and its other rules
    description: str


class ToolView(Record, frozen=True, kw_only=True):
    name: str
    description: str
    arguments: Sequence[ArgumentView]
    schema: Json  # None in older runs


def tool_view(tool: Json) -> ToolView:
    schema = tool.get("parameters")
    known = schema if isinstance(schema, dict) else {}
    arguments = [
        ArgumentView(
            name=name,
            facts=_facts(one, name in (known.get("required") or ())),
            description=str(one.get("description", "")),
        )
        for name, one in (known.get("properties") or {}).items()
        if isinstance(one, dict)
    ]
    return ToolView(name=tool["name"], description=tool["description"], arguments=arguments, schema=schema)


def _facts(schema: dict[str, Json], is_required: bool) -> str:
    rules = (f"{key} {literal(rule)}" for key, rule in schema.items() if key not in _NOT_RULES)
    return ", ".join([_type(schema), "required" if is_required else "optional", *rules])


def _type(schema: Json) -> str:
    if not isinstance(schema, dict):
        return "any"
    if isinstance(choices := schema.get("anyOf"), list):
        return " or ".join(map(_type, choices))
    return f"array of {_type(schema['items'])}" if schema.get("items") else str(schema.get("type", "any"))
