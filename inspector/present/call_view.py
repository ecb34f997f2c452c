"""What is said of a task's attempts, and of the models, tools, retrievers, chains and stores that each called."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from ..model.memories import STORE_WRITES
from ..model.record import Record
from ..model.trace import Attempt, Call, Failure
from ..model.values import MISSING, Value
from .labels import duration

Entry: TypeAlias = tuple[str, Value]  # a label and its value, which is MISSING where the label says it all

_LABELS = {
    "model": ("prompt", "reply"),
    "tool": ("arguments", "result"),
    "retriever": ("query", "documents"),
    "chain": ("input", "output"),
}
_NOTHING = "found nothing", MISSING
_HEADLINE = {"provider": "", "model": "", "session_id": "session "}


class CallView(Record, frozen=True, kw_only=True):
    kind: str
    name: str
    address: str  # where a store call read or wrote
    facts: str  # its time, model and tokens
    exchange: Sequence[Entry]  # what went in, then what came out
    gist: Entry  # how it ended, for a list of one line a call
    details: Sequence[Entry]
    error: Failure | None
    inner: Sequence["CallView"]
    is_plumbing: bool  # a chain that leads to no other kind of call and no error


class AttemptView(Record, frozen=True, kw_only=True):
    heading: str
    attempt: Attempt
    calls: Sequence[CallView]
    gaps: Sequence[str]


def attempt_views(attempts: Sequence[Attempt]) -> list[AttemptView]:
    """The attempts of one task."""
    return [
        AttemptView(
            heading=(f"Attempt {number} of {len(attempts)}: " if len(attempts) > 1 else "")
            + f"{attempt.outcome} after {duration(attempt.seconds)}",
            attempt=attempt,
            calls=_call_tree(attempt.calls),
            gaps=[f"Not recorded: {gap}" for gap in attempt.missing],
        )
        for number, attempt in enumerate(attempts, 1)
    ]


def call_view(call: Call, inner: Sequence[CallView] = ()) -> CallView:
    facts = [f"{lead}{call.details[key]}" for key, lead in _HEADLINE.items() if call.details.get(key)]
    tokens = {"tokens in": call.input_tokens, "out": call.output_tokens}
    facts += [f"{count} {unit}" for unit, count in tokens.items() if count is not None]
    return CallView(
        kind=call.kind,
        name=call.name,
        address=_address(call.input) if call.kind == "store" else "",
        facts=" · ".join([duration(call.seconds), *facts]),
        exchange=_exchange(call),
        gist=_gist(call),
        details=[(key.replace("_", " "), value) for key, value in call.details.items() if key not in _HEADLINE],
        error=call.error,
        inner=inner,
        is_plumbing=call.kind == "chain" and not call.error and all(one.is_plumbing for one in inner),
    )


def _call_tree(calls: Sequence[Call]) -> list[CallView]:
    """A call whose parent was not recorded is at the top."""
    known = {call.id for call in calls}
    children: dict[str | None, list[Call]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: call.started):
        children[call.parent if call.parent in known else None].append(call)

    def under(parent: str | None) -> list[CallView]:
        return [call_view(call, under(call.id)) for call in children[parent]]

    return under(None)


def _exchange(call: Call) -> Sequence[Entry]:
    if call.kind != "store":
        return list(zip(_LABELS[call.kind], [call.input] if call.error else [call.input, call.output], strict=False))
    given = [(key, value) for key, value in call.input.items() if key not in ("namespace", "key")]
    if call.error or call.name in STORE_WRITES:
        return given
    return [*given, ("found", call.output) if call.output else _NOTHING]


def _gist(call: Call) -> Entry:
    if call.error:
        return f"{call.error.kind}: {call.error.message}", MISSING
    if call.kind != "store":
        return _LABELS[call.kind][1], call.output
    if call.name in STORE_WRITES:
        return "", call.input.get("value", MISSING)
    found = call.output if isinstance(call.output, list) else [call.output] if call.output else []
    values = [item.get("value", item) if isinstance(item, dict) else item for item in found]
    return ("found", values[0] if call.name == "get" else values) if values else _NOTHING


def _address(given: Value) -> str:
    """As in memories/ada/likes."""
    namespace = given.get("namespace", given.get("prefix"))
    key = [given["key"]] if "key" in given else []
    return "/".join(map(str, [*(namespace if isinstance(namespace, list) else ()), *key]))
