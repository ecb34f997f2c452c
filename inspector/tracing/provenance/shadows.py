"""A shadow is the provenance of a live value, kept beside it. The values themselves are never wrapped.

    box = alias = {}
    alias["route"], alias["note"] = state["a"], state["b"]
    return box["route"]
    # {"a": "x", "b": "y"} -> driven by a

`box` and `alias` each have a `Shadow`. The two share one `TrackedObject`, which has a shadow for each key.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Final, Protocol, TypeAlias

from ...model.paths import StatePath
from ...model.values import MISSING
from ..static import inert
from .origins import Checks, CodeLocation, Origin, OutsideValue, StateRead, join

Elements: TypeAlias = Callable[[int, Any], "Shadow"]
"""Gives the shadow of an iterable's item from its position and its value."""

_MAX_NESTING = 8


class CoroutineFrame(Protocol):
    """What an `await` needs from the frame of a watched coroutine."""

    result: "Shadow | None"
    passed: Origin | None
    guards: Origin | None

    def failure(self, error: BaseException) -> "Shadow": ...


class TrackedObject:
    """What is known about one Python object: its place in the state, and where its contents came from."""

    path: StatePath | None = None  # where the state holds it
    key: Hashable = None  # the end of `path`
    read: StateRead | None = None
    label: str | None = None  # what an object from outside the state is called
    given: OutsideValue | None = None  # such an object as it was first met
    shared: bool = False  # it was there before the call and outlives it
    value: Any = MISSING  # kept only for state, which is alive anyway
    mark: Hashable = None  # identifies a shared object without keeping it alive
    kind: type | None = None  # its class, if it is from outside or was instantiated in the call

    shift: Origin | None = None  # what may have moved or replaced any of its parts
    doubts: dict[tuple[Hashable, ...], Origin] | None = None  # by place, the tests that guarded a write to it
    base: "Shadow | None" = None  # what it is a copy or view of
    positions: range | None = None  # of its items in `base`
    base_size: int | None = None
    is_rearranged: bool = False  # its items no longer stand where they did in what it came from
    holder: "TrackedObject | None" = None
    holds_state: bool = False  # the whole state is in it
    entries_of: "Shadow | None" = None  # the mapping whose items() it is
    is_keys: bool = False  # it is the keys of `base`

    # These three only tell the origins of one item of an update from those of the next.
    keeps: tuple[StatePath, ...] = ()  # the lists and dicts of the state whose items it was made with
    added: "dict[Hashable, Shadow] | None" = None  # by position, the items joined to those; or by computed key
    sites: dict[Hashable, CodeLocation] | None = None  # where each part was made

    elements: Elements | None = None  # of an iterator
    length: int | None = None  # of an iterator, where that is known
    taken: int = 0  # how many items next() has taken
    last: "Shadow | None" = None  # the newest item of a generator
    receiver: "Shadow | None" = None  # of a bound method
    frame: "CoroutineFrame | None" = None
    gathers: bool = False  # its parts are coroutines that are awaited together

    def __init__(self, origin: Origin | None = None, extent: Origin | None = None) -> None:
        self.origin = origin  # where its contents came from
        self.extent = extent  # what decided how many items it has
        self.parts: dict[Hashable, Shadow] = {}

    def put(self, key: Hashable, part: "Shadow") -> None:
        if key is not inert.UNSEEN:
            self.parts[key] = part
        if self.doubts:
            self.doubts.pop((key,), None)
        if self.added:
            self.added.pop(key, None)
        if (inner := part.tracked) is not None:
            self.holds_state = self.holds_state or inner.holds_state
            if inner.path is None:
                inner.holder = self
        self.absorb(part.whole())

    def made_at(self, key: Hashable, site: CodeLocation) -> None:
        self.sites = self.sites or {}
        self.sites[key] = site

    def kept_paths(self) -> tuple[StatePath, ...]:
        return self.keeps if self.path is None else (self.path, *self.keeps)

    def at(self, keys: Iterable[Hashable]) -> "TrackedObject | None":
        """The object at `keys` inside it, if that has been seen."""
        tracked: TrackedObject | None = self
        for key in keys:
            tracked = tracked.parts[key].tracked if tracked and key in tracked.parts else None
        return tracked

    def absorb(self, origin: Origin | None) -> None:
        """Note that its content, and so that of whatever holds it, also depends on `origin`."""
        tracked: TrackedObject | None = self
        for _ in range(_MAX_NESTING):
            if tracked is None or origin is None or tracked.path == ():
                return
            tracked.origin = join(tracked.origin, origin)
            tracked = tracked.holder

    def resize(self, origin: Origin | None) -> None:
        self.extent = join(self.extent, origin)
        self.absorb(origin)

    def doubt(self, keys: tuple[Hashable, ...], origin: Origin) -> None:
        """Note that `origin` decided whether the place at `keys` was changed."""
        if keys:
            self.doubts = self.doubts or {}
            self.doubts[keys] = join(self.doubts.get(keys), origin) or origin
        else:
            self.shift = join(self.shift, origin)
        self.added = None
        if len(keys) < 2 and self.path is None:
            self.extent = join(self.extent, origin)
        elif not keys:
            self.resize(origin)
        self.absorb(origin)


