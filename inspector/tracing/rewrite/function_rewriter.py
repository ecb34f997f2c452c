"""Rewrites a function, once for each code object, so that its statements and expressions report to a frame.

    x = y    becomes    x = see(0, y); see(1, None)

`see` is a hook of the frame (`__inspector__.see`), and the number is the index of a site. Site 0 finds the shadow of
`y`, and site 1 gives it to `x` once the assignment has succeeded.
"""

import ast
import copy
import inspect
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

from ..runtime import assignment_sites, branch_sites, loop_sites, match_sites, value_sites
from ..runtime.assignment_sites import NameTarget, PartTarget
from ..runtime.frames import Program
from ..runtime.sites import BranchPoint, Site, TrySite
from ..static.control_flow import ControlFlow, has_exit, jumps_in, only_logs, only_raises
from ..static.function_source import Definition, FunctionNode, definition_of, walk_scope
from ..static.known_code import HOOKS
from ..static.known_syntax import unknown_syntax
from ..static.named_constants import NamedConstants
from ..static.static_writes import StaticWrite
from .expression_rewriter import ExpressionRewriter
from .syntax_builders import changed, current_value, hook, hooks_attribute, is_warm, stops_on, with_cold_turns, words_in

_MAX_CACHED = 4096
_LOOKUP_ERRORS = {"KeyError", "IndexError", "LookupError", "AttributeError"}
_ARITHMETIC_ERRORS = {"ZeroDivisionError", "ArithmeticError", "OverflowError", "TypeError"}

_programs: dict[int, tuple[CodeType, NamedConstants, Program | None]] = {}


def program_for(function: FunctionType) -> Program | None:
    """None if the function has no source that matches it, or has syntax that is not known."""
    code = function.__code__
    if (known := _programs.get(id(code))) is None or not known[1].hold_for(function):
        definition, constants = definition_of(function), NamedConstants(function)
        if len(_programs) >= _MAX_CACHED:
            _programs.clear()
        known = _programs[id(code)] = code, constants, _rewrite(definition, constants) if definition else None
    return known[2]


def _rewrite(definition: Definition, constants: NamedConstants) -> Program | None:
    if unknown_syntax(definition.node):
        return None
    function, original = _as_statement(definition.node), definition.code
    declarations, body = _without_declarations(function.body)
    rewriter = _StatementRewriter(definition, ControlFlow([*declarations, *body], constants))
    count = original.co_argcount + original.co_kwonlyargcount
    count += bool(original.co_flags & inspect.CO_VARARGS) + bool(original.co_flags & inspect.CO_VARKEYWORDS)
    parameters: list[ast.expr] = [ast.Name(name, ast.Load()) for name in original.co_varnames[:count]]
    enter = ast.copy_location(ast.Expr(ast.Call(hooks_attribute("enter", body[0]), parameters, [])), body[0])
    statements = [*declarations, enter, *rewriter.block(body)]
    end = branch_sites.ReturnSite()
    statements.append(rewriter.mark(end, body[-1]))
    end.line = body[-1].end_lineno or end.line
    arguments = changed(function.args, kwonlyargs=[*function.args.kwonlyargs, ast.arg(HOOKS)])
    code = definition.compile(changed(function, args=arguments, body=statements))
    if code.co_freevars != original.co_freevars:
        return None
    raises = any(isinstance(node, ast.Raise | ast.Assert) for node in walk_scope(body))
    return Program(code, rewriter.sites, definition, raises, rewriter.flow.lasting)


def _as_statement(node: FunctionNode) -> ast.FunctionDef | ast.AsyncFunctionDef:
    if not isinstance(node, ast.Lambda):
        return node
    template: Any = ast.parse("def _(): pass").body[0]
    body = [ast.copy_location(ast.Return(node.body), node.body)]
    function: ast.FunctionDef = changed(template, name="<lambda>", args=node.args, body=body)
    return ast.copy_location(function, node)


