"""The arguments of one call with their shadows, and how they reach a watched function's parameters."""

import functools
import inspect
import operator
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, GenericAlias, MethodType, MethodWrapperType, ModuleType
from typing import Any

from ...model.values import MISSING
from ..static import inert
from . import lookups
from .activation import Activation
from .containers import merged
from .shadows import FROM_OUTSIDE, Seen, Shadow, Variable, record_of
from .trace_session import TraceSession

_MAX_LAYERS = 20


@dataclass(slots=True)
class Arguments:
    positional: list[Seen]
    named: dict[str, Seen] = field(default_factory=dict)
    spreads: list[Seen] = field(default_factory=list)  # `**mapping`, whose entries are not read until they are used

    def all(self) -> list[Seen]:
        return [*self.positional, *self.named.values(), *self.spreads]

    @property
    def stateful(self) -> bool:
        return any(shadow.stateful for shadow, _ in self.all())

    def get(self, position: int, name: str = "") -> Seen | None:
        return self.positional[position] if position < len(self.positional) else self.named.get(name)

    def keywords(self, session: TraceSession) -> Shadow:
        """The shadow of a dict of the keyword arguments."""
        named = [((Shadow(), name), seen) for name, seen in self.named.items()]
        return merged(session, [*((None, spread) for spread in self.spreads), *named])

    def bind(self, frame: Activation, values: tuple[Any, ...]) -> None:
        """Give each parameter its shadow. `values` are the parameters, in the order that the code object names them."""
        code = frame.function.__code__
        plain_count = code.co_argcount + code.co_kwonlyargcount
        names = code.co_varnames[: len(values)]
        for position, (name, value) in enumerate(zip(names, values, strict=True)):
            if position < min(code.co_argcount, len(self.positional)):
                shadow = self.positional[position][0]
            elif position < plain_count:
                shadow = self._by_name(frame, name, value)
            elif position == plain_count and code.co_flags & inspect.CO_VARARGS:
                shadow = record_of(dict(enumerate(shadow for shadow, _ in self.positional[code.co_argcount :])))
            else:
                rest = {key: seen for key, seen in self.named.items() if key in value}
                shadow = Arguments([], rest, self.spreads).keywords(frame.session)
            frame.variables[name] = Variable(frame.session.outside(name, value) if shadow is FROM_OUTSIDE else shadow)

    def _by_name(self, frame: Activation, name: str, value: Any) -> Shadow:
        if name in self.named:
            return self.named[name][0]
        session = frame.session
        for shadow, mapping in self.spreads:
            if inert.peek(mapping, name) is not MISSING:
                found = lookups.part(session, shadow, name, value, name)
                return FROM_OUTSIDE if found.tracked is None and found.via is None else found
        default = frame.closure.defaults[name] if frame.closure else session.outside(name, value)
        for shadow, _ in self.spreads:
            if shadow.stateful:
                return lookups.with_default(lookups.part(session, shadow, name, MISSING), default, value)
        return default


@dataclass(slots=True)
class Invocation:
    """A callable with its real arguments, and the shadows of both."""

    callee: Shadow
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    arguments: Arguments

    def deferred(self) -> functools.partial[Any]:
        """The call, ready to be made without a Python frame of ours in between."""
        return functools.partial(operator.call, self.function, *self.args, **self.kwargs)

    def unwrapped(self, session: TraceSession, label: str) -> "Invocation":
        """The same call on the function behind any bound methods, partials and callable objects."""
        call = self
        for _ in range(_MAX_LAYERS):
            function, kind = call.function, type(call.function)
            if kind is FunctionType:
                break
            if kind is MethodType:
                call = call._with_first(function.__func__, call._receiver(session, function.__self__, label))
            elif kind is functools.partial:
                call = call._without_partial(session, label)
            elif kind is GenericAlias or kind.__name__ == "_GenericAlias":
                call = Invocation(call.callee, function.__origin__, call.args, call.kwargs, call.arguments)
            elif session.guard and kind.__name__ == "_lru_cache_wrapper":
                call = Invocation(call.callee, function.__wrapped__, call.args, call.kwargs, call.arguments)
            elif issubclass(kind, BuiltinFunctionType | MethodWrapperType):
                if function.__self__ is not None and not inert.is_a(function.__self__, (ModuleType, type)):
                    call = call._with_first(function, call._receiver(session, function.__self__, label))
                break
            elif not issubclass(kind, type) and type(method := inert.class_attribute(kind, "__call__")) is FunctionType:
                call = call._with_first(method, (call.callee, function))
            else:
                break
        return call

    def _receiver(self, session: TraceSession, value: Any, label: str) -> Seen:
        tracked = self.callee.tracked
        if tracked is not None and tracked.receiver is not None:
            return tracked.receiver, value
        known = session.recognise(value) if self.callee.stateful else None
        return Shadow(None, known) if known else session.outside(label, value), value

    def _with_first(self, function: Any, first: Seen) -> "Invocation":
        given = self.arguments
        arguments = Arguments([first, *given.positional], given.named, given.spreads)
        return Invocation(Shadow(self.callee.via), function, (first[1], *self.args), self.kwargs, arguments)

    def _without_partial(self, session: TraceSession, label: str) -> "Invocation":
        partial, given = self.function, self.arguments
        parts = self.callee.tracked.parts if self.callee.tracked else {}
        fixed = [(parts.get(at, FROM_OUTSIDE), value) for at, value in enumerate(partial.args, 1)]
        named = {
            name: (parts.get(name, FROM_OUTSIDE), value)
            for name, value in partial.keywords.items()
            if name not in self.kwargs
        }
        arguments = Arguments([*fixed, *given.positional], named | given.named, given.spreads)
        callee = (parts.get(0) or session.outside(label, partial.func)).also(self.callee.via)
        return Invocation(callee, partial.func, (*partial.args, *self.args), partial.keywords | self.kwargs, arguments)
