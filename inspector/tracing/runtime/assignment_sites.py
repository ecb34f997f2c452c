"""Assignments, deletions and imports."""

import importlib.util
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.comparisons import bitwise
from ..provenance.containers import known_items, note_joined, rearrange, spread_into, store
from ..provenance.origins import join
from ..provenance.shadows import NOTHING, Seen, Shadow, TrackedObject
from ..static import inert
from .frames import Frame
from .sites import Site


class Target:
    """The left side of an assignment."""

    def assign(self, frame: Frame, site: Site, shadow: Shadow, value: Any) -> None:
        raise NotImplementedError


@dataclass
class NameTarget(Target):
    name: str
    spelling: str | None = None

    def assign(self, frame: Frame, site: Site, shadow: Shadow, value: Any) -> None:
        variable = frame.variable(self.name)
        control = frame.control(site.controls)
        if variable.shared:
            frame.session.effect(site)
            variable.mark = inert.mark_of(value)
        if self.name in frame.function.__code__.co_freevars or variable.shared:
            control = join(control, frame.context)
        old = variable.shadow
        if self.spelling is not None and old is not None and old.spelling == self.spelling:
            if old.via is None:
                return  # it had this value whatever the tests said
            control = join(old.via, control)
        variable.shadow = Shadow(join(shadow.via, control), shadow.tracked, shadow.checks, shadow.spare)
        variable.shadow.spelling, variable.site = self.spelling, site


@dataclass
class PartTarget(Target):
    """An item or attribute."""

    owner: Site
    key: Site

    def assign(self, frame: Frame, site: Site, shadow: Shadow, value: Any) -> None:
        store(frame, site, self.owner.take(frame), self.key.take(frame), shadow)


@dataclass
class UnpackingTarget(Target):
    targets: Sequence[Target]
    star: int | None

    def assign(self, frame: Frame, site: Site, shadow: Shadow, value: Any) -> None:
        session = frame.session
        items = value if type(value) in (tuple, list) else None
        if items is None or shadow.tracked is None:
            whole = Shadow(lookups.consume(session, [(shadow, None)], site.source))
            for target in self.targets:
                target.assign(frame, site, whole, inert.UNSEEN)
            return
        for position, target in enumerate(self.targets):
            if position == self.star:
                rest = slice(position, position + 1 - len(self.targets) or None)
                sliced = lookups.item(session, (shadow, items), (NOTHING, rest), None, "")
                target.assign(frame, site, sliced, items[rest])
                continue
            index = position - len(self.targets) if self.star is not None and position > self.star else position
            target.assign(frame, site, lookups.part(session, shadow, index, items[index], "", len(items)), items[index])


class ChangedObjectSite(Site):
    """An object that is about to be changed."""

    def observe(self, frame: Frame, value: Any) -> Shadow:
        frame.session.before_change(value, self)
        return self.operands[0].take(frame)[0]


@dataclass(eq=False)
class AssignSite(Site):
    """Reports after the assignment. For unpacking it is given the names' new values."""

    targets: Sequence[Target]

    def observe(self, frame: Frame, value: Any) -> None:
        shadow, assigned = self.operands[0].take(frame)
        if type(assigned) not in (tuple, list) and value is not None:
            nth = lookups.elements(frame.session, shadow, assigned)
            tracked = TrackedObject(shadow.whole())
            tracked.elements = nth if shadow.tracked is None or shadow.tracked.last is None else None
            tracked.base = shadow
            shadow, assigned = Shadow(None, tracked), value
        for target in self.targets:
            target.assign(frame, self, shadow, assigned)


@dataclass(eq=False)
class WalrusSite(Site):
    target: Target

    def observe(self, frame: Frame, value: Any) -> Shadow:
        shadow, _ = self.operands[0].take(frame)
        self.target.assign(frame, self, shadow, value)
        return shadow