def _without_declarations(body: list[ast.stmt]) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """`global` and `nonlocal` move to the top, as a loop's body is compiled twice and they must precede all uses."""
    if not any(isinstance(node, ast.Global | ast.Nonlocal) for node in walk_scope(body)):
        return [], body
    body = copy.deepcopy(body)
    declarations = [node for node in walk_scope(body) if isinstance(node, ast.Global | ast.Nonlocal)]
    owners = [node for node in walk_scope(body) if not isinstance(node, FunctionNode | ast.ClassDef)]
    for block in [body, *(field for node in owners for field in vars(node).values() if isinstance(field, list))]:
        block[:] = [ast.copy_location(ast.Pass(), node) if node in declarations else node for node in block]
    return list(declarations), body


class _StatementRewriter(ExpressionRewriter):
    def __init__(self, definition: Definition, flow: ControlFlow) -> None:
        super().__init__(definition, flow)
        self._loop: ast.stmt | None = None
        self._jumps: list[Site] = []  # the tests so far in this loop that may `break` or `continue`
        self._breaks: list[Site] = []  # those of them that may `break`
        self._agreed: dict[int, set[str]] = {}  # for each `if`, the names whose value it cannot change
        self._exits: list[Site] = []  # the tests so far that may leave the function

    def mark(self, site: Site, at: ast.stmt, value: ast.expr | None = None, *operands: Site) -> ast.stmt:
        """A statement that does nothing but report to `site`."""
        if not hasattr(site, "index"):
            self.add(site, at, *operands)
        return ast.copy_location(ast.Expr(hook("see", site, at, value or ast.Constant(None))), at)

    def block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for node in body:
            is_simple = not hasattr(node, "body") and not isinstance(node, ast.Match)
            lasts = is_simple and any(write in self.flow.lasting for write in self.flow.changes([node]))
            with self.under(*self._jumps, *(self._exits if lasts else ())):
                statements += [*self._rebinding(node), *self._statement(node)]
        return statements

    def _rebinding(self, node: ast.stmt) -> list[ast.stmt]:
        if not self.flow.declared:
            return []
        heading = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt | ast.match_case)]
        writes = self.flow.writes([part for part in heading if not isinstance(part, ast.ExceptHandler)])
        names = {write.name for write in writes if write.keys is None}
        others = [node, *getattr(node, "names", ()), *getattr(node, "handlers", ())]
        others += [part for case in getattr(node, "cases", ()) for part in ast.walk(case.pattern)]
        names |= {getattr(part, "asname", None) or getattr(part, "name", None) or "" for part in others}
        declared = [self.mangled(name) for name in sorted(names & self.flow.declared)]
        return [self.mark(assignment_sites.RebindingSite(declared), node)] if declared else []

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(value) if not isinstance(value, ast.Constant):
                # A `try` does not test what is only printed inside it.
                attempt, self.attempt = self.attempt, None if only_logs(value) else self.attempt
                statement, self.attempt = changed(node, value=self._discarded(value)), attempt
                return [statement]
            case ast.Return(None):
                return [self.mark(branch_sites.ReturnSite(), node), node]
            case ast.Return(ast.expr() as value):
                return [changed(node, value=self.through(branch_sites.ReturnSite(), value).node)]
            case ast.Assign(targets, value):
                inner, new, after = self._assign(node, targets, value)
                return [changed(node, targets=new, value=inner), after]
            case ast.AnnAssign(target, _, ast.expr() as value):
                inner, new, after = self._assign(node, [target], value)
                return [changed(node, target=new[0], value=inner), after]
            case ast.AugAssign():
                return self._update(node)
            case ast.Delete(targets):
                parts = [self.target(target) for target in _flattened(targets)]
                site = assignment_sites.DeleteSite([target for _, target in parts if isinstance(target, PartTarget)])
                return [changed(node, targets=[new for new, _ in parts]), self.mark(site, node)]
            case ast.If(test, body, orelse):
                condition = branch_sites.ConditionSite(self.flow.steers(node), self._affected(node))
                condition.guarding = self.flow.guarding(node)
                hooked = self.test(condition, test).node
                self._agreed[condition.index] = self.flow.agreed(node)
                with self.under(condition):
                    new_if = changed(node, test=hooked, body=self.block(body), orelse=self.block(orelse))
                self._passed(node, condition)
                return [new_if]
            case ast.Assert(test, message):
                condition = branch_sites.ConditionSite(steers=True, inverted=True, guarding="one way")
                hooked = self.test(condition, test).node
                return [changed(node, test=hooked, msg=message and self._discarded(message))]
            case ast.Raise(error, cause):
                raised = error and self.through(branch_sites.RaiseSite(), error).node
                return [changed(node, exc=raised, cause=cause and self._discarded(cause))]
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._repeat(node)
            case ast.Try() | ast.TryStar():
                return self._try(node)
            case ast.With() | ast.AsyncWith():
                return self._with(node)
            case ast.Match():
                return self._match(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._define(node)
            case ast.Import(aliases):
                return [*(self.mark(assignment_sites.ImportSite(alias.name), node) for alias in aliases), node]
            case ast.ImportFrom(module, aliases, level):
                imported = assignment_sites.ImportSite("." * level + (module or ""), [alias.name for alias in aliases])
                return [self.mark(imported, node), node]
        return [node]

    def _discarded(self, node: ast.expr) -> ast.expr:
        return self.through(value_sites.DiscardSite(), node).node

    def _affected(self, node: ast.stmt) -> list[StaticWrite]:
        """What is written, or not, depending on the way through `node`."""
        ways = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr)]
        found = self.flow.changes(ways)
        end = node.end_lineno or node.lineno
        if self._loop is not None and (jumps := jumps_in([node])):
            found += [write for write in self.flow.changes([self._loop]) if ast.Break in jumps or write.line > end]
        if self._skips_the_rest(node):
            found += [write for write in self.flow.lasting if write.line > end or self._loop is not None]
        return list(dict.fromkeys(write._replace(name=self.mangled(write.name), line=0) for write in found))

    def _passed(self, node: ast.stmt, *tests: Site) -> None:
        if jumps := jumps_in([node]):
            self._jumps += tests
            self._breaks += tests if ast.Break in jumps else ()
        if self._skips_the_rest(node):
            self._exits += tests

    def _skips_the_rest(self, node: ast.stmt) -> bool:
        """Whether there may be a result without the code after `node` having run."""
        return has_exit([node]) and (self.attempt is not None or not only_raises(node))

    def _assign(
        self, node: ast.stmt, targets: Sequence[ast.expr], value: ast.expr
    ) -> tuple[ast.expr, list[Any], ast.stmt]:
        inner = self.value(value)
        parts = [self.target(target, self.flow.spelling(value)) for target in targets]
        only = targets[0] if len(targets) == 1 else None
        unpacked = current_value(only) if isinstance(only, ast.Tuple | ast.List) else None
        site = self.add(assignment_sites.AssignSite([target for _, target in parts]), node, inner.site)
        name = only.id if isinstance(only, ast.Name) else None
        site.controls = tuple(test for test in site.controls if name not in self._agreed.get(test, ()))
        if node in self.flow.returned:
            site.controls = ()  # as at a `return`, the tests that count are those that steered to it
        return inner.node, [new for new, _ in parts], self.mark(site, node, unpacked)

    def _update(self, node: ast.AugAssign) -> list[ast.stmt]:
        new_target, target = self.target(node.target)
        assert isinstance(target, NameTarget | PartTarget)
        current = self.value(changed(node.target, ctx=ast.Load())) if isinstance(node.target, ast.Name) else None
        inner = self.value(node.value)
        site = assignment_sites.AugAssignSite(target, current.site if current else None, stops_on(node.op))
        self.add(site, node, inner.site)
        if isinstance(target, PartTarget):
            target.owner.parent = target.key.parent = site
        before = [ast.copy_location(ast.Expr(current.node), node)] if current else []
        return [*before, changed(node, target=new_target, value=hook("see", site, node.value, inner.node))]

    def _repeat(self, node: ast.For | ast.AsyncFor | ast.While) -> list[ast.stmt]:
        writes = [write._replace(name=self.mangled(write.name)) for write in self.flow.changes([node])]
        loop = loop_sites.LoopSite(
            self.flow.steers(node), writes, words=words_in(node), guarding=self.flow.guarding(node)
        )
        loop.reached = self.reached([node.test if isinstance(node, ast.While) else node.target, *node.body])
        loop.has_exit = has_exit(node.body)
        loop.stops_early = loop.has_exit or ast.Break in jumps_in(node.body)
        outer = self._loop, self._jumps, self._breaks
        self._loop, self._jumps, self._breaks = node, [], []
        new: ast.For | ast.AsyncFor | ast.While
        if isinstance(node, ast.While):
            before, after = [self.mark(loop, node)], []
            tests: list[Site] = [condition := branch_sites.ConditionSite(loop.steers, writes, guarding=loop.guarding)]
            watched = [is_warm(loop, node), hook("turn", loop, node.test), self.test(condition, node.test).node]
            new = changed(node, test=ast.copy_location(ast.BoolOp(ast.And(), watched), node.test))
            loop.condition = condition.index
        else:
            iterable = self.through(loop, node.iter).node
            loop.source = f"for {self.definition.excerpt(node.target)} in {loop.source}"
            target, loop.target = self.target(node.target)
            bound = {self.mangled(write.name) for write in self.flow.writes([node.target])}
            loop.own_names = frozenset(bound - {self.mangled(write.name) for write in self.flow.writes(node.body)})
            before, after, tests = [], [self.mark(loop_sites.LoopEndSite(loop), node)], []
            new = changed(node, target=target, iter=iterable)
        with self.under(loop, *tests):
            new.body = self.block(node.body)
            jumps, loop.breaks = self._jumps, [test.index for test in self._breaks]
            self._loop, self._jumps, self._breaks = outer
            with self.under(*jumps):
                new.orelse = [*after, *self.block(node.orelse)]
        self._passed(node, loop, *tests)
        return [*before, with_cold_turns(new, node, loop)]

    def _try(self, node: ast.Try | ast.TryStar) -> list[ast.stmt]:
        kinds = [handler.type for handler in node.handlers]
        parts = (part for kind in kinds if kind for part in ast.walk(kind))
        caught = {getattr(part, "id", getattr(part, "attr", "")) for part in parts} - {""}
        caught |= {"Exception"} if None in kinds else set()
        attempt = TrySite(self.flow.steers(node), self._affected(node) if node.handlers else ())
        attempt.guarding = self.flow.guarding(node)
        attempt.catches_lookups = bool(caught & _LOOKUP_ERRORS)
        attempt.catches_arithmetic = bool(caught & _ARITHMETIC_ERRORS)
        attempt.catches_others = bool(caught - _LOOKUP_ERRORS)
        self.add(attempt, node.handlers[0] if node.handlers else node, source=self._heading(kinds))  # type: ignore[arg-type]
        outer, self.attempt = self.attempt, attempt if node.handlers else self.attempt
        with self.under(attempt):
            body = self.block(node.body)
            self.attempt = outer
            handlers = [self._handler(handler, attempt) for handler in node.handlers]
            orelse = self.block(node.orelse)
        final = [self.mark(branch_sites.FinallySite(), first) for first in node.finalbody[:1]]
        final += self.block(node.finalbody)
        self._passed(node, attempt)
        return [changed(node, body=body, handlers=handlers, orelse=orelse, finalbody=final)]

    def _heading(self, kinds: Sequence[ast.expr | None]) -> str:
        return " ".join(["except", ", ".join(self.definition.excerpt(kind) for kind in kinds if kind)]).strip()

    def _handler(self, node: ast.ExceptHandler, attempt: TrySite) -> ast.ExceptHandler:
        acts = has_exit(node.body) or bool(self.flow.writes(node.body)) or ast.Break in jumps_in(node.body)
        site = branch_sites.HandlerSite(attempt, node.name and self.mangled(node.name), acts)
        self.add(site, node.body[0], source=self._heading([node.type])).line = node.lineno
        body = [self.mark(site, node.body[0]), *self.block(node.body)]
        return changed(node, type=node.type and self._discarded(node.type), body=body)

    def _with(self, node: ast.With | ast.AsyncWith) -> list[ast.stmt]:
        items, managers = [], []
        for item in node.items:
            manager = self.through(assignment_sites.WithItemSite(), item.context_expr)
            new, target = self.target(item.optional_vars) if item.optional_vars else (None, None)
            items.append(changed(item, context_expr=manager.node, optional_vars=new))
            managers.append((manager.site, target))
        outer = self.attempt
        if any("suppress(" in site.source for site, _ in managers):
            self.attempt = outer or TrySite(steers=True)
        body = [self.mark(assignment_sites.WithBodySite(managers), node), *self.block(node.body)]
        self.attempt = outer
        fork = self.add(BranchPoint(self.flow.steers(node), self._affected(node)), node)
        after = self.add(branch_sites.AfterWithSite(fork, acts=False), node, source=f"with {managers[0][0].source}")
        return [changed(node, items=items, body=body), self.mark(after, node)]

    def _match(self, node: ast.Match) -> list[ast.stmt]:
        subject = match_sites.SubjectSite()
        hooked = self.through(subject, node.subject).node
        steers, writes, guarding = self.flow.steers(node), self._affected(node), self.flow.guarding(node)
        # A last case that takes anything tells that none of the real ones matched.
        anything = ast.copy_location(ast.MatchAs(None, None), node.subject)
        last = ast.match_case(anything, None, [ast.copy_location(ast.Pass(), node)])
        cases: list[match_sites.CaseSite] = []
        tests: list[Site] = []
        rewritten = []
        for position, old in enumerate([*node.cases, last]):
            case = match_sites.CaseSite(
                steers, writes, subject=subject, cases=cases, pattern=old.pattern, position=position, guarding=guarding
            )
            cases.append(self.add(case, old.pattern, source=f"case {self.definition.excerpt(old.pattern)}"))
            tests.append(case)
            guard = hook("see", case, old.pattern, ast.Constant(True))
            if old.guard:
                test = self.test(branch_sites.ConditionSite(steers, writes, guarding=guarding), old.guard)
                guard = ast.copy_location(ast.BoolOp(ast.And(), [guard, test.node]), old.guard)
                tests.append(test.site)
            with self.under(*tests):
                chosen = self.mark(match_sites.CaseBodySite(subject), old.body[0])
                rewritten.append(changed(old, guard=guard, body=[chosen, *self.block(old.body)]))
        self._passed(node, *tests)
        return [changed(node, subject=hooked, cases=rewritten)]

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
        decorators = [
            self.through(assignment_sites.DecoratorSite(), decorator).node for decorator in node.decorator_list
        ]
        arguments, function = self.function(node)
        marker = hook("marker", function, node)
        after = self.mark(assignment_sites.AssignSite([NameTarget(self.mangled(node.name))]), node, None, function)
        return [changed(node, args=arguments, decorator_list=[*decorators, marker]), after]


def _flattened(targets: Sequence[ast.expr]) -> list[ast.expr]:
    nested = (_flattened(node.elts) if isinstance(node, ast.Tuple | ast.List) else [node] for node in targets)
    return [node for group in nested for node in group]
