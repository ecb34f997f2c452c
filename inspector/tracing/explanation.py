"""Turns what a session collected into an Explanation of bounded size."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ..model.decisions import SKIPPED_TURNS, Cause, Check, Explanation, Operand, Outside, Test
from ..model.paths import StatePath, format_path
from ..model.previews import MASK, Preview, clean_text
from ..model.secret_names import names_secret
from ..model.topology import END
from ..model.values import is_message
from ..syntax_facts import call_of, forgone_labels, with_syntax
from .provenance import lookups
from .provenance.blame import Blame, blame
from .provenance.origins import ComparisonOrigin, OperandOrigin, Origin, Outcome, OutsideValue, StateRead, ValueSnapshot
from .provenance.trace_session import TraceSession
from .static import function_source, inert
from .static.function_source import Definition

_PARENT = "__parent__"  # Command.PARENT
_MAX_SIBLINGS = 6  # items of one collection that are named one by one
_MAX_PATHS = 40
_MAX_OUTSIDE = 12
_MAX_TESTS = 24
_MAX_REPEATS = 3  # of one test in a loop
_MAX_CHECKS = 6
_MAX_SOURCES = 8
_VALUE_BUDGET = 2400  # characters, shared by the values of the causes
_OPERAND_BUDGET = 120


def explain(
    session: TraceSession, origin: Origin | None, router: Definition | None, exit_line: int | None
) -> Explanation:
    found = blame(origin)
    reads = list(found.reads)
    notes = list(dict.fromkeys(unknown.reason for unknown in found.unknown))
    if session.fault:
        notes = [f"The tracer failed while it watched this call ({session.fault})."]
    if any(unknown.everything for unknown in found.unknown):
        for name in inert.fields(session.root.value):
            lookups.state_field(session, name)
    if notes:
        reads = [session.reads[path] for path in paths_read(session)]
    paths = _drivers(session, reads, found)
    definitions = [router] if router else []
    routing = blame(origin, payloads=False) if found.has_payloads and not notes else found
    carried = _only_carried(paths, routing) if routing is not found else set()
    tests = _tests(session, routing, definitions)
    budget = max(min(_VALUE_BUDGET // max(len(paths), 1), 600), 60)
    note = " ".join([*notes[:2], "The fields that were seen to be read are listed instead."]) if notes else ""
    by_path = session.reads | {read.path: read for read in found.reads}
    return Explanation(
        driven_by=tuple(_cause(by_path[path], budget, found, path in carried) for path in paths),
        also_read=tuple(map(format_path, _also_read(session, paths))),
        outside=_outside(found.given),
        tests=tests,
        tests_left_out=len(session.outcomes) - len(tests),
        precision="reads" if notes else "exact",
        note=note or (SKIPPED_TURNS if found.has_skipped_turns else ""),
        sources=tuple(definition.source for definition in definitions),
        exit_line=exit_line,
    )


def paths_read(session: TraceSession) -> list[StatePath]:
    """The paths that were read, without those that were only passed through on the way to another."""
    holders = _ancestors(session.reads)
    return folded([path for path, read in session.reads.items() if read.used or path not in holders])


def _drivers(session: TraceSession, reads: Sequence[StateRead], found: Blame) -> list[StatePath]:
    paths = {read.path for read in reads}
    holders = _ancestors(paths)
    if holders & paths:
        # That a list has items is implied by a test on one of them. That it has five is not.
        measuring = [check for check in found.comparisons if _measures(check)][-_MAX_TESTS:]
        sides = (side for check in measuring for side in (check.left, check.right) if side)
        paths -= holders - {path for side in sides for path in _paths_behind(blame(side.origin))}
    return folded(_counted([path for path in session.reads if path in paths], reads))[:_MAX_PATHS]


def _counted(paths: Sequence[StatePath], reads: Sequence[StateRead]) -> list[StatePath]:
    """`paths`, with a list of messages standing for its items where all that counted is the kind of each."""
    for read in reads:
        holder, size = read.path, read.snapshot.size or 0
        if not 1 < size <= min(len(paths), _MAX_SIBLINGS):  # a longer list is folded anyway
            continue
        inside = [path for path in paths if path[: len(holder)] == holder != path]
        kinds = {path[len(holder)] for path in inside if path[len(holder) + 1 :] in ((), ("type",))}
        if len(inside) == size and kinds == set(range(size)) and _holds_messages(read):
            return list(dict.fromkeys(holder if path in inside else path for path in paths))
    return list(paths)


def _holds_messages(read: StateRead) -> bool:
    items = read.snapshot.take().value
    return isinstance(items, list) and any(map(is_message, items))


def _only_carried(paths: Sequence[StatePath], routing: Blame) -> set[StatePath]:
    """The paths that only filled in payloads. The items of a list stand for it where only its length counted."""
    read = {one.path for one in routing.reads}
    holders = _ancestors(read)
    ends = read - holders
    return {path for path in paths if path not in read and path not in holders and not _ancestors([path]) & ends}


def _measures(check: ComparisonOrigin) -> bool:
    return check.stateful and check.operator not in ("", "is", "is not", "in", "not in", "matches")


def _paths_behind(found: Blame) -> list[StatePath]:
    paths = list(dict.fromkeys(read.path for read in reversed(found.reads)))
    holders = _ancestors(paths)
    return folded(_counted([path for path in paths if path not in holders], found.reads))


def _ancestors(paths: Iterable[StatePath]) -> set[StatePath]:
    return {path[:length] for path in paths for length in range(1, len(path))}


def folded(paths: Sequence[StatePath]) -> list[StatePath]:
    """`paths`, with a collection standing for its items where there are many."""
    if len(paths) <= _MAX_SIBLINGS:
        return list(dict.fromkeys(paths))
    children: dict[StatePath, set[str | int]] = defaultdict(set)
    for path in paths:
        for length in range(1, len(path)):
            children[path[:length]].add(path[length])
    crowded = {
        holder
        for holder, keys in children.items()
        if len(keys) > (_MAX_SIBLINGS if all(type(key) is int for key in keys) else _MAX_PATHS // 2)
    }
    named = (next((path[:n] for n in range(1, len(path)) if path[:n] in crowded), path) for path in paths)
    return list(dict.fromkeys(named))


def _also_read(session: TraceSession, drivers: Sequence[StatePath]) -> list[StatePath]:
    covered = {*drivers, *_ancestors(drivers)}
    others = (path for path in paths_read(session) if path not in covered and not _ancestors([path]) & set(drivers))
    return list(others)[:_MAX_PATHS]


def _cause(read: StateRead, budget: int, found: Blame, is_payload: bool) -> Cause:
    shown = Preview(None) if read.missing else preview_of(read.snapshot, budget)
    default = _unset(read.path, found) if read.missing else None
    return Cause(
        path=clean_text(format_path(read.path)),
        field=clean_text(str(read.path[0])),
        value=shown.value,
        cut=shown.cut,
        missing=read.missing,
        size=read.snapshot.size,
        default=default if default and default.value is not None else None,
        payload=is_payload,
    )


def _unset(path: StatePath, found: Blame) -> Operand:
    """An absent path, with the default that stood in for it if that is known."""
    name = clean_text(format_path(path))
    default = next((one for one in found.defaults if one.path == path), None)
    shown = preview_of(default.snapshot, _OPERAND_BUDGET) if default else Preview(None)
    # A default may be other state, and is masked as that is.
    behind = tuple(clean_text(format_path(one)) for one in _paths_behind(blame(default))[:_MAX_SIBLINGS])
    return Operand(source=name, value=shown.value, cut=shown.cut, path=name, paths=behind, missing=True)


def preview_of(snapshot: ValueSnapshot, budget: int, source: str = "") -> Preview:
    shown = snapshot.take()
    if isinstance(shown.value, str) and shown.value and names_secret(source):
        return Preview(MASK)
    return shown if budget >= 600 else shown.narrowed(budget)


def _outside(given: Sequence[OutsideValue]) -> tuple[Outside, ...]:
    found: dict[str, Outside] = {}
    for item in given:
        shown = preview_of(item.snapshot, 300, item.source)
        is_call = item.source.endswith(")")
        says_nothing = shown.value in (END, _PARENT) or (shown.cut and shown.cut.is_name_only)
        if is_call or not says_nothing:
            with function_source.PARSER_LOCK:
                call = call_of(item.source)
            found[item.source] = Outside(source=item.source, value=shown.value, cut=shown.cut, call=call)
    return tuple(found.values())[-_MAX_OUTSIDE:]


def _tests(session: TraceSession, found: Blame, definitions: list[Definition]) -> tuple[Test, ...]:
    """The tests worth keeping: deciding ones before others, later ones before earlier. Adds to `definitions`."""
    ranked = sorted(
        session.outcomes, key=lambda test: (test in found.outcomes, bool(test.held), test.time), reverse=True
    )
    repeats: Counter[tuple[str, int, str]] = Counter()
    kept: list[Outcome] = []
    for outcome in ranked:
        site = outcome.site
        definition = getattr(site, "definition", None)
        repeats[place := (site.file, site.line, site.source)] += 1
        if definition is None or repeats[place] > _MAX_REPEATS or len(kept) >= _MAX_TESTS:
            continue
        if not any(definition is known for known in definitions):
            if len(definitions) >= _MAX_SOURCES or not (outcome.stateful or outcome in found.outcomes):
                continue
            definitions.append(definition)
        kept.append(outcome)
    return tuple(
        Test(
            source=outcome.site.source,
            line=outcome.site.line,
            result=outcome.result,
            deciding=outcome in found.outcomes,
            function=next(at for at, known in enumerate(definitions) if known is outcome.site.definition),
            checks=tuple(check_of(*check) for check in outcome.checks[-_MAX_CHECKS:]),
            forgone=forgone_labels(outcome.site.definition.node, outcome.site.span, outcome.result),
            caught=outcome.caught,
            passed_over=outcome in found.passed_over and not _leads_alike(outcome, found),
        )
        for outcome in sorted(kept, key=lambda test: test.time)
    )


def _leads_alike(guard: Outcome, found: Blame) -> bool:
    """Whether its other side gives just what the test that held does, as in `if a: return True; if b: return True`."""
    function = guard.site.definition
    held = (one for one in found.outcomes if one.held and getattr(one.site, "definition", None) is function)
    if (last := max(held, key=lambda one: one.time, default=None)) is None:
        return False
    given, forgone = (forgone_labels(function.node, one.site.span, False) for one in (last, guard))
    return last.site is guard.site or (len(given) == 1 and given == forgone)


def check_of(comparison: ComparisonOrigin, settled: bool) -> Check:
    return Check(
        left=_operand(comparison.left),
        operator=comparison.operator,
        right=_operand(comparison.right) if comparison.right else None,
        result=comparison.result,
        settled=settled,
    )


def _operand(side: OperandOrigin) -> Operand:
    found = blame(side.origin)
    paths = _paths_behind(found)[:_MAX_SIBLINGS]
    absent = set() if side.read else {read.path for read in found.reads if read.missing}
    shown = preview_of(side.snapshot, _OPERAND_BUDGET, "" if paths or side.constant else side.source)
    operand = Operand(
        source=side.source,
        value=shown.value,
        cut=shown.cut,
        path=clean_text(side.read.source()) if side.read else None,
        paths=tuple(clean_text(format_path(path)) for path in paths),
        missing=side.read is not None and side.read.missing,
        constant=side.constant,
        unset=tuple(_unset(path, found) for path in paths if path in absent),
    )
    with function_source.PARSER_LOCK:
        return with_syntax(operand)
