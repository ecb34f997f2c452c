"""The report's picture of a graph, with the path that a branch took through it and what drove each route."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from ..analysis.routing.sentences import edge_label
from ..analysis.routing.taken_edges import hops_of
from ..model.timeline import Visit
from ..model.topology import END, Edge, Topology
from ..present.graph_drawing import Annotation, Drawing
from ..present.labels import node_label
from ..privacy.masked_thread import MaskedThread

_CAPTION_COLUMNS = 26


def path_picture(shown: MaskedThread, visits: Sequence[Visit], topology: Topology) -> Markup:
    drawing = Drawing(topology)
    visits_to: dict[str | None, list[Visit]] = defaultdict(list)
    causes: dict[str | None, list[str]] = defaultdict(list)  # one for each time that the edge was taken
    for visit in visits:
        visits_to[drawing.node_ids.get((visit.step.scope, visit.task.node))].append(visit)
        decisions = shown.decisions_of(visit.step, visit.task)
        for hop in hops_of(visit, decisions, topology):
            labels = (edge_label(one) for one in decisions if hop.target in one.targets and hop.kind != "static")
            causes[drawing.edge_id(hop.scope, hop.source, hop.target, hop.kind)].append(next(labels, ""))
    annotations = {part: _node(name, visits_to[part]) for (_, name), part in drawing.node_ids.items()}
    for part, (scope, edge) in drawing.edges.items():
        annotations[part] = _edge(edge, causes[part])
        if causes[part] and edge.target == END:
            annotations[drawing.node_ids[scope, END]] = Annotation(mark="visited")
    return drawing.svg(annotations)


def _node(name: str, visits: Sequence[Visit]) -> Annotation:
    if not visits:
        return Annotation(tooltip=f"{node_label(name)}: not visited")
    status = visits[-1].task.status
    return Annotation(
        mark="visited" if status == "finished" else status,
        tooltip=f"{node_label(name)}: {status}",
        link=f"#step-{visits[0].step.id}",
        caption=(("times", f"×{len(visits)}"),) if len(visits) > 1 else (),
    )


def _edge(edge: Edge, causes: Sequence[str]) -> Annotation:
    cause = causes[-1] if causes else ""
    caption = [("cause", line) for line in textwrap.wrap(cause, _CAPTION_COLUMNS)]
    if len(causes) > 1:
        caption.append(("times", f"last of {len(causes)}" if cause and len(set(causes)) > 1 else f"×{len(causes)}"))
    tooltip = f"{node_label(edge.source)} → {node_label(edge.target)}, {edge.kind}" + (cause and f": {cause}")
    return Annotation(mark="taken" if causes else "", tooltip=tooltip, caption=tuple(caption))
