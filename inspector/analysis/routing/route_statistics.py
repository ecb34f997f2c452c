"""Routes across many runs: how often each edge was taken, and how near each test's values came to its threshold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from msgspec.structs import replace

from ...model.decisions import Decision
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import RunSummary, graph_labels
from ...model.timeline import Visit
from ...model.topology import EdgeKind, Scope, Topology
from ...model.values import Json
from ..state.identity import fingerprint
from .clauses import name_of, paths_of, state_first
from .taken_edges import Taken, drawn_topology, hops_of


class Occasion(Record, frozen=True, kw_only=True):
    """Where to look."""

    thread: str
    step: int
    task_id: str


class EdgeUse(Record, frozen=True, kw_only=True):
    scope: Scope
    source: str
    target: str
    kind: EdgeKind
    occasions: tuple[Occasion, ...]  # one for each time that it was taken

    @property
    def threads(self) -> list[str]:
        return list(dict.fromkeys(occasion.thread for occasion in self.occasions))


class Sample(Record, frozen=True, kw_only=True):
    value: Json
    result: bool | None  # of the test; None where the value itself chose the route
    targets: tuple[str, ...]
    occasion: Occasion
    missing: bool = False


class Spread(Record, frozen=True, kw_only=True):
    """The values that one router put to one test. `operator` is empty for a truth test or a value used as the route."""

    scope: Scope
    node: str
    router: str
    subject: str  # a state path, or an expression such as len(hits)
    operator: str = ""
    threshold: Json = None  # None as well when it is another part of the state
    against: str = ""  # the name of the constant or path behind the threshold
    library: str = ""  # the agent library whose router it is; empty for the user's own
    samples: tuple[Sample, ...] = ()


class GraphRoutes(Record, frozen=True, kw_only=True):
    """Stock threads do not name their graph, so those that share a node count as one graph, with an empty name."""

    graph: str
    topology: Topology  # of the first recording given, with the nodes and edges that the others add
    threads: tuple[str, ...]
    edges: tuple[EdgeUse, ...]
    spreads: tuple[Spread, ...]

    @property
    def never_taken(self) -> list[EdgeUse]:
        return [edge for edge in self.edges if not edge.occasions]

    @property
    def own_spreads(self) -> list[Spread]:
        """A library's tests are of its local variables, which tell the reader nothing that the edges do not."""
        return [spread for spread in self.spreads if not spread.library]


Samples: TypeAlias = list[tuple[Spread, Sample]]
"""Those of one thread, each beside its test."""


def survey(
    recordings: Iterable[Recording],
    attached: Callable[[Recording], Topology | None] = lambda _: None,
    shown: Callable[[Recording, Samples], Samples] = lambda _, samples: samples,
) -> list[GraphRoutes]:
    """Counts every branch, and each stored task once. It reads no state and keeps no recording."""
    tallies: list[_Tally] = []
    for recording in recordings:
        key, topology = recording.run.graph_key, drawn_topology(recording, None, attached(recording))
        tally = next((one for one in tallies if one.run.graph_key == key and (key or one.overlaps(topology))), None)
        if tally is None:
            tallies.append(tally := _Tally(recording.run, topology))
        if samples := tally.add(recording, topology):
            tally.add_samples(shown(recording, samples))
    labels = graph_labels(tally.run for tally in tallies)
    return [tally.result(labels[tally.run.graph_key]) for tally in tallies]


