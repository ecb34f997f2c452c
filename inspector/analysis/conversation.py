"""The messages at one visit, each with the task that wrote it, among those that were removed and those to come.

Reading every state of a long chat is slow. So history is read backwards from the visit, and only until the latest
messages are accounted for.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from ..model.messages import as_message, is_summary
from ..model.paths import StatePath, format_path
from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import Step
from ..model.timeline import Visit
from ..model.topology import START
from ..model.values import Value
from .state.message_lists import ListChange, list_change, message_key, message_paths, messages_at, substance
from .state.task_input import input_of, is_edit

LATEST = 30
"""How many messages are shown unless more are asked for."""

_STEPS_READ = 4  # for each message wanted; the writer of one that is further back stays unknown
_DEEP_SUMMARY = (
    "_summarization_event"  # a deep agent's field: the model gets its summary in place of the first messages
)


class Author(Record, frozen=True, kw_only=True):
    visit: int
    node: str
    step: int
    depth: int


class Removal(Record, frozen=True, kw_only=True):
    by: Author | None
    count: int  # of the messages that the step removed
    is_summarised: bool  # the step put a summary in their place
    also_wrote: tuple[str, ...] = ()
    stay_in_state: bool = False  # they are only kept from the model


class Utterance(Record, frozen=True, kw_only=True):
    message: Value
    path: str
    checkpoint: str  # the step whose state holds it at `path`
    written: Author | None = None
    edited: Author | None = None
    removal: Removal | None = None
    is_later: bool = False  # than the visit


class Conversation(Record, frozen=True, kw_only=True):
    """A list of messages in the root graph, or in one call of a subgraph, which leaves out those it was handed."""

    path: str
    paths: tuple[str, ...]  # every list of messages that it has
    parts: tuple["Utterance | Conversation", ...]
    earlier: int = 0  # messages left out
    goes_on: bool = False
    caller: Author | None = None
    holds_visit: bool = False
    is_passed_up: bool = False  # its caller's list got every message of it, and they are shown only here


class _Authored(NamedTuple):
    change: ListChange
    authors: dict[int, Author | None]
    removal: Removal | None
    handed: set[int]  # what a subgraph started with from its caller's own lists


class Conversations:
    """Those of one branch."""

    def __init__(self, recording: Recording, leaf: Step | None) -> None:
        self._recording, self._timeline = recording, recording.timeline
        self._visits = self._timeline.walk(leaf)
        self._of_step: dict[str, list[Visit]] = defaultdict(list)
        self._calls: dict[int | None, dict[str, list[Step]]] = defaultdict(dict)  # by caller, then by namespace
        for visit in self._visits:
            if not self._of_step[visit.step.id]:
                self._calls[visit.parent].setdefault(visit.step.namespace, []).append(visit.step)
            self._of_step[visit.step.id].append(visit)
        self._paths = lru_cache(256)(self._read_paths)
        self._authored = lru_cache(4096)(self._read_change)
        self._of_call = lru_cache(256)(self._read_call)

    def at(self, index: int, path: str = "", limit: int = LATEST) -> Conversation:
        """Of the list at `path`; by default of `messages`, or else of the first that there is."""
        trail = [index]
        while (parent := self._visits[trail[0]].parent) is not None:
            trail.insert(0, parent)
        return self._of_call(None, self._visits[trail[0]].step.namespace, tuple(trail), True, path, limit)

    def _read_call(
        self, caller: int | None, namespace: str, trail: tuple[int, ...], is_past: bool, wanted: str, limit: int
    ) -> Conversation:
        """`trail` leads through subgraphs to the visit. Without one, the call is either wholly past or yet to come."""
        steps = self._calls[caller][namespace]
        reached = len(steps) if is_past else 0
        if trail:
            here = self._visits[trail[0]].step
            reached = next(at for at, step in enumerate(steps) if step is here) + (len(trail) == 1)
        paths = self._paths(steps[-1].id) | self._paths(steps[max(reached - 1, 0)].id)
        name = next((one for one in (wanted, "messages", *paths) if one in paths), "")
        past = self._past(steps[:reached], paths[name], limit) if name and reached else []
        later = list(islice(self._later(steps[reached:], paths[name], limit), limit // 2 + 1)) if name else []
        shown = [*past[-limit:], *later[: limit // 2]]
        return Conversation(
            path=name,
            paths=tuple(paths),
            parts=tuple(self._nested(shown, trail, name, limit)),
            earlier=max(len(past) - limit, 0),
            goes_on=len(later) > limit // 2,
            caller=None if caller is None else _author(self._visits[caller]),
            holds_visit=bool(trail),
        )

    def _past(self, steps: Sequence[Step], path: StatePath, limit: int) -> list[Utterance]:
        """Undoes one step after another. `order` holds every message met, and `live` those of the state reached."""
        values = self._recording.state(steps[-1]).values
        messages = messages_at(values, path)
        found = [_utterance(message, path, at, steps[-1].id) for at, message in enumerate(messages)]
        order, live = list(range(len(found))), list(range(len(found)))
        handed: set[int] = set()
        for step in islice(_writing(steps[::-1], path), limit * _STEPS_READ):
            change, authors, removal, inherited = self._authored(step.id, path)
            if change.size != len(live):  # the list was changed in place since
                break
            for at in change.added:
                found[live[at]] = replace(found[live[at]], written=authors[at])
            for at in change.edited:
                found[live[at]] = replace(found[live[at]], edited=found[live[at]].edited or authors[at])
            handed.update(live[at] for at in inherited)
            before = [one for at, one in enumerate(live) if at not in change.added]
            for was_at, now_at, message in change.removed:
                before.insert(was_at, len(found))
                order.insert(order.index(live[now_at]) if now_at < len(live) else len(order), len(found))
                found.append(replace(_utterance(message, path, was_at, step.parent_id or ""), removal=removal))
            live = before
            if len(order) >= limit and not step.namespace and all(found[one].written for one in order[-limit:]):
                break
        if path == ("messages",) and (summary := self._deep_summary(steps, values)):
            cutoff = min(values[_DEEP_SUMMARY]["cutoff_index"], len(messages))
            removal = Removal(by=summary.written, count=cutoff, is_summarised=True, stay_in_state=True)
            found[:cutoff] = (replace(one, removal=removal) for one in found[:cutoff])
            order.insert(order.index(cutoff - 1) + 1 if cutoff else 0, len(found))
            found.append(summary)
        return [found[one] for one in order if one not in handed]

    def _deep_summary(self, steps: Sequence[Step], values: Value) -> Utterance | None:
        match values.get(_DEEP_SUMMARY):
            case {"cutoff_index": int(), "summary_message": message}:
                visits = (visit for step in reversed(steps) for visit in self._of_step[step.id])
                by = next((_author(visit) for visit in visits if _DEEP_SUMMARY in visit.task.wrote), None)
                path = f"{_DEEP_SUMMARY}.summary_message"
                return Utterance(message=message, path=path, checkpoint=steps[-1].id, written=by)
        return None

    def _later(self, steps: Sequence[Step], path: StatePath, limit: int) -> Iterator[Utterance]:
        for step in islice(_writing(steps, path), limit):
            change, authors, _, handed = self._authored(step.id, path)
            for at, message in change.added.items():
                if at not in handed:
                    yield replace(_utterance(message, path, at, step.id), written=authors[at], is_later=True)

    def _nested(
        self, shown: list[Utterance], trail: tuple[int, ...], path: str, limit: int
    ) -> Iterator[Utterance | Conversation]:
        """Puts the subgraphs that a task called before the messages that it wrote."""
        runs = [(writer, list(run)) for writer, run in groupby(shown, _living_writer)]
        if trail and all(writer != trail[0] for writer, _ in runs):  # it wrote no message, or has yet to
            runs.insert(sum(not run[0].is_later for _, run in runs), (trail[0], []))
        done: set[int | None] = set()
        for writer, run in runs:
            for namespace, steps in self._calls.get(writer, {}).items() if writer not in (None, *done) else ():
                within = trail[1:] if trail[1:] and self._visits[trail[1]].step.namespace == namespace else ()
                has_written = not run[0].is_later if run else len(trail) == 1
                is_past = has_written or (bool(trail) and self._of_step[steps[0].id][0].index < trail[-1])
                inner = self._of_call(writer, namespace, within, is_past, path, limit)
                inner, run = _merged(inner, self._handed_over(steps[-1], run, trail))
                if inner.parts:
                    yield inner
            done.add(writer)
            yield from run

    def _handed_over(self, last: Step, run: list[Utterance], trail: tuple[int, ...]) -> list[Utterance]:
        """A node that leaves its subgraph by `Command.PARENT` has its update stored as the caller's."""
        if last.source != "pending" or [task.status for task in last.tasks] != ["finished"]:
            return run
        by = _author(self._of_step[last.id][0])
        return [replace(one, written=by, is_later=one.is_later and trail[-1:] != (by.visit,)) for one in run]

    def _read_paths(self, step_id: str) -> dict[str, StatePath]:
        return {
            format_path(one): one for one in message_paths(self._recording.state(self._timeline.step(step_id)).values)
        }

    def _read_change(self, step_id: str, path: StatePath) -> _Authored:
        step, visits = self._timeline.step(step_id), self._of_step[step_id]
        before, now = self._recording.state_before(step), self._recording.state(step)
        after = messages_at(now.values, path)
        if before.unreadable or now.unreadable:
            return _Authored(ListChange(-1, {}, [], []), {}, None, set())
        change = list_change(messages_at(before.values, path), after)
        writers = [visit for visit in visits if path[0] in visit.task.wrote or is_edit(step)]
        sole = _author(writers[0]) if len(writers) == 1 else None
        is_plain = sole and not writers[0].task.interrupts  # a resume may bring messages of its own
        by_write = {} if is_plain else self._by_write(step, path)
        authors = {
            at: sole if is_plain else by_write.get(message_key(after[at]), by_write.get(substance(after[at])))
            for at in (*change.added, *change.edited)
        }
        removal = Removal(
            by=sole,
            count=len(change.removed),
            is_summarised=any(map(is_summary, change.added.values())),
            also_wrote=tuple(field for field in writers[0].task.wrote if field != path[0]) if sole else (),
        )
        handed = set()
        if visits[0].task.node == START and visits[0].parent is not None:
            caller = self._visits[visits[0].parent]
            theirs = [
                input_of(self._recording, caller.step, caller.task),
                self._recording.state_before(caller.step).values,
            ]
            known = {message_key(it) for one in theirs for at in message_paths(one) for it in messages_at(one, at)}
            handed = {at for at, it in change.added.items() if message_key(it) in known or substance(it) in known}
        return _Authored(change, authors, removal, handed)

    def _by_write(self, step: Step, path: StatePath) -> dict[Hashable, Author | None]:
        """Who wrote each message in a step of several tasks. None where more than one of them did."""
        tasks = {visit.task.id: _author(visit) for visit in self._of_step[step.id]}
        found: dict[Hashable, Author | None] = {}
        for write in (write for write in self._recording.writes(step) if write.field == path[0]):
            value, author = messages_at(write.value, path[1:]) or [write.value], tasks.get(write.task_id)
            for key in map(message_key, value):
                found[key] = author if found.get(key, author) == author else None
        return found


