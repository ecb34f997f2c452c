"""Gives the records of earlier editions the facts that they left to be read from their wording and from source text.

Nothing else knows that wording. It is spelled out here and not imported, because it must stay as it was stored.
"""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from ...model.decisions import Caught, Check, Decision, Explanation, Test
from ...model.derivations import Derivation, Provenance
from ...model.previews import Cut, Previewed
from ...model.topology import Node, Source, Topology
from ...model.trace import Attempt, Call, Launch, StopCode
from ...model.values import Json
from ...syntax_facts import branches_in, call_of, forgone_labels, names_in, parses_content, reuse_in, with_syntax

P = TypeVar("P", bound=Previewed)

_STOPS: dict[StopCode, tuple[str, ...]] = {
    "step_limit": ("Reached the limit of ",),
    "breakpoint": ("Breakpoint: ",),
    "static_interrupt": ("At one of the graph's own ",),
    "request": ("Started paused.", "Paused on request.", "Stepped.", "Stopped on request.", "The program stopped "),
}


def upgraded(record: Any, edition: int) -> Any:
    return _from_second(_from_first(record) if edition < 2 else record)


def _from_second(record: Any) -> Any:
    match record:
        case Decision(explanation=explanation, hook=hook):
            return replace(record, explanation=_with_syntax(explanation), hook=hook and _with_syntax(hook))
        case Attempt(provenance=provenance):
            calls = tuple(_with_losses(call, record) for call in record.calls)
            return replace(record, calls=calls, provenance=provenance and _provenance(provenance))
        case Topology(nodes=nodes):
            return replace(record, nodes=tuple(map(_from_second, nodes)))
        case Node(source=source, subgraph=subgraph):
            function = _parsed(source.text) if source else None
            parses = function is not None and parses_content(function)
            return replace(record, parses_content=parses, subgraph=_from_second(subgraph))
    return record


def _with_losses(call: Call, attempt: Attempt) -> Call:
    if call.kind == "chain":
        return call
    lacks: list[Literal["request", "reply"]] = []
    if (call.kind == "model" and call.input_cut) or _is_partial(call.input):
        lacks.append("request")
    if _is_partial(call.output):
        lacks.append("reply")
    is_open = call.output is None and not call.error and attempt.outcome in ("interrupted", "stopped")
    return replace(call, lacks=tuple(lacks), is_open=is_open and call.kind != "store")


def _is_partial(value: Json) -> bool:
    """A call's preview had room for 20,000 characters or more, so a shorter one that ends in "…" was written so."""
    text = json.dumps(value, ensure_ascii=False)
    marks = r'…"|"… \d+ more"' if len(text) > 14_000 else r'"…"'
    return bool(re.search(rf'{marks}|"<[A-Z]\w*>"', text))


def _with_syntax(old: Explanation) -> Explanation:
    def test(one: Test) -> Test:
        is_handler = one.result and one.source.partition(" ")[0] == "except"
        return replace(one, checks=_checks(one.checks), caught=one.caught or (Caught(kind="") if is_handler else None))

    outside = tuple(replace(one, call=call_of(one.source)) for one in old.outside)
    return replace(old, outside=outside, tests=tuple(map(test, old.tests)))


def _checks(old: Sequence[Check]) -> tuple[Check, ...]:
    return tuple(replace(it, left=with_syntax(it.left), right=it.right and with_syntax(it.right)) for it in old)


def _provenance(old: Provenance) -> Provenance:
    def checked(derivations: Sequence[Derivation]) -> tuple[Derivation, ...]:
        return tuple(replace(one, checks=_checks(one.checks)) if one.checks else one for one in derivations)

    def named(one: Derivation) -> Derivation:
        ingredients = (
            replace(it, names=names_in(it.outside.source)) if it.kind == "outside" and it.outside else it
            for it in one.ingredients
        )
        return replace(one, ingredients=tuple(ingredients))

    return replace(
        old,
        writes=checked(old.writes),
        parcels=tuple(replace(one, derivations=checked(one.derivations)) for one in old.parcels),
        by_tools={call: tuple(map(named, checked(update))) for call, update in old.by_tools.items()},
        handovers=tuple(replace(one, given=checked(one.given)) for one in old.handovers),
    )


def _from_first(record: Any) -> Any:
    match record:
        case Launch(reason=reason):
            return replace(record, stop=next((code for code in _STOPS if reason.startswith(_STOPS[code])), None))
        case Attempt(calls=calls, dropped=dropped):
            calls = tuple(replace(call, input_cut=_cut(call.input)) if call.kind == "tool" else call for call in calls)
            return replace(record, calls=calls, dropped_cut=tuple(key for key in dropped if _cut(dropped[key])))
        case Decision(explanation=explanation):
            kind = record.error.partition(":")[0] if record.fault == "raised" else ""
            cut = _cut(record.returned)
            return replace(record, explanation=_explanation(explanation), returned_cut=cut, error_kind=kind)
        case Topology(nodes=nodes):
            return replace(record, nodes=tuple(map(_from_first, nodes)))
        case Node(source=source, subgraph=subgraph):
            function = _parsed(source.text) if source else None
            return replace(record, reuse=reuse_in(function) if function else None, subgraph=_from_first(subgraph))
    return record


def _explanation(old: Explanation) -> Explanation:
    sizes = {cause.path: cause.size for cause in old.driven_by}

    def with_cut(one: P) -> P:
        return replace(one, cut=_cut(one.value, sizes.get(getattr(one, "path", ""))))

    def test(one: Test) -> Test:
        checks = (replace(it, left=with_cut(it.left), right=it.right and with_cut(it.right)) for it in one.checks)
        forgone = _forgone(one, old.sources[one.function]) if 0 <= one.function < len(old.sources) else ()
        return replace(one, checks=tuple(checks), forgone=forgone)

    causes, outside = tuple(map(with_cut, old.driven_by)), tuple(map(with_cut, old.outside))
    return replace(old, driven_by=causes, outside=outside, tests=tuple(map(test, old.tests)))


@lru_cache(maxsize=512)
def _parsed(text: str) -> ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | None:
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return next((node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)), None)


def _forgone(test: Test, source: Source) -> tuple[str, ...]:
    """A test was stored without its column, so several on one line are told apart by their text."""
    if (function := _parsed(source.text)) is None:
        return ()
    with suppress(RecursionError):
        on_line = [span for span in branches_in(function) if span[0] + source.line - 1 == test.line]
        for span in on_line:
            first, start, last, end = span
            text = source.text.encode().splitlines()[first - 1][start : end if last == first else None].decode()
            excerpt = test.source.removeprefix("case ")
            if len(on_line) == 1 or excerpt == text or (last != first and excerpt.startswith(text)):
                return forgone_labels(function, span, test.result)
    return ()


def _cut(value: Json, size: int | None = None) -> Cut | None:
    """Text was cut to 24 characters or more and "…", a list ended in "… 5 more" and a dict in {"…": "5 more"}.

    A longer text that ends in an ellipsis of its own cannot be told from a cut one, and is taken for one.
    """
    if isinstance(value, str):
        if re.fullmatch(r"<[\w ]+>", value):
            return Cut()
        return Cut(kept=len(value) - 1) if len(value) > 24 and value.endswith("…") else None
    if not isinstance(value, list | dict) or "…" not in str(value):
        return None
    last = value[-1] if isinstance(value, list) else f"… {value.get('…')}"
    if more := re.fullmatch(r"… (\d{1,18}) more", str(last)):
        return Cut(kept=len(value) - 1, size=size or len(value) - 1 + int(more[1]))
    return Cut(kept=len(value), size=len(value))
