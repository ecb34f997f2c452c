"""The report's picture of a graph, with the path that a branch took through it and what drove each route."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from ..analysis.routing.sentences import edge_label
from ..model.runs import Step
from ..model.timeline import Visit
from ..model.topology import END, Edge
from ..present.folding import Folding
from ..present.graph_drawing import Annotation, Drawing
from ..present.labels import node_label
from ..privacy.masked_thread import MaskedThread

_CAPTION = textwrap.TextWrapper(34, break_long_words=False, break_on_hyphens=False)


def path_picture(shown: MaskedThread, folding: Folding, leaf: Step | None) -> Markup:
    drawing = Drawing(folding.drawn)
    visits_to: dict[str | None, list[Visit]] = defaultdict(list)
    causes: dict[str | None, list[str]] = defaultdict(list)  # one for each time that the edge was taken
    for visit in folding.visits:
        visits_to[drawing.node_ids.get(folding.place(visit))].append(visit)
    overruled = shown.overruled(leaf)
    for visit in folding.listed:
        decisions = [one for one in shown.decisions_told_at(visit, leaf) if not one.idle]
        for hop in folding.hops(visit):
            part = drawing.edge_id(hop.scope, hop.source, hop.target, hop.kind)
            if part and visit.task.id in overruled and drawing.is_routed(part):
                continue
            real = folding.graph.behind.get(hop, hop)
            labels = (
                edge_label(one, "\n") for one in decisions if real.target in one.targets and real.kind != "static"
            )
            causes[part].append(next(labels, ""))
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
    caption = [("cause", line) for test in cause.splitlines() for line in _CAPTION.wrap(test)]
    if len(causes) > 1:
        caption.append(("times", f"last of {len(causes)}" if cause and len(set(causes)) > 1 else f"×{len(causes)}"))
    tooltip = f"{node_label(edge.source)} → {node_label(edge.target)}, {edge.kind}" + (
        cause and f": {', '.join(cause.splitlines())}"
    )
    return Annotation(mark="taken" if causes else "", tooltip=tooltip, caption=tuple(caption))
