"""The chain of a value's origins, and where in it a piece of text first appears."""

import re
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from msgspec.structs import replace

from ...errors import InputError, NotFoundError
from ...model.derivations import Chain, Gap, How, Link
from ...model.paths import StatePath, absolute, format_path, parse_path, value_at
from ...model.previews import Preview
from ...model.recording import Recording
from ...model.values import MISSING, Value, is_message
from ..state.lineage import Lineage
from ..state.task_input import graph_of
from . import call_links
from .last_writes import StateView
from .leads import Lead, Question, Waypoint
from .waypoints import Waypoints

Mask = Callable[[Value, str], Value]
"""Hides the secrets in a value that is held at a path."""

_VALUE_BUDGET = 600
_AROUND = 50  # characters
_HOLDERS = 6  # of one list, the oldest items that hold a text


class Reach(NamedTuple):
    """How far a chain goes: its number of links, and how many items of one collection it follows."""

    links: int
    width: int
    rounds: int  # how often it goes back through one path. Each link costs the reading of a checkpoint


GLANCE = Reach(links=30, width=6, rounds=6)
PAGE = Reach(links=60, width=12, rounds=6)
WHOLE = Reach(links=500, width=100, rounds=500)


def question_at(address: str) -> Question:
    """The inverse of `Question.address`."""
    match address.split(":", 3):
        case [("after" | "before" | "router" | "node") as moment, step_id, task_id, path]:
            return Question(path, step_id, task_id, moment)
    raise InputError("This link does not name a value.", "Open the value's origin again from its step.")


def chain_of(
    recording: Recording, lineage: Lineage, question: Question, mask: Mask, reach: Reach = WHOLE, text: str = ""
) -> Chain:
    waypoints = Waypoints(recording, lineage, reach.width)
    view, path = asked(recording, waypoints, question)
    builder = _ChainBuilder(mask)
    builder.walk(waypoints.start(view, path), reach)
    then, now = parse_path(builder.links[0].path), absolute(view.values, path)
    moved_to = format_path(now) if then != now and len(then) == len(now) else ""
    if not text.strip():
        return Chain(links=tuple(builder.links), moved_to=moved_to)
    pattern = _pattern(text)

    def holds(_: StatePath, value: Value) -> bool:
        return bool(_excerpt(mask(value, ""), pattern))

    # Only what holds the text is followed now, so the search can go much further back than the chain.
    searching = Waypoints(recording, lineage, _HOLDERS, holds, oldest_first=True)
    search = _ChainBuilder(mask)
    search.walk(start := searching.start(view, path), WHOLE)
    if any(link.gap for link in search.links):  # as in a stock thread: the conversation itself is still known
        earlier = (at for at, message in call_links.messages_in(view.values) if at[0] == path[0] and holds((), message))
        for at in list(earlier)[-1:]:
            search.walk(searching.start(view, at), WHOLE, Lead("matched", start))
    holders = [at for at, value in enumerate(search.values) if _excerpt(value, pattern)]
    first = min(holders, key=lambda at: search.waypoints[at].time, default=None)
    if first is None:
        return Chain(links=tuple(builder.links), moved_to=moved_to)
    index, excerpt = builder.take_over(search, first), _excerpt(search.values[first], pattern)
    return Chain(links=tuple(builder.links), first=index, excerpt=excerpt, moved_to=moved_to)


def asked(recording: Recording, waypoints: Waypoints, question: Question) -> tuple[StateView, StatePath]:
    """Raises if the state has no such field, since that is more often a slip than a question."""
    view, path = waypoints.view_of(question), parse_path(question.path.strip())
    graph = graph_of(recording, view.step)
    declared = graph.fields if graph else ()
    fields = [*(view.values if isinstance(view.values, dict) else ()), *(one.name for one in declared)]
    if view.receiver is None and (not path or (path[0] not in fields and question.moment == "after")):
        known = ", ".join(map(str, dict.fromkeys(fields))) or "none"
        raise NotFoundError(f"The state has no field {question.path!r} at this step.", f"Its fields are {known}.")
    if question.moment == "after" and value_at(view.values, path) is MISSING and path[0] in view.values:
        raise NotFoundError(f"Nothing is at {question.path} at this step.", "`show --state` prints what is there.")
    return view, path


