"""One activation of a rewritten function. Its public methods are the hooks that the rewritten code calls.

A hook hands back the value that it was given and never lets a fault of its own reach the user's code.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat, takewhile
from types import CodeType, FunctionType
from typing import Any, TypeAlias, TypeVar

from ..provenance.activation import Activation
from ..provenance.origins import CodeLocation, GrowingOrigin, Origin
from ..provenance.shadows import Seen, Shadow, TrackedObject
from ..provenance.trace_session import TraceSession
from ..static import inert
from ..static.function_source import Definition
from ..static.known_code import HOOKS
from ..static.skipped_calls import places_changed
from ..static.static_writes import PassedArgument, StaticWrite

T = TypeVar("T")


class HookTarget(CodeLocation):
    """What the hooks of a frame ask of a site."""

    def observe(self, frame: "Frame", value: Any) -> Shadow | None:
        """The shadow of `value`, or None if no other site will use it."""
        raise NotImplementedError

    def blame(self, frame: "Frame", error: BaseException) -> Shadow:
        """What caused `error`, given that this was the last site to report."""
        raise NotImplementedError

    def stand_in(self, frame: "Frame", value: Any) -> Any:
        raise NotImplementedError

    def prepare(
        self, frame: "Frame", function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[], Any]:
        raise NotImplementedError

    def turn(self, frame: "Frame", item: Any) -> bool:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Program:
    """A function's rewritten code, and the places in it that report."""

    code: CodeType
    sites: Sequence[HookTarget]
    definition: Definition
    raises: bool  # it has a `raise` or an `assert`
    changes: Sequence[StaticWrite]  # that it may make to objects


Rewrite: TypeAlias = Callable[[FunctionType], Program | None]
"""Rewrites a callee. It is handed in from above, since the rewriter makes the sites that make the calls."""


