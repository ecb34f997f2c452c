"""Everything that is collected during one watched call."""

from collections.abc import Hashable, Sized
from itertools import count
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ...debug_log import log_caught
from ...model.paths import StatePath, format_path
from ...model.trace import Effect, Mutation
from ...model.values import MISSING
from ..effect_guard import EffectGuard
from ..static import inert
from .origins import (
    CallOrigin,
    Checks,
    CodeLocation,
    Origin,
    Outcome,
    OutsideValue,
    SizeOrigin,
    StateRead,
    UnknownOrigin,
    ValueSnapshot,
)
from .shadows import NOTHING, Shadow, TrackedObject, Variable

FREE_TURNS = 12  # a short loop is watched even after a long one has used up the budget
_CHEAP_TURNS = 128  # so many cost too little to be worth skipping
_EAGER_SNAPSHOTS = 24
_MAX_REPORTS = 20
_MAX_INDEXED = 10_000


class Closure(NamedTuple):
    """What a function that was made during the call took from its surroundings."""

    variables: dict[str, Variable]
    defaults: dict[str, Shadow]


class TraceSession:
    def __init__(self, state: Any, turns: int, guard: EffectGuard | None, heard: Sized = ()) -> None:
        self.guard = guard
        self.turns = turns  # the budget: how many more loop turns and calls may be watched
        self._skips_below = turns - _CHEAP_TURNS
        self.skippable: dict[Hashable, bool] = {}  # by loop or recursive function, how it was last judged
        self.root = TrackedObject()
        self.root.path, self.root.value, self.root.holds_state = (), state, True
        self.reads: dict[StatePath, StateRead] = {}
        self.reads_complete = True
        self.outcomes: list[Outcome] = []
        self.heard = heard  # the model and tool calls that the recorder has heard of so far
        self.calls: list[CallOrigin] = []  # those that are lazy, run a graph, or made a call that was heard
        self.mutations: dict[Mutation, None] = {}
        self.effects: dict[Effect, None] = {}
        self.saw_users_code = False  # as opposed to only LangChain's
        self.fault = ""  # the tracer's own failure
        self.shared: dict[Hashable, Variable] = {}
        self.exit_lines: dict[int, int] = {}  # where each function last returned, by the id of its definition
        self.skipped_calls: dict[Hashable, frozenset[tuple[Hashable, ...]]] = {}  # a cache of `places_changed`
        self.clock = count(1)
        self._closures: WeakKeyDictionary[FunctionType, Closure] | None = None
        self._put_off: list[ValueSnapshot] = []
        self._known: dict[int, TrackedObject] = {id(state): self.root}
        self._pieces = [self.root]  # the tracked objects that refer to state
        self._unindexed: list[TrackedObject] = []
        self._holders: dict[int, TrackedObject] = {}  # by the id of each item of the pieces, with its key there
        self._keys: dict[int, str | int] = {}

    def fail(self, error: Exception) -> None:
        if not self.fault:  # later faults usually follow from the first
            self.fault = f"{type(error).__name__}: {error}"[:200]
            log_caught("tracing a call")
        self.reads_complete = False
        if self.guard:
            self.guard.refuse(f"it could not be watched ({self.fault})")

    def may_skip(self, repeated: Hashable) -> bool:
        """Whether it is worth asking if the rest of a loop or recursion can go unwatched."""
        return self.guard is None and self.turns < self._skips_below and self.skippable.get(repeated, True)

    def release_state(self) -> None:
        """Tracked objects form cycles, which would keep the state alive until the garbage collector ran."""
        for tracked in self._pieces:
            tracked.value = MISSING
        for snapshot in self._put_off:
            snapshot.forget()

    def unknown(self, reason: str, *, everything: bool = False) -> UnknownOrigin:
        self.reads_complete = False
        return UnknownOrigin(reason, everything=everything)

    def test(self, site: CodeLocation, origin: Origin | None, result: bool, checks: Checks = ()) -> Outcome:
        outcome = Outcome(site, origin, result, checks, next(self.clock))
        self.outcomes.append(outcome)
        return outcome

    def read(self, holder: TrackedObject, key: str | int, value: Any) -> TrackedObject:
        """The piece of state at `key` in `holder`."""
        path = (*(holder.path or ()), key)
        atom = value is MISSING or inert.is_atom(value)
        # A scan of a long list would spend most of its time on previews that are never shown.
        put_off = not atom and len(path) > 1 and len(self._known) > _EAGER_SNAPSHOTS
        read = StateRead(path, ValueSnapshot(value, put_off=put_off), value is MISSING)
        self.reads.setdefault(path, read)
        tracked = TrackedObject(read, read if read.snapshot.size is None else SizeOrigin(read))
        tracked.path, tracked.key, tracked.read, tracked.value, tracked.holder = path, key, read, value, holder
        if not atom:
            self._pieces.append(tracked)
        if put_off:
            self._put_off.append(read.snapshot)
        if not atom and inert.size(value) != 0:
            self._known[id(value)] = tracked
            self._unindexed.append(tracked)
        return tracked

    def outside(
        self, label: str, value: Any, *, shared: bool = True, behind: Origin | None = None, keys: StatePath = ()
    ) -> Shadow:
        """The shadow of a value that does not come from state."""
        if self.guard and shared:
            self.guard.admit(value)
        if shared and value is self.root.value and not inert.is_atom(value):
            return Shadow(None, self.root)
        given = None
        if not inert.is_a(value, inert.CODE):
            given = OutsideValue(label, ValueSnapshot(value))
            given.behind, given.keys = behind, keys
        elif not inert.is_a(value, inert.NAMESPACES):
            return NOTHING
        tracked = TrackedObject(given, given)
        tracked.label, tracked.shared = label, shared
        tracked.given = given
        tracked.kind = None if given is None else type(value)
        if shared:
            tracked.mark = inert.mark_of(value)
        return Shadow(None, tracked)

    def arrived(self, pending: Shadow, value: Any) -> Origin | None:
        """Note that awaiting the result of a call gave `value`, and return what is behind it."""
        given = pending.tracked.given if pending.tracked else None
        if given is not None and type(call := given.behind) is CallOrigin:
            call.last, call.result_id = len(self.heard), id(value)
        return given and given.behind

    def recognise(self, value: Any) -> TrackedObject | None:
        """The piece of state that `value` is, after code that was not watched has handed it on."""
        if inert.is_atom(value):
            return None
        if (tracked := self._known.get(id(value))) is not None:
            return tracked
        while self._unindexed:
            self._index(self._unindexed.pop())
        holder, key = self._holders.get(id(value)), self._keys.get(id(value), 0)
        if holder is None or inert.peek(holder.value, key) is not value:
            return None
        return self.read(holder, key, value)

    def _index(self, holder: TrackedObject) -> None:
        whole = holder.value
        if type(whole) not in (list, tuple, dict) or len(whole) > _MAX_INDEXED:
            return
        if type(whole) is dict:
            keys = {id(item): key for key, item in whole.items() if type(key) in (str, int)}
        else:  # often a whole conversation, so with no loop in Python
            keys = dict(zip(map(id, whole), count(), strict=False))
        self._keys.update(keys)
        self._holders.update(dict.fromkeys(keys, holder))

    def before_change(self, target: Any, site: CodeLocation) -> None:
        if self.guard:
            self.guard.check_change(target, site.source)
        while self._put_off:
            self._put_off.pop().take()

    def changed(self, shadow: Shadow, target: Any, site: CodeLocation, key: Hashable = inert.UNSEEN) -> None:
        """Report a change in place, if it is certain that `target` is state or outlives the call."""
        tracked = shadow.tracked
        if tracked is None or (tracked.value is not target and tracked.mark != inert.mark_of(target)):
            tracked = self._known.get(id(target))
        if tracked is None:
            return
        if tracked.path is None:
            self.effect(site)
        elif len(self.mutations) < _MAX_REPORTS:
            path = (*tracked.path, key) if isinstance(key, str | int) else tracked.path
            change = Mutation(path=format_path(path), rebinds=not tracked.path, file=site.file, line=site.line)
            self.mutations[change] = None

    def effect(self, site: CodeLocation, *, is_stored: bool = False) -> None:
        if len(self.effects) < _MAX_REPORTS:
            self.effects[Effect(source=site.source, file=site.file, line=site.line, is_stored=is_stored)] = None

    def closure(self, function: FunctionType) -> Closure | None:
        return None if self._closures is None else self._closures.get(function)

    def made(self, function: FunctionType, closure: Closure) -> None:
        if self._closures is None:
            self._closures = WeakKeyDictionary()
        self._closures[function] = closure
