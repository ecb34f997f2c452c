"""What a function's syntax tree tells of the branches that it did not take, of its calls, and of its update.

The tracer records these facts. They are below it because the store supplies them for records that predate them.
"""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec.structs import replace

from .model.decisions import CallShape, Operand
from .model.paths import field_of
from .model.previews import clean_text
from .model.secret_names import names_secret
from .model.topology import END, Reuse

Block: TypeAlias = Sequence[ast.AST]
Ways: TypeAlias = tuple[Block, Block, Block]  # the code for a true test, for a false one, and after both
Span: TypeAlias = tuple[int, int, int | None, int | None]

_LONGEST_LABEL = 120
_OWNERS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)  # of a lookup, those that need no brackets


def span_of(node: ast.expr | ast.stmt | ast.pattern) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


@lru_cache(maxsize=4096)
def forgone_labels(function: ast.AST, test: Span, result: bool) -> tuple[str, ...]:
    """The route labels in the code that this result of a test skips.

    Given `if done: return END` and then `return "work"`, a true `done` forgoes "work" and a false one END.
    """
    if_true, if_false, after = branches_in(function).get(test, ((), (), ()))
    taken, other = (if_true, if_false) if result else (if_false, if_true)
    skipped = (*other, *after) if _leaves(taken) and not _leaves(other) else other
    return tuple(dict.fromkeys(label for code in skipped for label in _labels(code)))


@lru_cache(maxsize=512)
def branches_in(function: ast.AST) -> dict[Span, Ways]:
    return {span_of(test): ways for test, ways in _branches(function, ())}


def _branches(code: ast.AST, after: Block) -> Iterator[tuple[ast.expr | ast.pattern, Ways]]:
    if isinstance(code, ast.If):
        yield code.test, (code.body, code.orelse, after)
    elif isinstance(code, ast.IfExp):
        yield code.test, ([code.body], [code.orelse], ())
    elif isinstance(code, ast.Match):
        for number, case in enumerate(code.cases):
            ways = (case.body, code.cases[number + 1 :], after)
            yield from ((test, ways) for test in (case.pattern, case.guard) if test)
    for _, children in ast.iter_fields(code):
        block = children if isinstance(children, list) else [children]
        for number, child in enumerate(block):
            if isinstance(child, ast.AST):
                rest = block[number + 1 :] if isinstance(child, ast.stmt) else []
                yield from _branches(child, rest if _leaves(rest) else (*rest, *after))


def _leaves(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _leaves(last.body) and _leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Raise)


def _labels(code: ast.AST) -> list[str]:
    """The constants that the code may give as a route, as opposed to printing or comparing them."""
    match code:
        case ast.Constant(str() | int() | None as value):
            is_short = len(value) <= _LONGEST_LABEL if isinstance(value, str) else (value or 0) < 2**64
            return [clean_text(str(value))] if is_short else []
        case ast.Name(id="END") | ast.Attribute(attr="END"):
            return [END]
        case ast.Call(func=ast.Name(id="Command") | ast.Attribute(attr="Command"), keywords=keywords):
            return [label for keyword in keywords if keyword.arg == "goto" for label in _labels(keyword.value)]
        case ast.Call(func=ast.Name(id="Send") | ast.Attribute(attr="Send" | "append" | "extend"), args=[first, *_]):
            return _labels(first)
        case ast.Assign([target, *_]) | ast.AnnAssign(target) if names_secret(ast.unparse(target)):
            return []  # apart from its name, masking would not know it for a secret
        case ast.Call() | ast.Compare() | ast.Subscript() | ast.JoinedStr() | ast.Dict() | ast.Raise() | ast.pattern():
            return []
    children = (child for child in ast.iter_child_nodes(code) if child is not getattr(code, "test", None))
    return [label for child in children for label in _labels(child)]


def call_in(code: ast.AST) -> CallShape | None:
    """Of one expression. `len(text) + 1` is as much a length as `len(text)` is."""
    match code:
        case ast.BinOp(part) | ast.NamedExpr(value=part):
            inner = call_in(part)
            return inner if inner and inner.name == "len" else None
        case ast.Call(ast.Name("len" | "bool" | "isinstance" as name)):
            return CallShape(name=name)
        case ast.Call(ast.Attribute(text, "startswith" | "endswith" as name), [ast.Constant(str(affix))]):
            folds = any(getattr(part, "attr", "") in ("lower", "upper", "casefold") for part in ast.walk(text))
            return CallShape(name=name, affix=clean_text(affix), folds_case=folds)
        case ast.Call(ast.Attribute(ast.Name() | ast.Attribute() as table, "get"), [key, *_]) if _key_in(key):
            return CallShape(name="get", table=clean_text(ast.unparse(table)), key=clean_text(_key_in(key)))
    return None


