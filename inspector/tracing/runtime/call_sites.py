"""The sites of calls, and of attributes, since a property is a call too.

    def first(one, other): return one
    return first(state["a"], state["b"])
    # {"a": "x", "b": "y"} -> driven by a

The user's own function is watched too. The result of one that is not is taken to depend on all that it was given.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, MethodDescriptorType
from typing import Any

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.arguments import Arguments, Invocation
from ..provenance.comparisons import absent
from ..provenance.containers import rearrange
from ..provenance.origins import join
from ..provenance.shadows import NOTHING, Seen, Shadow
from ..static import inert, known_code
from .call_dispatch import DispatchedCall
from .frames import Frame
from .sites import Site
from .value_sites import LookupSite, SpreadSite


class _DispatchingSite(Site):
    """A running call is kept in its site's slot, so that an exception can be traced into the callee."""

    def begin(self, frame: Frame, invocation: Invocation) -> Callable[[], Any]:
        call = DispatchedCall(frame.session, frame.rewrite, frame, self, invocation)
        run = call.prepare()
        frame.slots[self.index] = NOTHING, call
        return run

    def running(self, frame: Frame) -> DispatchedCall | None:
        _, waiting = frame.slots.get(self.index, (NOTHING, None))
        return frame.slots.pop(self.index)[1] if type(waiting) is DispatchedCall else None

    def blame(self, frame: Frame, error: BaseException) -> Shadow:
        call = self.running(frame)
        return call.failure(error) if call else super().blame(frame, error)

    def watch_property(self, frame: Frame, owner: Seen, name: str) -> "_PropertyOwner | None":
        """If `owner.name` is a property that the user wrote, an object whose attribute runs it watched."""
        holder = owner[1]
        declared = inert.class_attribute(type(holder), name)
        cached = type(declared) is functools.cached_property and name not in inert.attributes(holder)
        getter = declared.func if cached else declared.fget if type(declared) is property else None
        if type(getter) is not FunctionType or known_code.is_installed(getter.__code__.co_filename):
            return None
        if inert.class_attribute(type(holder), "__getattribute__") is not object.__getattribute__:
            return None
        run = self.begin(frame, Invocation(NOTHING, getter, (holder,), {}, Arguments([owner])))
        guard = frame.session.guard
        return _PropertyOwner(holder, run, cached and not (guard and guard.is_outside(holder)))


class _PropertyOwner:
    def __init__(self, holder: Any, run: Callable[[], Any], caches: bool) -> None:
        self.task = holder, run, caches

    def __getattribute__(self, name: str) -> Any:
        holder, run, caches = object.__getattribute__(self, "task")
        try:
            value = run()
        except AttributeError:
            if (fallback := inert.class_attribute(type(holder), "__getattr__")) is MISSING:
                raise
        else:
            if caches:
                vars(holder)[name] = value
            return value
        return fallback(holder, name)


@dataclass(eq=False)
class AttributeSite(_DispatchingSite, LookupSite):
    name: str

    def stand_in(self, frame: Frame, value: Any) -> Any:
        if type(inert.class_attribute(type(value), self.name)) not in (property, functools.cached_property):
            return value
        owner = self.operands[0].take(frame)
        if (watched := self.watch_property(frame, owner, self.name)) is not None:
            return watched
        frame.scratch[self.index] = owner
        return value

    def observe(self, frame: Frame, value: Any) -> Shadow:
        if (call := self.running(frame)) is not None:
            return call.result(value)
        owner = frame.scratch.pop(self.index, None) or self.operands[0].take(frame)
        return self.found(frame, lookups.attribute(frame.session, owner, self.name, value, self.source))

    def failure(self, frame: Frame, error: BaseException) -> Shadow:
        owner = self.operands[0].take(frame)
        if not isinstance(error, AttributeError):
            return Shadow(owner[0].whole())
        return absent(self.source, lookups.part(frame.session, owner[0], self.name, MISSING, self.source))


@dataclass(eq=False)
class CallSite(_DispatchingSite):
    """Its operands are the callee, the positional arguments and then one for each of `keywords`."""

    keywords: Sequence[str | None]

    def prepare(self, frame: Frame, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        (callee, _), *given = self.take_all(frame)
        count = len(given) - len(self.keywords)
        arguments = Arguments(self._positional(frame, given[:count], args))
        for name, seen in zip(self.keywords, given[count:], strict=True):
            if name is None:
                arguments.spreads.append(seen)
            else:
                arguments.named[name] = seen
        if function is getattr and len(args) > 1 and type(args[1]) is str:
            name_shadow = arguments.positional[1][0]
            if (watched := self.watch_property(frame, arguments.positional[0], args[1])) is not None:
                frame.slots[self.index][1].written.callee = Shadow(name_shadow.whole())
                return functools.partial(getattr, watched, *args[1:], **kwargs)
        return self.begin(frame, Invocation(callee, function, args, kwargs, arguments))

    def _positional(self, frame: Frame, given: list[Seen], args: tuple[Any, ...]) -> list[Seen]:
        spreads = [isinstance(site, SpreadSite) for site in self.operands[1 : len(given) + 1]]
        if not any(spreads):
            return given
        found: list[Seen] = []
        for position, (shadow, value) in enumerate(given):
            if not spreads[position]:
                found.append((shadow, value))
                continue
            later = spreads[position + 1 :]
            size = inert.size(value) if any(later) else len(args) - len(found) - len(later)
            if size is None:
                rest = Shadow(lookups.consume(frame.session, given[position:], self.source))
                return [*found, *((rest, item) for item in args[len(found) :])]
            nth = lookups.elements(frame.session, shadow, value, start=0)
            found += [(nth(at, item), item) for at, item in enumerate(args[len(found) : len(found) + size])]
        return found

    def observe(self, frame: Frame, value: Any) -> Shadow:
        call = self.running(frame)
        assert call is not None
        return call.result(value)


class ResizeSite(Site):
    """Stands in for `call` where that is to a built-in `resize`, and holds no reference to the object meanwhile."""

    owner: Site
    call: Site

    def turn(self, frame: Frame, item: Any) -> bool:
        """Whether to make the call as it was written."""
        if frame.session.guard or type(inert.class_attribute(type(item), "resize")) is not MethodDescriptorType:
            return False
        frame.scratch[self.index] = shadow = self.owner.take(frame)[0]
        frame.session.before_change(item, self)
        frame.session.changed(shadow, item, self)
        return True

    def observe(self, frame: Frame, value: Any) -> None:
        owner: Shadow = frame.scratch.pop(self.index)
        given = lookups.consume(frame.session, [site.take(frame) for site in self.call.operands[1:]], self.source)
        if owner.tracked is not None:
            rearrange(owner.tracked, join(given, frame.control(self.controls), frame.context))
        frame.slots[self.call.index] = lookups.derived(frame.session, join(owner.whole(), given), value), value
