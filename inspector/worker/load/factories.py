"""What a function that makes a graph is called with, as `langgraph dev` would call it."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from ...tracing.static.signatures import signature_of
from ..compat.server_runtime import is_server_runtime, server_runtime
from .field_types import is_model, model_fields

Role = Literal["config", "assumed config", "server", "runtime"]

_CONFIG_NAMES = ("config", "cfg", "_config", "_")
_MAPPING = re.compile(r"\b([Dd]ict|Mapping|Any)\b")


@dataclass(frozen=True)
class Provisions:
    config: Mapping[str, Any]  # the `configurable` values
    context: Any
    store: BaseStore
    to_run: bool  # otherwise the graph is only drawn, and a factory may skip what is costly


def roles_of(factory: Callable[..., Any], *, named: bool, served: bool = False) -> dict[str, Role] | None:
    """What each parameter is given, or None when one needs something that we do not have.

    `named`: the user named this factory, so one unknown parameter is taken for the config. In a factory that we
    found ourselves, such as `build(llm)`, it is not.
    `served`: langgraph.json lists it, so it is given a config even where it has a default for it.
    """
    roles: dict[str, Role] = {}
    unknown = []
    for name, parameter in signature_of(factory).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        required = parameter.default is parameter.empty
        text = " ".join(map(str, _mentioned(factory, parameter)))
        may_be_config = parameter.annotation is parameter.empty or bool(_MAPPING.search(text))
        if is_server_runtime(text):
            roles[name] = "server"
        elif "RunnableConfig" in text or (name in _CONFIG_NAMES and (required or (served and may_be_config))):
            roles[name] = "config"
        elif required and re.search(r"\bRuntime\b", text):
            roles[name] = "runtime"
        elif required and name == "runtime":
            roles[name] = "server"
        elif required and named and may_be_config:
            unknown.append(name)
        elif required:
            return None
    if len(unknown) > ("config" not in roles.values()):
        return None
    return roles | dict.fromkeys(unknown, "assumed config")


def call_factory(factory: Callable[..., Any], roles: Mapping[str, Role], given: Provisions) -> Any:
    positional, keywords = [], {}
    for name, parameter in signature_of(factory).parameters.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(_argument(factory, parameter, roles[name], given) if name in roles else parameter.default)
        elif name in roles:
            keywords[name] = _argument(factory, parameter, roles[name], given)
    return factory(*positional, **keywords)


def _argument(factory: Callable[..., Any], parameter: inspect.Parameter, role: Role, given: Provisions) -> Any:
    if role in ("config", "assumed config"):
        return {"configurable": dict(given.config)}
    context = _context(_mentioned(factory, parameter), given) if given.to_run else None
    if role == "runtime":
        return Runtime(context=context, store=given.store)
    return server_runtime(given.store, context, to_run=given.to_run)


def _context(mentioned: list[Any], given: Provisions) -> Any:
    """The graph is not built yet, so the context's class is read from an annotation: `ServerRuntime[Settings]`."""
    for schema in mentioned:
        if model_fields(schema) and not schema.__module__.startswith(("langgraph.", "langgraph_sdk.")):
            values = default_context(schema, given.config) if given.context is None else given.context
            return schema(**values) if isinstance(values, dict) else values
    return given.context


def default_context(schema: Any, config: Mapping[str, Any]) -> dict[str, Any] | None:
    """For a run that was given no context: the config's values for its fields, leaving the rest to their defaults.

    None when there is no schema, or when a field would be left without a value.
    """
    if schema is None:
        return None
    fields = model_fields(schema)
    keys = (*getattr(schema, "__required_keys__", ()), *getattr(schema, "__optional_keys__", ()))  # a TypedDict's
    values = {name: config[name] for name in (*fields, *keys) if name in config}
    is_data = is_model(schema) or (isinstance(schema, type) and issubclass(schema, dict))
    return values if is_data and all(name in values for name, required in fields.items() if required) else None


def _mentioned(factory: Callable[..., Any], parameter: inspect.Parameter) -> list[Any]:
    """An annotation and all its parts. Names in a string annotation are looked up in the factory's module."""
    known = getattr(inspect.unwrap(factory), "__globals__", {})
    found = [] if parameter.annotation is parameter.empty else [parameter.annotation]
    for part in found:  # grows as it goes
        text = getattr(part, "__forward_arg__", part)
        if isinstance(text, str):
            inner = [known[name] for name in re.findall(r"\w+", text) if name in known]
        else:
            inner = list(get_args(part))
        found += [it for it in inner if not any(it is seen for seen in found)]
    return found
