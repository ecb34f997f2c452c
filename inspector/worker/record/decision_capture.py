"""Turns what a router or a Command returned into a Decision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, Send
from msgspec.structs import replace

from ...analysis.agents.langchain_agent import hook_of
from ...model.decisions import Decision, Explanation
from ...model.previews import CUT, Cut, Preview, preview
from ...model.topology import END, START
from ...model.values import MISSING, Json
from ...tracing import source_of
from ..compat import agent_parts, node_parts
from ..compat.graph_parts import Graph
from ..compat.node_parts import Branch
from ..compat.runnable_parts import AnyRunnable
from ..failures import summary
from ..load.graph_shape import label, router_names
from .attempt_draft import Draft
from .task_observer import OBSERVER, Observer, watched

_SHOWN = 20  # of a long list of targets


class WatchedRouter:
    """One set of conditional edges. LangGraph still builds the router's input and acts on its result."""

    def __init__(self, node: str, name: str, branch: Branch) -> None:
        self.node = node
        self.name = name
        self.branch = branch
        self.path = watched(branch.spec.path)

    def route(self, draft: Draft, input: Any, config: RunnableConfig, *, guarded: bool = False) -> Any:
        with self._deciding(draft, guarded) as spy:
            return self.branch.route(spy, input, config)

    async def aroute(self, draft: Draft, input: Any, config: RunnableConfig, *, guarded: bool = False) -> Any:
        with self._deciding(draft, guarded) as spy:
            return await self.branch.aroute(spy, input, config)

    @contextmanager
    def _deciding(self, draft: Draft, guarded: bool) -> Iterator["_Spy"]:
        spy = _Spy(self.path, draft, guarded)
        try:
            yield spy
        except GraphBubbleUp:
            raise
        except Exception as error:
            self._note(draft, spy, error)
            raise
        self._note(draft, spy, None)

    def _note(self, draft: Draft, spy: "_Spy", error: Exception | None) -> None:
        with draft.capturing(f"The decision of {self.name}"):
            decision = Decision(
                step=draft.step,
                namespace=draft.namespace,
                task_id=draft.task_id,
                node=self.node,
                router=self.name,
                explanation=_explanation(draft, spy.observer, self.branch.spec.path),
            )
            draft.decisions.append(self._outcome(decision, draft.graph, spy.result, error))
            if draft.decisions[-1].sends:
                draft.senders.append(spy.observer.only_call(self.branch.spec.path))
            for sighting in spy.observer.on_state():
                draft.mutations += (replace(change, by="router") for change in sighting.watch.mutations)
                draft.effects += sighting.watch.effects

    def _outcome(self, decision: Decision, graph: Graph, result: Any, error: Exception | None) -> Decision:
        ends = self.branch.spec.ends
        if error is None:
            chosen = [item if isinstance(item, Send) or not ends else ends[item] for item in _listed(result)]
            return _leading_to(_returning(decision, result), chosen, graph)
        allowed = tuple(map(label, ends)) if ends else _nodes(graph)
        decision = replace(
            decision, fault="raised", error=summary(error), error_kind=type(error).__name__, allowed=allowed
        )
        if result is MISSING:
            return decision
        return replace(_returning(decision, result), fault="unmapped" if ends else "unknown")


class _Spy:
    """Stands in for the router, to see exactly what it is handed and what it returns."""

    def __init__(self, path: AnyRunnable, draft: Draft, guarded: bool) -> None:
        self.path = path
        self.draft = draft
        self.observer = Observer(MISSING, guarded, draft.calls)
        self.result: Any = MISSING

    def invoke(self, state: Any, config: RunnableConfig) -> Any:
        token = OBSERVER.set(self._observing(state))
        try:
            self.result = self.path.invoke(state, config)
        finally:
            OBSERVER.reset(token)
        return self.result

    async def ainvoke(self, state: Any, config: RunnableConfig) -> Any:
        token = OBSERVER.set(self._observing(state))
        try:
            self.result = await self.path.ainvoke(state, config)
        finally:
            OBSERVER.reset(token)
        return self.result

    def _observing(self, state: Any) -> Observer:
        self.observer.state = state
        self.draft.plumbing.append(state)
        return self.observer


def routers_of(graph: Graph, node: str) -> list[WatchedRouter]:
    branches = node_parts.branches_of(graph, node)
    return [WatchedRouter(node, name, branch) for name, branch in zip(router_names(branches), branches, strict=True)]


