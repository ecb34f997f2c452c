"""Rewrites expressions so that they report their values. Every operation still runs in the user's own frame.

    n > 3     becomes    see(3, see(2, see(0, n) > 3))
    f(n)      becomes    see(3, see(2, ready(2, see(0, f), see(1, n))()))

Each hook returns its value unchanged, and `ready` returns the call to make. The outer `see` is the statement's own.
"""

import ast
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from ...syntax_facts import span_of
from ..runtime import assignment_sites, branch_sites, call_sites, logic_sites, loop_sites, value_sites
from ..runtime.assignment_sites import NameTarget, PartTarget, Target, UnpackingTarget
from ..runtime.sites import Site, TrySite
from ..static.control_flow import ControlFlow
from ..static.function_source import Definition
from .syntax_builders import Placed, changed, current_value, hook, is_warm, literal, loaded_in, stops_on, words_in

S = TypeVar("S", bound=Site)

_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_STRINGS = ("JoinedStr", "TemplateStr")  # f"" and t"", whose parts are not values and cannot stand inside a hook


def _site_for(node: ast.expr) -> Site:
    match node:
        case ast.BinOp(op=operator):
            return logic_sites.BinarySite(stops_on(operator))
        case ast.Await():
            return value_sites.AwaitSite()
        case ast.List() | ast.Tuple() | ast.Set():
            return value_sites.DisplaySite()
    return Site()


class HookedNode(NamedTuple):
    node: ast.expr
    site: Site


