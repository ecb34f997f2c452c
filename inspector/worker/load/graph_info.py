"""What the pages need to know of a graph before it has run."""

import inspect
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from ...debug_log import log_caught
from ...model.protocol.control import GraphInfo
from ...model.values import Json
from ..compat import channel_ops, graph_parts, node_parts
from ..compat.graph_parts import Graph
from ..compat.runnable_parts import Function, first_function
from .field_types import is_model
from .graph_loader import load_all
from .graph_shape import topology_of
from .input_checks import as_json, examples_of, field_type, takes_messages
from .module_import import loaded_files

# As in config["configurable"]["model"] and config.get("configurable", {}).get("model").
_CONFIG_KEY = re.compile(r"""configurable(?:["']\]|["'](?:, *\{\})?\))?(?:\[|\.get\()\s*["'](\w+)["']""")
_CONFIG_AS_CONTEXT = re.compile(r"""from_runnable_config|\*\*(?:\w+(?:\[|\.get\()["'])?configurable""")
_MESSAGES = {
    "type": "array",
    "format": "messages",
    "items": {"type": "object", "properties": {"role": {"type": "string"}, "content": {"type": "string"}}},
}


def describe(target: str) -> tuple[GraphInfo, ...]:
    return tuple(
        GraphInfo(
            target=loaded.target,
            name=loaded.name,
            description=loaded.description,
            topology=topology_of(loaded.graph, loaded.name),
            input_schema=_input_schema(loaded.graph),
            context_schema=_context_schema(loaded.graph.context_schema),
            config_schema=_config_schema(loaded.graph),
            examples={title: as_json(example) for title, example in examples_of(loaded).items()},
        )
        for loaded in load_all(target)
    )


def _input_schema(graph: Graph) -> Json:
    """Made field by field, so that one type without a JSON form does not lose the others."""
    builder = graph_parts.builder_of(graph)
    fields = graph_parts.input_fields(graph)
    if builder is None:
        return _schema(graph.InputType)
    if fields == [graph_parts.ROOT]:
        return _MESSAGES if takes_messages(graph, graph_parts.ROOT) else _schema(field_type(graph, graph_parts.ROOT))
    schema = _object(builder.input_schema, {name: field_type(graph, name) for name in fields}, skip=graph)
    schema["required"] = [name for name in schema["required"] if not channel_ops.reducer_of(graph.channels[name])]
    return schema


def _context_schema(schema: Any) -> Json:
    if schema is None:
        return None
    try:
        hints = get_type_hints(schema)
    except (NameError, TypeError):
        return _schema(schema)
    names = getattr(schema, "model_fields", hints)
    return _object(schema, {name: hints.get(name, Any) for name in names})


def _config_schema(graph: Graph) -> Json:
    """The `configurable` values that the graph declares, and then any other that the user's files read by name."""
    code = "\n".join(Path(file).read_text("utf-8", "replace") for file in loaded_files() if Path(file).is_file())
    context = _context_schema(graph.context_schema) or {}
    typed = context.get("properties", {})
    nodes = [(inner, name) for inner in graph_parts.with_subgraphs(graph) for name in inner.nodes]
    runnables = [inner.nodes[name].bound for inner, name in nodes]
    runnables += [branch.spec.path for node in nodes for branch in node_parts.branches_of(*node)]
    # LangGraph keeps a `config_schema` as the context's, so only what the nodes ask for tells which it is.
    asked = {name for function in map(first_function, runnables) for name in _parameters(function)}
    is_config = ("config" in asked and "runtime" not in asked) or _CONFIG_AS_CONTEXT.search(code)
    declared = dict(typed) if is_config else {}
    for spec in (spec for runnable in runnables for spec in runnable.config_specs):
        declared[spec.id] = _schema(spec.annotation) | ({"description": spec.description} if spec.description else {})
    for name, value in (graph.config or {}).get("configurable", {}).items():
        if type(value) in (str, int, float, bool):
            declared.setdefault(name, _schema(type(value)))
    properties = declared | {name: typed.get(name, {}) for name in _CONFIG_KEY.findall(code) if name not in declared}
    own = {name: it for name, it in properties.items() if not name.startswith(("thread_id", "checkpoint_", "_"))}
    return {"type": "object", "properties": own, "$defs": context.get("$defs", {})}


def _parameters(function: Function | None) -> Iterable[str]:
    try:
        return inspect.signature(function).parameters if function else ()
    except (TypeError, ValueError):  # a built-in
        return ()


def _object(owner: Any, types: dict[str, Any], skip: Graph | None = None) -> dict[str, Any]:
    """`required` holds only what the class itself insists on: a TypedDict insists on nothing."""
    whole = _schema(owner) if is_model(owner) else {}
    definitions: dict[str, Json] = {}
    properties: dict[str, Json] = {}
    for name, annotation in types.items():
        if skip and takes_messages(skip, name):
            properties[name] = _MESSAGES
            continue
        own = _schema(annotation)
        definitions |= own.pop("$defs", {})
        declared = whole.get("properties", {}).get(name, {})
        properties[name] = own | {key: declared[key] for key in declared if key not in ("$ref", "anyOf", "items")}
    schema = {"type": "object", "title": getattr(owner, "__name__", ""), "properties": properties}
    required = [name for name in whole.get("required", ()) if name in properties]
    return schema | {"required": required} | ({"$defs": definitions} if definitions else {})


def _schema(annotation: Any) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return TypeAdapter(annotation).json_schema()
    except Exception:
        log_caught("making a JSON schema")
        origin = getattr(annotation, "__origin__", annotation)
        if isinstance(origin, type) and issubclass(origin, dict | list):
            return {"type": "object" if issubclass(origin, dict) else "array"}
        return {}