def _key_in(code: ast.AST) -> str:
    """The name under which an expression finds its value: "kind" for `state["kind"]`, `state.kind` or `kind`."""
    match code:
        case (
            ast.Subscript(slice=ast.Constant(str(key)))
            | ast.Attribute(attr=key)
            | ast.Name(key)
            | ast.Call(ast.Attribute(attr="get"), [ast.Constant(str(key)), *_])
        ):
            return key
        case ast.BoolOp(ast.Or(), [part, *_]) | ast.Call(ast.Name("str"), [part]):
            return _key_in(part)
    return ""


def fallbacks_in(code: ast.AST) -> tuple[str, ...]:
    """The keys in `d.get("key", default)`, `d.get("key") or default` and `"key" in d`."""
    keys = []
    for part in ast.walk(code):
        match part:
            case (
                ast.Call(ast.Attribute(attr="get" | "setdefault"), [ast.Constant(str(key)), _])
                | ast.BoolOp(ast.Or(), [ast.Call(ast.Attribute(attr="get"), [ast.Constant(str(key))]), *_])
                | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()])
            ):
                keys.append(clean_text(key))
    return tuple(dict.fromkeys(keys))


@lru_cache(maxsize=512)
def parses_content(function: ast.AST) -> bool:
    return any(getattr(part, "attr", "") == "content" for code in ast.walk(function) for part in _parsed_by(code))


def _parsed_by(code: ast.AST) -> Block:
    match code:
        case ast.Call(
            ast.Attribute(ast.Name("json"), "loads")
            | ast.Attribute(ast.Name("re"), "search" | "match" | "findall")
            | ast.Attribute(attr="literal_eval")
            | ast.Name("literal_eval"),
            arguments,
        ):
            return [part for argument in arguments for part in ast.walk(argument)]
        case ast.Call(ast.Attribute(text, "split"), [ast.Constant(str()), *_]):
            return [text]
    return []


@lru_cache(maxsize=512)
def reuse_in(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Reuse:
    parameters = {one.arg for one in (*function.args.posonlyargs, *function.args.args)} - {"self", "cls"}
    whole_state, fields = False, []
    for code in ast.walk(function):
        whole_state |= any(isinstance(part, ast.Name) and part.id in parameters for part in _passed_on(code))
        for key, value in zip(code.keys, code.values, strict=True) if isinstance(code, ast.Dict) else ():
            variable, field = _start_of(value)
            if variable in parameters and isinstance(key, ast.Constant) and key.value == field:
                fields.append(clean_text(field))
    return Reuse(whole_state=whole_state, fields=tuple(dict.fromkeys(fields)))


def _passed_on(code: ast.AST) -> Block:
    """The operands that `code` returns, copies or unpacks whole."""
    match code:
        case ast.Dict(keys, values):
            return [value for key, value in zip(keys, values, strict=True) if key is None]
        case ast.IfExp(_, first, second):
            return [first, second]
        case (
            ast.Return(ast.expr() as part)
            | ast.Lambda(body=part)
            | ast.keyword("update" | None, part)
            | ast.BinOp(part, ast.BitOr())
            | ast.Call(ast.Name("dict" | "copy" | "deepcopy") | ast.Attribute(attr="copy" | "deepcopy"), [part, *_])
            | ast.Attribute(part, "copy" | "model_copy" | "model_dump")
        ):
            return [part]
    return []


def _start_of(value: ast.expr) -> tuple[str, str]:
    """The variable and key that a value is built on: ("state", "log") for `[*state["log"], new]`. Else empty."""
    while True:
        match value:
            case (
                ast.Subscript(ast.Name(name), ast.Constant(str(key)))
                | ast.Attribute(ast.Name(name), key)
                | ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(str(key)), *_])
            ):
                return name, key
            case (
                ast.BinOp(part, ast.Add() | ast.Sub())
                | ast.BoolOp(ast.Or(), [part, *_])
                | ast.IfExp(body=part)
                | ast.List([ast.Starred(part), *_])
                | ast.Subscript(part, ast.Slice())
                | ast.Call(ast.Name("list" | "sorted"), [part, *_])
                | ast.Call(ast.Attribute(part, "copy"))
            ):
                value = part
            case ast.ListComp(ast.Name(item), [ast.comprehension(ast.Name(target), part)]) if item == target:
                value = part
            case _:
                return "", ""