class Frame(Activation):
    iterate = islice  # `iter`, with a result that can be looped over twice without the user's `__iter__` running again

    def __init__(
        self,
        session: TraceSession,
        rewrite: Rewrite,
        program: Program,
        function: FunctionType,
        callers: tuple[CodeType, ...],
    ) -> None:
        super().__init__(session, function)
        self.rewrite = rewrite
        self.program = program
        self.sites = program.sites
        self.callers = callers  # the watched functions that it was called from
        self.slots: dict[int, Seen] = {}  # values that have been computed and not yet used
        self.scratch: dict[int, Any] = {}  # what a site must remember between two of its hooks
        self.cold: set[int] = set()  # the loops that now run unwatched
        self.passed: Origin | None = None  # the tests so far that could have changed the result
        self.guards: Origin | None = None  # those that could only have made it raise
        self.is_caught = False  # a caller would turn an exception into another result
        self.result: Shadow | None = None
        self.stream: TrackedObject | None = None  # what a generator has yielded
        self.later: GrowingOrigin | None = None  # a generator's or coroutine's origin, filled in as it runs
        self.bind: Callable[[Frame, tuple[Any, ...]], None] | None = None
        self._kept: dict[int, Any] = {}

    def twin(self) -> FunctionType:
        """The rewritten function, with the globals, closure and defaults of the original, reporting to this frame."""
        original, code = self.function, self.program.code
        twin = FunctionType(code, original.__globals__, original.__name__, original.__defaults__, original.__closure__)
        twin.__qualname__ = original.__qualname__
        twin.__kwdefaults__ = {**(original.__kwdefaults__ or {}), HOOKS: self}
        return twin

    def enter(self, *parameters: Any) -> None:
        bind, self.bind = self.bind, None  # it holds the arguments, which must not outlive the call
        try:
            if bind is not None:
                bind(self, parameters)
        except Exception as error:
            self.session.fail(error)

    def see(self, index: int, value: T) -> T:
        try:
            if (shadow := self.sites[index].observe(self, value)) is not None:
                self.slots[index] = shadow, value
            if (guard := self.session.guard) is not None:
                guard.check_value(value, self.sites[index].source)
        except Exception as error:
            self.session.fail(error)
        return value

    def marker(self, index: int) -> Callable[[Any], Any]:
        """`see` as a decorator."""
        return partial(self.see, index)

    def swap(self, index: int, value: Any) -> Any:
        """`value`, or something that behaves the same in the operation that comes next and lets it be watched."""
        try:
            return self.sites[index].stand_in(self, value)
        except Exception as error:
            self.session.fail(error)
            return value

    def ready(self, index: int, function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
        """The call, to be made from the user's own frame so that tracebacks and `super()` are unchanged."""
        try:
            return self.sites[index].prepare(self, function, args, kwargs)
        except Exception as error:
            self.session.fail(error)
            return partial(operator.call, function, *args, **kwargs)

    def gather(self, index: int, function: Any) -> Callable[..., Any]:
        """`ready` under the callee's name, which Python quotes when it cannot spread a `*` or `**` argument."""
        ready = partial(self.ready, index, function)
        if inert.is_a(function, inert.CODE):
            vars(ready).update({name: getattr(function, name, None) for name in ("__qualname__", "__module__")})
        return ready

    def turn(self, index: int, item: Any = None) -> bool:
        """Whether to watch the turn of a loop that is about to begin."""
        try:
            return self.sites[index].turn(self, item)
        except Exception as error:
            self.session.fail(error)
            self.cold.add(index)
            return False

    def while_warm(self, index: int, items: Iterator[T]) -> Iterator[T]:
        """The items until the loop goes cold. Made of built-ins, so that the user's iterator sees no frame of ours."""

        def is_warm(items: Iterator[T]) -> bool:
            if index in self.cold:
                self._kept[index] = items
            return index not in self.cold

        return map(next, takewhile(is_warm, repeat(items)))

    def rest(self, index: int) -> Iterable[Any]:
        """The items that were left when the loop went cold."""
        return self._kept.pop(index, ())  # type: ignore[no-any-return]

    def keep(self, index: int, value: T) -> T:
        """Hold the middle operand of a chained comparison, which is evaluated once and used twice."""
        self._kept[index] = value
        return value

    def kept(self, index: int) -> Any:
        return self._kept.pop(index)

    def doubt(self, writes: Iterable[StaticWrite], origin: Origin) -> None:
        """Control dependence: whatever a branch would write depends on its test, even if the branch is not taken."""
        for write in writes:
            variable = self.variable(write.name)
            if (shadow := variable.shadow) is None:
                continue
            if write.helper is not None:
                if shadow.tracked is not None and shadow.tracked.path is None:
                    self._doubt_passed(shadow.tracked, write.keys or (), write.helper, origin)
            elif write.keys is not None and shadow.tracked is not None:
                shadow.tracked.doubt(write.keys, origin)
            elif write.spelling is None or write.spelling != shadow.spelling:
                variable.shadow = shadow.also(origin)
                variable.shadow.spelling = shadow.spelling

    def _doubt_passed(
        self, tracked: TrackedObject, keys: tuple[Hashable, ...], call: PassedArgument, origin: Origin
    ) -> None:
        handed = tracked.at(keys)
        owner = handed if call.place is None else self._object_named(call.callee[:-1])
        kind, cache = owner.kind if owner else None, self.session.skipped_calls
        if (key := (id(self.function), id(self.function.__code__), call, kind)) not in cache:
            cache[key] = frozenset(places_changed(self._changes_of, self.function, call, kind))
        for inner in cache[key]:
            if handed is not None and handed.path is None:
                handed.doubt(inner, origin)  # so that it is seen through the part's other names too
            else:
                tracked.doubt((*keys, *inner), origin)

    def _changes_of(self, callee: FunctionType) -> Sequence[StaticWrite]:
        program = self.rewrite(callee)
        return program.changes if program else ()

    def _object_named(self, names: Sequence[str]) -> TrackedObject | None:
        variable = self.variables.get(names[0]) if names else None
        tracked = variable.shadow.tracked if variable and variable.shadow else None
        return tracked.at(names[1:]) if tracked else None

    def failure(self, error: BaseException) -> Shadow:
        """What led to `error`. The operands of the operation that raised it are the ones still waiting to be used."""
        if not self.slots:
            return Shadow()
        site = self.sites[next(reversed(self.slots))]
        found = site.blame(self, error)
        self.slots.clear()
        return found
