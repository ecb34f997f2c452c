"""A default that the schema declares, and LangGraph never applied."""

from collections.abc import Iterator

from ....model.findings import Severity
from ....model.paths import field_of
from ....model.runs import EDIT
from ....model.topology import START, Field
from ....model.trace import Attempt
from ....model.values import MISSING, Value
from ...state.identity import identical
from ...state.task_input import input_of
from ..check_input import SAMPLED_VISITS, At, CheckInput, Fault, defaults_used, place_of_decision, quoted, router_of

_NO_DEFAULTS = "A TypedDict is a plain dict, so its defaults do nothing"
_EMPTY: dict[str, Value] = {"int": 0, "float": 0.0, "str": "", "bool": False, "dict": {}, "list": [], "sequence": []}


def default_ignored(case: CheckInput) -> Iterator[Fault]:
    for scope, visits in case.first_visits.items():
        graph = case.graph(next(iter(visits.values())).step)
        for field in graph.fields if graph else ():
            if field.unused_default or (field.default and field.reducer):
                tasks = [at for at in case.tasks if at.step.scope == scope and at.task.node != EDIT]
                check = _found_absent if _first_value(field) is MISSING else _started_empty
                yield from filter(None, [check(case, tasks, field)])


def _first_value(field: Field) -> Value:
    """A field with a reducer starts as the empty value of its type, if that has one. Checkpoints do not show it."""
    return (
        _EMPTY.get(field.type.partition("[")[0].lower(), MISSING)
        if field.reducer and "|" not in field.type
        else MISSING
    )


def _started_empty(case: CheckInput, tasks: list[At], field: Field) -> Fault | None:
    """Such a field is never absent, so not even a Pydantic model or a dataclass applies its default."""
    declared, start, value = field.default or field.unused_default, tasks[0], _first_value(field)
    if not (declared and declared.value) or start.task.node != START or field.name in start.task.wrote:
        return None
    users = (at for at in tasks[1:] if field.name in at.task.wrote or field.name in map(field_of, case.own_reads(at)))
    if (at := next(users, None)) is None:
        return None
    is_known = not (declared.cut and declared.cut.is_name_only)  # a factory is not called, so it may make an empty one
    return Fault(
        severity="warning" if is_known else "note",
        message=f"{field.name} started as {quoted(value)}, not as "
        f"{f'its default, {quoted(declared.value, field.name)}' if is_known else 'what its default_factory makes'}. "
        "A field with a reducer starts from the empty value of its type.",
        fix=f"Give {field.name} its first value in the input or in the first node.",
        at=at,
        field=field.name,
    )


def _found_absent(case: CheckInput, tasks: list[At], field: Field) -> Fault | None:
    if field.unused_default is None:
        return None
    name, declared = field.name, field.unused_default.value

    def fault(at: At, severity: Severity, words: str, location: str | None) -> Fault:
        return Fault(
            severity=severity,
            message=f"{name} is declared with the default {quoted(declared, name)}, but nothing had written it when "
            f"{words}. {_NO_DEFAULTS}.",
            fix=f"Set {name} in the input, read it with .get({name!r}, ...), or make the state a dataclass or a "
            "Pydantic model.",
            at=at,
            field=name,
            location=location,
        )

    for at in tasks[:SAMPLED_VISITS]:
        attempt = next(reversed(case.attempts(at.task)), None)
        if attempt is None:
            continue
        error = attempt.error if _is_key_error(attempt, name) else None
        for decision in case.decisions_of(at.task):
            if name in decision.explanation.fields_read and name not in case.decisions.seen(*at, decision):
                used, who = defaults_used(decision, name), router_of(decision)
                if error:
                    return fault(at, "error", f"{who} read it, and raised KeyError", place_of_decision(decision))
                if any(not identical(value, declared) and (value or declared) for value in used):
                    words = f"{who} read it, and got {quoted(used[0], name)}"
                    return fault(at, "warning", words, place_of_decision(decision))
        node = case.node(at.step, at.task.node)
        is_read = name in map(field_of, attempt.reads or ())
        if at.task.send_index is not None or not (error or is_read) or name in input_of(case.recording, *at):
            continue
        if node and node.sees is not None and name not in node.sees:
            continue
        if error:
            location = f"{error.file}:{error.line}" if error.file else None
            return fault(at, "error", f"{at.task.node} read it, and raised KeyError", location)
        if declared and node and name not in node.fallbacks:  # None does as well as an empty default
            return fault(at, "warning", f"{at.task.node} read it", None)
    return None


def _is_key_error(attempt: Attempt, field: str) -> bool:
    return attempt.error is not None and (attempt.error.kind, attempt.error.message) == ("KeyError", repr(field))