class _Tally:
    def __init__(self, run: RunSummary, topology: Topology) -> None:
        self.run = run  # the first
        self._topology = topology
        self._threads: list[str] = []
        self._edges: dict[Taken, list[Occasion]] = defaultdict(list)
        self._spreads: dict[object, tuple[Spread, list[Sample]]] = {}

    def overlaps(self, topology: Topology) -> bool:
        return any(self._topology.node(node.name) for node in topology.nodes[1:])

    def add(self, recording: Recording, topology: Topology) -> Samples:
        """Counts its edges, and returns its samples."""
        thread = recording.run.thread
        self._threads.append(thread)
        self._topology = merged(self._topology, topology)
        decisions = recording.all_decisions()
        samples: Samples = []
        for step in recording.timeline.steps:
            for task in step.tasks if step.source != "input" else ():
                made = tuple(decisions.get(task.id, ()))
                occasion = Occasion(thread=thread, step=step.number, task_id=task.id)
                for taken in hops_of(Visit(index=0, step=step, task=task, count=1), made, topology):
                    if taken.scope == step.scope:  # a handoff to the enclosing graph counts once, for the task there
                        self._edges[taken].append(occasion)
                samples += [found for decision in made for found in _samples(step.scope, decision, occasion)]
        return samples

    def add_samples(self, samples: Samples) -> None:
        for spread, sample in samples:
            self._spreads.setdefault(fingerprint(spread), (spread, []))[1].append(sample)

    def result(self, label: str) -> GraphRoutes:
        edges = {**dict.fromkeys(_edges_of(self._topology, ()), ()), **self._edges}
        return GraphRoutes(
            graph=label,
            topology=self._topology,
            threads=tuple(self._threads),
            edges=tuple(
                EdgeUse(scope=edge.scope, source=edge.source, target=edge.target, kind=edge.kind, occasions=tuple(when))
                for edge, when in edges.items()
            ),
            spreads=tuple(replace(spread, samples=tuple(samples)) for spread, samples in self._spreads.values()),
        )


def _samples(scope: Scope, decision: Decision, occasion: Occasion) -> Iterator[tuple[Spread, Sample]]:
    """Guards that were passed count too: a threshold's spread needs the values on both sides of it."""
    explanation = decision.explanation
    library = explanation.sources[0].library if explanation.sources else ""
    router = Spread(scope=scope, node=decision.node, router=decision.router, subject="", library=library)
    tested: set[str] = set()
    for check in (state_first(check) for test in explanation.tests for check in test.checks):
        subject, other = check.left, check.right
        operator = check.operator
        if other and not paths_of(subject):
            subject, other, operator = other, subject, "contains" if operator == "in" else "lacks"
        if not paths_of(subject):
            continue
        tested.update(paths_of(subject), paths_of(other) if other else ())
        yield (
            replace(
                router,
                subject=name_of(subject),
                operator=operator,
                threshold=other.value if other and not paths_of(other) else None,
                against=name_of(other) if other and not other.constant else "",
            ),
            Sample(
                value=subject.value,
                result=check.result,
                targets=decision.targets,
                occasion=occasion,
                missing=subject.missing,
            ),
        )
    for cause in explanation.driven_by if explanation.precision == "exact" else ():
        if cause.path not in tested:
            sample = Sample(value=cause.value, result=None, targets=decision.targets, occasion=occasion)
            yield replace(router, subject=cause.path), replace(sample, missing=cause.missing)


def _edges_of(graph: Topology, scope: Scope) -> Iterator[Taken]:
    yield from (Taken(scope=scope, source=edge.source, target=edge.target, kind=edge.kind) for edge in graph.edges)
    for node in graph.nodes:
        if node.subgraph:
            yield from _edges_of(node.subgraph, (*scope, node.name))


def merged(graph: Topology, other: Topology) -> Topology:
    if graph == other:
        return graph
    nodes = {node.name: node for node in graph.nodes}
    for node in other.nodes:
        known = nodes.setdefault(node.name, node)
        if node.subgraph and known is not node:
            nodes[node.name] = replace(known, subgraph=merged(known.subgraph or node.subgraph, node.subgraph))
    drawn = {(edge.source, edge.target, edge.kind) for edge in graph.edges}
    added = (edge for edge in other.edges if (edge.source, edge.target, edge.kind) not in drawn)
    return replace(graph, nodes=tuple(nodes.values()), edges=(*graph.edges, *added))
