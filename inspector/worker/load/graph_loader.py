"""From a TARGET to a compiled graph."""

import ast
import copy
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from ...errors import LoadError, suggestion
from ...tracing.static.signatures import signature_of
from ..compat import graph_parts
from ..compat.graph_parts import Graph
from ..failures import is_users
from ..lifetime import cleanup, run_async
from .factories import Provisions, call_factory, roles_of
from .module_import import import_place, user_errors
from .semantic_index import index_of
from .targets import TargetPlace, locate

StoreHook = Callable[[BaseStore], None]

_PLAIN_NAMES = ("graph", "app", "agent", "workflow", "builder", "graph_builder", "make_graph", "build_graph")
_GRAPH_TYPE = re.compile(r"\b(StateGraph|CompiledStateGraph|CompiledGraph|Pregel)\b")
_GRAPH_MAKERS = ("StateGraph", "create_agent", "create_react_agent", "create_deep_agent")


@dataclass(frozen=True)
class LoadedGraph:
    graph: Graph  # the user's own, with a store if it had none
    name: str
    target: str  # names exactly this graph, from any folder
    module: ModuleType
    description: str = ""
    from_async: bool = False  # made by an async factory, whose resources live in the worker's event loop
    has_own_store: bool = False


@dataclass(frozen=True)
class _Offer:
    """A graph, builder or factory that has been found and not yet built."""

    place: TargetPlace
    module: ModuleType
    attribute: str
    value: Any
    alone: bool = True  # the only graph in its module

    @property
    def target(self) -> str:
        file = getattr(self.module, "__file__", None)
        is_local = self.place.module and not self.place.title and file and is_users(file)
        return f"{file if is_local else self.place.prefix}:{self.place.title or self.attribute}"


def load(
    target: str, config: Mapping[str, Any] | None = None, context: Any = None, on_store: StoreHook | None = None
) -> LoadedGraph:
    """Exactly one graph. A factory is given the `configurable` values and the context.

    `on_store` is called with the store that we provide, before a factory can use it, and with the graph's own.
    """
    places = locate(target)
    if len(places) > 1:
        raise _choose(target, [f"{place.prefix}:{place.title}" for place in places])
    offers = _offers(places[0])
    if len(offers) > 1:
        raise _choose(target, [offer.target for offer in offers])
    return _build(offers[0], config or {}, context, on_store)


def load_all(target: str) -> list[LoadedGraph]:
    """Every graph that a target offers. One that fails to load is left out, unless they all do."""
    graphs: list[LoadedGraph] = []
    errors: list[LoadError] = []
    for place in locate(target):
        try:
            for offer in _offers(place):
                try:
                    graphs.append(_build(offer, {}, to_run=False))
                except LoadError as error:
                    errors.append(error)
        except LoadError as error:
            errors.append(error)
    if not graphs:
        raise errors[0]
    return graphs


def _choose(target: str, choices: list[str]) -> LoadError:
    return LoadError(f"{target} holds {len(choices)} graphs.", f"Name one of them: {', '.join(choices)}")


def _offers(place: TargetPlace) -> list[_Offer]:
    module = import_place(place)
    members = dict(vars(module))
    found = _graphs(members) or _graphs(_attributes(module)) or _factories(module)
    if place.attribute:
        value: Any = module
        with user_errors(f"Reading {place.attribute}"):
            for name in place.attribute.split("."):
                value = getattr(value, name, None)
        if value is None:
            choices = f"It has: {', '.join(found)}." if found else "It has no graph at all."
            cause = f"{_label(module)} has nothing named {place.attribute!r}."
            raise LoadError(cause, suggestion(place.attribute, members) + choices)
        return [_Offer(place, module, place.attribute, value, alone=len(found) <= 1)]
    if not found:
        raise LoadError(
            f"{_label(module)} has no graph at module level.",
            f"Assign one, as in `graph = builder.compile()`, or name a function that makes one: {place.prefix}:name",
        )
    return [_Offer(place, module, name, value, alone=len(found) == 1) for name, value in found.items()]


def _graphs(members: dict[str, Any]) -> dict[str, Any]:
    """The module's graphs, each once, without those that only serve as part of another."""
    compiled = {name: value for name, value in members.items() if issubclass(type(value), Pregel)}
    builders = {name: value for name, value in members.items() if issubclass(type(value), StateGraph)}
    by_origin: dict[int, tuple[str, Any]] = {}
    for group in (compiled, builders):
        for name, value in sorted(group.items(), key=lambda item: item[0] not in _PLAIN_NAMES):
            by_origin.setdefault(_origin(value), (name, value))
    parts: set[int] = set()
    for origin, (_, value) in by_origin.items():
        parts |= set(map(_origin, graph_parts.with_subgraphs(value))) - {origin}
    whole = [found for origin, found in by_origin.items() if origin not in parts]
    return dict(whole or by_origin.values())


def _attributes(module: ModuleType) -> dict[str, Any]:
    """Those of the module's instances of its own classes, such as `agent.graph`. No property is evaluated."""
    return {
        f"{name}.{attribute}": value
        for name, holder in vars(module).items()
        if type(holder).__module__ == module.__name__
        for attribute, value in getattr(holder, "__dict__", {}).items()
    }


