"""Tests that choose between statements, and the ways out of a function.

    if state["done"]: return "end"
    return "again"
    # {"done": False} -> driven by done

A `ConditionSite` notes that the test failed. The second `return` is reached only for that reason, which is its origin.
"""

import sys
from dataclasses import dataclass
from types import WrapperDescriptorType
from typing import Any

from ...model.decisions import Caught
from ...model.previews import clean_text, shortened
from ..provenance.origins import Outcome
from ..provenance.shadows import NOTHING, Shadow
from ..static import inert
from .frames import Frame
from .sites import BranchPoint, Site

_MAX_MESSAGE = 300


@dataclass(eq=False)
class ConditionSite(BranchPoint):
    """The test of an `if`, `while`, `assert`, conditional expression or comprehension."""

    inverted: bool = False  # an `assert` leaves the function when its test is false

    def observe(self, frame: Frame, value: Any) -> Shadow | None:
        shadow, _ = self.operands[0].take(frame)
        outcome = None
        if shadow is not NOTHING:
            outcome = frame.session.test(self, shadow.via, value, shadow.checks)
            outcome.held = value != self.inverted
            self.decide(frame, outcome)
        return Shadow(outcome) if self.parent else None


@dataclass(eq=False)
class HandlerSite(Site):
    """The start of an `except` block."""

    fork: BranchPoint
    name: str | None = None
    acts: bool = True  # False if it writes and returns nothing; it then counts as a test that failed

    def observe(self, frame: Frame, value: Any) -> None:
        self.caught(frame, sys.exception())

    def caught(self, frame: Frame, error: BaseException | None) -> None:
        cause = frame.failure(KeyError() if error is None else error)
        outcome = frame.session.test(self, cause.via, True, cause.checks)
        outcome.held = self.acts
        if error is not None:
            outcome.caught = Caught(kind=type(error).__name__, message=_message(error))
        self.fork.decide(frame, outcome)
        if self.name:
            frame.variable(self.name).shadow = Shadow(cause.via)


def _message(error: BaseException) -> str:
    """As much of it as can be had without running the user's code."""
    args = inert.class_attribute(BaseException, "args").__get__(error)
    is_built_in = type(inert.class_attribute(type(error), "__str__")) is WrapperDescriptorType
    if is_built_in and all(type(arg) in inert.SCALARS for arg in args):
        text = str(error)
    else:
        text = next((arg for arg in args if type(arg) is str), "")
    return clean_text(shortened(text, _MAX_MESSAGE))


class AfterWithSite(HandlerSite):
    """The end of a `with` block. Operands that were never used mean that it swallowed an exception."""

    def observe(self, frame: Frame, value: Any) -> None:
        if frame.slots:
            self.caught(frame, None)


class FinallySite(Site):
    """The start of a `finally` block, which must not run once a guarded call has been refused."""

    def observe(self, frame: Frame, value: Any) -> None:
        return None


class RaiseSite(Site):
    def observe(self, frame: Frame, value: Any) -> Shadow:
        self.take_all(frame)
        return Shadow(frame.control(self.controls))


class ReturnSite(Site):
    def observe(self, frame: Frame, value: Any) -> None:
        shadow = self.operands[0].take(frame)[0] if self.operands else NOTHING
        if shadow.checks:
            shadow = self._as_test(frame, shadow, value)
        frame.result = shadow.also(frame.passed)
        frame.session.exit_lines[id(self.definition)] = self.line
        if frame.later is not None:
            frame.later.add(frame.result.whole())

    def _as_test(self, frame: Frame, shadow: Shadow, value: Any) -> Shadow:
        if not frame.callers:
            if type(value) is not bool and not any(check.operator for check, _ in shadow.checks):
                return shadow  # `chosen or "default"` is a value, and nothing asked for its truth
            # Listed among the tests so that its comparisons are shown, though it is the result and not a branch.
            result = value if type(value) is bool else any(check.result for check, settled in shadow.checks if settled)
            outcome = frame.session.test(self, None, result, shadow.checks)
            outcome.held = None
            return shadow.also(outcome)
        if type(value) is not bool:
            return shadow
        # A helper's `return a > b` counts as a test in blame, but is listed only under the caller's own test.
        return Shadow(Outcome(self, shadow.via, value, (), next(frame.session.clock)), None, shadow.checks)
