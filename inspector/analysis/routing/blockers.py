"""The tests that kept a route from a target that it did not take."""

import ast
import textwrap
from collections.abc import Iterator, Sequence

from ...model.decisions import Decision, Test
from ...model.paths import overlaps, parse_path
from ...model.runs import scope_of
from ...model.topology import END, Source, Topology
from .clauses import paths_in

Block = Sequence[ast.AST]


def blocking_tests(decision: Decision, target: str, topology: Topology | None) -> list[Test]:
    """The tests whose other outcome leads to code that names `target`; failing that, those on a path that a confirmed
    alternative changes. Empty where neither is known. `topology` is the root graph.
    """
    if target in decision.targets:
        return []
    explanation = decision.explanation
    labels = _labels(decision, target, topology)
    forks = [_Forks(source) for source in explanation.sources]
    found = [
        test
        for test in explanation.tests
        if test.function < len(forks) and any(_names(node, labels) for node in forks[test.function].not_taken(test))
    ]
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


def _names(code: ast.AST, labels: set[str]) -> bool:
    """Whether the code can produce one of the labels, as opposed to printing or comparing it."""
    match code:
        case ast.Constant(value=value):
            return str(value) in labels
        case ast.Name(id="END") | ast.Attribute(attr="END"):
            return END in labels
        case ast.Call(func=ast.Name(id="Command") | ast.Attribute(attr="Command"), keywords=keywords):
            return any(_names(keyword.value, labels) for keyword in keywords if keyword.arg == "goto")
        case ast.Call(func=ast.Name(id="Send") | ast.Attribute(attr="Send" | "append" | "extend"), args=[first, *_]):
            return _names(first, labels)
        case ast.Call() | ast.Compare() | ast.Subscript() | ast.JoinedStr() | ast.Dict() | ast.Raise() | ast.pattern():
            return False
    children = (child for child in ast.iter_child_nodes(code) if child is not getattr(code, "test", None))
    return any(_names(child, labels) for child in children)


class _Forks:
    """The places where one function's source branches. The source is parsed and never run."""

    def __init__(self, source: Source) -> None:
        self._offset = source.line - 1
        try:
            tree: ast.AST = ast.parse(textwrap.dedent(source.text))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            tree = ast.Pass()
        self._forks = list(self._in(tree, ()))

    def not_taken(self, test: Test) -> Block:
        on_line = [fork for fork in self._forks if fork[0].lineno + self._offset == test.line]
        if len(on_line) > 1:
            on_line = [fork for fork in on_line if ast.unparse(fork[0]) == _normalised(test.source)]
        if len(on_line) != 1:
            return ()
        _, if_true, if_false, after = on_line[0]
        taken, other = (if_true, if_false) if test.result else (if_false, if_true)
        return (*other, *after) if _leaves(taken) and not _leaves(other) else other

    def _in(self, code: ast.AST, after: Block) -> Iterator[tuple[ast.expr | ast.pattern, Block, Block, Block]]:
        """Each test, with the code for either outcome and the code that follows both."""
        if isinstance(code, ast.If):
            yield code.test, code.body, code.orelse, after
        elif isinstance(code, ast.IfExp):
            yield code.test, [code.body], [code.orelse], ()
        elif isinstance(code, ast.Match):
            for number, case in enumerate(code.cases):
                yield case.guard or case.pattern, case.body, code.cases[number + 1 :], after
        for _, children in ast.iter_fields(code):
            block = children if isinstance(children, list) else [children]
            for number, child in enumerate(block):
                if isinstance(child, ast.AST):
                    rest = block[number + 1 :] if isinstance(child, ast.stmt) else []
                    yield from self._in(child, rest if _leaves(rest) else (*rest, *after))


def _leaves(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _leaves(last.body) and _leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Raise)


def _normalised(source: str) -> str:
    try:
        return ast.unparse(ast.parse(f"({source})"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source