def with_syntax(operand: Operand) -> Operand:
    """With its `call`, `form`, `spelled` and `texts`. One whose source was cut short has none."""
    if operand.constant or (code := _expression(operand.source)) is None:
        return operand
    facts = _facts_of(code, has_texts=operand.path is None and bool(operand.paths))
    if operand.path is None and (spelled := _spelled(operand.source, code, operand.paths)) != operand.source:
        facts = facts | {"spelled": spelled}
    return replace(operand, **facts)


def call_of(source: str) -> CallShape | None:
    return call_in(code) if (code := _expression(source)) else None


@lru_cache(maxsize=4096)
def names_in(source: str) -> tuple[str, ...]:
    """The variable that an expression starts from, and its last attribute: order and id for `order.lines[0].id`."""
    code = _expression(source)
    last = [code.attr] if isinstance(code, ast.Attribute) else []
    while isinstance(code, ast.Attribute | ast.Subscript | ast.Call):
        code = code.func if isinstance(code, ast.Call) else code.value
    return (*([code.id] if isinstance(code, ast.Name) else []), *last)


@lru_cache(maxsize=4096)
def _expression(source: str) -> ast.expr | None:
    """It is parsed in brackets, since its lines were joined. So its columns count from 1."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(f"({source})", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=4096)
def _facts_of(code: ast.expr, *, has_texts: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"form": _form(code), "call": call_in(code)}
    if has_texts:
        keys = [lookup[1] for lookup in map(_lookup, ast.walk(code)) if lookup]
        literals = (part.value for part in ast.walk(code) if isinstance(part, ast.Constant) and part not in keys)
        facts["texts"] = tuple(clean_text(text) for text in literals if isinstance(text, str) and text)
    return facts


def _form(code: ast.expr) -> str:
    match code:
        case ast.Name():
            return "name"
        case ast.Call(ast.Name("len"), [ast.Name() | ast.Attribute() | ast.Subscript()]):
            return "length"
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            unsigned = (item.operand if isinstance(item, ast.UnaryOp) else item for item in items)
            return "display" if all(isinstance(item, ast.Constant) for item in unsigned) else ""
        case ast.Dict([]):
            return "display"
    return ""


def _lookup(code: ast.AST) -> tuple[ast.expr, ast.Constant] | None:
    """The owner and the key in `owner["key"]` or `owner.get("key", default)`."""
    match code:
        case ast.Subscript(owner, ast.Constant() as key):
            return owner, key
        case ast.Call(ast.Attribute(owner, "get"), [ast.Constant() as key, *_]):
            return owner, key
    return None


def _spelled(source: str, code: ast.expr, paths: tuple[str, ...]) -> str:
    """`len(state["hits"])` as `len(hits)`, and `last.tool_calls` as `messages[-1].tool_calls` if that is its path."""
    names = {paths[0].rpartition(".")[2]: paths[0]} if len(paths) == 1 else {}
    names |= {field: field for field in map(field_of, paths)}
    text = f"({source})".encode()
    # A path into a conversation is new at every step, but its last name is not.
    for start, end, new in _edits(code, frozenset(name for name in names if name.isidentifier()), bool(paths)):
        text = text[:start] + (names[new] if new.isidentifier() else new).encode() + text[end:]
    return text.decode(errors="replace")[1:-1]


@lru_cache(maxsize=4096)
def _edits(code: ast.expr, names: frozenset[str], has_paths: bool) -> list[tuple[int, int, str]]:
    """Last first, the columns to replace and their new text. One of `names` stands for its path."""
    edits = [(code.col_offset, code.value.col_offset, "")] if isinstance(code, ast.NamedExpr) else []
    waiting: list[ast.AST] = [code] if has_paths else []
    for part in waiting:  # grows as it goes
        owner, key = (part.value, ast.Constant(part.attr)) if isinstance(part, ast.Attribute) else (None, None)
        owner, key = _lookup(part) or (owner, key)
        name = key.value if key and isinstance(key.value, str) and key.value.isidentifier() else ""
        if not (name and isinstance(part, ast.expr) and isinstance(owner, _OWNERS)):
            # Before Python 3.12, the columns inside an f-string are unreliable.
            waiting += () if isinstance(part, ast.JoinedStr) else ast.iter_child_nodes(part)
        elif isinstance(owner, ast.Name) and name in names:
            edits.append((part.col_offset, part.end_col_offset or 0, name))
        else:
            edits.append((owner.end_col_offset or 0, part.end_col_offset or 0, f".{name}"))
            waiting.append(owner)
    return sorted(edits, reverse=True)
