"""What a generated test calls: one of the user's routers on a given state, or a replay of a whole run."""

import dataclasses
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from langgraph.types import Command, Send
from pydantic import BaseModel

from .errors import NotFoundError
from .model.protocol.control import Replay
from .model.topology import END
from .present.text.replay_text import difference_lines
from .worker.compat import agent_parts, channel_ops, graph_parts, node_parts
from .worker.compat.async_detection import is_async_only
from .worker.compat.backports import validated_by_name
from .worker.compat.graph_parts import Graph
from .worker.lifetime import run_async
from .worker.load import graph_loader
from .worker.load.field_types import classes_within, fields_of, is_enum, options, options_at
from .worker.load.graph_shape import label
from .worker.rebuild.rebuilt_task import RebuiltTask, Setting
from .worker.rebuild.reviver import holds_data
from .worker.record.attempt_draft import Draft
from .worker.record.decision_capture import routers_of
from .workspace.replays import Replayed, Replays, Skipped
from .workspace.workers.interpreters import OURS

__all__ = ["GraphUnderTest", "load", "replay"]


def load(target: str, *, near: str | Path | None = None, config: Mapping[str, Any] | None = None) -> "GraphUnderTest":
    """A relative path in `target` is looked for beside the file `near`, above it, and then in the current folder."""
    return GraphUnderTest(graph_loader.load(_found(target, near), config), config or {})


def replay(export: str | Path, target: str, *, near: str | Path | None = None, accept: bool = False) -> None:
    """Replays every run in the file `export` on `target`, and raises AssertionError if any differs.

    Both are looked for as in `load`. No model, tool or retriever is called, and nothing is stored.
    """
    __tracebackhide__ = True
    target, like = _found(target, near), Replay(db="", thread="", original="", accepts=accept)
    with (
        tempfile.TemporaryDirectory() as folder,
        Replays(_found(str(export), near), Path(folder, "replays.sqlite"), show_secrets=False, only_home=True) as runs,
    ):
        outcomes = list(runs.each(runs.runs_of(None), like, lambda _: (target, OURS)))
    faults = [f"{it.thread} could not be replayed. {it.reason}" for it in outcomes if isinstance(it, Skipped)]
    for report in (it.report for it in outcomes if isinstance(it, Replayed)):
        if report.difference or report.is_partial:
            lines = ("".join(getattr(part, "text", part) for part in line) for line in difference_lines(report))
            faults.append(f"{report.copied_from}: " + "\n".join(lines))
    if faults or not outcomes:
        raise AssertionError("\n\n".join(faults) or f"{export} holds no run to replay.")


def _found(target: str, near: str | Path | None) -> str:
    for folder in Path(near).resolve().parents if near else ():
        if any(text and (folder / text).exists() for text in (target, target.rpartition(":")[0])):
            return str(folder / target)
    return target


