"""Finds the smallest change of state that takes each other edge, and confirms it by running the real router.

Changes are tried cheapest first, and one that makes the router behave in a new way is extended. For
`if score > 5 and approved`, raising `score` keeps the route but reveals the test of `approved`, which is changed next.
"""

import heapq
import itertools
import math
import operator
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from ....debug_log import log_caught
from ....errors import InputError, InspectorError
from ....model.decisions import Alternative, Check, Decision
from ....model.paths import StatePath, format_path
from ....model.previews import preview
from ....model.protocol.control import Edit
from ....model.topology import END, START
from ....model.values import Json
from ...failures import summary
from ...load.graph_shape import label
from ...record.decision_capture import WatchedRouter
from ..router_scene import NotEvaluatedError, RouterScene
from .agent_changes import AgentChange, agent_change
from .candidate_change import CandidateChange, Change, ChangeSites
from .number_scales import Scale, between, is_number, nearest
from .proposals import EXACT, GUESS, LIKELY, Proposals
from .vocabulary import vocabulary_of

MAX_TRIES = 600
MAX_PATHS = 6
_MAX_SECONDS = 5  # of processor time: a backstop for a router or a state that makes each try slow
_MANY_TESTS = 200
_SPARE_TRIES = 24  # for targets that the router's code never names, once the others have been reached


@dataclass
class Budget:
    """How many more times routers may be asked. A count, so that a busy machine finds what an idle one does."""

    tries: int = MAX_TRIES


class _OutOfTriesError(Exception):
    pass


class _RunawayError(Exception):
    """The number that is being raised sets how long a loop of the router's runs."""


def with_alternatives(
    decision: Decision, scene: RouterScene, router: WatchedRouter, today: Decision, budget: Budget | None = None
) -> Decision:
    """`today` is what the router decides in the unchanged scene."""
    search = _Search(scene, router, today, budget or Budget())
    try:
        reason = search.run()
    except InspectorError:
        raise
    except Exception as error:  # state can hold anything, and the explanation is worth showing without this
        log_caught("searching for alternatives")
        reason = f"The search failed: {summary(error)}"
    with suppress(NotEvaluatedError):
        if not search.found or scene.ask(router) == today:
            return replace(decision, alternatives=tuple(search.found), no_alternative=reason)
    return without_alternatives(decision, "The router does not decide the same way twice on the same state.")


def without_alternatives(decision: Decision, reason: str) -> Decision:
    return replace(decision, alternatives=(), no_alternative=reason)


