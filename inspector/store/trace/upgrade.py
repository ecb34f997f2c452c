"""Gives the records of edition 1 the facts that it left to be read from its wording and from source text.

Nothing else knows that wording. It is spelled out here and not imported, because it must stay as it was stored.
"""

import re
from typing import Any, TypeVar

from msgspec.structs import replace

from ...model.decisions import Decision, Explanation, Test
from ...model.previews import Cut, Previewed
from ...model.trace import Attempt, Launch, StopCode
from ...model.values import Json

P = TypeVar("P", bound=Previewed)

_STOPS: dict[StopCode, tuple[str, ...]] = {
    "step_limit": ("Reached the limit of ",),
    "breakpoint": ("Breakpoint: ",),
    "static_interrupt": ("At one of the graph's own ",),
    "request": ("Started paused.", "Paused on request.", "Stepped.", "Stopped on request.", "The program stopped "),
}


def upgraded(record: Any) -> Any:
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
    return record


def _explanation(old: Explanation) -> Explanation:
    sizes = {cause.path: cause.size for cause in old.driven_by}

    def with_cut(one: P) -> P:
        return replace(one, cut=_cut(one.value, sizes.get(getattr(one, "path", ""))))

    def test(one: Test) -> Test:
        checks = (replace(it, left=with_cut(it.left), right=it.right and with_cut(it.right)) for it in one.checks)
        return replace(one, checks=tuple(checks))

    causes, outside = tuple(map(with_cut, old.driven_by)), tuple(map(with_cut, old.outside))
    return replace(old, driven_by=causes, outside=outside, tests=tuple(map(test, old.tests)))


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
