"""Library code that calls the user's functions back: `sorted(key=)`, `map`, `asyncio.to_thread` and Runnables."""

import copy
import functools
import inspect
from collections.abc import Callable
from itertools import count
from typing import Any

from ..provenance import lookups
from ..provenance.arguments import Arguments
from ..provenance.comparisons import judged
from ..provenance.origins import GrowingOrigin, join
from ..provenance.shadows import FROM_OUTSIDE, NOTHING, Seen, Shadow, TrackedObject, awaited
from ..provenance.trace_session import FREE_TURNS
from ..static import inert
from ..static.signatures import signature_of
from . import mutating_calls
from .observed_call import ObservedCall

_KEYED = {"sorted": 0, "min": 0, "max": 0, "sort": 0, "groupby": 0, "nlargest": 1, "nsmallest": 1}
_FUNCTION_FIRST = ("map", "filter", "filterfalse", "takewhile", "dropwhile", "starmap", "reduce")


def arrange(call: ObservedCall) -> Callable[[], Any] | None:
    """The call with a watched function in place of the user's, or None if it is not one of these."""
    identity, given = call.identity, call.arguments
    if is_runnable_call(call):
        return _runnable(call)
    if identity.package == "asyncio":
        return _asynchronous(call)
    if identity.package not in ("builtins", "itertools", "functools", "heapq") or given.spreads:
        return None
    if identity.name in _KEYED and given.get(len(given.positional), "key") and callable(given.named["key"][1]):
        return _keyed(call)
    if identity.name in _FUNCTION_FIRST and len(given.positional) > 1 and callable(given.positional[0][1]):
        return _lazy(call)
    return None


def _watched(
    call: ObservedCall, callee: Seen, sources: list[Seen], note: Callable[[Seen, Seen], None]
) -> Callable[..., Any]:
    """`callee`, for a library function that calls it once for each item of `sources`, in order."""
    session, function, turns = call.session, callee[1], count()
    columns = [lookups.elements(session, *source) for source in sources]
    anything = Shadow(join(*(shadow.whole() for shadow, _ in call.arguments.all())))
    spent = False

    def watched(*values: Any) -> Any:
        nonlocal spent
        if spent:
            return function(*values)
        turn = next(turns)
        session.turns -= 1
        try:
            if session.turns < 0 and turn > FREE_TURNS and not session.guard:
                spent = True
                rest = session.unknown(f"`{call.site.source}` had too many items to be watched to its end.")
                note((Shadow(rest), None), (Shadow(rest), None))
            in_step = len(values) == len(columns)
            given = [(columns[at](turn, value) if in_step else anything, value) for at, value in enumerate(values)]
        except Exception as error:
            session.fail(error)
            given = [(NOTHING, value) for value in values]
        result = call.call_back(callee, Arguments(given))
        note(given[0] if given else (NOTHING, None), result)
        return result[1]

    return watched


def _keyed(call: ObservedCall) -> Callable[[], Any]:
    given, written = call.arguments, call.written
    callee = given.named.pop("key")
    items = given.positional[_KEYED[call.identity.name] :]
    keys = GrowingOrigin(any(shadow.stateful for shadow, _ in (callee, *items)))
    given.named["key"] = Shadow(keys), None
    if call.identity.name == "sort":
        mutating_calls.arrange(call)
    watched = _watched(call, callee, items[:1] if len(items) == 1 else [], lambda _, key: keys.add(key[0].whole()))
    if call.identity.name != "sort":
        extents = [shadow.whole() for shadow, _ in given.all()]
        call.finish = lambda result: lookups.derived(call.session, join(*extents), result)
    return functools.partial(written.function, *written.args, **(written.kwargs | {"key": watched}))


def _lazy(call: ObservedCall) -> Callable[[], Any]:
    callee, *sources = call.arguments.positional
    name, session = call.identity.name, call.session
    stateful = any(shadow.stateful for shadow, _ in call.arguments.positional)
    content, extent = GrowingOrigin(stateful), GrowingOrigin(stateful)
    content.add(extent)
    extent.add(join(*(shadow.extent() for shadow, _ in sources)))
    tracked = TrackedObject(content, extent)
    tracked.last = Shadow(content)

    def note(item: Seen, result: Seen) -> None:
        truth = inert.truth(result[1])
        if name == "filter" and truth is not None:
            verdict = judged(call.site.source, result, truth)
            outcome = session.test(call.site, verdict.via, truth, verdict.checks)
            extent.add(outcome)
            if not truth:
                return
            result = item[0].also(outcome), None
        elif name != "map":
            extent.add(join(item[0].whole(), result[0].whole()))
            return
        content.add(result[0].whole())
        tracked.last = tracked.parts[len(tracked.parts)] = result[0]

    watched = _watched(call, callee, sources if name not in ("reduce", "starmap") else [], note)
    call.finish = lambda _: Shadow(content) if name == "reduce" else Shadow(None, tracked)
    if name == "reduce":
        content.add(join(*(shadow.whole() for shadow, _ in sources)))
    target = call.target
    return functools.partial(target.function, watched, *target.args[1:], **target.kwargs)


