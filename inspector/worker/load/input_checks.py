"""Checks JSON from the user against a graph's types, and turns it into the objects that the graph expects."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, get_args

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from ...debug_log import log_caught
from ...errors import InputError, suggestion
from ...model.paths import StatePath, format_path
from ...model.previews import clean_text, literal, preview
from ...model.values import Json
from ..compat import channel_ops, graph_parts
from ..compat.graph_parts import Graph
from ..failures import summary
from .field_types import is_model, model_fields, options
from .graph_loader import LoadedGraph
from .graph_shape import type_text

_UNCUT = 10**9
_MAX_DEPTH = 20  # a preview takes over from there, and ends a cycle

# A TypedDict checks nothing at run time, so only what is plainly a mistake is refused.
_HARMLESS = ("missing", "int_from_float", "extra_forbidden")
_MESSAGE_FORM = 'Write each like {"role": "user", "content": "Hello"}.'


def examples_of(loaded: LoadedGraph) -> dict[str, Any]:
    """The module's EXAMPLES, or its INPUT, where they fit this graph."""
    members = vars(loaded.module)
    examples = members.get("EXAMPLES")
    if not isinstance(examples, dict):
        examples = {"INPUT": members["INPUT"]} if "INPUT" in members else {}
    fields = set(graph_parts.input_fields(loaded.graph)) - {graph_parts.ROOT}
    return {str(title): value for title, value in examples.items() if not fields or _may_be_input(value, fields)}


def _may_be_input(value: Any, fields: set[str]) -> bool:
    return bool(not value or value.keys() & fields) if isinstance(value, dict) else not isinstance(value, str)


def first_example(loaded: LoadedGraph) -> Any:
    for example in examples_of(loaded).values():
        return example
    raise InputError(f"{loaded.name} needs an input.", expectation(loaded.graph))


def expectation(graph: Graph) -> str:
    fields = graph_parts.input_fields(graph)
    if not fields or fields == [graph_parts.ROOT]:
        return f"Give it as JSON. It takes {type_text(graph.InputType)}."
    described = ", ".join(f"{name} ({type_text(field_type(graph, name))})" for name in fields)
    return f"Give a JSON object with some of these fields: {described}."


def field_type(graph: Graph, field: str) -> Any:
    return getattr(graph.channels[field], "ValueType", Any)


def checked_input(graph: Graph, input: Json, *, later_turn: bool) -> Any:
    fields = graph_parts.input_fields(graph)
    builder = graph_parts.builder_of(graph)
    if builder is None:
        return input
    if fields == [graph_parts.ROOT]:
        return coerced(graph, graph_parts.ROOT, input, strict=True)
    if not isinstance(input, dict):
        raise InputError(f"The input is {literal(input)}, which is not an object.", expectation(graph))
    for key in input:
        if key not in fields:
            cause = "is state, but not part of the input schema" if key in builder.channels else "is not a field"
            raise InputError(f"The input's {key!r} {cause}.", suggestion(key, fields) + expectation(graph))
    checked = {key: coerced(graph, key, value, strict=True, is_update=True) for key, value in input.items()}
    # Reducer fields start out empty, and a later turn finds the rest in the thread.
    preset = channel_ops.values_of({name: builder.channels[name] for name in fields}, fields)
    check_state(builder.input_schema, preset | checked, partial=later_turn, only=None if not later_turn else input)
    return checked


def check_state(schema: Any, values: Mapping[str, Any], *, partial: bool, only: Any = None) -> None:
    """Build a Pydantic or dataclass state as LangGraph will, so that it is validated before the run starts."""
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            schema(**copy.deepcopy(dict(values)))
        except ValidationError as error:
            for fault in error.errors():
                is_excused = partial and fault["type"] == "missing" and len(fault["loc"]) == 1
                if not is_excused and (only is None or not fault["loc"] or fault["loc"][0] in only):
                    raise invalid((), fault) from None
        except Exception as error:
            log_caught("building the state")
            raise InputError(f"The state refuses these values: {summary(error)}", "Change them.") from None
    elif not partial:
        for name, required in model_fields(schema).items():
            if required and name not in values:
                raise InputError(f"The field {name} is required.", "Add it to the input.")


