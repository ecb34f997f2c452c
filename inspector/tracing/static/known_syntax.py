"""The syntax that the rewriter is known to keep the meaning of: that of Python 3.11 to 3.14.

A later Python may add a kind of node, or a field to an old kind. A function that has either runs unwatched.
"""

import ast

_KINDS = """
    FunctionDef AsyncFunctionDef ClassDef Return Delete Assign TypeAlias AugAssign AnnAssign For AsyncFor While If With
    AsyncWith Match Raise Try TryStar Assert Import ImportFrom Global Nonlocal Expr Pass Break Continue
    BoolOp NamedExpr BinOp UnaryOp Lambda IfExp Dict Set ListComp SetComp DictComp GeneratorExp Await Yield YieldFrom
    Compare Call FormattedValue JoinedStr Interpolation TemplateStr Constant Attribute Subscript Starred Name List Tuple
    Slice Load Store Del And Or Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv
    Invert Not UAdd USub Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn
    MatchValue MatchSingleton MatchSequence MatchMapping MatchClass MatchStar MatchAs MatchOr
    comprehension ExceptHandler arguments arg keyword alias withitem match_case TypeVar ParamSpec TypeVarTuple
"""
_FIELDS = """
    annotation arg args asname attr bases body bound cases cause cls comparators context_expr conversion ctx
    decorator_list default_value defaults elt elts exc finalbody format_spec func generators guard handlers id ifs
    is_async items iter key keys keywords kind kw_defaults kwarg kwd_attrs kwd_patterns kwonlyargs left level lower
    module msg name names op operand ops optional_vars orelse pattern patterns posonlyargs rest returns right simple
    slice step str subject target targets test type type_comment type_params upper value values vararg
"""
KNOWN_KINDS, KNOWN_FIELDS = frozenset(_KINDS.split()), frozenset(_FIELDS.split())


def unknown_syntax(function: ast.AST) -> str:
    """The name of something in `function` that is not known, or nothing."""
    for node in ast.walk(function):
        kind = type(node).__name__
        if kind not in KNOWN_KINDS:
            return kind
        for field, value in ast.iter_fields(node):
            if value and field not in KNOWN_FIELDS:
                return f"{kind}.{field}"
        if isinstance(getattr(node, "elt", None), ast.Starred) or (isinstance(node, ast.DictComp) and not node.value):
            return "unpacking in a comprehension"  # it uses only known kinds of node
    return ""