def _origin(value: Any) -> int:
    """The same for a builder and for every graph compiled from it."""
    value = graph_parts.unrecorded(value)
    return id(getattr(value, "builder", value))


def _factories(module: ModuleType) -> dict[str, Any]:
    """Functions whose text shows that they return a graph. No other function is ever called."""
    found = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and _makes_graph(value)
    }
    helpers = {
        used for name, value in found.items() for used in inspect.unwrap(value).__code__.co_names if used != name
    }
    return {name: value for name, value in found.items() if name not in helpers} or found


def _makes_graph(function: Callable[..., Any]) -> bool:
    if roles_of(function, named=False) is None:
        return False
    if _GRAPH_TYPE.search(str(signature_of(function).return_annotation)):
        return True
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    except (OSError, SyntaxError):
        return False
    made: set[str] = set()

    def is_graph(value: ast.expr | None) -> bool:
        if isinstance(value, ast.Name):
            return value.id in made
        if not isinstance(value, ast.Call):
            return False
        if isinstance(value.func, ast.Attribute):  # a chain of builder calls, or compile() on a module's builder
            return is_graph(value.func.value)
        return isinstance(value.func, ast.Name) and value.func.id in _GRAPH_MAKERS

    for node in sorted((node for node in nodes if isinstance(node, ast.Assign)), key=lambda node: node.lineno):
        if is_graph(node.value):
            made.update(name.id for name in node.targets if isinstance(name, ast.Name))
    return any(isinstance(node, ast.Return | ast.Yield) and is_graph(node.value) for node in nodes)


def _build(
    offer: _Offer,
    config: Mapping[str, Any],
    context: Any = None,
    on_store: StoreHook | None = None,
    *,
    to_run: bool = True,
) -> LoadedGraph:
    value, from_async = offer.value, False
    store = InMemoryStore(index=index_of(offer.place))
    if on_store:
        on_store(store)
    with user_errors(f"Building {offer.attribute}"):
        if callable(value) and not isinstance(value, Pregel | StateGraph):
            value, from_async = _manufacture(offer, Provisions(config, context, store, to_run))
        if isinstance(value, StateGraph):
            value = value.compile()
    if not isinstance(value, Pregel):
        verb = "is" if value is offer.value else "returned"
        raise LoadError(
            f"{offer.attribute} {verb} an object of type {type(value).__name__}, not a graph.",
            "Name a compiled graph, a StateGraph, or a function that returns one.",
        )
    graph = graph_parts.unrecorded(value)
    if graph.store is None:
        graph = copy.copy(graph)
        graph.store = store
    elif on_store:
        on_store(graph.store)
    return LoadedGraph(
        graph=graph,
        name=_name(offer, graph),
        target=offer.target,
        module=offer.module,
        description=offer.place.description or inspect.cleandoc(offer.module.__doc__ or ""),
        from_async=from_async,
        has_own_store=graph.store is not store,
    )


def _manufacture(offer: _Offer, given: Provisions) -> tuple[Any, bool]:
    factory, called = offer.value, f"{offer.attribute}{signature_of(offer.value)}"
    advice = "A factory may take a config and a ServerRuntime. Give the others defaults, or assign its result."
    roles = roles_of(factory, named=True, served=bool(offer.place.title))
    if roles is None:
        raise LoadError(f"{called} needs arguments that cannot be guessed.", advice)
    if "assumed config" not in roles.values():
        return _open(call_factory(factory, roles, given))
    doubt = f"If {called} needs arguments other than the config that it was given, they cannot be guessed."
    try:
        with user_errors(f"Building {offer.attribute}"):
            made, from_async = _open(call_factory(factory, roles, given))
    except LoadError as error:
        raise LoadError(error.cause, f"{error.next_step} {doubt}", detail=error.detail) from None
    if not isinstance(made, Pregel | StateGraph):
        raise LoadError(f"{offer.attribute} returned no graph. {doubt}", advice)
    return made, from_async


def _open(made: Any) -> tuple[Any, bool]:
    """What a factory's result stands for, and whether that took the event loop. A context stays open."""
    if inspect.iscoroutine(made):
        return _open(run_async(made))[0], True
    if isinstance(made, AbstractAsyncContextManager):
        graph = run_async(made.__aenter__())
        cleanup.callback(lambda: run_async(made.__aexit__(None, None, None)))
        return graph, True
    if isinstance(made, AbstractContextManager):
        return cleanup.enter_context(made), False
    return made, False


def _name(offer: _Offer, graph: Graph) -> str:
    if offer.place.title:
        return offer.place.title
    if not offer.alone:
        return graph_parts.given_name(graph) or offer.attribute
    file = offer.place.file  # its module may have been given another name, to avoid a clash
    stem = file.stem if file and file.stem != "__init__" else offer.module.__name__.rpartition(".")[2]
    return graph_parts.given_name(graph) or stem


def _label(module: ModuleType) -> str:
    return Path(module.__file__).name if getattr(module, "__file__", None) and module.__file__ else module.__name__