class _Search:
    def __init__(self, scene: RouterScene, router: WatchedRouter, start: Decision, budget: Budget) -> None:
        self.found: list[Alternative] = []
        self._scene = scene
        self._router = router
        self._start = start
        self._budget = budget
        self._sites = ChangeSites(scene)
        self._vocabulary = vocabulary_of(router)
        ends = router.branch.spec.ends
        nodes = [*(name for name in scene.exits.graph.nodes if name != START), END]
        self._labels = [preview(key) for key in ends] if ends else nodes
        self._taken = frozenset(start.targets)
        routes = [(label(key), label(end)) for key, end in ends.items()] if ends else [(it, it) for it in nodes]
        self._possible = self._wanted({target for _, target in routes})
        self._expected = self._wanted({target for key, target in routes if key in self._vocabulary.words})
        self._covered: set[str] = set()
        self._queue: list[tuple[tuple[float, ...], int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._answers: dict[str, Decision | None] = {_key({}): start}
        self._queued: set[str] = {_key({})}
        self._behaviours = {_behaviour(start)}
        self._gaps: dict[Hashable, float] = {}
        self._obstacle = ""
        self._deadline = time.process_time() + _MAX_SECONDS

    def run(self) -> str:
        """Returns why the search could not be finished, if so."""
        if (change := agent_change(self._start, self._scene)) is None:
            self._build_on({}, self._start, 0)
        spare = _SPARE_TRIES
        try:
            if change is not None:
                self._confirm(change)
                return self._obstacle
            while self._queue and self._possible - self._covered and spare > 0:
                tried = len(self._answers)
                heapq.heappop(self._queue)[-1]()
                spare -= 0 if self._expected - self._covered else len(self._answers) - tried
        except _OutOfTriesError:
            return f"The search was given up after {len(self._answers) - 1} changes had been tried."
        return self._obstacle if self._expected - self._covered else ""

    def _confirm(self, change: AgentChange) -> None:
        answer = self._ask({path: CandidateChange(path=path, value=it, rank=EXACT) for path, it in change.items()})
        if answer and not answer.fault and frozenset(answer.targets) != self._taken:
            values = {format_path(path): value for path, value in change.items()}
            self.found.append(Alternative(targets=answer.targets, change=values))

    def _wanted(self, targets: set[str]) -> set[str]:
        return targets | self._taken if len(self._taken) > 1 else targets - self._taken

    def _is_spelled_out(self, decision: Decision) -> bool:
        """Whether the router returned a label that stands in its code, rather than one made from state."""
        labels = decision.returned if isinstance(decision.returned, list) else [decision.returned]
        labels = [it.get("send") if isinstance(it, dict) else it for it in labels]
        values = [cause.value for cause in decision.explanation.driven_by]
        return not decision.fault and all(it in self._vocabulary.words and it not in values for it in labels)

    def _news(self, targets: frozenset[str]) -> set[str]:
        """The targets gained and, for a router that chose several, those lost."""
        return set(targets ^ self._taken if len(self._taken) > 1 else targets - self._taken)

    def _build_on(self, change: Change, decision: Decision, delay: int) -> None:
        if not self._is_spelled_out(decision) and (not change or decision.fault != "raised"):
            self._expected = self._possible
        proposals = Proposals(self._sites, self._vocabulary, self._labels, change, decision)
        if proposals.too_large is not None:
            name = format_path(proposals.too_large)
            self._obstacle = self._obstacle or f"Other lengths of {name} were not tried: it is too large to write out."
        for move in proposals.moves:
            self._offer(change, decision, move, delay)
        for path, scale, own_rank in proposals.slides:
            weight, rank, _ = self._cost({**change, path: CandidateChange(path=path, value=None, rank=own_rank)})
            if weight <= MAX_PATHS:
                self._push((weight, rank + delay, math.inf), partial(self._slide, change, decision, path, scale))

    def _offer(self, base: Change, before: Decision, move: CandidateChange, delay: int = 0) -> None:
        change = self._sites.with_move(base, move)
        if change is not None and len(change) <= MAX_PATHS:
            weight, rank, distance = self._cost(change)
            self._push((weight, rank + delay, distance), partial(self._visit, change, before, len(change) > len(base)))

    def _push(self, cost: tuple[float, ...], work: Callable[[], None]) -> None:
        heapq.heappush(self._queue, (cost, next(self._order), work))

    def _cost(self, change: Change) -> tuple[int, int, float]:
        moves = change.values()
        distance = sum(_distance(self._sites.original(move.path), move.value) for move in moves)
        return sum(move.weight for move in moves), sum(move.rank for move in moves), distance

    def _visit(self, change: Change, before: Decision, has_grown: bool) -> None:
        if (key := _key(change)) in self._queued:
            return
        self._queued.add(key)
        if (decision := self._ask(change)) is None:
            return
        targets = frozenset(decision.targets)
        if targets and not decision.fault and self._news(targets) - self._covered:
            self._keep(change, decision)
        if (behaviour := _behaviour(decision)) not in self._behaviours:
            self._behaviours.add(behaviour)
            self._build_on(change, decision, 0)
        elif len(keys := _untested(decision)) > 1 and keys != _untested(before):
            if has_grown:  # the other parts of the key may have to change too
                self._build_on(change, decision, GUESS)
        elif _computed(decision) != _computed(before):  # no test has turned, but one may be nearer to it
            place, gap = (behaviour, frozenset(change)), _gap(decision)
            best = self._gaps.get(place, math.inf)
            if gap < best or (gap == best and has_grown):  # min(a, b) stays put until both have moved
                self._gaps[place] = gap
                self._build_on(change, decision, GUESS)

    def _slide(self, base: Change, before: Decision, path: StatePath, scale: Scale) -> None:
        def differs(value: Json) -> bool:
            change = self._sites.with_move(base, CandidateChange(path=path, value=value, rank=LIKELY))
            decision = None if change is None else self._ask(change)
            if decision and decision.explanation.tests_left_out > before.explanation.tests_left_out + _MANY_TESTS:
                raise _RunawayError
            return decision is None or _outcomes(decision) != outcomes

        outcomes = _outcomes(before)
        with suppress(_RunawayError):
            if distance := nearest(scale, differs):
                value = scale.at(distance)
                rank = LIKELY + (is_number(value) and value < 0)
                self._offer(base, before, CandidateChange(path=path, value=value, rank=rank))

    def _keep(self, change: Change, decision: Decision) -> None:
        def arrives(other: Change) -> bool:
            answer = self._ask(other)
            return answer is not None and not answer.fault and answer.targets == decision.targets

        try:
            for path in list(change):
                if arrives(fewer := {other: move for other, move in change.items() if other != path}):
                    change = fewer
            for move in list(change.values()):
                if move.rank != EXACT and is_number(move.value) and is_number(old := self._sites.original(move.path)):
                    change = _drawn_back(change, move, between(old, move.value), arrives)
        finally:  # what has been confirmed is kept, even if the tries ran out while making it smaller
            self._covered |= self._news(frozenset(decision.targets))
            values = {format_path(path): move.value for path, move in change.items()}
            self.found.append(Alternative(targets=decision.targets, change=values))

    def _ask(self, change: Change) -> Decision | None:
        """None for a change that the state's schema refuses, or that leads the router to an effect."""
        if (key := _key(change)) not in self._answers:
            if self._budget.tries <= 0 or len(self._answers) > MAX_TRIES or time.process_time() > self._deadline:
                raise _OutOfTriesError
            self._budget.tries -= 1
            self._answers[key] = None
            edits = [Edit(path=format_path(path), value=move.value) for path, move in change.items()]
            try:
                self._answers[key] = self._scene.ask(self._router, edits)
            except NotEvaluatedError as refusal:
                self._obstacle = self._obstacle or f"Some changes could not be tried. {refusal}"
            except InputError:
                pass
        return self._answers[key]


def _drawn_back(change: Change, move: CandidateChange, scale: Scale, arrives: Callable[[Change], bool]) -> Change:
    """With a guessed number as near to its old value as it can be."""

    def at(value: Json) -> Change:
        return {**change, move.path: replace(move, value=value)}

    if scale.length < 2 or not arrives(at(scale.at(scale.length - 1))):
        return change
    distance = nearest(scale, lambda value: arrives(at(value)))
    return at(scale.at(distance)) if distance else change


def _key(change: Change) -> str:
    return repr(sorted((repr(path), repr(move.value)) for path, move in change.items()))


def _distance(old: Json, new: Json) -> float:
    return abs(new - old) / (abs(new - old) + abs(old) + 1) if is_number(old) and is_number(new) else 1


def _checks(decision: Decision) -> Iterator[Check]:
    return (check for test in decision.explanation.tests for check in test.checks)


def _difference(check: Check) -> float:
    left, right = check.left.value, check.right and check.right.value
    if isinstance(left, list) and isinstance(right, list):
        return float(sum(map(operator.ne, left, right)))
    return left - right if is_number(left) and is_number(right) else 0


def _outcomes(decision: Decision) -> Hashable:
    """Which way each test went. For `==` the side counts too, or a slide would jump over the one value that fits."""
    checks = frozenset(
        (it.left.source, it.right and it.right.source, it.result, it.operator in ("==", "!=") and _difference(it) > 0)
        for it in _checks(decision)
    )
    tests = frozenset((test.line, test.source, test.result) for test in decision.explanation.tests)
    return frozenset(decision.targets), decision.fault, checks, tests


def _behaviour(decision: Decision) -> Hashable:
    tested = frozenset((it.left.path, it.result, _sought(it)) for it in _checks(decision))
    causes = frozenset((cause.path, cause.missing) for cause in decision.explanation.driven_by)
    return _outcomes(decision), tested, causes


def _sought(check: Check) -> str:
    """In `word in text`, tried for word after word, the one that it was this time."""
    return check.left.value if isinstance(check.left.value, str) and not check.left.paths else ""


def _untested(decision: Decision) -> list[Json]:
    """The values that chose the route with no comparison, as the parts of a table's key do."""
    sides = (side for check in _checks(decision) for side in (check.left, check.right) if side)
    tested = {path for side in sides for path in side.paths}
    return [cause.value for cause in decision.explanation.driven_by if cause.path not in tested]


def _computed(decision: Decision) -> list[Json]:
    sides = (side for check in _checks(decision) for side in (check.left, check.right) if side)
    values = (side.value for side in sides if side.paths and side.path is None)
    return [value for value in values if is_number(value) or isinstance(value, list)]


def _gap(decision: Decision) -> float:
    return sum(abs(_difference(check)) for check in _checks(decision) if check.left.path is None)
