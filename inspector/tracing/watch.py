"""Watches one call of one function whose first argument is the state.

if state["score"] > 3:
    return "send"
return "retry"
# {"score": 5, "tries": 1} -> driven by score; test `state["score"] > 3` was True
"""

import inspect
from collections.abc import Callable, Mapping, Sequence, Sized
from pathlib import Path
from types import FunctionType, TracebackType
from typing import Any

from ..debug_log import log_caught
from ..model.decisions import Explanation
from ..model.derivations import Handover
from ..model.paths import format_path
from ..model.previews import clean_text
from ..model.trace import Effect, Mutation
from ..model.values import MISSING
from .derivation import Deriver, code_line
from .effect_guard import EffectGuard, Refused
from .explanation import explain, paths_read
from .provenance import lookups
from .provenance.arguments import Arguments, Invocation
from .provenance.origins import CallOrigin, Origin, join
from .provenance.shadows import FROM_OUTSIDE, NOTHING, Shadow, awaited
from .provenance.trace_session import TraceSession
from .rewrite.function_rewriter import program_for
from .runtime.call_dispatch import DispatchedCall
from .runtime.frames import Rewrite
from .runtime.sites import Site
from .static import inert
from .static.function_source import definition_of, innermost, name_of

TURNS = 4_000
"""How many loop turns and helper calls are watched in one call, before long loops run unwatched."""

_OUR_FOLDER = str(Path(__file__).parent)


class _EntrySite(Site):
    """Stands for the place where the watched function is called."""

    file, line, index = "", 0, -1

    def __init__(self, function: Any) -> None:
        self._function = function

    @property
    def source(self) -> str:  # type: ignore[override]
        return f"{name_of(self._function)}(state)"