def masked_link(waypoint: Waypoint, mask: Mask) -> Link:
    return _with_value(waypoint, mask(waypoint.value, waypoint.link.path))


def _with_value(waypoint: Waypoint, value: Value) -> Link:
    if value is MISSING:
        return waypoint.link
    shown = Preview(value, _VALUE_BUDGET)
    return replace(waypoint.link, value=shown.value, cut=shown.cut or waypoint.link.cut)


class _ChainBuilder:
    def __init__(self, mask: Mask) -> None:
        self.links: list[Link] = []
        self.waypoints: list[Waypoint] = []
        self.values: list[Value] = []
        self._mask = mask
        self._indexes: dict[Hashable, int] = {}

    def walk(self, start: Waypoint, reach: Reach, feeding: Lead | None = None) -> None:
        """Breadth first, so that a limit cuts off what is furthest away."""
        if start.key in self._indexes:
            return
        into = self._indexes[feeding.waypoint.key] if feeding else None
        queue = deque([self._add(start, feeding.how if feeding else None, into)])
        while queue:
            at = queue.popleft()
            if len(self.links) >= reach.links or self._rounds(at) > reach.rounds:
                self._note(at, "more" if self.waypoints[at].causes is not tuple else None)
                continue
            for cause in self.waypoints[at].causes():
                if isinstance(cause, str):
                    self._note(at, cause)
                    continue
                is_new = cause.waypoint.key not in self._indexes
                index = self._add(cause.waypoint, cause.how, at)
                if is_new:
                    queue.append(index)

    def take_over(self, other: "_ChainBuilder", at: int) -> int:
        """Add a link of another chain from the same value, with the links that lead to it."""
        way = [at]
        while feeds := other.links[way[-1]].feeds:
            way.append(feeds[0])
        index = 0
        for step in reversed(way[:-1]):
            index = self._add(other.waypoints[step], other.links[step].how, index)
        return index

    def _add(self, waypoint: Waypoint, how: How | None, into: int | None) -> int:
        index = self._indexes.setdefault(waypoint.key, len(self.links))
        if index == len(self.links):
            self.waypoints.append(waypoint)
            self.values.append(self._mask(waypoint.value, waypoint.link.path))
            self.links.append(replace(_with_value(waypoint, self.values[-1]), how=how))
        if into is not None and index and into != index and into not in (link := self.links[index]).feeds:
            self.links[index] = replace(link, feeds=(*link.feeds, into))
        return index

    def _rounds(self, at: int) -> int:
        """How many links on the way to this one have its path."""
        path, count = self.links[at].path, 1
        while path and (feeds := self.links[at].feeds):
            at = feeds[0]
            count += self.links[at].path == path
        return count

    def _note(self, at: int, gap: Gap | None) -> None:
        self.links[at] = replace(self.links[at], gap=self.links[at].gap or gap)


def _pattern(text: str) -> re.Pattern[str]:
    """Any case and spacing, as a selection in a page gives it. 45 is not found in 4599."""
    words = text.split()
    before, after = r"(?<!\d)" * words[0][0].isdigit(), r"(?!\d)" * words[-1][-1].isdigit()
    return re.compile(before + r"\s+".join(map(re.escape, words)) + after, re.IGNORECASE)


def _excerpt(value: Value, pattern: re.Pattern[str]) -> str:
    """Empty if the value does not hold the text."""
    stack = [value]
    while stack:
        if isinstance(value := stack.pop(), dict):
            stack += _spoken_parts(value)
        elif isinstance(value, list | tuple):
            stack += value
        elif isinstance(value, str | int | float) and (found := pattern.search(text := str(value))):
            return " ".join(text[max(found.start() - _AROUND, 0) : found.end() + _AROUND].split())
    return ""


def _spoken_parts(mapping: dict[Value, Value]) -> list[Value]:
    """A made-up id may hold any digits, so a message counts only with what it says."""
    if not is_message(mapping):
        return [item for key, item in mapping.items() if key not in ("id", "tool_call_id")]
    said = call_links.said_in(mapping)
    return list(said.values()) if isinstance(said, dict) else [said]
