"""What a model was sent that it was not sent the last time that its node called it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ..model.changes import Change
from ..model.messages import text_of
from ..model.record import Record
from ..model.recording import Recording
from ..model.timeline import Visit
from ..model.trace import Call
from ..model.values import MISSING, Json
from .replay.likeness import as_read, request_of
from .state.alignment import align
from .state.identity import fingerprint
from .state.state_diff import diff_values

_LOOK_BACK = 20  # visits of the node that made no model call


class PromptChange(Record, frozen=True, kw_only=True):
    since: Visit | None  # None for an earlier call of the same task
    changes: Sequence[Change]  # of `prompt`, `tools`, `settings` and `model`
    is_partial: bool  # a prompt was too long to be kept whole, so what left it is not known


def prompt_changes(recording: Recording, visits: Sequence[Visit], visit: Visit) -> dict[str, PromptChange]:
    """By call id, for each of the visit's model calls that has an earlier one."""
    own = _model_calls(recording, visit)
    if not own:
        return {}
    made = ((one, _model_calls(recording, one)) for one in islice(_earlier(visits, visit), _LOOK_BACK))
    last, theirs = next((pair for pair in made if pair[1]), (None, []))
    found = {}
    for at, call in enumerate(own):
        # A node may call models for several purposes. Calls for the same one tend to open alike, or else to keep order.
        before = [*((last, one) for one in theirs), *((None, one) for one in own[:at])]
        alike = [pair for pair in before if as_read(pair[1].input[:1]) == as_read(call.input[:1])]
        if before:
            since, other = alike[-1] if alike else before[at] if at < len(theirs) else before[-1]
            changes = request_changes(request_of(other, like=call), request_of(call, like=other))
            if is_partial := bool(call.input_cut or other.input_cut):
                changes = [one for one in changes if one.field != "prompt" or one.kind != "removed"]
            found[call.id] = PromptChange(since=since, changes=changes, is_partial=is_partial)
    return found


def request_changes(old: dict[str, Json], new: dict[str, Json], *, is_same_call: bool = False) -> list[Change]:
    """Between two results of `request_of`. In two forms of one call, a message that took another's place is an edit."""
    rest = ({part: value for part, value in request.items() if part != "prompt"} for request in (old, new))
    return [*diff_values(*rest), *_in_prompt(old.get("prompt", []), new.get("prompt", []), is_same_call)]


def _earlier(visits: Sequence[Visit], visit: Visit) -> Iterator[Visit]:
    for one in reversed(visits[: visit.index]):
        if one.task.node == visit.task.node and one.step.id != visit.step.id and one.step.scope == visit.step.scope:
            yield one


def _model_calls(recording: Recording, visit: Visit) -> list[Call]:
    calls = (call for attempt in recording.attempts(visit.task.id) for call in attempt.calls)
    return [call for call in calls if call.kind == "model" and isinstance(call.input, list)]


def _in_prompt(old: list[Json], new: list[Json], is_same_call: bool) -> Iterator[Change]:
    def at(index: int, before: Json = MISSING, after: Json = MISSING) -> list[Change]:
        return diff_values({"prompt": {index: before}}, {"prompt": {index: after}})

    for equal, left, right in align(list(map(fingerprint, old)), list(map(fingerprint, new))):
        if equal:
            continue
        is_swap = is_same_call and len(left) == len(right)
        pairs = ((i, j) for i, j in zip(left, right, strict=False) if old[i]["type"] == new[j]["type"])
        edits = {i: j for i, j in pairs if is_swap or _is_edit(old[i], new[j])}
        for i in left:
            yield from at(edits[i], old[i], new[edits[i]]) if i in edits else at(i, before=old[i])
        for j in sorted(set(right) - set(edits.values())):
            yield from at(j, after=new[j])


def _is_edit(old: Json, new: Json) -> bool:
    """Whether `new` is better read as a rewording than as another message. Ids do not tell: templates make them up."""
    ours, theirs = set(text_of(old).split()), set(text_of(new).split())
    return old["type"] == "system" or 3 * len(ours & theirs) > len(ours | theirs)
