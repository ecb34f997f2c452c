"""A decision: one sentence, who set each deciding value, the router's source, and the other edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ...analysis.routing.blockers import blocking_tests
from ...analysis.routing.decision_evidence import Repeat
from ...analysis.routing.sentences import describe_check, evidence_note, headline
from ...model.decisions import Alternative, Decision
from ...model.previews import literal
from ...model.topology import Topology
from ..labels import targets_label
from .environment import render
from .listing_html import listing_html

_EVIDENCE = {"recorded": "recorded", "reproduced": "reproduced", "edge_only": "edge only"}


@dataclass(frozen=True)
class OtherEdge:
    """An edge that the decision did not take."""

    target: str
    blockers: Sequence[str]
    alternative: Alternative | None


def why_html(
    decisions: Sequence[Decision],
    topology: Topology | None,
    interactive: bool = False,
    *,
    repeats: Mapping[str, Repeat | None] | None = None,
    focus: str = "",
    can_run: bool = True,
) -> Markup:
    """`topology` is the graph that the decisions were made in, `repeats` is by router, and `focus` is a target."""
    return Markup().join(
        render(
            "why",
            decision=decision,
            explanation=decision.explanation,
            targets=targets_label(decision.targets),
            sentence=sentence_html(decision),
            evidence=_EVIDENCE[decision.evidence],
            evidence_note=evidence_note(decision),
            listings=_listings(decision),
            others=_other_edges(decision, topology),
            repeat=(repeats or {}).get(decision.router),
            focus=focus,
            interactive=interactive,
            can_run=interactive and can_run,
        )
        for decision in decisions
    )


def sentence_html(decision: Decision) -> Markup:
    return Markup().join(
        Markup('<span class="{}-phrase">{}</span>').format(phrase.role, phrase.text) for phrase in headline(decision)
    )


def _listings(decision: Decision) -> list[Markup]:
    explanation = decision.explanation
    driving = {cause.path for cause in explanation.driven_by}
    exit_note = "raised" if decision.fault == "raised" else f"→ {literal(decision.returned, 40)}"
    listings = []
    for index, source in enumerate(explanation.sources):
        tests = [test for test in explanation.tests if test.function == index]
        exit_line = explanation.exit_line if index == 0 else None
        if tests or index == 0:
            listings.append(listing_html(source, tests, driving=driving, exit_line=exit_line, exit_note=exit_note))
    return listings


def _other_edges(decision: Decision, topology: Topology | None) -> list[OtherEdge]:
    alternatives = {target: other for other in reversed(decision.alternatives or ()) for target in other.targets}
    declared = [
        edge.target
        for edge in (topology.edges if topology else ())
        if edge.source == decision.node
        and (edge.kind == "command" if decision.kind == "command" else edge.router == decision.router)
    ]
    others = []
    for target in dict.fromkeys([*declared, *alternatives]):
        if target not in decision.targets and decision.evidence != "edge_only":
            tests = blocking_tests(decision, target, topology) if topology else []
            blockers = [describe_check(check) for test in tests for check in test.checks if check.settled]
            others.append(OtherEdge(target, list(dict.fromkeys(blockers))[:3], alternatives.get(target)))
    return others
