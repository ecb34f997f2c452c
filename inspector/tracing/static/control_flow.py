"""What can be told from a function's text alone: which tests can change its result, and what a branch writes.

    if state["vip"]: return "human"
    if state["verbose"]: print("no VIP")
    return "bot"
    # {"vip": False, "verbose": True} -> driven by vip

The first test steers: its two sides return different routes. The second does not, so it is no control dependence.
Nor is a guard, such as `if not state["user"]: raise ...`, which decides whether there is a route but not which.
"""

import ast
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, TypeAlias

from .function_source import walk_scope
from .known_code import LOG_METHODS
from .named_constants import NamedConstants
from .static_writes import StaticWrite, changed_by, dotted, passed_arguments, through_aliases, through_parameters

_EXITS = (ast.Return, ast.Raise, ast.Yield, ast.YieldFrom)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)

Guarding: TypeAlias = Literal["one way", "several ways"] | None
"""Of a statement that steers only between raising and one result: how many ways through it do not raise."""


def has_exit(nodes: Sequence[ast.AST]) -> bool:
    return any(isinstance(node, _EXITS) for node in walk_scope(nodes))


def only_raises(node: ast.stmt) -> bool:
    """Whether `node` has no way out of the function but an exception."""
    return not any(isinstance(part, _EXITS) and not isinstance(part, ast.Raise) for part in walk_scope([node]))


def jumps_in(nodes: Sequence[ast.AST]) -> set[type]:
    """Which of `break` and `continue` under `nodes` belong to the loop around them."""
    found: set[type] = set()
    for node in nodes:
        if isinstance(node, ast.Break | ast.Continue):
            found.add(type(node))
        elif isinstance(node, _LOOPS):
            found |= jumps_in(node.orelse)
        elif not isinstance(node, ast.expr):
            found |= jumps_in(list(ast.iter_child_nodes(node)))
    return found


def only_logs(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("print")):
            return True
        case ast.Call(ast.Attribute(_, method)):
            return method in LOG_METHODS
    return False


def route_parts(node: ast.expr | None) -> list[ast.expr]:
    """The parts of a returned expression that choose a route: of a Command, not its update."""
    if isinstance(node, ast.Call) and not node.args and "Command" in ast.unparse(node.func):
        names = {keyword.arg for keyword in node.keywords}
        if "goto" in names and None not in names:
            return [keyword.value for keyword in node.keywords if keyword.arg in ("goto", "graph")]
    return [node or ast.Constant(None)]


def _nested_functions(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, tuple[list[str], list[ast.stmt]]]]:
    """The parameters and body of each function that `nodes` give a name to."""
    for node in nodes:
        match node:
            case ast.FunctionDef(name, arguments, body) | ast.AsyncFunctionDef(name, arguments, body):
                yield name, ([argument.arg for argument in arguments.args], body)
            case ast.Assign([ast.Name(name)], ast.Lambda(arguments, result)):
                yield name, ([argument.arg for argument in arguments.args], [ast.Expr(result)])