class GraphUnderTest:
    def __init__(self, loaded: graph_loader.LoadedGraph, config: Mapping[str, Any]) -> None:
        self._loaded = loaded
        self._config = config

    def route(
        self,
        node: str,
        state: Mapping[str, Any],
        *,
        router: str | None = None,
        inside: Sequence[str] = (),
        update: Mapping[str, Any] | None = None,
        context: Any = None,
        step: int = 0,
    ) -> list[str]:
        """The nodes that the router after `node` leads to, one for each branch or Send. No node is run.

        `inside` names the subgraph nodes or subagents that lead to it. `update` goes through the reducers first.
        """
        graph = self._holder_of(node, inside)
        routers = routers_of(graph, node)
        fitting = [one for one in routers if router in (None, one.name)] or routers  # a lone one may be renamed
        if len(fitting) != 1:
            names = ", ".join(one.name for one in routers) or "none"
            raise NotFoundError(f"The routers after {node} are now: {names}.", "Name one with router=.")
        view, draft = _view(graph, state, update or {}), Draft(graph, "", "", node, step)
        try:
            view.route(fitting[0], draft, self._setting(step, context), guarded=False)
        except Exception:  # LangGraph's own errors for a route to nowhere are of several kinds, and we give one
            if not draft.decisions or draft.decisions[0].fault == "raised":
                raise
        (decision,) = draft.decisions
        if decision.fault:
            raise LookupError(f"The route {decision.returned!r} leads to no node.")
        return list(decision.targets)

    def run_node(
        self, node: str, state: Mapping[str, Any], *, inside: Sequence[str] = (), context: Any = None, step: int = 0
    ) -> list[str]:
        """Run `node` itself, effects and all, and return the nodes that its Command goes to."""
        graph = self._holder_of(node, inside)
        view, spec = _view(graph, state, {}), graph.nodes[node]
        sent = {key: value for key, value in state.items() if key not in graph.channels}  # a Send may hand it more
        given = node_parts.input_for(spec, view.values, sent), view.config(self._setting(step, context), [])
        result = run_async(spec.bound.ainvoke(*given)) if is_async_only(spec.bound) else spec.bound.invoke(*given)
        commands: list[Any] = [Command(goto=it) if isinstance(it, Send) else it for it in _listed(result)]
        gotos = [goto for it in commands if isinstance(it, Command) for goto in _listed(it.goto or ())]
        targets = [label(goto.node if isinstance(goto, Send) else goto) for goto in gotos]
        outer = self._holder_of(inside[-1], inside[:-1]).nodes if inside else {}
        if unknown := set(targets) - {END, *graph.nodes, *outer}:
            raise LookupError(f"The route {min(unknown)!r} leads to no node.")
        return targets

    def constructor(self, name: str) -> Callable[..., Any]:
        """Builds the model, dataclass or named tuple `module.Class` from its stored fields. Nothing is imported."""
        module, _, class_name = name.rpartition(".")
        candidates = [
            getattr(sys.modules.get(module), "__dict__", {}).get(class_name),
            vars(self._loaded.module).get(class_name),  # stored as __main__'s, or before the file was renamed
            *(kind for kind in classes_within([_schema(self._loaded.graph)]) if kind.__name__ == class_name),
        ]
        kind = next((one for one in candidates if holds_data(one)), None)
        if kind is None:
            raise NotFoundError(f"The graph's code has no class {name} now.", "Give its present name in the test.")
        return lambda **fields: _instance(kind, fields)

    def _holder_of(self, node: str, inside: Sequence[str]) -> Graph:
        graph: Graph | None = self._loaded.graph
        for name in inside:
            graph = agent_parts.inner_graph(graph, name) if graph else None
        if graph is None or node not in graph.nodes:
            raise NotFoundError(f"The graph has no node {'/'.join([*inside, node])} now.", "Mend the test's names.")
        return graph

    def _setting(self, step: int, context: Any) -> Setting:
        schema: Any = self._loaded.graph.context_schema
        if isinstance(context, dict) and holds_data(schema):
            context = _instance(schema, context)
        return Setting({"configurable": dict(self._config)}, context, schema, step)


def _view(graph: Graph, state: Mapping[str, Any], update: Mapping[str, Any]) -> RebuiltTask:
    view = RebuiltTask.empty(graph)
    for name in state.keys() & view.channels.keys():
        value = _retyped(state[name], options_at(_schema(graph), (name,)))
        view.channels[name] = channel_ops.holding(view.channels[name], value)
    for name, value in update.items():
        view.channels[name].update([value])
    return view


def _schema(graph: Graph) -> Any:
    builder = graph_parts.builder_of(graph)
    return builder.state_schema if builder else Any


def _retyped(value: Any, kinds: Iterable[Any]) -> Any:
    """A checkpoint is read with enums as their values and tuples as lists. The annotations tell which were which."""
    for kind in kinds:
        if is_enum(kind) and any(member.value == value for member in kind):
            return kind(value)
        if type(value) is list and (get_origin(kind) or kind) is tuple:
            return tuple(value)
        if type(value) is list and get_args(kind):
            return [_retyped(item, options_at(kind, (0,))) for item in value]
        if type(value) is dict:
            return {key: _retyped(item, options_at(kind, (str(key),))) for key, item in value.items()}
    return value


def _instance(kind: Any, fields: Mapping[str, Any]) -> Any:
    if issubclass(kind, BaseModel):
        return validated_by_name(kind, fields)
    values = {name: _retyped(value, options(fields_of(kind).get(name))) for name, value in fields.items()}
    late = (
        [field.name for field in dataclasses.fields(kind) if not field.init] if dataclasses.is_dataclass(kind) else []
    )
    instance = kind(**{name: value for name, value in values.items() if name not in late})
    for name in values.keys() & late:
        object.__setattr__(instance, name, values[name])
    return instance


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]
