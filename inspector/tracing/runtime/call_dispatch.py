"""One call made by watched code. The user's own function is traced, and a known built-in is summarised.

    def first(a, b): return a
    return first(state["x"], state["y"])
    # {"x": 1, "y": 2} -> driven by x

The result of any other call depends on all of its arguments.
"""

import abc
import asyncio
import functools
import inspect
from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType
from typing import Any

from ..library import agent_summaries, callbacks, mutating_calls, summaries
from ..library.observed_call import ObservedCall
from ..provenance import lookups, repetition
from ..provenance.arguments import Arguments, Invocation
from ..provenance.origins import CallOrigin, GrowingOrigin, Origin, join
from ..provenance.shadows import NOTHING, Seen, Shadow, TrackedObject, record_of
from ..provenance.trace_session import TraceSession
from ..static import inert, known_code
from ..static.function_source import definition_of
from ..static.known_syntax import unknown_syntax
from . import bytecode_reads
from .frames import Frame, Rewrite
from .sites import Site
from .value_sites import DiscardSite

_MAX_DEPTH = 40
_SPARE_CALLS = 500  # followed after loops have used up the budget
_GENERATORS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_LAZY = (CoroutineType, GeneratorType, AsyncGeneratorType, asyncio.Future)


class DispatchedCall(ObservedCall):
    caller: Frame | None
    site: Site

    def __init__(
        self, session: TraceSession, rewrite: Rewrite, caller: Frame | None, site: Site, call: Invocation
    ) -> None:
        super().__init__(session, caller, site, call)
        self.rewrite = rewrite
        self.inner: Frame | None = None  # the callee's frame, if the callee is traced
        self.nested: DispatchedCall | None = None  # the newest call that the callee made back to watched code
        self._heard_before = len(session.heard)
        self.is_unwatched = False  # the callee is the user's own code, and has no source

    def prepare(self) -> Callable[[], Any]:
        """Decide how to make the call. Nothing of the user's runs until the result of this is called."""
        function, guard = self.target.function, self.session.guard
        if guard:
            guard.step()
        if known_code.is_output(self.identity, self.target.args[0] if self.target.args else None):
            self.finish = lambda _: NOTHING
            return guard.muted(self.site.source) if guard else self.written.deferred()
        if not guard and (finish := agent_summaries.known_finish(self)):
            self.finish = finish
            return self.written.deferred()
        if type(function) is FunctionType and self._worth_following(function):
            return self._follow(function) or self._unwatched(function)
        if inert.is_a(function, type) and (construct := self._construct(function)):
            return construct
        if (arranged := callbacks.arrange(self)) is not None:
            return arranged
        if guard:
            guard.check_call(self.identity, function, self.target.args, self.target.kwargs, self.site.source)
        if self.arguments.positional and known_code.changes_first_argument(self.identity):
            mutating_calls.arrange(self)
        return self.written.deferred()

    def result(self, value: Any) -> Shadow:
        # `finish` may refer back to this call, and a cycle would keep the arguments alive.
        finish, self.finish = self.finish or (self._followed if self.inner else self._summarise), None
        shadow = finish(value).also(self.written.callee.via)
        if shadow.tracked is not None and type(value) is self.target.function:
            shadow.tracked.kind = type(value)
        attempt = self.site.attempt
        if attempt is not None and attempt.catches_others and self.caller is not None:
            if self.inner is not None:
                attempt.survived(self.caller, self.inner.passed if self.inner.program.raises else None)
            elif summaries.may_raise(self):
                attempt.survived(self.caller, shadow.whole())
        return shadow

    def failure(self, error: BaseException) -> Shadow:
        """What led to the call raising `error`."""
        finish, self.finish = self.finish, None
        if self.inner is not None:
            return self.inner.failure(error).also(join(self.inner.passed, self.inner.guards))
        if self.nested is not None:
            return self.nested.failure(error)
        if (absent := summaries.failed_lookup(self, error)) is not None:
            return absent
        return Shadow(finish(None).whole() if finish and self.is_unwatched else self._opaque(error).whole())

    def call_back(self, callee: Seen, arguments: Arguments) -> Seen:
        args = tuple(value for _, value in arguments.positional)
        kwargs = {name: value for name, (_, value) in arguments.named.items()}
        invocation = Invocation(callee[0], callee[1], args, kwargs, arguments)
        call, run = self.start(invocation)
        value = run()
        try:
            shadow = call.result(value) if call else NOTHING
        except Exception as error:
            self.session.fail(error)
            shadow = NOTHING
        self.nested = None
        return shadow, value

    def start(self, invocation: Invocation) -> tuple["DispatchedCall | None", Callable[[], Any]]:
        try:
            self.nested = DispatchedCall(self.session, self.rewrite, self.caller, self.site, invocation)
            return self.nested, self.nested.prepare()
        except Exception as error:
            self.session.fail(error)
            return None, invocation.deferred()

    def _worth_following(self, function: FunctionType) -> bool:
        file, module = function.__code__.co_filename, self.identity.module
        if known_code.is_generated(function.__code__, module) or function in known_code.OUR_WRAPPERS:
            return False
        if not known_code.is_installed(file):
            return True
        if known_code.is_machinery(module, file):
            if self.caller is None:
                return not callbacks.is_runnable_call(self)
            is_helper = known_code.is_routing_helper(function, self.identity)
            return is_helper and (self.session.guard is not None or self.arguments.stateful)
        # The graph may itself be an installed package.
        if self.caller is None or known_code.identify(self.caller.function).package == self.identity.package:
            return True
        return any(shadow.holds_state for shadow, _ in self.arguments.all())

    def _follow(self, function: FunctionType) -> Callable[[], Any] | None:
        session, caller = self.session, self.caller
        callers = (*caller.callers, caller.function.__code__) if caller else ()
        session.turns -= 1
        is_too_deep = not session.guard and len(callers) > _MAX_DEPTH
        if (
            function.__code__ in callers
            and (is_too_deep or session.may_skip(function.__code__))
            and self._skips(function)
        ):
            return self.written.deferred()
        if is_too_deep or (not session.guard and session.turns < -_SPARE_CALLS):
            self.finish = lambda _: Shadow(session.unknown(f"`{self.site.source}` was one call too many to watch."))
            return self.written.deferred()
        program = self.rewrite(function)
        if program is None:
            return None
        session.saw_users_code |= not known_code.is_machinery(self.identity.module, function.__code__.co_filename)
        self.inner = frame = Frame(session, self.rewrite, program, function, callers)
        frame.bind = self.arguments.bind
        if caller is not None:
            frame.context = join(caller.context, caller.control(self.site.controls))
            frame.is_caught = self.site.is_caught(caller)
        return functools.partial(frame.twin(), *self.target.args, **self.target.kwargs)

    def _skips(self, function: FunctionType) -> bool:
        """Leave a recursive call unwatched if all the state that it can reach is the same few numbers."""
        session, closure = self.session, self.session.closure(function)
        given = [shadow for shadow, _ in self.arguments.all()]
        variables = [*session.shared.values(), *(closure.variables.values() if closure else ())]
        reached = [*given, *(variable.shadow for variable in variables if variable.shadow)]
        numbers = repetition.numbers_behind(reached)
        is_plain = numbers is not None and numbers.are_all_behind(it for it in reached if it.stateful)
        session.skippable[function.__code__] = is_plain = is_plain and not session.calls
        if numbers is None or not is_plain or self.caller is None:
            return False
        rest = numbers.skipped_turns()
        changed = join(rest, self.caller.context, self.caller.control(self.site.controls)) or rest
        for tracked in (shadow.tracked for shadow in reached):
            if tracked is not None and tracked.path is None and not tracked.shared:
                tracked.doubt((), changed)
        self.finish = lambda value: lookups.derived(session, rest, value)
        return True

    def _followed(self, value: Any) -> Shadow:
        frame = self.inner
        assert frame is not None
        given_state = self.arguments.stateful
        flags = frame.function.__code__.co_flags
        if flags & (_GENERATORS | inspect.CO_COROUTINE):
            frame.later = GrowingOrigin(given_state or frame.closure is not None)
            tracked = TrackedObject(frame.later, frame.later)
            if flags & _GENERATORS:
                frame.stream, tracked.last = tracked, Shadow(frame.later)
            else:
                tracked.frame = frame
            return Shadow(None, tracked)
        result = frame.result or Shadow(frame.passed)
        if self.caller is None or given_state or result.stateful or frame.closure is not None:
            return result
        # A helper that saw no state is reported as one outside value, without its own tests.
        if result.tracked is not None and result.tracked.shared:
            return Shadow(None, result.tracked)
        return self.session.outside(self.site.source, value, shared=False, behind=result.content())

    def _unwatched(self, function: FunctionType) -> Callable[[], Any]:
        name, definition = function.__name__, definition_of(function)
        reason = f"The source of `{name}` is missing, or has changed since it was imported."
        refusal = f"the source of `{name}` is missing or has changed"
        if definition and (syntax := unknown_syntax(definition.node)):
            refusal = f"`{name}` has syntax that the tracer does not know ({syntax})"
            reason = f"{refusal}, so it ran unwatched."
        if self.session.guard:
            self.session.guard.refuse(refusal)
        if not self.arguments.stateful and not self.written.callee.holds_state:
            return self.written.deferred()
        observer = bytecode_reads.BytecodeObserver(self.session, function, reason, self.arguments.all())
        self.finish, self.is_unwatched = lambda _: Shadow(observer.origin), True
        return functools.partial(observer.run, self.written.deferred())

    def _construct(self, kind: type) -> Callable[[], Any] | None:
        """Follow a plain class of the user's into its `__init__`."""
        initialise = inert.class_attribute(kind, "__init__")
        if type(kind) not in (type, abc.ABCMeta) or type(initialise) is not FunctionType:
            return None
        if inert.class_attribute(kind, "__new__") is not object.__dict__["__new__"]:
            return None
        code = initialise.__code__
        if known_code.is_installed(code.co_filename) or known_code.is_generated(code, ""):
            return None
        made, target = Shadow(None, TrackedObject()), self.target
        self.finish = lambda _: made

        def construct() -> Any:
            instance: Any = object.__new__(kind)
            given = target.arguments
            arguments = Arguments([(made, instance), *given.positional], given.named, given.spreads)
            _, run = self.start(Invocation(NOTHING, initialise, (instance, *target.args), target.kwargs, arguments))
            if (returned := run()) is not None:
                raise TypeError(f"__init__() should return None, not '{type(returned).__name__}'")
            return instance

        return construct

    def _summarise(self, value: Any) -> Shadow:
        if known_code.writes_outside(self.identity, self.target.args, self.target.kwargs):
            self.session.effect(self.site, is_stored=self.identity.package == "langgraph")
        return summaries.summarise(self, value) or self._opaque(value)

    def _opaque(self, value: Any) -> Shadow:
        session, source = self.session, self.site.source
        operands = self.arguments.all()
        receiver = operands[0][0].tracked if operands and self.identity.owner else None
        if receiver and receiver.path is None and not receiver.shared and type(self.site.parent) is DiscardSite:
            # As in `buffer.write(text)`, a method that is called for its effect changes its object.
            control = join(self.caller.control(self.site.controls), self.caller.context) if self.caller else None
            receiver.absorb(join(control, *(shadow.content() for shadow, _ in operands[1:])))
        own_class = inert.is_a(self.target.function, type) and not known_code.is_installed_class(self.target.function)
        if known_code.is_pure(self.identity) or summaries.builds_plain_value(self.target.function) or own_class:
            return lookups.derived(session, lookups.consume(session, operands, source), value)
        if session.guard and known_code.reads_settings(self.identity):
            session.guard.admit(value)
        origins: list[Origin | None] = []
        for position, (shadow, _) in enumerate(operands):
            is_receiver = position == 0 and bool(self.identity.owner) and shadow.is_outside
            origins.append(shadow.choice() if is_receiver and not shadow.stateful else shadow.whole())
            if shadow.holds_state:
                whole = session.unknown(f"`{source}` hands the whole state to code that was not watched.")
                whole.is_handed_state = True
                origins.append(whole)
        call = self._handover(join(*origins), value)
        return session.outside(source, value, shared=False, behind=call).also(call)

    def _handover(self, handed: Origin | None, value: Any) -> CallOrigin:
        session, call = self.session, CallOrigin(self.site, handed, self._heard_before)
        call.is_lazy = inert.is_a(value, _LAZY)
        if not call.is_lazy:
            call.last = len(session.heard)
        if known_code.runs_graph(self.identity) and (given := self.arguments.get(1, "input")):
            shadow, state = given
            if type(state) is dict and not shadow.holds_state:  # the caller may change it afterwards
                shadow = record_of({key: lookups.part(session, shadow, key, state[key]) for key in inert.fields(state)})
            call.graph_input = shadow, dict(state) if type(state) is dict else state
        if call.last != call.first or call.graph_input:
            session.calls.append(call)
        return call