class ControlFlow:
    """The facts about one function's body."""

    def __init__(self, body: Sequence[ast.stmt], constants: NamedConstants | None = None) -> None:
        nodes = list(walk_scope(body))
        self._constants = constants
        self.declared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        self._bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        self._helpers = dict(_nested_functions(nodes))
        self._endings: dict[Hashable, int] = {}
        self._needs: list[frozenset[str]] = []  # for each ending, the names that it reads
        self._steering: set[ast.AST] = set()
        self.returned: set[ast.AST] = set()  # assignments that amount to a `return` of their value
        # The writes that may be seen after the function has returned.
        self.lasting = [write for write in self.changes(body) if write.keys is not None or write.name in self.declared]
        end = self._ending(self.route(None), [])
        self._raising = self._ending("raise", [])
        self._one_way: set[ast.AST] = set()
        self._ignores_raising = False
        self._block(body, end, end, end)
        self._guards: set[ast.AST] = set()
        if any(isinstance(node, ast.Raise) for node in nodes):
            steering, returned = self._steering, self.returned
            self._steering, self.returned, self._ignores_raising = set(), set(), True
            self._block(body, end, end, end)
            self._guards, self._steering, self.returned = steering - self._steering, steering, returned

    def steers(self, statement: ast.stmt) -> bool:
        """Whether the way through `statement` can change which value the function returns."""
        return statement in self._steering

    def guarding(self, statement: ast.stmt) -> Guarding:
        if statement not in self._guards:
            return None
        return "one way" if statement in self._one_way else "several ways"

    def spelling(self, node: ast.expr) -> str | None:
        """A text that stands for the value of `node`, if that is a literal or a named constant."""
        return self.route(node) if all(map(self._is_fixed, route_parts(node))) else None

    def route(self, node: ast.expr | None) -> str:
        """A text that is the same for two expressions that are sure to give the same route."""
        parts = route_parts(node)
        return ("" if node is None or parts[0] is node else "goto ") + " ".join(map(self._dump, parts))

    def _dump(self, node: ast.expr) -> str:
        if isinstance(node, ast.List):
            return str([self._dump(item) for item in node.elts])
        names = dotted(node)
        text = self._constants.text(names) if self._constants and names and self._is_fixed(node) else None
        return ast.dump(node if text is None else ast.Constant(text))

    def agreed(self, node: ast.If) -> set[str]:
        """The names to which both branches give the same fixed value."""
        sure = [
            self.writes([part for part in side if isinstance(part, ast.Assign)]) for side in (node.body, node.orelse)
        ]
        spellings: dict[str, set[str | None]] = {}
        for write in self.writes([node]):
            spellings.setdefault(write.name, set()).add(write.spelling)
        in_both = {write.name for write in sure[0]} & {write.name for write in sure[1]}
        return {name for name in in_both if len(spellings[name]) == 1 and None not in spellings[name]}

    def _is_fixed(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        if isinstance(node, ast.Name):
            return node.id[0].isupper() and node.id not in self._bound
        return isinstance(node, ast.Constant)

    def writes(self, nodes: Sequence[ast.AST]) -> list[StaticWrite]:
        """Everything that `nodes` may bind or change, also by calling a function nested in this one."""
        found = list(self._direct_writes(nodes))
        for node in walk_scope(nodes):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in self._helpers:
                parameters, body = self._helpers[node.func.id]
                inner = ControlFlow(body)
                own = inner._bound.union(parameters) - inner.declared
                found += [write._replace(line=node.lineno) for write in inner.lasting if write.name not in own]
                found += [given for write in inner.lasting for given in through_parameters(write, parameters, node)]
        return found

    def changes(self, nodes: Sequence[ast.AST]) -> list[StaticWrite]:
        """The writes of `nodes`, and the objects that they hand to a function or method, which may change them."""
        calls = (node for node in walk_scope(nodes) if isinstance(node, ast.Call))
        found = [*self.writes(nodes), *(write for call in calls for write in passed_arguments(call))]
        return [*found, *through_aliases(found, nodes)]

    def _direct_writes(self, nodes: Sequence[ast.AST]) -> Iterator[StaticWrite]:
        spellings: dict[ast.AST, str | None] = {}
        private: set[ast.AST] = set()
        for node in walk_scope(nodes):
            match node:
                case ast.Assign(targets, value):
                    spellings.update(dict.fromkeys(targets, self.spelling(value)))
                case ast.comprehension(target):
                    private.update(ast.walk(target))
                case ast.Name(name, ast.Store() | ast.Del()) if node not in private:
                    yield StaticWrite(name, None, node.lineno, spellings.get(node))
                case _:
                    yield from changed_by(node)

    # Value numbering, backwards from each `return`. An "ending" numbers the code that is still to run from some point,
    # less the statements that cannot affect the result. A test whose two sides have the same ending does not steer.

    def _ending(self, key: Hashable, reads: Sequence[ast.AST], *later: int) -> int:
        key = (key, later)
        if key not in self._endings:
            self._endings[key] = len(self._needs)
            names = {node.id for part in reads for node in ast.walk(part) if isinstance(node, ast.Name)}
            self._needs.append(frozenset(names).union(*(self._needs[ending] for ending in later)))
        return self._endings[key]

    def _block(self, body: Sequence[ast.stmt], after: int, on_break: int, on_continue: int) -> int:
        for statement in reversed(body):
            after = self._statement(statement, after, on_break, on_continue)
        return after

    def _statement(self, node: ast.stmt, after: int, on_break: int, on_continue: int) -> int:
        def block(body: Sequence[ast.stmt], then: int = after) -> int:
            return self._block(body, then, on_break, on_continue)

        match node:
            case ast.Return(value):
                return self._returning(value)
            case ast.Assign([ast.Name(name)], value) if self._only_returns(after, name) and self._is_label(value):
                self.returned.add(node)
                return self._returning(value)
            case ast.Raise():
                return self._raising
            case ast.Break():
                return on_break
            case ast.Continue():
                return on_continue
            case _ if self._falls_through(node):
                needed = any(write.name in self._needs[after] for write in self.writes([node]))
                return self._ending(ast.dump(node), [node], after) if needed else after
            case ast.If(test, body, orelse):
                return self._fork(node, ast.dump(test), [test], block(body), block(orelse))
            case ast.Match(_, cases):
                last = cases[-1]
                total = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
                return self._fork(
                    node, node, [node], *(block(case.body) for case in cases), *([] if total else [after])
                )
            case ast.Try(body, handlers, orelse, final) | ast.TryStar(body, handlers, orelse, final):
                last_words = block(final)
                caught = (block(handler.body, last_words) for handler in handlers)
                return self._fork(node, node, [node], block(body, block(orelse, last_words)), *caught)
            case ast.With(_, body) | ast.AsyncWith(_, body):
                self._steering.add(node)  # if it swallows an exception
                return block(body)
            case ast.For() | ast.AsyncFor() | ast.While():
                again = self._ending(node, [node], block(node.orelse))
                if has_exit([node]):
                    self._steering.add(node)
                    self._block(node.body, again, after, again)
                return again
        return self._ending(ast.dump(node), [node], after)  # it yields

    def _falls_through(self, node: ast.stmt) -> bool:
        stays = only_raises(node) if self._ignores_raising and isinstance(node, _LOOPS) else not has_exit([node])
        return stays and not jumps_in([node])

    def _only_returns(self, ending: int, name: str) -> bool:
        return name not in self.declared and ending == self._returning(ast.Name(name, ast.Load()))

    def _is_label(self, node: ast.expr) -> bool:
        if isinstance(node, ast.IfExp):
            return self._is_label(node.body) and self._is_label(node.orelse)
        return self._is_fixed(node)

    def _returning(self, value: ast.expr | None) -> int:
        """A conditional expression has the ending of the `if` statement that it abbreviates."""
        if not isinstance(value, ast.IfExp):
            return self._ending(self.route(value), route_parts(value))
        first, second = self._returning(value.body), self._returning(value.orelse)
        return first if first == second else self._ending(ast.dump(value.test), [value.test], first, second)

    def _fork(self, node: ast.stmt, key: Hashable, reads: Sequence[ast.AST], *endings: int) -> int:
        returning = tuple(ending for ending in endings if ending != self._raising)
        if len(returning) == 1:
            self._one_way.add(node)
        if self._ignores_raising:
            endings = returning or endings
        if len(set(endings)) == 1:
            return endings[0]
        self._steering.add(node)
        return self._ending(key, reads, *endings)