class Shadow:
    """The provenance of the value of one expression."""

    __slots__ = ("checks", "spare", "spelling", "tracked", "via")

    def __init__(
        self,
        via: Origin | None = None,
        tracked: TrackedObject | None = None,
        checks: Checks = (),
        spare: Origin | None = None,
    ) -> None:
        self.via = via  # what computed the value, or chose the object
        self.tracked = tracked
        self.checks = checks
        self.spare = spare  # operands that chose the value without settling its truth, as `a` in `a or b`
        self.spelling: str | None = None  # the text of the constant that a variable was given, if it was

    def also(self, origin: Origin | None) -> "Shadow":
        return self if origin is None else Shadow(join(self.via, origin), self.tracked, self.checks, self.spare)

    def choice(self) -> Origin | None:
        """What led to this object rather than another."""
        return self.via if self.spare is None else join(self.via, self.spare)

    def whole(self) -> Origin | None:
        """All that the value depends on. A piece of state is marked as used."""
        if (tracked := self.tracked) is None:
            return self.choice()
        if tracked.read is not None:
            tracked.read.used = True
        if self.via is None and self.spare is None:
            return tracked.origin
        return join(self.via, self.spare, tracked.origin)

    def content(self) -> Origin | None:
        """As `whole`, without marking anything as used."""
        return join(self.via, self.spare, self.tracked.origin if self.tracked else None)

    def truth(self) -> Origin | None:
        return self.via if self.tracked is None else join(self.via, self.tracked.extent)

    def extent(self) -> Origin | None:
        if self.tracked is not None and self.tracked.read is not None:
            self.tracked.read.used = True
        return join(self.truth(), self.spare)

    @property
    def holds_state(self) -> bool:
        return self.tracked is not None and self.tracked.holds_state

    @property
    def is_outside(self) -> bool:
        return self.tracked is not None and self.tracked.label is not None

    @property
    def stateful(self) -> bool:
        origins = self.via, self.spare, self.tracked.origin if self.tracked else None
        return self.holds_state or any(origin is not None and origin.stateful for origin in origins)


Seen: TypeAlias = tuple[Shadow, Any]
"""A value with its shadow, between being computed and being used."""

NOTHING: Final = Shadow()
FROM_OUTSIDE: Final = Shadow()
"""An argument that is not state. It gets a name when it is bound to a parameter."""


class Variable:
    """The shadow that a name is bound to. A function shares it with those nested in it, like a closure cell."""

    __slots__ = ("mark", "shadow", "shared", "site")

    def __init__(self, shadow: Shadow | None = None, *, shared: bool = False) -> None:
        self.shadow = shadow
        self.shared = shared  # a global, or a variable of a closure made before the call
        self.mark: Hashable = None  # identifies the value that `shadow` is of, in case other code rebinds it
        self.site: CodeLocation | None = None  # where it was last assigned


def copy_of(shadow: Shadow, positions: range | None = None, size: int | None = None) -> Shadow:
    """The shadow of a new object with the same parts as another."""
    source = shadow.tracked
    if source is None:
        return Shadow(shadow.via, TrackedObject(), (), shadow.spare)
    tracked = TrackedObject(source.origin, source.extent)
    tracked.base, tracked.positions, tracked.holds_state = Shadow(None, source), positions, source.holds_state
    tracked.is_keys, tracked.base_size, tracked.keeps = source.is_keys, size, source.kept_paths()
    tracked.is_rearranged = positions is not None
    if source.read is not None:
        source.read.used = True
    return Shadow(shadow.via, tracked, (), shadow.spare)


def awaited(shadow: Shadow) -> Shadow | None:
    """The shadow of what a watched coroutine returned."""
    tracked = shadow.tracked
    if tracked is not None and tracked.gathers:
        return record_of({key: awaited(part) or Shadow(part.whole()) for key, part in tracked.parts.items()})
    result = tracked.frame.result if tracked is not None and tracked.frame is not None else None
    return result.also(shadow.via) if result else None


def record_of(parts: dict[Any, Shadow]) -> Shadow:
    tracked = TrackedObject()
    for key, part in parts.items():
        tracked.put(key, part)
    return Shadow(None, tracked)
