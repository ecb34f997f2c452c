"""Runs the functions of a node or router under the tracer, and joins what it saw of each."""

from collections.abc import Sized
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableBranch
from msgspec.structs import replace

from ...model.decisions import Check, Explanation, Operand, Test
from ...model.values import MISSING
from ...tracing import Watch
from ..compat.runnable_parts import AnyRunnable, Function, functions_of, parts_of, wrapped

_SCALARS = (str, int, float, bool, type(None))


@dataclass(slots=True)
class WatchedCall:
    """One function, called once."""

    watch: Watch
    argument: Any
    result: Any = MISSING


@dataclass(slots=True)
class Observer:
    """Collects the calls of one node or one router. A composed Runnable makes several."""

    state: Any
    guarded: bool = False
    heard: Sized = ()  # the model and tool calls of the attempt so far
    calls: list[WatchedCall] = field(default_factory=list)
    tools: list[tuple[str, WatchedCall]] = field(default_factory=list)  # those that may return a Command, by name

    def begin(self, argument: Any) -> WatchedCall:
        call = WatchedCall(Watch(guarded=self.guarded, heard=self.heard), argument)
        self.calls.append(call)
        return call

    def on_state(self) -> list[WatchedCall]:
        """The calls that were handed the state itself, so that their paths are state paths."""
        return [call for call in self.calls if call.argument is self.state]

    def only_call(self, runnable: AnyRunnable) -> WatchedCall | None:
        """The call that took the state and gave the Runnable's result, if one did both."""
        return self.calls[0] if len(self.calls) == len(parts_of(runnable)) == 1 else None

    def explain(self, runnable: AnyRunnable) -> Explanation:
        direct = self.on_state()
        if not direct:
            kind = type(parts_of(runnable)[0]).__name__
            return Explanation(precision="reads", note=f"The state went to a {kind}, which cannot be watched.")
        if isinstance(runnable, RunnableBranch):
            return _of_branch(direct)
        explanation = direct[-1].watch.explain()
        last = self.calls[-1]
        if last is direct[-1] and (last.result is MISSING or functions_of(parts_of(runnable)[-1]) != (None, None)):
            return explanation
        for later in self.calls[self.calls.index(direct[-1]) + 1 :]:
            explanation = _followed_by(explanation, _without_paths(later.watch.explain()))
        if isinstance(direct[-1].result, _SCALARS) and is_watchable(runnable):
            return explanation
        return replace(explanation, precision="reads", note="Later steps of the sequence chose from what was read.")


OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)


def watched(runnable: AnyRunnable) -> AnyRunnable:
    """A copy whose functions report to the current observer."""
    return wrapped(runnable, _call, _acall)


def is_watchable(runnable: AnyRunnable) -> bool:
    return all(watched(part) is not part for part in parts_of(runnable))


def _call(function: Function, state: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (observer := OBSERVER.get()) is None:
        return function(state, *args, **kwargs)
    call = observer.begin(state)
    call.result = call.watch.call(function, state, *args, **kwargs)
    return call.result


async def _acall(function: Function, state: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (observer := OBSERVER.get()) is None:
        return await function(state, *args, **kwargs)
    call = observer.begin(state)
    call.result = await call.watch.acall(function, state, *args, **kwargs)
    return call.result


def _of_branch(calls: list[WatchedCall]) -> Explanation:
    """A RunnableBranch is an if/elif chain: the condition that held decides, or else all that failed."""
    *conditions, chosen = calls
    held = bool(conditions) and conditions[-1].result is True
    joined = Explanation()
    for call in calls:
        part = call.watch.explain()
        if held and call is not chosen and call is not conditions[-1]:
            passed = tuple(replace(test, deciding=False, passed_over=test.deciding) for test in part.tests)
            paths = (*part.also_read, *(cause.path for cause in part.driven_by))
            part = replace(part, driven_by=(), outside=(), also_read=paths, tests=passed)
        joined = _followed_by(joined, part)
    return joined


def _followed_by(first: Explanation, then: Explanation) -> Explanation:
    shift = len(first.sources)
    causes = {cause.path: cause for cause in (*first.driven_by, *then.driven_by)}
    return Explanation(
        driven_by=tuple(causes.values()),
        also_read=tuple(path for path in dict.fromkeys((*first.also_read, *then.also_read)) if path not in causes),
        outside=(*first.outside, *then.outside),
        tests=(*first.tests, *(replace(test, function=test.function + shift) for test in then.tests)),
        tests_left_out=first.tests_left_out + then.tests_left_out,
        precision="exact" if first.precision == then.precision == "exact" else "reads",
        note=first.note or then.note,
        sources=(*first.sources, *then.sources),
        exit_line=first.exit_line if first.sources else then.exit_line,
    )


def _without_paths(explanation: Explanation) -> Explanation:
    """A later step of a sequence was not handed the state, so its paths lead somewhere else."""

    def operand(side: Operand) -> Operand:
        return replace(side, path=None, paths=(), unset=())

    def check(part: Check) -> Check:
        return replace(part, left=operand(part.left), right=part.right and operand(part.right))

    def test(whole: Test) -> Test:
        return replace(whole, checks=tuple(map(check, whole.checks)))

    tests = tuple(map(test, explanation.tests))
    return replace(explanation, driven_by=(), also_read=(), tests=tests, precision="exact", note="")
