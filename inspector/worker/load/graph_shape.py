"""A graph's shape, read from its builder: `get_graph()` invents some edges and hides others."""

import ast
import dataclasses
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langgraph.channels import BaseChannel, Topic
from msgspec.structs import replace
from pydantic.fields import FieldInfo

from ...model.previews import Cut, Preview, Previewed
from ...model.topology import END, START, Edge, Field, Node, Router, Scope, Source, Topology
from ...syntax_facts import fallbacks_in
from ...tracing import name_of, parses_content_in, reuse_of, source_of
from ..compat import agent_parts, channel_ops, graph_parts, node_parts
from ..compat.graph_parts import Builder, Graph
from ..compat.node_parts import Branch
from ..compat.runnable_parts import first_function
from .field_types import default_in, fields_of

_MODULE_PREFIX = re.compile(r"\b(?:\w+\.|<locals>\.)+(?=\w)")


def topology_of(graph: Graph, name: str, within: tuple[Graph, ...] = ()) -> Topology:
    """`within` holds the enclosing graphs, since a node may call its own graph."""
    builder = graph_parts.builder_of(graph)
    names = [START, *(node for node in graph.nodes if node != START)]
    nodes = tuple(_node(graph, node, (*within, graph)) for node in names)
    if builder is None:
        entries = (node for node, spec in graph.nodes.items() if START in spec.triggers)
        hops = [hop for node in entries for hop in ((START, node), (node, END))]
        edges = [Edge(source=source, target=target, kind="static") for source, target in hops]
        return Topology(name=name, nodes=nodes, edges=tuple(edges))
    order = {node: index for index, node in enumerate([*names, END])}
    edges = sorted(dict.fromkeys(_edges(graph, builder, nodes)), key=lambda edge: order[edge.source])
    return Topology(name=name, nodes=nodes, edges=tuple(edges), fields=tuple(_fields(builder)))


def with_subgraph(topology: Topology, scope: Scope, graph: Graph) -> Topology:
    """`topology` with `graph` inside the node that `scope` leads to, which was only seen to call it at run time."""

    def nested(node: Node) -> Node:
        if node.name != scope[0]:
            return node
        if len(scope) == 1:
            return replace(node, subgraph=_joined(node.subgraph, topology_of(graph, _inner_name(graph, node.name))))
        return replace(node, subgraph=node.subgraph and with_subgraph(node.subgraph, scope[1:], graph))

    return replace(topology, nodes=tuple(map(nested, topology.nodes)))


def _joined(known: Topology | None, found: Topology) -> Topology:
    """One node may call several graphs. They are recorded as one."""
    if known is None:
        return found

    def with_tools(node: Node) -> Node:
        other = found.node(node.name) or node
        direct = tuple(dict.fromkeys((*node.direct_tools, *other.direct_tools)))
        return replace(node, tools=other.tools | node.tools, direct_tools=direct)

    fields = {field.name for field in known.fields}
    return replace(
        known,
        nodes=(*map(with_tools, known.nodes), *(node for node in found.nodes if not known.node(node.name))),
        edges=tuple(dict.fromkeys((*known.edges, *found.edges))),
        fields=(*known.fields, *(field for field in found.fields if field.name not in fields)),
    )


def router_names(branches: list[Branch]) -> list[str]:
    """The names under which a node's routers and their decisions are stored. They differ from each other."""
    functions = [first_function(branch.spec.path) for branch in branches]
    names = [name_of(it) if it else branch.name for it, branch in zip(functions, branches, strict=True)]
    return [name if names.count(name) == 1 else branch.name for name, branch in zip(names, branches, strict=True)]


def label(value: Any) -> str:
    """What a router returns to take an edge, as text."""
    value = getattr(value, "_value_", value)
    return str.__str__(value) if isinstance(value, str) else repr(value)


def _own_source(function: Any) -> Source | None:
    source = source_of(function)
    return None if source is None or source.library else source


def _inner_name(graph: Graph, node: str) -> str:
    return graph_parts.given_name(graph) or node


def _node(graph: Graph, name: str, within: tuple[Graph, ...]) -> Node:
    if name not in graph.nodes:
        return Node(name=name)
    node = graph.nodes[name]
    builder = graph_parts.builder_of(graph)
    spec = builder.nodes.get(name) if builder else None
    subgraph = graph_parts.subgraph_of(node)
    if subgraph is not None and any(subgraph is outer for outer in within):
        subgraph = None
    branches = node_parts.branches_of(graph, name)
    schema = spec.input_schema if spec else None
    function = None if node_parts.runs_nothing(node) else agent_parts.undecorated(first_function(node.bound))
    held = agent_parts.tools_of(node.bound)
    tools = {name: _own_source(agent_parts.function_of(tool)) for name, tool in held.items()}
    return Node(
        name=name,
        source=source_of(function),
        reuse=reuse_of(function),
        parses_content=parses_content_in(function),
        fallbacks=_fallbacks(_own_source(function)),
        tools={name: source for name, source in tools.items() if source},
        direct_tools=tuple(name for name, tool in held.items() if tool.return_direct),
        wrappers=tuple(dict.fromkeys(filter(None, map(_own_source, agent_parts.wrappers_of(node.bound))))),
        routers=tuple(
            Router(
                name=router,
                source=source_of(first_function(branch.spec.path)),
                targets={label(key): label(end) for key, end in branch.spec.ends.items()} if branch.spec.ends else None,
                sees=_seen(graph, branch.spec.input_schema or schema),
            )
            for router, branch in zip(router_names(branches), branches, strict=True)
        ),
        subgraph=None if subgraph is None else topology_of(subgraph, _inner_name(subgraph, name), within),
        sees=_seen(graph, schema),
        deferred=bool(spec and spec.defer),
    )


