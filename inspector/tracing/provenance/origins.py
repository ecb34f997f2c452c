"""Where values come from: a graph whose leaves are state reads and outside values, joined by operations and tests.

    if state["net"] * state["rate"] > 500: return "review"
    # {"net": 100, "rate": 10, "note": ""} -> driven by net, rate

The product is an `Origin` whose parts are two `StateRead`s. The test is an `Outcome` of that, and "review" has the
outcome as its origin.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from ...model.decisions import Caught
from ...model.paths import StatePath, format_path
from ...model.previews import Preview
from ...model.values import MISSING
from ...syntax_facts import Span
from ..static import inert
from ..static.function_source import Definition


class CodeLocation:
    """An expression or statement in a watched function."""

    source: str
    file: str
    line: int
    span: Span
    definition: Definition
    callee_source = "self"  # in a call, the text of the callee or of the object whose method it is
    controls: tuple[int, ...] = ()  # the indexes of the tests that decide whether it is reached


class Origin:
    """A value that depends on all of `parts`."""

    __slots__ = ("parts", "stateful")

    def __init__(self, parts: Sequence["Origin"] = (), stateful: bool = False) -> None:
        self.parts = parts
        self.stateful = stateful  # whether any state is behind it


def join(*origins: Origin | None) -> Origin | None:
    parts: list[Origin] = []
    stateful = False
    for origin in origins:
        if origin is not None and (not parts or origin is not parts[-1]):
            parts.append(origin)
            stateful = stateful or origin.stateful
    if len(parts) > 1:
        return Origin(parts, stateful)
    return parts[0] if parts else None


class GrowingOrigin(Origin):
    """The origin of a generator or coroutine, which is handed on before its code has run."""

    __slots__ = ("_found",)

    def __init__(self, stateful: bool) -> None:
        self._found: list[Origin] = []
        super().__init__(self._found, stateful)

    def add(self, origin: Origin | None) -> None:
        if origin is not None:
            self._found.append(origin)
            self.stateful = self.stateful or origin.stateful

    def replace(self, origin: Origin | None) -> None:
        self._found.clear()
        self.add(origin)


_NO_VALUE = Preview(None)


class ValueSnapshot:
    """A bounded preview of a value as it was. With `put_off` it is taken when needed, or before any watched write."""

    __slots__ = ("_live", "_shown", "is_number", "size")

    def __init__(self, value: Any, *, put_off: bool = False) -> None:
        self.size = inert.size(value)
        self.is_number = type(value) in (int, float, bool)
        self._live = value
        self._shown = _NO_VALUE
        if not put_off and (type(value) not in inert.SCALARS or (type(value) in (str, bytes) and len(value) > 600)):
            self.take()

    def forget(self) -> None:
        self._live = MISSING

    def take(self) -> Preview:
        if self._live is not MISSING:
            self._shown, self._live = Preview(self._live), MISSING
        return self._shown


class StateRead(Origin):
    """What the state held at one path."""

    __slots__ = ("missing", "path", "snapshot", "used")

    def __init__(self, path: StatePath, snapshot: ValueSnapshot, missing: bool) -> None:
        self.parts = ()
        self.stateful = True
        self.path = path
        self.snapshot = snapshot
        self.missing = missing
        self.used = False  # as a whole, and not only on the way to something inside it

    def source(self) -> str:
        return format_path(self.path)


class SizeOrigin(Origin):
    """How many items the state had in a list or dict."""

    __slots__ = ("read",)

    def __init__(self, read: StateRead) -> None:
        self.parts, self.stateful, self.read = (read,), True, read


class KeyOrigin(Origin):
    """A key met in a loop over the whole state. In `if key == "done"`, only the field that matched counts."""

    __slots__ = ()


class DefaultOrigin(Origin):
    """A default that stood in for an absent piece of state."""

    __slots__ = ("path", "snapshot")

    def __init__(self, absent: StateRead, snapshot: ValueSnapshot, origin: Origin | None) -> None:
        super().__init__((absent, origin) if origin else (absent,), True)
        self.path = absent.path
        self.snapshot = snapshot


class PayloadOrigin(Origin):
    """What a Send carries, as opposed to whether and where it is sent."""

    __slots__ = ()


class EarlierTurns(Origin):
    """The tests that did not break out of a loop. A value depends on them, but a route is told by the turn that did."""

    __slots__ = ()


class SkippedTurns(Origin):
    """The turns of a loop or recursion that ran unwatched because they could reach no state but its parts."""

    __slots__ = ()


class OutsideValue(Origin):
    """A value from outside the state. A route's explanation ends here, and a value's origins go on `behind` it."""

    __slots__ = ("behind", "is_answer", "keys", "snapshot", "source")

    def __init__(self, source: str, snapshot: ValueSnapshot) -> None:
        self.parts = ()
        self.stateful = False
        self.source = source
        self.snapshot = snapshot
        self.behind: Origin | None = None  # the call that returned it, or what a helper made it from
        self.keys: StatePath = ()  # its place in that call's result
        self.is_answer = False  # to an interrupt


class CallOrigin(Origin):
    """A call to code that was not watched. Its parts are what it was handed.

    `first` and `last` count the model and tool calls that the recorder had heard of when it began and when its result
    arrived, which tells whose they were. A coroutine or generator is lazy: it does its work after the call.
    """

    __slots__ = ("first", "graph_input", "is_lazy", "last", "result_id", "site")

    def __init__(self, site: CodeLocation, handed: Origin | None, first: int) -> None:
        super().__init__((handed,) if handed else (), handed is not None and handed.stateful)
        self.site = site
        self.first = first
        self.last: int | None = None
        self.is_lazy = False
        self.result_id = 0
        self.graph_input: Any = None  # for a subgraph, its input with the shadow of that


class UnknownOrigin(Origin):
    """The work of code that was not watched. An explanation that reaches one is not exact."""

    __slots__ = ("everything", "is_handed_state", "reason")

    def __init__(self, reason: str, *, everything: bool = False) -> None:
        super().__init__((), True)
        self.reason = reason
        self.everything = everything  # every field is known to have been read
        self.is_handed_state = False  # as in `library(state)`: which fields it used is unknown, but nothing else is


class OperandOrigin(NamedTuple):
    """One operand of a comparison."""

    source: str
    snapshot: ValueSnapshot
    origin: Origin | None = None
    read: StateRead | None = None  # if the operand is exactly that piece of state
    constant: bool = False


class ComparisonOrigin(Origin):
    """One comparison, or the truth of one value."""

    __slots__ = ("filled", "left", "operator", "result", "right")

    def __init__(
        self, left: OperandOrigin, operator: str, right: OperandOrigin | None, result: bool, *, filled: bool = False
    ) -> None:
        self.parts = [side.origin for side in (left, right) if side and side.origin]
        self.stateful = any(part.stateful for part in self.parts)
        self.left = left
        self.operator = operator
        self.right = right
        self.result = result
        self.filled = filled  # it found a collection non-empty, so the items that a filter dropped do not count


Checks: TypeAlias = tuple[tuple[ComparisonOrigin, bool], ...]
"""The comparisons behind a truth value, each with whether it settled it."""


class Outcome(Origin):
    """One evaluation of a test."""

    __slots__ = ("caught", "checks", "held", "result", "site", "time")

    def __init__(self, site: CodeLocation, origin: Origin | None, result: bool, checks: Checks, time: int) -> None:
        self.parts = (origin,) if origin else ()
        self.stateful = origin is not None and origin.stateful
        self.site = site
        self.result = result
        self.held: bool | None = result  # None: it always counts, and does not turn earlier tests into guards
        self.checks = checks
        self.time = time
        self.caught: Caught | None = None