def _asynchronous(call: ObservedCall) -> Callable[[], Any] | None:
    given, target, guarded = call.arguments, call.target, call.session.guard is not None
    if call.identity.name == "sleep" and guarded:
        return functools.partial(_at_once, lambda: target.args[1] if len(target.args) > 1 else None)
    if call.identity.name != "to_thread" or not given.positional or given.spreads:
        return None
    result = GrowingOrigin(given.stateful)
    call.finish = lambda _: Shadow(result)

    def run() -> Any:
        shadow, value = call.call_back(given.positional[0], Arguments(given.positional[1:], given.named))
        result.add(shadow.whole())
        return value

    return functools.partial(_at_once if guarded else target.function, run)


async def _at_once(function: Callable[[], Any]) -> Any:
    return function()


def is_runnable_call(call: ObservedCall) -> bool:
    """Whether this invokes a Runnable that is made of nothing but the user's functions."""
    given = call.arguments
    return (
        call.identity.name in ("invoke", "ainvoke") and len(given.positional) > 1 and _is_plain(given.positional[0][1])
    )


def _is_plain(runnable: Any) -> bool:
    fields = inert.attributes(runnable)
    match type(runnable).__name__:
        case "RunnableLambda":
            functions = [fields[name] for name in ("func", "afunc") if name in fields]
            return bool(functions) and not any(
                inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function) for function in functions
            )
        case "RunnableSequence":
            return all(map(_is_plain, (fields["first"], *fields["middle"], fields["last"])))
        case "RunnableBranch":
            return all(map(_is_plain, (fields["default"], *(part for pair in fields["branches"] for part in pair))))
        case "RunnableBinding":
            return not fields["kwargs"] and _is_plain(fields["bound"])
    return False


def _runnable(call: ObservedCall) -> Callable[[], Any]:
    """Invoke a copy of the Runnable whose functions are watched, so that its callbacks fire as they would have."""
    relay = _RunnableRelay(call)
    target = call.target
    call.finish = lambda _: (
        Shadow(relay.result) if call.identity.name == "ainvoke" else relay.current.also(relay.passed)
    )
    if call.session.guard:
        run = functools.partial(relay.evaluate, target.args[0], target.args[1])
        return functools.partial(_at_once, run) if call.identity.name == "ainvoke" else run
    return functools.partial(target.function, relay.watched(target.args[0]), *target.args[1:], **target.kwargs)


class _RunnableRelay:
    """Carries the shadow of a Runnable's input from each of its functions to the next."""

    def __init__(self, call: ObservedCall) -> None:
        self.call = call
        self.current = call.arguments.positional[1][0]
        self.passed: Any = None  # the conditions of a RunnableBranch
        self.result = GrowingOrigin(self.current.stateful)

    def watched(self, runnable: Any, is_condition: bool = False) -> Any:
        twin, fields = copy.copy(runnable), inert.attributes(runnable)
        changed = vars(twin)
        for name in ("func", "afunc"):
            if name in fields:
                changed[name] = self._function(fields[name], is_condition, name == "afunc")
        for name in ("first", "last", "default", "bound"):
            if name in fields:
                changed[name] = self.watched(fields[name], is_condition and name != "first")
        if "middle" in fields:
            changed["middle"] = [self.watched(step) for step in fields["middle"]]
        if "branches" in fields:
            changed["branches"] = [(self.watched(test, True), self.watched(then)) for test, then in fields["branches"]]
        return twin

    def _function(self, function: Any, is_condition: bool, is_async: bool) -> Any:
        def call(value: Any, options: dict[str, Any]) -> Seen:
            named = {name: (FROM_OUTSIDE, item) for name, item in options.items()}
            return self.call.call_back((NOTHING, function), Arguments([(self.current, value)], named))

        @functools.wraps(function)
        def watched(value: Any, /, **options: Any) -> Any:
            return self._note(call(value, options), is_condition)

        @functools.wraps(function)
        async def watched_async(value: Any, /, **options: Any) -> Any:
            shadow, pending = call(value, options)
            result = await pending
            return self._note((awaited(shadow) or Shadow(shadow.whole()), result), is_condition)

        return watched_async if is_async else watched

    def _note(self, result: Seen, is_condition: bool) -> Any:
        shadow, value = result
        if is_condition:
            verdict = judged(self.call.site.source, result, bool(inert.truth(value)))
            outcome = self.call.session.test(self.call.site, verdict.via, bool(inert.truth(value)), verdict.checks)
            self.passed = join(self.passed, outcome)
        else:
            self.current = shadow
            self.result.replace(join(shadow.whole(), self.passed))
        return value

    def evaluate(self, runnable: Any, value: Any, is_condition: bool = False) -> Any:
        """What invoking would give, without the Runnable's callbacks, which are effects."""
        fields = inert.attributes(runnable)
        if "bound" in fields:
            return self.evaluate(fields["bound"], value, is_condition)
        if "branches" in fields:
            chosen = next((then for test, then in fields["branches"] if self.evaluate(test, value, True)), None)
            return self.evaluate(chosen or fields["default"], value, is_condition)
        if "first" in fields:
            for step in (fields["first"], *fields["middle"]):
                value = self.evaluate(step, value)
            return self.evaluate(fields["last"], value, is_condition)
        guard, target = self.call.session.guard, self.call.target
        assert guard is not None
        function = fields.get("func") or fields["afunc"]
        options = {}
        if "config" in signature_of(function).parameters:
            config = target.args[2] if len(target.args) > 2 else target.kwargs.get("config")
            options["config"] = config or guard.refuse(f"`{self.call.site.source}` needs the run's config")
        result = self._function(function, is_condition, "func" not in fields)(value, **options)
        return result if "func" in fields else guard.complete(result)
