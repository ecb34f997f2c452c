"""A decision in plain words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from ...model.decisions import CallShape, Cause, Check, Decision, Explanation, Test
from ...model.previews import CUT, literal, shortened
from ..agents.wording import label_of, told
from .clauses import (
    NOT_SET,
    Clause,
    Phrase,
    Phrases,
    asks_for_none,
    check_clause,
    check_label,
    default_used,
    joined,
    node_phrase,
    path_phrase,
    paths_in,
    shown,
    words,
)

__all__ = ["Phrase", "describe_check", "describe_checks", "edge_label", "evidence_note", "headline", "plain"]

_MAX_CLAUSES = 3
_MAX_CHAIN = 5
_MAX_PASSED_OVER = 2
_LABEL_WIDTH = 44


def plain(phrases: Iterable[Phrase]) -> str:
    return "".join(phrase.text for phrase in phrases)


def describe_check(check: Check) -> str:
    """Such as `rounds was 2 and passed < MAX_ROUNDS (3)`."""
    return plain(check_clause(check).phrases())


def describe_checks(checks: Sequence[Check]) -> Phrases:
    return joined(_limited(_clauses(checks)), "; ")


def headline(decision: Decision) -> Phrases:
    """One sentence: the deciding paths, their values, and the tests that they passed or failed."""
    if decision.fault:
        phrases = _fault(decision)
    elif decision.account:
        phrases = told(decision, decision.account, _own_reasons(decision.account.reasons))
    elif decision.evidence == "edge_only":
        phrases = [node_phrase(decision.node), words(" went to "), *_targets(decision), words("; why is not known")]
    elif decision.explanation.precision == "reads":
        phrases = [*_reads(decision), *_caught(decision, ", and ")]
    elif not decision.explanation.driven_by:
        phrases = _not_state(decision)
    else:
        phrases = [*joined(_reasons(decision), "; "), *_caught(decision, ", and ")]
        if decision.sends:
            phrases += [words(", so it sent "), *_sends(decision), *_carrying(decision)]
    return [*phrases, words(".")]


def edge_label(decision: Decision, separator: str = ", ") -> str:
    """A few words for the edge taken, such as `review.score 0.95 < 80`. Empty when the cause is not known."""
    explanation = decision.explanation
    if decision.fault:
        return "raised" if decision.fault == "raised" else _cut(f"{decision.fault} {literal(decision.returned, 24)}")
    if account := decision.account:
        checks = _own_checks(account.reasons) if account.acts[-1].kind == "jumped" else []
        return _cut(check_label(checks[-1]) if checks and paths_in(checks[-1]) else label_of(account))
    if decision.evidence == "edge_only":
        return ""
    caught = handler.caught if (handler := _handler(explanation)) else None
    if caught and caught.kind and not _deciding_checks(explanation):
        return _cut(f"caught {caught.kind}")
    if explanation.precision == "reads":
        return _cut("read " + ", ".join(cause.path for cause in explanation.driven_by)) if explanation.driven_by else ""
    if not explanation.driven_by:
        return "not from state" if explanation.outside else ""
    checks = _deciding_checks(explanation)
    labels = [check_label(check) for check in checks]
    labels += [f"{cause.path} {_brief(cause)}" for cause in _unmentioned(decision, checks)]
    first, *others = dict.fromkeys(labels or [explanation.driven_by[0].path])
    if len(others) == 1 and len(first) + len(others[0]) + 2 <= _LABEL_WIDTH:
        return f"{first}{separator}{others[0]}"
    return _cut(first) + (f" +{len(others)}" if others else "")


def evidence_note(decision: Decision) -> str:
    """How the explanation is known."""
    if decision.evidence == "edge_only" and decision.account:
        return "Read from the stored messages, which fit the edge taken. No router or tool was watched."
    if decision.evidence == "edge_only":
        return f"Only the edge is known. {_sentence(decision.reason)}".strip()
    what = "tool" if decision.tool else "node" if decision.kind == "command" else "router"
    note = f"Recorded: the {what} was watched while it ran."
    if decision.evidence == "reproduced":
        note = "Reproduced: today's router was evaluated on the rebuilt state and gave the stored route."
    if decision.explanation.precision == "reads" and not decision.account:
        note += f" Only the fields that it read are known. {_sentence(decision.explanation.note)}"
    return note.strip()


def _own_checks(explanation: Explanation | None) -> list[Check]:
    """Of the user's tool or middleware. Those on a tool's arguments count as much as those on state."""
    if explanation is None or explanation.precision == "reads":
        return []
    about_state = _deciding_checks(explanation)
    checks = (check for test in explanation.tests if test.deciding for check in test.checks if check.settled)
    return [check for check in checks if check in about_state or not paths_in(check)]


def _own_reasons(explanation: Explanation | None) -> Phrases:
    causes = explanation.driven_by if explanation and explanation.precision == "exact" else ()
    clauses = (check_clause(check, causes).phrases() for check in _own_checks(explanation))
    distinct = list({plain(clause): clause for clause in clauses}.values())
    return joined(_limited(distinct or [_cause(cause) for cause in causes]), "; ")


def _deciding_checks(explanation: Explanation) -> list[Check]:
    """The checks that settled the deciding tests, and that looked at what drove the route."""
    fields = {cause.field for cause in explanation.driven_by}
    checks = [check for test in explanation.tests if test.deciding for check in test.checks if check.settled]
    about_state = [check for check in checks if any(field in fields for field, _ in paths_in(check))]
    paths = {path for check in about_state for _, path in paths_in(check)}
    compared = {path for check in about_state if check.operator or check.left.path for _, path in paths_in(check)}

    def adds_nothing(check: Check) -> bool:
        """`if messages` is implied by a test of messages[-1], and `if exhausted(state)` by the comparison inside."""
        if _is_presence(check):
            others = (path for other in about_state if not _is_presence(other) for _, path in paths_in(other))
            return any(path == check.left.path or _is_inside(path, check.left.path or "") for path in others)
        if check.operator:
            return False
        if check.result and _is_type_filter(check, explanation.driven_by):
            return True
        if check.left.path:
            return check.result and any(_is_inside(path, check.left.path) for path in paths)
        return all(path in compared for _, path in paths_in(check))

    return [check for check in about_state if not adds_nothing(check)]


def _is_type_filter(check: Check, causes: Sequence[Cause]) -> bool:
    """Whether `isinstance` only picked the items, and something inside them decided."""
    paths = [path for _, path in paths_in(check)]
    return (
        check.left.call == CallShape(name="isinstance")
        and not any(cause.path in paths for cause in causes)
        and any(_is_inside(cause.path, path) for cause in causes for path in paths)
    )


def _is_presence(check: Check) -> bool:
    """Whether it found that a piece of state is not None, which any other test of it implies."""
    return asks_for_none(check) and bool(check.left.path) and not check.left.missing and check.left.value is not None


def _unmentioned(decision: Decision, checks: Sequence[Check]) -> list[Cause]:
    """The causes that no check speaks of. The items that Sends were made from count as their list."""
    mentioned = {path for check in checks for _, path in paths_in(check)}
    explanation = decision.explanation
    causes = [c for c in explanation.driven_by if not any(p == c.path or _is_inside(p, c.path) for p in mentioned)]
    if not decision.sends:
        return causes
    if not all(cause.payload for cause in explanation.driven_by):
        causes = [cause for cause in causes if not cause.payload]
    return _by_list([c for c in causes if not any(_is_inside(c.path, p) for p in mentioned)], explanation.also_read)


def _by_list(causes: Sequence[Cause], passed_over: Sequence[str]) -> list[Cause]:
    """`[*]` stands for every item, so it is not used for a list of which some were passed over."""
    filtered = {re.split(r"\[\d+\]", path)[0] for path in passed_over}
    items: dict[str, list[Cause]] = {}
    for cause in causes:
        is_apart = re.split(r"\[\d+\]", cause.path)[0] in filtered
        items.setdefault(cause.path if is_apart else re.sub(r"\[\d+\]", "[*]", cause.path, count=1), []).append(cause)
    whole = {cause.path for cause in causes}
    return [
        same[0] if len(same) == 1 else Cause(path=path, field=same[0].field, value=[cause.value for cause in same])
        for path, same in items.items()
        if "[*]" not in path or path.partition("[*]")[0] not in whole
    ]


def _is_inside(path: str, outer: str) -> bool:
    return path.startswith((f"{outer}[", f"{outer}."))


def _reasons(decision: Decision) -> list[Phrases]:
    explanation = decision.explanation
    checks = _deciding_checks(explanation)
    if decision.sends:
        checks = _repeats_last(checks, explanation)
    others = _unmentioned(decision, checks)
    room = _MAX_CLAUSES + 1 - len(_clauses(checks)) - len(others)
    clauses = _clauses([*_passed_over(decision, room), *checks], explanation.driven_by)
    for cause in others:
        is_route = not cause.missing and not decision.sends and cause.value == decision.returned != []
        clauses.append([*_cause(cause), *([words(", which was returned as the route")] if is_route else [])])
        if not (checks or is_route or decision.sends or decision.fault or explanation.driven_by[1:]):
            clauses[-1] += _outcome(decision)
    return _limited(clauses, keep_last=not decision.sends)


def _clauses(checks: Sequence[Check], causes: Sequence[Cause] = ()) -> list[Phrases]:
    distinct = {plain(one.phrases()): one for one in (check_clause(check, causes) for check in checks)}
    by_subject = groupby(distinct.values(), lambda clause: clause.subject if clause.verdict else clause)
    return [_chained(list(chain)) for _, chain in by_subject]


def _passed_over(decision: Decision, room: int = _MAX_PASSED_OVER) -> list[Check]:
    """The failed tests that would have led elsewhere, of the last few values tested before the test that held.

    Of a value that drove the route anyway, only the nearest threshold that it missed is news.
    """
    tests = decision.explanation.tests
    driving = {cause.path for cause in decision.explanation.driven_by}
    turns = Counter((test.function, test.line, test.source) for test in tests)
    by_subject: dict[tuple[str, ...], list[Check]] = {}
    for test in decision.passed_over:
        for check in test.checks if turns[test.function, test.line, test.source] == 1 else ():
            paths = tuple(path for _, path in paths_in(check))
            if not (check.settled and paths) or any(_is_inside(one, path) for one in driving for path in paths):
                continue
            if not driving.issuperset(paths):
                by_subject.setdefault(paths, []).append(check)
            elif check.operator in ("<", "<=", ">", ">="):
                by_subject[paths] = [check]
    nearest = list(by_subject.values())[::-1][: max(min(room, _MAX_PASSED_OVER), 0)]
    return [check for checks in reversed(nearest) for check in checks]


def _repeats_last(checks: Sequence[Check], explanation: Explanation) -> list[Check]:
    """A loop makes one test of every item. Its later turns must not crowd out the other tests."""
    turns: Counter[tuple[int, int, str]] = Counter()
    turn_of: dict[int, int] = {}
    for test in (test for test in explanation.tests if test.deciding):
        turns[place := (test.function, test.line, test.source)] += 1
        turn_of |= {id(check): turns[place] for check in test.checks}
    return sorted(checks, key=lambda check: turn_of[id(check)] > 1)


def _carrying(decision: Decision) -> Phrases:
    """The fields that only filled in the payloads, by name."""
    causes = decision.explanation.driven_by
    deciding = {cause.field for cause in causes if not cause.payload}
    fields = list(dict.fromkeys(cause.field for cause in causes if cause.field not in deciding)) if deciding else []
    named = joined([[path_phrase(field)] for field in fields[:_MAX_CHAIN]], ", ")
    return [words(", built from "), *named, *([words(f", {CUT}")] if fields[_MAX_CHAIN:] else [])] if fields else []


def _chained(chain: list[Clause]) -> Phrases:
    """Tests of one value, which is named once: `n was 5 and passed > 1 and < 9`."""
    named, unnamed = chain[:_MAX_CHAIN], len(chain) - _MAX_CHAIN
    more = [words(f", with {unnamed} more test{'s' * (unnamed > 1)}")] if unnamed > 0 else []
    if chain[1:] and all((one.verdict, one.operator, one.default) == ("failed", "==", "") for one in named):
        *others, last = (clause.object for clause in named)
        return [*chain[0].subject, words(", not "), *joined(others, ", "), words(" or "), *last, *more]
    phrases = chain[0].phrases()
    for previous, clause in pairwise(named):
        repeats = clause.operator and clause.verdict == previous.verdict and not (clause.default or previous.default)
        phrases += [words(" and "), *clause.comparison()] if repeats else clause.predicate()
    return [*phrases, *more]


def _outcome(decision: Decision) -> Phrases:
    """What came of a value that no comparison looked at."""
    default = decision.explanation.driven_by[0].default
    if _handler(decision.explanation) or (default and default.value == decision.returned):
        return []
    return [words(", which gave "), shown(decision.returned, decision.returned_cut)]


def _handler(explanation: Explanation) -> Test | None:
    """The last `except` block that had a part in the route."""
    return next((test for test in reversed(explanation.tests) if test.deciding and test.caught), None)


def _caught(decision: Decision, lead: str) -> Phrases:
    if (test := _handler(decision.explanation)) is None:
        return []
    error = words("an error")  # an older recording does not say which
    if test.caught and test.caught.kind:
        error = Phrase(text=_cut(f"{test.caught.kind}: {test.caught.message}".rstrip(":. "), 120), role="value")
    return [words(lead), Phrase(text=test.source, role="code"), words(" caught "), error]


def _limited(clauses: list[Phrases], *, keep_last: bool = True) -> list[Phrases]:
    """The last is as a rule nearest to the route."""
    if len(clauses) <= _MAX_CLAUSES + 1:
        return clauses
    kept = [*clauses[: _MAX_CLAUSES - 1], clauses[-1]] if keep_last else clauses[:_MAX_CLAUSES]
    return [*kept, [words(f"{len(clauses) - _MAX_CLAUSES} more played a part")]]


def _cause(cause: Cause) -> Phrases:
    if cause.missing:
        return [
            path_phrase(cause.path),
            words(" was "),
            NOT_SET,
            *(default_used([cause.default]) if cause.default else ()),
        ]
    return [path_phrase(cause.path), words(" was "), shown(cause.value, cause.cut)]


def _brief(cause: Cause) -> str:
    if cause.missing:
        return "not set"
    if isinstance(cause.value, list):
        return f"has {cause.size or len(cause.value)}"
    return f"= {literal(cause.value, 24)}"


def _not_state(decision: Decision) -> Phrases:
    if changed := list(dict.fromkeys(path for other in decision.alternatives or () for path in other.change)):
        paths = joined([[path_phrase(path)] for path in changed[:_MAX_CLAUSES]], " or ")
        return [words("No field was seen to drive this route, but changing "), *paths, words(" leads elsewhere")]
    if caught := _caught(decision, "State did not decide this: "):
        return caught
    outside = [
        [Phrase(text=_cut(item.source, 60), role="code"), words(" was "), shown(item.value, item.cut)]
        for item in decision.explanation.outside
    ]
    if passed := _clauses(_passed_over(decision)):
        return joined([*passed, *_limited(outside)], "; ")
    if outside:
        return [words("State did not decide this: "), *joined(_limited(outside), "; ")]
    return [words("State did not decide this: no field had a part in going to "), *_targets(decision)]


def _reads(decision: Decision) -> Phrases:
    causes = [_cause(cause) for cause in decision.explanation.driven_by]
    if not causes:
        return [words("The router's tests are not known, and it was not seen to read any field")]
    return [
        words("The router's tests are not known, but of the fields that it read, "),
        *joined(_limited(causes), "; "),
    ]


def _fault(decision: Decision) -> Phrases:
    router = Phrase(text=decision.router or decision.node, role="code")
    if decision.fault == "raised":
        phrases = [router, words(" raised "), Phrase(text=_cut(decision.error or "an exception", 120), role="code")]
    else:
        problem = "is not in its path map" if decision.fault == "unmapped" else "names no node"
        phrases = [
            router,
            words(" returned "),
            shown(decision.returned, decision.returned_cut),
            words(f", which {problem}"),
        ]
        if decision.allowed:
            allowed = [[Phrase(text=name, role="node")] for name in decision.allowed[:8]]
            more = [words(f", {CUT}")] if decision.allowed[8:] else []
            phrases += [words(" (allowed: "), *joined(allowed, ", "), *more, words(")")]
    if decision.explanation.driven_by:
        phrases += [words("; "), *joined(_reasons(decision), "; ")]
    return phrases


def _targets(decision: Decision) -> Phrases:
    counts = Counter(decision.targets)
    if not counts:
        return [words("no node")]
    return joined([[node_phrase(name), *([words(f" ×{n}")] if n > 1 else [])] for name, n in counts.items()], " and ")


def _sends(decision: Decision) -> Phrases:
    counts = Counter(decision.targets).items()
    parts = [[words(f"{n} task{'s' * (n != 1)} to "), node_phrase(name)] for name, n in counts]
    return joined(parts, " and ") or [words("nothing")]


def _cut(text: str, width: int = _LABEL_WIDTH) -> str:
    return shortened(" ".join(text.split()), width)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".") if text else ""
