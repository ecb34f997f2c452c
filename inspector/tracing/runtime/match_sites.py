"""`match` statements. Python does the matching; each pattern is then compared with the subject to see what it read.

match state:
    case {"kind": "refund", "paid": True}: return "pay back"
# {"kind": "question", "paid": True} -> driven by kind
"""

import ast
import enum
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...model.values import MISSING
from ..provenance import lookups
from ..provenance.comparisons import MAX_CHECKS, side
from ..provenance.origins import ComparisonOrigin, OperandOrigin, OutsideValue, ValueSnapshot, join
from ..provenance.shadows import NOTHING, Seen, Shadow, copy_of
from ..static import inert
from ..static.named_constants import static_value
from .frames import Frame
from .sites import BranchPoint, Site
from .value_sites import DisplaySite

_SELF_MATCHING = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)


class PatternEvidence(NamedTuple):
    """One thing that a pattern asks of one part of the subject. `result` is None if only running code would tell."""

    left: OperandOrigin
    operator: str
    right: OperandOrigin
    result: bool | None


class SubjectSite(Site):
    def observe(self, frame: Frame, value: Any) -> None:
        frame.scratch[self.index] = self.operands[0].take(frame), 0


@dataclass(eq=False)
class CaseBodySite(Site):
    """The start of a case's body, where Python lets go of the subject."""

    subject: SubjectSite

    def observe(self, frame: Frame, value: Any) -> None:
        frame.scratch.pop(self.subject.index, None)


@dataclass(eq=False, kw_only=True)
class CaseSite(BranchPoint):
    """Reports when its pattern has matched, which means that those before it did not."""

    subject: SubjectSite
    cases: Sequence["CaseSite"]
    pattern: ast.pattern
    position: int

    def observe(self, frame: Frame, value: Any) -> None:
        seen, tried = frame.scratch[self.subject.index]
        frame.scratch[self.subject.index] = seen, self.position + 1
        for case in self.cases[tried : self.position + 1]:
            case._judge(frame, seen, case is self)

    def _judge(self, frame: Frame, seen: Seen, matched: bool) -> None:
        overlay = _PatternMatcher(frame, self)
        findings = list(overlay.match(self.pattern, seen, self.subject.source))
        if not matched:
            failed = [finding for finding in findings if finding.result is False]
            findings = failed or [finding for finding in findings if finding.result is None] or findings
        if findings:
            checks = [ComparisonOrigin(*finding[:3], matched) for finding in findings]
            shown = tuple((check, True) for check in checks[-MAX_CHECKS:])
            self.decide(frame, frame.session.test(self, join(*checks), matched, shown))
        if matched:
            for name, shadow in overlay.captures.items():
                frame.variable(name).shadow = shadow.also(frame.control(self.controls))


