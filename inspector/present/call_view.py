"""What is said of a task's attempts, and of the models, tools, retrievers, chains and stores that each called."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from ..analysis.prompt_changes import PromptChange
from ..model.changes import Change
from ..model.memories import STORE_WRITES
from ..model.messages import stop_of
from ..model.paths import parse_path
from ..model.previews import with_files
from ..model.record import Record
from ..model.trace import Attempt, Call, Failure, Supply
from ..model.values import MISSING, Value
from .labels import counted, duration
from .tool_view import ToolView, tool_view

Entry: TypeAlias = tuple[str, Value]  # a label and its value, which is MISSING where the label says it all

_LABELS = {
    "model": ("prompt", "reply"),
    "tool": ("arguments", "result"),
    "retriever": ("query", "documents"),
    "chain": ("input", "output"),
}
_NOUNS = {"prompt": "message", "tools": "tool", "settings": "setting"}
_NOTHING = "found nothing", MISSING
_HEADLINE = {"provider": "", "model": "", "session_id": "session "}
_STOPS = {"token_limit": "cut off at the token limit", "filter": "stopped by the provider's content filter"}


class PromptChangeView(Record, frozen=True, kw_only=True):
    words: str
    changes: Sequence[Change]


class CallView(Record, frozen=True, kw_only=True):
    id: str
    kind: str
    name: str
    address: str  # where a store call read or wrote
    facts: str  # where its reply came from, if it was replayed; its time, model and tokens
    exchange: Sequence[Entry]  # what went in, then what came out
    gist: Entry  # how it ended, for a list of one line a call
    details: Sequence[Entry]
    error: Failure | None
    inner: Sequence["CallView"]
    is_plumbing: bool  # a chain that leads to no other kind of call and no error
    tools: Sequence[ToolView] = ()
    changed: PromptChangeView | None = None


class AttemptView(Record, frozen=True, kw_only=True):
    heading: str
    attempt: Attempt
    calls: Sequence[CallView]
    gaps: Sequence[str]
    can_edit: bool = False  # its calls can be tried again, or given another reply


def attempt_views(
    attempts: Sequence[Attempt], changes: Mapping[str, PromptChange] | None = None, *, can_run: bool = False
) -> list[AttemptView]:
    """The attempts of one task. A list of many tasks gives no `changes`, and is spared the images of every prompt."""
    return [
        AttemptView(
            heading=(f"Attempt {number} of {len(attempts)}: " if len(attempts) > 1 else "")
            + f"{attempt.outcome} after {duration(attempt.seconds)}",
            attempt=attempt,
            calls=_call_tree(attempt.calls, changes),
            gaps=[f"Not recorded: {gap}" for gap in attempt.missing],
            can_edit=can_run and number == len(attempts),
        )
        for number, attempt in enumerate(attempts, 1)
    ]


def call_view(call: Call, inner: Sequence[CallView] = (), change: PromptChange | None = None) -> CallView:
    facts = [f"{lead}{call.details[key]}" for key, lead in _HEADLINE.items() if call.details.get(key)]
    tokens = {"tokens in": call.input_tokens, "out": call.output_tokens}
    facts += [f"{count} {unit}" for unit, count in tokens.items() if count is not None]
    facts += _remarks(call) if call.kind == "model" else ()
    details = call.details | ({"settings": call.shared["settings"]} if call.shared.get("settings") else {})
    return CallView(
        id=call.id,
        kind=call.kind,
        name=call.name,
        address=_address(call.input) if call.kind == "store" else "",
        facts=" · ".join([*([_supply_label(call.supply)] if call.supply else []), duration(call.seconds), *facts]),
        exchange=_exchange(call),
        gist=_gist(call),
        details=[(key.replace("_", " "), value) for key, value in details.items() if key not in (*_HEADLINE, "tools")],
        error=call.error,
        inner=inner,
        is_plumbing=call.kind == "chain" and not call.error and all(one.is_plumbing for one in inner),
        tools=[tool_view(tool) for tool in call.tools],
        changed=_change_view(change, call) if change else None,
    )


def _supply_label(supply: Supply) -> str:
    words = {"accepted": "reused for a changed request", "stopped": "not sent", "edited": "edited"}
    return words.get(supply.how, supply.how) + f": {', '.join(supply.edits)}" * bool(supply.edits)


def _remarks(model: Call) -> Iterator[str]:
    if model.input_tokens is None and model.output_tokens is None and not (model.error or model.is_open):
        yield "no tokens reported"
    if stop := stop_of(model.output):
        yield _STOPS[stop]
    if cut := model.input_cut:
        yield f"{counted((cut.size or 0) - cut.kept, 'message')} after the prompt's first not recorded"


def _change_view(change: PromptChange, call: Call) -> PromptChangeView:
    paths = ((parse_path(one.path), one.kind) for one in change.changes)
    items = dict.fromkeys((keys[:2], kind if len(keys) == 2 else "changed") for keys, kind in paths)
    counts = Counter((keys[0], kind) for keys, kind in items)
    told = [
        "another model" if field == "model" else f"{counted(count, _NOUNS[str(field)])} {kind}"
        for (field, kind), count in counts.items()
    ]
    since = "its earlier call in this step"
    if change.since:
        since = f"its call at {'inner ' if change.since.depth else ''}step {change.since.step.number}"
    since += ", as far as recorded" if change.is_partial else ""
    return PromptChangeView(
        words=f"Since {since}: {', '.join(told) or 'nothing changed'}",
        changes=[replace(one, after=with_files(one.after, call.shared)) for one in change.changes],
    )


def _call_tree(calls: Sequence[Call], changes: Mapping[str, PromptChange] | None) -> list[CallView]:
    """A call whose parent was not recorded is at the top."""
    known = {call.id for call in calls}
    children: dict[str | None, list[Call]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: call.started):
        if changes is not None:
            call = replace(call, input=with_files(call.input, call.shared), output=with_files(call.output, call.shared))
        children[call.parent if call.parent in known else None].append(call)

    def under(parent: str | None) -> list[CallView]:
        return [call_view(call, under(call.id), (changes or {}).get(call.id)) for call in children[parent]]

    return under(None)


def _exchange(call: Call) -> Sequence[Entry]:
    if call.error and call.kind == "model" and call.output:
        return [("prompt", call.input), ("reply until then", call.output)]
    if call.kind != "store":
        sides = [call.input] if call.error or call.is_open else [call.input, call.output]
        artifact = [("artifact", with_files(call.shared["artifact"], call.shared))] if "artifact" in call.shared else []
        return [*zip(_LABELS[call.kind], sides, strict=False), *artifact]
    given = [(key, value) for key, value in call.input.items() if key not in ("namespace", "key")]
    if call.error or call.is_open or call.name in STORE_WRITES:
        return given
    return [*given, ("found", call.output) if call.output else _NOTHING]


def _gist(call: Call) -> Entry:
    if call.error:
        return f"{call.error.kind}: {call.error.message}", MISSING
    if call.is_open:
        return "no reply", MISSING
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