def _fallbacks(source: Source | None) -> tuple[str, ...]:
    with suppress(SyntaxError):
        return fallbacks_in(ast.parse(source.text)) if source else ()
    return ()


def _seen(graph: Graph, schema: type | None) -> tuple[str, ...] | None:
    builder = graph_parts.builder_of(graph)
    if builder is None:
        return None
    fields = builder.schemas[schema or builder.state_schema]
    return None if fields.keys() >= builder.channels.keys() else tuple(fields)


def _edges(graph: Graph, builder: Builder, nodes: tuple[Node, ...]) -> Iterator[Edge]:
    for source, target in sorted(builder.edges):
        if source in graph.nodes:  # the builder may have grown since it was compiled
            yield Edge(source=label(source), target=label(target), kind="static")
    for sources, target in sorted(builder.waiting_edges):
        for source in sources:
            if source in graph.nodes:
                yield Edge(source=source, target=target, kind="join", waits_for=tuple(sources))
    for node in nodes:
        for router in node.routers:
            sent = _sent_to(router.source, graph)
            for key, target in (router.targets or {}).items():
                is_send = target in sent or (target != END and None in sent and len(sent) == 1 and _one_target(router))
                yield Edge(
                    source=node.name,
                    target=target,
                    kind="send" if is_send else "conditional",
                    router=router.name,
                    label="" if key == target else key,
                )
            for target in sorted(filter(None, sent - {*(router.targets or {}).values()})):
                yield Edge(source=node.name, target=target, kind="send", router=router.name)
        ends = builder.nodes[node.name].ends if node.name in builder.nodes else None
        sent = _sent_to(node.source, graph) if ends else set()
        for target in ends or ():
            text = ends[target] if isinstance(ends, dict) else ""
            kind: Any = "send" if target in sent else "command"
            yield Edge(source=node.name, target=label(target), kind=kind, router=node.name, label=text or "")


def _one_target(router: Router) -> bool:
    return len(set((router.targets or {}).values()) - {END}) == 1


def _sent_to(source: Source | None, graph: Graph) -> set[str | None]:
    """The nodes that a function's text makes a Send for. None stands for one that is not spelled out."""
    if source is None or "Send" not in source.text:
        return set()
    targets: set[str | None] = set()
    with suppress(SyntaxError):
        for call in ast.walk(ast.parse(textwrap.dedent(source.text))):
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "Send":
                node = next(iter((*call.args, *(k.value for k in call.keywords if k.arg == "node"))), None)
                name = node.value if isinstance(node, ast.Constant) else None
                targets.add(name if isinstance(name, str) and name in graph.nodes else None)
    return targets


def _fields(builder: Builder) -> Iterator[Field]:
    for name, channel in builder.channels.items():
        yield Field(
            name=name,
            type=type_text(channel.ValueType),
            reducer=_reducer_name(channel),
            is_input=name in builder.schemas[builder.input_schema],
            is_output=name in builder.schemas[builder.output_schema],
            default=_default(builder.state_schema, name),
            unused_default=next(filter(None, (_unused_default(schema, name) for schema in builder.schemas)), None),
        )


def _default(schema: Any, name: str) -> Previewed | None:
    declared = getattr(schema, "model_fields", None) or getattr(schema, "__dataclass_fields__", {})
    return _default_in(declared[name]) if name in declared else None


def _unused_default(schema: Any, name: str) -> Previewed | None:
    """A TypedDict accepts `n: int = 0`, and Pydantic's `Field(default=0)`, but its instances are plain dicts."""
    if not hasattr(schema, "__required_keys__") or name not in schema.__annotations__:
        return None
    given = vars(schema).get(name, dataclasses.MISSING)
    notes = getattr(fields_of(schema).get(name), "__metadata__", ())
    if field := next((one for one in (given, *notes) if isinstance(one, FieldInfo | dataclasses.Field)), None):
        return _default_in(field)
    if given is not dataclasses.MISSING:
        shown = Preview(given)
        return Previewed(value=shown.value, cut=shown.cut)
    return next(filter(None, (_unused_default(base, name) for base in getattr(schema, "__orig_bases__", ()))), None)


def _default_in(field: Any) -> Previewed | None:
    if (default := default_in(field)) is not dataclasses.MISSING:
        shown = Preview(default)
        return Previewed(value=shown.value, cut=shown.cut)
    has_factory = field.default_factory not in (None, dataclasses.MISSING)
    return Previewed(value="<made by its default_factory>", cut=Cut()) if has_factory else None


def _reducer_name(channel: BaseChannel[Any, Any, Any]) -> str:
    reducer = channel_ops.reducer_of(channel)
    if reducer is None:
        return "Topic" if isinstance(channel, Topic) else ""
    name = name_of(reducer)
    if getattr(reducer, "__module__", "") == "_operator":
        return f"operator.{name}"
    return channel_ops.PUBLIC_NAMES.get(name, name)


def type_text(annotation: Any) -> str:
    """A type as it would be written, without its modules and annotations."""
    while hasattr(annotation, "__metadata__") or "Required" in str(getattr(annotation, "__origin__", "")):
        annotation = annotation.__args__[0]
    text = annotation.__name__ if type(annotation) is type else str(annotation).removeprefix("<class '")
    if "AIMessageChunk" in text:  # LangChain's union of every message class
        return "list[AnyMessage]" if text.lower().startswith(("list", "typing.list", "typing.seq")) else "AnyMessage"
    return _MODULE_PREFIX.sub("", text.removesuffix("'>"))[:200]
