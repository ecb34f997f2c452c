"""The tests that kept a route from a target that it did not take."""

from ...model.decisions import Decision, Test
from ...model.paths import overlaps, parse_path
from ...model.runs import scope_of
from ...model.topology import Topology
from .clauses import paths_in


def blocking_tests(decision: Decision, target: str, topology: Topology | None) -> list[Test]:
    """The tests whose other outcome leads to code that names `target`; failing that, those on a path that a confirmed
    alternative changes. Empty where neither is known. `topology` is the root graph.
    """
    if target in decision.targets:
        return []
    labels = _labels(decision, target, topology)
    found = [test for test in decision.explanation.tests if labels.intersection(test.forgone)]
    last_of_each = {(test.function, test.line, test.source): test for test in found or _changed_by(decision, target)}
    return list(last_of_each.values())


def _labels(decision: Decision, target: str, root: Topology | None) -> set[str]:
    """What the router would have to return."""
    graph = root.inside(scope_of(decision.namespace)) if root else None
    node = graph.node(decision.node) if graph else None
    router = next((one for one in node.routers if one.name == decision.router), None) if node else None
    if decision.kind == "router" and router and router.targets:
        return {label for label, name in router.targets.items() if name == target}
    return {target}


def _changed_by(decision: Decision, target: str) -> list[Test]:
    changed = [
        parse_path(path) for other in decision.alternatives or () if target in other.targets for path in other.change
    ]
    return [
        test
        for test in decision.explanation.tests
        if any(
            overlaps(parse_path(path), one) for check in test.checks for _, path in paths_in(check) for one in changed
        )
    ]