class ExpressionRewriter:
    def __init__(self, definition: Definition, flow: ControlFlow) -> None:
        self.definition = definition
        self.flow = flow
        self.sites: list[Site] = []
        self.controls: tuple[int, ...] = ()
        self.attempt: TrySite | None = None
        self._scope: dict[str, str] = {}
        classes = [name.lstrip("_") for name, is_class in definition.scopes() if is_class]
        self._private = f"_{classes[-1]}" if classes and classes[-1] else ""

    def add(self, site: S, node: Placed, *operands: Site, source: str = "") -> S:
        site.index, site.line, site.file = len(self.sites), node.lineno, self.definition.code.co_filename
        site.source, site.span = source or self.definition.excerpt(node), span_of(node)
        site.definition, site.controls, site.attempt = self.definition, self.controls, self.attempt
        self.sites.append(site)
        site.operands = operands
        for operand in operands:
            operand.parent = site
        return site

    def report(self, site: Site, node: Placed, new: ast.expr, *operands: Site) -> HookedNode:
        return HookedNode(hook("see", self.add(site, node, *operands), node, new), site)

    def through(self, site: Site, node: ast.expr) -> HookedNode:
        """`node`, with its value handed to `site`."""
        inner = self.value(node)
        return self.report(site, node, inner.node, inner.site)

    @contextlib.contextmanager
    def under(self, *tests: Site) -> Iterator[None]:
        outer, self.controls = self.controls, (*self.controls, *(test.index for test in tests))
        yield
        self.controls = outer

    def mangled(self, name: str) -> str:
        return self._private + name if name.startswith("__") and not name.endswith("__") else name

    def variable(self, name: str) -> str:
        name = self.mangled(name)
        return self._scope.get(name, name)

    def reached(self, nodes: Sequence[ast.AST]) -> list[tuple[str, ...]]:
        return [(self.variable(name), *keys) for name, *keys in dict.fromkeys(loaded_in(nodes))]

    def value(self, node: ast.expr, *, always_hooked: bool = False) -> HookedNode:
        if (constant := literal(node)) is not None:
            site = value_sites.ConstantSite(constant.value, always_hooked)
            return self.report(site, node, node) if always_hooked else HookedNode(node, self.add(site, node))
        match node:
            case ast.Name(name):
                return self.report(value_sites.NameSite(self.variable(name)), node, node)
            case ast.Attribute():
                return self._attribute(node, self.value(node.value), may_be_property=True)
            case ast.Subscript(owner, index):
                first, second = self.value(owner), self.value(index)
                item = self.add(value_sites.ItemSite(), node, first.site, second.site)
                new = changed(node, value=hook("swap", item, owner, first.node), slice=second.node)
                return HookedNode(hook("see", item, node, new), item)
            case ast.Call():
                return self._call(node)
            case ast.BoolOp(operator, operands):
                return self._either(node, operator, [self.value(part, always_hooked=True) for part in operands])
            case ast.Compare():
                return self._either(node, ast.And(), self._links(node))
            case ast.IfExp():
                return self._choice(node, as_condition=False)
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.value(operand)
                return self.report(logic_sites.NotSite(), node, changed(node, operand=inner.node), inner.site)
            case ast.NamedExpr(target, operand):
                inner = self.value(operand)
                walrus = assignment_sites.WalrusSite(NameTarget(self.variable(target.id), self.flow.spelling(operand)))
                return self.report(walrus, node, changed(node, value=inner.node), inner.site)
            case ast.Starred(operand):
                inner = self.value(operand)
                return HookedNode(changed(node, value=inner.node), self.add(value_sites.SpreadSite(), node, inner.site))
            case ast.Dict(keys, items):
                return self._dict(node, keys, items)
            case ast.Lambda():
                arguments, function = self.function(node)
                return HookedNode(hook("see", function, node, changed(node, args=arguments)), function)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Yield(operand) | ast.YieldFrom(operand):
                given = operand or ast.copy_location(ast.Constant(None), node)
                inner = self.through(value_sites.YieldSite(isinstance(node, ast.YieldFrom)), given)
                return self.report(Site(), node, changed(node, value=inner.node))
        operands_found: list[Site] = []
        return self.report(_site_for(node), node, self._children(node, operands_found), *operands_found)

    def _children(self, node: ast.expr, found: list[Site]) -> ast.expr:
        def rewrite(child: Any) -> Any:
            if isinstance(child, list):
                return [rewrite(item) for item in child]
            if not isinstance(child, ast.expr):
                return child
            if type(node).__name__ in _STRINGS or child is getattr(node, "format_spec", None):
                return self._children(child, found)
            inner = self.value(child)
            found.append(inner.site)
            return inner.node

        return changed(node, **{name: rewrite(child) for name, child in ast.iter_fields(node)})

    def condition(self, node: ast.expr) -> HookedNode:
        """`node` as a plain bool. Each operand's truth is asked for once, as it is in the original."""
        match node:
            case ast.BoolOp(operator, operands):
                return self._either(node, operator, [self.condition(operand) for operand in operands])
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.condition(operand)
                return self.report(logic_sites.NotSite(), node, changed(node, operand=inner.node), inner.site)
            case ast.IfExp():
                return self._choice(node, as_condition=True)
            case ast.Compare():
                return self._either(node, ast.And(), [self._truth(node, link) for link in self._links(node)])
        return self._truth(node, self.value(node))

    def _truth(self, node: ast.expr, inner: HookedNode) -> HookedNode:
        as_bool = ast.copy_location(ast.IfExp(inner.node, ast.Constant(True), ast.Constant(False)), node)
        return self.report(logic_sites.TruthSite(), node, as_bool, inner.site)

    def test(self, site: branch_sites.ConditionSite, node: ast.expr) -> HookedNode:
        inner = self.condition(node)
        return self.report(site, node, inner.node, inner.site)

    def _either(self, node: ast.expr, operator: ast.boolop, operands: list[HookedNode]) -> HookedNode:
        if len(operands) == 1:
            return operands[0]
        writes = [write for write in self.flow.changes(getattr(node, "values", [])[1:]) if write.keys is not None]
        site = logic_sites.BoolOpSite(isinstance(operator, ast.Or), writes)
        self.add(site, node, *(operand.site for operand in operands))
        return HookedNode(ast.copy_location(ast.BoolOp(operator, [operand.node for operand in operands]), node), site)

    def _links(self, node: ast.Compare) -> list[HookedNode]:
        links: list[HookedNode] = []
        left = self.value(node.left)
        for position, (operator, operand) in enumerate(zip(node.ops, node.comparators, strict=True), 1):
            right, site = self.value(operand), logic_sites.CompareSite(_OPERATORS[type(operator)])
            compare, operands = changed(node, left=left.node, ops=[operator], comparators=[right.node]), (left, right)
            if position < len(node.ops):
                again = self.add(logic_sites.ChainLinkSite(), operand)
                again.literal, site.passes_on = right.site.literal, again.index
                compare.comparators = [hook("keep", again, operand, right.node)]
                left = HookedNode(hook("see", again, operand, hook("kept", again, operand)), again)
            links.append(self.report(site, node, compare, *(side.site for side in operands)))
        return links

    def _choice(self, node: ast.IfExp, *, as_condition: bool) -> HookedNode:
        test = self.test(branch_sites.ConditionSite(writes=self.flow.changes([node.body, node.orelse])), node.test)
        with self.under(test.site):
            first, second = map(self.condition if as_condition else self.value, (node.body, node.orelse))
        choice = logic_sites.IfExpSite(self.flow.route(node.body) != self.flow.route(node.orelse))
        self.add(choice, node, test.site, first.site, second.site)
        return HookedNode(changed(node, test=test.node, body=first.node, orelse=second.node), choice)

    def _attribute(self, node: ast.Attribute, owner: HookedNode, *, may_be_property: bool) -> HookedNode:
        site = self.add(call_sites.AttributeSite(self.mangled(node.attr)), node, owner.site)
        holder = hook("swap", site, node.value, owner.node) if may_be_property else owner.node
        return HookedNode(hook("see", site, node, changed(node, value=holder)), site)

    def _call(self, node: ast.Call) -> HookedNode:
        match node:
            case ast.Call(ast.Attribute(ast.Name(), "getrefcount") | ast.Name("getrefcount"), [ast.Name()], []):
                return self.report(Site(), node, node)  # to be handed the argument would be to add to its count
            case ast.Call(ast.Attribute(attr="resize") as method):
                return self._resize(node, method)
            case ast.Call(ast.Attribute(owner) as method):
                return self._calling(node, self._attribute(method, self.value(owner), may_be_property=False))[0]
        return self._calling(node, self.value(node.func))[0]

    def _calling(self, node: ast.Call, callee: HookedNode) -> tuple[HookedNode, ast.Call]:
        """The watched call, and the call as it was written with only its arguments watched."""
        is_method = isinstance(node.func, ast.Attribute)
        given = [self.value(argument) for argument in (*node.args, *(keyword.value for keyword in node.keywords))]
        site = call_sites.CallSite([keyword.arg for keyword in node.keywords])
        self.add(site, node, callee.site, *(argument.site for argument in given))
        site.callee_source = callee.site.operands[0].source if is_method else callee.site.source
        args = [argument.node for argument in given[: len(node.args)]]
        keywords = [changed(old, value=new.node) for old, new in zip(node.keywords, given[len(args) :], strict=True)]
        spreads = any(isinstance(arg, ast.Starred) for arg in args) or any(not keyword.arg for keyword in keywords)
        if spreads:
            ready: ast.expr = changed(node, func=hook("gather", site, node, callee.node), args=args, keywords=keywords)
        else:
            ready = hook("ready", site, node, callee.node, *args, keywords=keywords)
        call = ast.copy_location(ast.Call(ready, [], []), node)
        if isinstance(node.func, ast.Attribute) and not spreads and self._is_reported_at_its_name(node.func):
            call.lineno = node.func.end_lineno or node.lineno
            call.col_offset = max((node.func.end_col_offset or 0) - len(node.func.attr), 0)
        return HookedNode(hook("see", site, node, call), site), changed(node, args=args, keywords=keywords)

    def _resize(self, node: ast.Call, method: ast.Attribute) -> HookedNode:
        """`ndarray.resize` counts references to the array, so a built-in `resize` is called just as it was written."""
        owner, site = self.value(method.value), self.add(call_sites.ResizeSite(), node)
        if isinstance(method.value, ast.Name):
            first, again = owner.node, cast(ast.expr, method.value)
        else:
            first, again = hook("keep", site, method, owner.node), hook("kept", site, method)
        callee = self._attribute(method, HookedNode(again, owner.site), may_be_property=False)
        watched, written = self._calling(node, callee)
        site.owner, site.call = owner.site, watched.site
        direct = hook("see", site, node, changed(written, func=changed(method, value=again)))
        choice = ast.IfExp(hook("turn", site, node, first), direct, watched.node)
        return HookedNode(ast.copy_location(choice, node), watched.site)

    def _is_reported_at_its_name(self, method: ast.Attribute) -> bool:
        """Whether a traceback gives the line of a method's name, and not the earlier one where its call begins."""
        on_import = isinstance(method.value, ast.Name) and method.value.id in self.definition.imports
        return method.end_lineno != method.lineno and not on_import

    def _dict(self, node: ast.Dict, keys: Sequence[ast.expr | None], items: Sequence[ast.expr]) -> HookedNode:
        entries = [(key and self.value(key), self.value(item)) for key, item in zip(keys, items, strict=True)]
        site = value_sites.DictSite([(key.site if key else None, item.site) for key, item in entries])
        new = changed(node, keys=[key.node if key else None for key, _ in entries], values=[v.node for _, v in entries])
        return self.report(site, node, new, *(part.site for entry in entries for part in entry if part))

    def function(self, node: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef) -> tuple[ast.arguments, Site]:
        """The parameters of a nested function with their defaults rewritten, and the site that meets the function."""
        old = node.args
        positional = [self.value(default) for default in old.defaults]
        by_name = [self.value(default) if default else None for default in old.kw_defaults]
        parameters = [*old.posonlyargs, *old.args]
        parameters = [*parameters[len(parameters) - len(positional) :], *old.kwonlyargs]
        given = {self.mangled(p.arg): d.site for p, d in zip(parameters, [*positional, *by_name], strict=True) if d}
        site = self.add(value_sites.FunctionSite(dict(self._scope), list(given)), node, *given.values())
        kw_defaults = [default.node if default else None for default in by_name]
        return changed(old, defaults=[default.node for default in positional], kw_defaults=kw_defaults), site

    def target(self, node: ast.expr, spelling: str | None = None) -> tuple[ast.expr, Target]:
        match node:
            case ast.Name(name):
                return node, NameTarget(self.variable(name), spelling)
            case ast.Attribute(owner, name):
                holder = self.through(assignment_sites.ChangedObjectSite(), owner)
                holder.site.source = self.definition.excerpt(node)
                key = self.add(value_sites.ConstantSite(self.mangled(name)), node)
                return changed(node, value=holder.node), PartTarget(holder.site, key)
            case ast.Subscript(owner, index):
                holder, position = self.through(assignment_sites.ChangedObjectSite(), owner), self.value(index)
                holder.site.source = self.definition.excerpt(node)
                return changed(node, value=holder.node, slice=position.node), PartTarget(holder.site, position.site)
            case ast.Starred(inner):
                new, target = self.target(inner)
                return changed(node, value=new), target
        assert isinstance(node, ast.Tuple | ast.List)
        parts = [self.target(item) for item in node.elts]
        star = next((at for at, item in enumerate(node.elts) if isinstance(item, ast.Starred)), None)
        return changed(node, elts=[new for new, _ in parts]), UnpackingTarget([target for _, target in parts], star)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> HookedNode:
        owner, outer_scope = self.add(loop_sites.ComprehensionSite(), node), self._scope

        def while_warm(hooked: ast.expr, original: ast.expr) -> ast.expr:
            return ast.copy_location(ast.IfExp(is_warm(owner, original), hooked, original), original)

        generators: list[ast.comprehension] = []
        filters: list[int] = []
        for old in node.generators:
            clause = loop_sites.ClauseSite(
                owner=owner, first=not generators, words=words_in(node), writes=self.flow.changes([node])
            )
            if isinstance(node, ast.DictComp) and isinstance(old.target, ast.Tuple) and old.target.elts:
                clause.keeps_keys = ast.unparse(node.key) == ast.unparse(old.target.elts[0])
            iterable = self.through(clause, old.iter).node
            names = [self.mangled(name.id) for name in ast.walk(old.target) if isinstance(name, ast.Name)]
            self._scope = self._scope | {name: f"{name} {clause.index}" for name in names}
            target, clause.target = self.target(old.target)
            clause.reached = self.reached([node])
            clause.stops_early = isinstance(node, ast.GeneratorExp)
            is_cold = ast.UnaryOp(ast.Not(), is_warm(owner, old.iter))
            turn = hook("turn", clause, old.iter, current_value(old.target))
            tests: list[ast.expr] = [ast.BoolOp(ast.Or(), [is_cold, turn, ast.Constant(True)])]
            for condition in old.ifs:
                test = self.test(branch_sites.ConditionSite(), condition)
                kept = self.report(loop_sites.FilterSite(owner), condition, test.node, test.site)
                filters.append(kept.site.index)
                tests.append(while_warm(kept.node, condition))
            iterable = while_warm(iterable, old.iter) if generators else iterable
            generators.append(changed(old, target=target, iter=iterable, ifs=tests))
        names = ["key", "value"] if isinstance(node, ast.DictComp) else ["elt"]
        parts = {name: self.value(getattr(node, name)) for name in names}
        last = names[-1]
        operands = (part.site for part in parts.values())
        parts[last] = self.report(
            loop_sites.ElementSite(owner, filters), getattr(node, last), parts[last].node, *operands
        )
        self._scope = outer_scope
        fields = {name: while_warm(part.node, getattr(node, name)) for name, part in parts.items()}
        return HookedNode(hook("see", owner, node, changed(node, generators=generators, **fields)), owner)