@dataclass(eq=False)
class AugAssignSite(Site):
    """The right side of `+=` and the like. It reports just before the change, while the old value is there."""

    target: NameTarget | PartTarget
    current: Site | None  # a plain name's old value
    stops_on: bool | None  # True for `|=` and False for `&=`

    def observe(self, frame: Frame, value: Any) -> None:
        session, operand = frame.session, self.operands[0].take(frame)
        if isinstance(self.target, PartTarget):
            owner, index = self.target.owner.take(frame), self.target.key.take(frame)
            old_value = inert.peek(owner[1], inert.key_of(index[1]))
            known = None if old_value is inert.UNSEEN else old_value
            old = lookups.item(session, owner, index, known, self.target.owner.source), old_value
            store(frame, self, owner, index, self._combine(frame, old, operand))
        elif self.current is not None:
            self.target.assign(frame, self, self._combine(frame, self.current.take(frame), operand), inert.UNSEEN)

    def _combine(self, frame: Frame, old: Seen, operand: Seen) -> Shadow:
        shadow, value = old
        written = self.target.owner if isinstance(self.target, PartTarget) else self.current or self
        if settled := bitwise([(written.source, old), (self.operands[0].source, operand)], self.stops_on):
            return settled
        if value is MISSING or inert.is_atom(value) or type(value) in (tuple, frozenset):
            return Shadow(lookups.consume(frame.session, (old, operand), self.source))
        frame.session.before_change(value, self)
        if inert.size(value) is None or shadow.tracked is None:
            return Shadow(lookups.consume(frame.session, (old, operand), self.source), TrackedObject())
        frame.session.changed(shadow, value, self)
        control = join(frame.control(self.controls), frame.context)
        if inert.is_a(value, dict):
            spread_into(frame.session, shadow.tracked, (operand[0].also(control), operand[1]))
        else:
            before = known_items(shadow.tracked)
            rearrange(shadow.tracked, join(control, operand[0].extent() if type(value) is list else operand[0].whole()))
            shadow.tracked.absorb(operand[0].whole())
            if type(value) is list:
                note_joined(shadow.tracked, before, len(value), (operand[0].also(control), operand[1]))
        return shadow


@dataclass(eq=False)
class DeleteSite(Site):
    targets: Sequence[PartTarget]

    def observe(self, frame: Frame, value: Any) -> None:
        for target in self.targets:
            store(frame, self, target.owner.take(frame), target.key.take(frame), None)


@dataclass(eq=False)
class RebindingSite(Site):
    """Comes before a statement that binds a name declared `global` or `nonlocal`."""

    names: Sequence[str]

    def observe(self, frame: Frame, value: Any) -> None:
        if frame.session.guard:
            for name in self.names:
                if frame.variable(name).shared:
                    frame.session.guard.refuse(f"it sets `{name}`, which outlives the call")


@dataclass(eq=False)
class ImportSite(Site):
    """Comes before an import, which runs a module's code unless that has been done already."""

    module: str
    names: Sequence[str] = ()

    def observe(self, frame: Frame, value: Any) -> None:
        if guard := frame.session.guard:
            guard.check_import(importlib.util.resolve_name(self.module, frame.function.__globals__.get("__package__")))
            for name in self.names:
                if (loaded := sys.modules.get(self.module)) and name not in vars(loaded):
                    guard.check_import(f"{self.module}.{name}")


@dataclass(eq=False)
class WithItemSite(Site):
    """A context manager, before it is entered."""

    def observe(self, frame: Frame, value: Any) -> None:
        if frame.session.guard:
            frame.session.guard.check_context(value, self.source)
        shadow, _ = self.operands[0].take(frame)
        frame.scratch[self.index] = Shadow(shadow.whole())


@dataclass(eq=False)
class WithBodySite(Site):
    """The start of a `with` block."""

    managers: Sequence[tuple[Site, Target | None]]

    def observe(self, frame: Frame, value: Any) -> None:
        for manager, target in self.managers:
            shadow = frame.scratch.pop(manager.index)
            if target is not None:
                target.assign(frame, self, shadow, inert.UNSEEN)


class DecoratorSite(Site):
    """The decorator of a nested function, before Python calls it."""

    def observe(self, frame: Frame, value: Any) -> None:
        self.take_all(frame)
        if frame.session.guard:
            frame.session.guard.check_callback(value, self.source)