class _PatternMatcher:
    def __init__(self, frame: Frame, case: CaseSite) -> None:
        self.frame = frame
        self.case = case
        names = (getattr(node, "name", None) or getattr(node, "rest", None) for node in ast.walk(case.pattern))
        subject: Shadow = frame.scratch[case.subject.index][0][0]
        # Replaced as they are reached. One that is not reached came from somewhere in the subject.
        self.captures = {name: Shadow(subject.content()) for name in names if name}

    def match(self, pattern: ast.pattern, seen: Seen, source: str) -> Iterator[PatternEvidence]:
        """What `pattern` asks of a value, up to the first thing that fails."""
        failed: PatternEvidence | None = None
        for finding in self._asks(pattern, seen, source):
            # The alternatives of `"a" | "b"` fail together.
            if failed and (finding.left.source != failed.left.source or finding.result is not False):
                return
            yield finding
            if finding.result is False:
                failed = finding

    def _asks(self, pattern: ast.pattern, seen: Seen, source: str) -> Iterator[PatternEvidence]:
        match pattern:
            case ast.MatchAs(inner, name):
                if name:
                    self.captures[name] = seen[0]
                if inner:
                    yield from self._asks(inner, seen, source)
            case ast.MatchOr(alternatives):
                yield from self._alternatives(alternatives, seen, source)
            case ast.MatchSingleton(constant):
                right = OperandOrigin(repr(constant), ValueSnapshot(constant), constant=True)
                result = None if seen[1] is inert.UNSEEN else seen[1] is constant
                yield PatternEvidence(_side(source, seen), "is", right, result)
            case ast.MatchValue(node):
                yield self._equals(node, seen, source)
            case ast.MatchSequence(patterns):
                yield from self._sequence(pattern, patterns, seen, source)
            case ast.MatchMapping():
                yield from self._mapping(pattern, seen, source)
            case ast.MatchClass():
                yield from self._instance(pattern, seen, source)

    def _alternatives(self, patterns: Sequence[ast.pattern], seen: Seen, source: str) -> Iterator[PatternEvidence]:
        missed: list[PatternEvidence] = []
        for pattern in patterns:
            findings = list(self.match(pattern, seen, source))
            if all(finding.result for finding in findings):
                yield from findings
                return
            missed += [finding for finding in findings if not finding.result]
        yield from missed

    def _constant(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute | ast.Name):
            return static_value(self.frame.function, ast.unparse(node).split("."))
        return ast.literal_eval(node)

    def _equals(self, node: ast.expr, seen: Seen, source: str) -> PatternEvidence:
        expected, text = self._constant(node), self.case.definition.excerpt(node)
        snapshot = ValueSnapshot(text if expected is inert.UNSEEN else expected)
        named = isinstance(node, ast.Attribute)
        right = OperandOrigin(text, snapshot, OutsideValue(text, snapshot) if named else None, constant=not named)
        comparable = all(type(value) in inert.SCALARS or inert.is_a(value, enum.Enum) for value in (expected, seen[1]))
        return PatternEvidence(_side(source, seen), "==", right, seen[1] == expected if comparable else None)

    def _shape(self, pattern: ast.pattern, seen: Seen, source: str, result: bool | None) -> PatternEvidence:
        text = self.case.definition.excerpt(pattern)
        left = side(source, seen, seen[0].extent())
        return PatternEvidence(left, "matches", OperandOrigin(text, ValueSnapshot(text)), result)

    def _part(self, pattern: ast.pattern, owner: Seen, key: Any, source: str) -> Iterator[PatternEvidence]:
        value = inert.peek(owner[1], inert.key_of(key))
        if value is inert.UNSEEN:
            shadow = Shadow(lookups.consume(self.frame.session, [owner], f"case {self.case.source}"))
        else:
            shadow = lookups.item(self.frame.session, owner, (NOTHING, key), value, source)
        if value is MISSING:
            yield self._shape(pattern, (shadow, None), source, False)
            return
        findings = list(self.match(pattern, (shadow, value), source))
        if not findings and inert.is_a(owner[1], Mapping):
            findings = [self._shape(pattern, (shadow, value), source, True)]  # the key has to be there
        yield from findings

    def _sequence(
        self, whole: ast.pattern, patterns: Sequence[ast.pattern], seen: Seen, source: str
    ) -> Iterator[PatternEvidence]:
        star = next((at for at, pattern in enumerate(patterns) if isinstance(pattern, ast.MatchStar)), None)
        if not inert.is_a(seen[1], inert.SEQUENCES):
            yield self._shape(whole, seen, source, False if inert.is_atom(seen[1]) else None)
            return
        size = inert.size(seen[1]) or 0
        written = self.case.subject.operands[0]
        parts = written.operands if isinstance(written, DisplaySite) and source == self.case.subject.source else ()
        fits = size == len(patterns) if star is None else size >= len(patterns) - 1
        if not fits or len(parts) != size or not parts:
            yield self._shape(whole, seen, source, fits)
        for at, pattern in enumerate(patterns if fits else ()):
            index = at - len(patterns) if star is not None and at > star else at
            if not isinstance(pattern, ast.MatchStar):
                text = parts[index].source if len(parts) == size else f"{source}[{index}]"
                yield from self._part(pattern, seen, index, text)

    def _mapping(self, pattern: ast.MatchMapping, seen: Seen, source: str) -> Iterator[PatternEvidence]:
        if not inert.is_a(seen[1], Mapping) or not pattern.keys:
            yield self._shape(pattern, seen, source, None if seen[1] is inert.UNSEEN else inert.is_a(seen[1], Mapping))
            return
        if pattern.rest:
            self.captures[pattern.rest] = copy_of(seen[0])
        for key, inner in zip(pattern.keys, pattern.patterns, strict=True):
            yield from self._part(inner, seen, self._constant(key), f"{source}[{self.case.definition.excerpt(key)}]")

    def _instance(self, pattern: ast.MatchClass, seen: Seen, source: str) -> Iterator[PatternEvidence]:
        kind = self._constant(pattern.cls)
        known = inert.is_a(kind, type) and seen[1] is not inert.UNSEEN
        fits = (kind in type(seen[1]).__mro__ or (None if type(kind) is not type else False)) if known else None
        if known and fits is None and hasattr(kind, "__pydantic_decorators__"):
            fits = False
        if not (fits and seen[0].holds_state and (pattern.patterns or pattern.kwd_patterns)):
            yield self._shape(pattern, seen, source, fits)
        if fits is False:
            return
        if kind in _SELF_MATCHING and pattern.patterns:
            yield from self._asks(pattern.patterns[0], seen, source)
            return
        names = inert.class_attribute(type(seen[1]), "__match_args__")
        positional = zip(names if type(names) is tuple else (), pattern.patterns, strict=False)
        for name, inner in (*positional, *zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True)):
            yield from self._part(inner, seen, name, f"{source}.{name}")


def _side(source: str, seen: Seen) -> OperandOrigin:
    return side(source, seen, seen[0].whole())
