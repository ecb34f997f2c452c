"""Finds the steps of a branch in which a piece of text appears."""

import re
from collections.abc import Hashable, Iterator

from ..model.messages import as_message, media_in, reasoning_of, role_of, text_of, tool_calls_of
from ..model.previews import CUT
from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import Step
from ..model.timeline import Visit
from ..model.topology import START
from ..model.values import Value, is_message
from .routing.decision_evidence import finishing_order

MAX_SIGHTINGS = 100

_BEFORE, _AFTER = 16, 60
_EXCHANGES = {"model": ("prompt", "reply"), "tool": ("arguments", "result")}


class Sighting(Record, frozen=True, kw_only=True):
    visit: int
    where: str  # a field, or a part of a call
    before: str
    match: str
    after: str


def sightings(stored: Recording, shown: Recording, leaf: Step | None, text: str) -> Iterator[Sighting]:
    """The tasks that wrote `text`, in any case, or had it in a call, a question, an error or what they printed.

    A message counts once, though every later prompt repeats it. Masking every task would be slow, so `stored` rules
    most of them out, and only what `shown` holds is found.
    """
    pattern = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
    seen_stored: set[Hashable] = set()
    seen_shown: set[Hashable] = set()
    stored.all_attempts()  # one query instead of one for each task
    for visit in finishing_order(shown.timeline.walk(leaf)):  # a subgraph says a thing before its caller hands it on
        if list(_in_task(stored, visit, pattern, seen_stored)):
            yield from list(_in_task(shown, visit, pattern, seen_shown))[:1]


def _in_task(recording: Recording, visit: Visit, pattern: re.Pattern[str], seen: set[Hashable]) -> Iterator[Sighting]:
    for where, value, is_repeat in _places(recording, visit):
        for text in _texts(value, seen, is_repeat):
            if found := pattern.search(text):
                start, end = found.span()
                before = CUT * (start > _BEFORE) + text[max(start - _BEFORE, 0) : start]
                yield Sighting(visit=visit.index, where=where, before=before, match=found[0], after=text[end:][:_AFTER])


def _places(recording: Recording, visit: Visit) -> Iterator[tuple[str, Value, bool]]:
    """Each with whether its messages may be mere repeats of earlier ones."""
    task, step = visit.task, recording.timeline.step(visit.step.id)
    is_passed_on = (task.node == START and visit.depth > 0) or bool(recording.timeline.inside(task))
    for write in recording.writes(step):
        if write.task_id == task.id:
            is_history = isinstance(write.value, list) and len(write.value) > 1
            yield write.field, write.value, is_history or is_passed_on
    yield "question", [asked.value for asked in task.interrupts], False
    yield "error", task.error, False
    for attempt in recording.attempts(task.id):
        for call in (call for call in attempt.calls if call.kind != "chain"):  # a chain only hands values on
            given, got = _EXCHANGES.get(call.kind, ("input", "output"))
            yield f"{call.name}: {got}", call.output, call.kind == "tool"
            yield f"{call.name}: {given}", call.input, True
            yield f"{call.name}: error", call.error and call.error.message, False
        yield "printed", attempt.output, False
        yield "answer", attempt.answers, False


def _texts(value: Value, seen: set[Hashable], is_repeat: bool) -> Iterator[str]:
    """Of a message, only what it says: its ids and counts of tokens would match by chance."""
    stack = [value]
    while stack:
        item = as_message(stack.pop())
        if is_message(item):
            said, calls = text_of(item), tool_calls_of(item)
            key = role_of(item), said, item.get("tool_call_id"), *(call.id for call in calls)
            if not (is_repeat and key in seen):
                seen.add(key)
                stack += [*([call.name, call.arguments] for call in calls), *reasoning_of(item), said]
        elif isinstance(item, str) and not media_in(item):
            yield item
        elif isinstance(item, dict | list | tuple):
            stack += reversed(item.values() if isinstance(item, dict) else item)
        elif type(item) in (int, float) and abs(item) < 1e100:
            yield str(item)