def _writing(steps: Sequence[Step], path: StatePath) -> Iterator[Step]:
    for step in steps:
        may_write = is_edit(step) or not step.tasks or any(path[0] in it.wrote or it.interrupts for it in step.tasks)
        if may_write and step.source != "pending":
            yield step


def _author(visit: Visit) -> Author:
    return Author(visit=visit.index, node=visit.task.node, step=visit.step.number, depth=visit.depth)


def _utterance(message: Value, path: StatePath, at: int, checkpoint: str) -> Utterance:
    return Utterance(message=as_message(message), path=format_path((*path, at)), checkpoint=checkpoint)


def _living_writer(one: Utterance) -> int | None:
    return one.written.visit if one.written and not one.removal else None


def _merged(inner: Conversation, outer: list[Utterance]) -> tuple[Conversation, list[Utterance]]:
    """A subgraph's messages are shown once if all of them were passed up. Else their copies name the true writer."""
    own = {message_key(one.message): one for one in _flat(inner)}
    if own and not inner.goes_on and own.keys() <= {message_key(one.message) for one in outer if not one.edited}:
        return replace(inner, is_passed_up=True), [one for one in outer if message_key(one.message) not in own]
    return inner, [replace(one, written=own.get(message_key(one.message), one).written) for one in outer]


def _flat(conversation: Conversation) -> Iterator[Utterance]:
    for part in conversation.parts:
        if isinstance(part, Utterance):
            yield part
        elif part.is_passed_up:
            yield from _flat(part)