class Watch:
    """A call gives the same result, exception and effects as it would unwatched, and runs once.

    With `guarded`, printing and logging are muted, and the call raises `Refused` before anything else that is not
    known to be free of effects. The state itself may be changed, so pass a copy.

    Without `passes_state`, the function is called with the other arguments alone, and may reach the state through them.
    """

    def __init__(
        self, *, guarded: bool = False, turns: int = TURNS, passes_state: bool = True, heard: Sized = ()
    ) -> None:
        self._passes_state = passes_state
        self._guard = EffectGuard(_rehearse) if guarded else None
        self._turns = turns
        self._heard = heard
        self._result = NOTHING
        self._session = TraceSession(None, turns, None)
        self._function: Any = None
        self._call: DispatchedCall | None = None
        self._origin: Origin | None = None
        self._exit_line: int | None = None
        self.watched = False  # stays False if the function has no source

    def __del__(self) -> None:
        self._session.release_state()

    def call(self, function: Callable[..., Any], state: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._guard is None:
                result = self._prepare(function, state, args, kwargs)()
            else:
                with self._guard.watching():
                    result = self._prepare(function, state, args, kwargs)()
                    if inspect.iscoroutine(result):
                        shadow, result = self._shadow(result), self._guard.complete(result)
                        return self._returned(awaited(shadow) or shadow, result)
            return self._returned(self._shadow(result), result)
        except BaseException as error:
            self._raised(error)
            raise

    async def acall(self, function: Callable[..., Any], state: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._guard is not None:
            return self.call(function, state, *args, **kwargs)
        try:
            result = self._prepare(function, state, args, kwargs)()
            shadow = self._shadow(result)
            if inspect.isawaitable(result):
                result = await result
                shadow = awaited(shadow) or shadow
            return self._returned(shadow, result)
        except BaseException as error:
            self._raised(error)
            raise

    def explain(self, wrapped: Any = None) -> Explanation:
        """What drove the result, or the exception. Of a result that has a `goto` or `jump_to`, only that is explained.

        `wrapped` is the function to show as the source, where the watched one only calls it.
        """
        try:
            router = innermost(wrapped or self._function)
            definition = definition_of(router) if type(router) is FunctionType else None
            line = self._exit_line or self._session.exit_lines.get(id(definition))
            return explain(self._session, self._origin, definition, line)
        except Exception as error:
            log_caught("explaining a call")
            return Explanation(precision="reads", note=f"The tracer failed to explain this call ({error!r}).")

    def derive(
        self, result: Any, made: Mapping[CallOrigin, Sequence[str]], handovers: list[Handover]
    ) -> Deriver | None:
        """What each part of `result` was made from. Ask last, since the parts that it looks up then count as read.

        `made` names the calls, of those `heard`, that each of `calls` made.
        """
        function = innermost(self._function)
        definition = definition_of(function) if type(function) is FunctionType else None
        if not self.watched or self._session.fault or definition is None:
            return None
        line = self._session.exit_lines.get(id(definition), definition.node.lineno)
        deriver = Deriver(self._session, made, handovers)
        deriver.returned((self._result, result), code_line(definition, line))
        deriver.note_subgraphs()
        return deriver

    @property
    def calls(self) -> Sequence[CallOrigin]:
        return self._session.calls

    @property
    def saw_users_code(self) -> bool:
        return self._session.saw_users_code

    @property
    def function(self) -> Any:
        return self._function

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(clean_text(format_path(path)) for path in paths_read(self._session))

    @property
    def reads_complete(self) -> bool:
        return self._session.reads_complete

    @property
    def mutations(self) -> tuple[Mutation, ...]:
        return tuple(self._session.mutations)

    @property
    def effects(self) -> tuple[Effect, ...]:
        return tuple(self._session.effects)

    def _prepare(self, function: Any, state: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        self._function = function
        self._session = session = TraceSession(state, self._turns, self._guard, self._heard)
        given = [(Shadow(None, session.root), state)] if self._passes_state else []
        given += ((FROM_OUTSIDE, value) for value in args)
        arguments = Arguments(given, {name: (FROM_OUTSIDE, value) for name, value in kwargs.items()})
        invocation = Invocation(FROM_OUTSIDE, function, tuple(value for _, value in given), kwargs, arguments)
        try:
            if self._guard:
                self._guard.admit([function, *args, *kwargs.values()])
            self._call = call = DispatchedCall(session, _rewriter(self._guard), None, _EntrySite(function), invocation)
            run = call.prepare()
        except Exception as error:
            session.fail(error)
            return invocation.deferred()
        self.watched = not call.is_unwatched
        return run

    def _shadow(self, result: Any) -> Shadow:
        try:
            return self._call.result(result) if self._call else NOTHING
        except Exception as error:
            self._session.fail(error)
            return NOTHING

    def _returned(self, shadow: Shadow, result: Any) -> Any:
        self._call, self._result = None, shadow
        try:
            self._origin = self._route(shadow, result)
        except Exception as error:
            self._session.fail(error)
        return result

    def _route(self, shadow: Shadow, result: Any) -> Origin | None:
        if type(result) is dict and "jump_to" in result:
            return lookups.part(self._session, shadow, "jump_to", result["jump_to"]).whole()
        if type(result) is str or type(result) is dict:
            return shadow.whole()
        if (goto := _goto(result)) is not MISSING:
            tracked = shadow.tracked
            if tracked is not None and "goto" in tracked.parts and "graph" not in tracked.parts:
                return lookups.part(self._session, shadow, "goto", goto).whole()
        elif type(result) in (list, tuple) and any(_goto(item) is not MISSING for item in result):
            items = lookups.elements(self._session, shadow, result)
            routes = (self._route(items(at, item), item) for at, item in enumerate(result) if type(item) is not dict)
            return join(shadow.extent(), *routes)
        return shadow.whole()

    def _raised(self, error: BaseException) -> None:
        call, self._call = self._call, None
        BaseException.with_traceback(error, _without_our_frames(error.__traceback__))  # it may forbid assignment
        try:
            if call is not None and not isinstance(error, Refused):
                self._origin = call.failure(error).whole()
            router = innermost(self._function)
            entry = error.__traceback__
            while entry is not None and type(router) is FunctionType:
                code, wanted = entry.tb_frame.f_code, router.__code__
                if (code.co_filename, code.co_firstlineno) == (wanted.co_filename, wanted.co_firstlineno):
                    self._exit_line = entry.tb_lineno
                    break
                entry = entry.tb_next
        except Exception as fault:
            log_caught("tracing an exception to its cause")
            self._session.fault = self._session.fault or repr(fault)


def _rewriter(guard: EffectGuard | None) -> Rewrite:
    """The guard's profile function would slow the rewriter down, so it is paused meanwhile."""
    return program_for if guard is None else guard.paused()(program_for)


def _rehearse(guard: EffectGuard, function: FunctionType, args: list[Any], kwargs: dict[str, Any], own: Any) -> None:
    """Run `function` guarded. Of the objects that exist already, it may change only `own`."""
    positional = [(NOTHING if own is not None and value is own else FROM_OUTSIDE, value) for value in args]
    arguments = Arguments(positional, {name: (FROM_OUTSIDE, value) for name, value in kwargs.items()})
    guard.admit([value for value in (*args, *kwargs.values()) if value is not own])
    invocation = Invocation(NOTHING, function, tuple(args), kwargs, arguments)
    run = DispatchedCall(
        TraceSession(None, TURNS, guard), program_for, None, _EntrySite(function), invocation
    ).prepare()
    try:
        run()
    except Exception:  # the real call, which comes next, raises it again
        if guard.refusal:
            raise guard.refusal from None


def _goto(value: Any) -> Any:
    goto = MISSING if inert.is_atom(value) or inert.size(value) is not None else inert.stored_attribute(value, "goto")
    return MISSING if goto is inert.UNSEEN else goto


def _without_our_frames(first: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    while first is not None:
        if not first.tb_frame.f_code.co_filename.startswith(_OUR_FOLDER):
            kept.append(first)
        first = first.tb_next
    for entry, following in zip(kept, [*kept[1:], None], strict=False):
        entry.tb_next = following
    return kept[0] if kept else None