def note_commands(draft: Draft, result: Any, observer: Observer, runnable: AnyRunnable) -> None:
    """Add the decision of a node that returned Command(goto=...) or a Send. Any other result makes none."""
    if isinstance(result, Send):
        result = Command(goto=result)
    for graph_name in (None, Command.PARENT):
        if not (gotos := _gotos(result, graph_name)):
            continue
        decision = Decision(
            step=draft.step,
            namespace=draft.namespace,
            task_id=draft.task_id,
            node=draft.node,
            router=draft.node,
            kind="command",
            to_parent=graph_name is not None,
            explanation=_explanation(draft, observer, runnable),
        )
        owner = draft.caller if decision.to_parent else draft
        is_passed_on = agent_parts.tools_of(runnable) or decision.explanation.precision == "reads"
        for one, own in (is_passed_on and _of_tools(decision, gotos, observer, graph_name)) or [(decision, gotos)]:
            returning = _returning(one, own[0] if len(own) == 1 else own)
            draft.decisions.append(_leading_to(returning, own, owner.graph if owner else None))


def note_hook(draft: Draft, observer: Observer) -> None:
    """The router after a middleware's hook only sees a flag, so its decision also gets what drove the hook."""
    if not (draft.decisions and observer.calls and hook_of(draft.node)):
        return
    call, decision = observer.calls[0], draft.decisions[-1]
    hook = call.watch.function
    own = agent_parts.undecorated(hook)
    source = source_of(own)
    draft.decisions[-1] = replace(
        decision,
        hook=call.watch.explain(own) if source and not source.library else None,
        limits=tuple(agent_parts.limits_reached(hook, call.argument)),
    )


def _gotos(result: Any, graph_name: str | None) -> list[Any]:
    commands = (item for item in _listed(result) if isinstance(item, Command) and item.goto)
    return [goto for command in commands if command.graph == graph_name for goto in _listed(command.goto)]


def _of_tools(
    decision: Decision, gotos: list[Any], observer: Observer, graph_name: str | None
) -> list[tuple[Decision, list[Any]]]:
    """A decision for each tool that returned a `goto`. Empty unless those are exactly what the node passed on."""
    made = [(name, call, own) for name, call in observer.tools if (own := _gotos(call.result, graph_name))]
    if sorted(_node_of(goto) for *_, own in made for goto in own) != sorted(map(_node_of, gotos)):
        return []
    return [(replace(decision, tool=name, explanation=call.watch.explain()), own) for name, call, own in made]


def _node_of(choice: Any) -> str:
    return label(choice.node if isinstance(choice, Send) else choice)


def _explanation(draft: Draft, observer: Observer, runnable: AnyRunnable) -> Explanation:
    with draft.capturing("What drove the route"):
        return observer.explain(runnable)
    return Explanation(precision="reads", note="The recorder failed while explaining this decision.")


def _leading_to(decision: Decision, chosen: Sequence[Any], graph: Graph | None) -> Decision:
    names = [_node_of(item) for item in chosen]
    known = tuple(name for name in names if graph is None or name == END or name in graph.nodes)
    decision = replace(decision, targets=known, sends=any(isinstance(item, Send) for item in chosen))
    if graph is None or len(known) == len(names):
        return decision
    unknown = ", ".join(dict.fromkeys(repr(name[:80]) for name in names[:1000] if name not in known))
    error = f"There is no node {unknown[:300]}. LangGraph ignores such a target."
    return replace(decision, fault="unknown", error=error, allowed=_nodes(graph))


def _nodes(graph: Graph) -> tuple[str, ...]:
    return (*(name for name in graph.nodes if name != START), END)


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


def _returning(decision: Decision, result: Any) -> Decision:
    if isinstance(result, Send):
        return replace(decision, returned=_shown(result))
    if not isinstance(result, list | tuple):
        shown = Preview(result)
        return replace(decision, returned=shown.value, returned_cut=shown.cut)
    returned = [_shown(item) for item in result[:_SHOWN]]
    if len(result) <= _SHOWN:
        return replace(decision, returned=returned)
    more = f"{CUT} {len(result) - _SHOWN} more"
    return replace(decision, returned=[*returned, more], returned_cut=Cut(kept=_SHOWN, size=len(result)))


def _shown(item: Any) -> Json:
    return {"send": label(item.node), "arg": preview(item.arg, 120)} if isinstance(item, Send) else preview(item)