def coerced(graph: Graph, field: str, value: Any, *, strict: bool, is_update: bool = False) -> Any:
    """A field's value with its messages, models and dataclasses made real. `strict` refuses a wrong type."""
    annotation = field_type(graph, field)
    reducer = channel_ops.reducer_of(graph.channels[field])
    if takes_messages(graph, field):
        return as_messages(field, [value] if is_update and reducer and not isinstance(value, list) else value)
    if is_update and reducer and getattr(reducer, "__module__", "") != "_operator":
        strict = False  # a reducer of their own may take updates of another type
    return typed(annotation, value, (field,), strict=strict)


def takes_messages(graph: Graph, field: str) -> bool:
    reducer = channel_ops.reducer_of(graph.channels[field])
    is_stock = "messages" in getattr(reducer, "__name__", "") and "langgraph" in getattr(reducer, "__module__", "")
    return is_stock or _holds_messages(field_type(graph, field))


def checked_context(graph: Graph, context: Json) -> Any:
    schema = graph.context_schema
    if context is None or schema is None:
        return context
    if not isinstance(context, dict):
        raise InputError(f"The context is {literal(context)}, which is not an object.", "Give a JSON object.")
    known = list(model_fields(schema))
    for key in context:
        if known and key not in known:
            next_step = f"{suggestion(key, known)}It has: {', '.join(known)}."
            raise InputError(f"The context has no field {key!r}.", next_step)
    if not known:
        return context
    try:
        return schema(**context)
    except ValidationError as error:
        raise invalid(("context",), error.errors()[0]) from None
    except Exception as error:
        log_caught("building the context")
        raise InputError(f"The context cannot be built: {summary(error)}", f"It has: {', '.join(known)}.") from None


def as_json(value: Any, depth: int = 0) -> Json:
    """A value as it would be typed, uncut, so that it can be given again."""
    if type(value) is dict and depth < _MAX_DEPTH and all(type(key) is str for key in value):
        return {clean_text(key): as_json(item, depth + 1) for key, item in value.items()}
    if type(value) in (list, tuple) and depth < _MAX_DEPTH:
        return [as_json(item, depth + 1) for item in value]
    return preview(value, _UNCUT)


def _holds_messages(annotation: Any) -> bool:
    """Whether it is a list of messages and of nothing else."""
    kinds = options(annotation)
    items = get_args(kinds[0]) if len(kinds) == 1 else ()
    return len(items) == 1 and all(isinstance(it, type) and issubclass(it, BaseMessage) for it in options(items[0]))


def as_messages(where: str, value: Any, *, indexed: bool = True) -> list[BaseMessage]:
    if not isinstance(value, list):
        raise InputError(f"{where} must be a list of messages, not {literal(value)}.", _MESSAGE_FORM)
    messages = []
    for index, item in enumerate(value):
        try:
            messages += convert_to_messages([tuple(item) if isinstance(item, list) else item])
        except Exception:
            log_caught("reading a message")
            name = f"{where}[{index}]" if indexed else where
            raise InputError(f"{name} is not a message: {literal(item)}.", _MESSAGE_FORM) from None
    return messages


def typed(annotation: Any, value: Any, path: StatePath, *, strict: bool) -> Any:
    adapter = _adapter(annotation)
    if adapter is None or value is None:
        return value
    try:
        result = adapter.validate_python(value)
    except ValidationError as error:
        faults = [fault for fault in error.errors() if fault["type"] not in _HARMLESS or _builds_objects(annotation)]
        if faults and (strict or _builds_objects(annotation)):
            raise invalid(path, faults[0]) from None
        return value
    except Exception:
        log_caught("validating a value")
        return value
    return value if _is_json(result) else result  # "3" stays text: the graph would have been given text too


def _adapter(annotation: Any) -> TypeAdapter[Any] | None:
    for config in (ConfigDict(arbitrary_types_allowed=True), None):
        try:
            with warnings.catch_warnings(action="ignore"):
                return TypeAdapter(annotation, config=config)
        except (PydanticUserError, TypeError, NameError):
            continue
    return None


def _builds_objects(annotation: Any) -> bool:
    return is_model(annotation) or any(map(_builds_objects, get_args(annotation)))


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (str, int, float, bool)


def invalid(path: StatePath, fault: Any) -> InputError:
    where = format_path((*path, *fault["loc"]))
    if fault["type"] == "missing":
        return InputError(f"The field {where} is required.", "Add it.")
    subject = f"{where} cannot be {literal(fault['input'])}" if where else "These values are refused"
    return InputError(f"{subject}: {fault['msg'][:1].lower()}{fault['msg'][1:]}.", "Change it and try again.")
