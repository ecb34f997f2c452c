"""Catches a misspelt field in a condition, which would quietly hold at no step, or with `not` at every one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ...errors import InputError, suggestion
from ...model.paths import StatePath, format_path
from ...model.recording import Recording
from ...model.topology import Topology
from ...model.values import Value, is_message
from .task_input import state_with_defaults

RUNS_TRIED = 200
_STATES_TRIED = 200  # of one run
_LISTED = 12
_DEFAULTS = "A default that was never set is in no checkpoint."
_MESSAGE_KEYS = ("content", "type", "name", "id", "tool_calls", "tool_call_id")  # not every message has them all


def check_fields(paths: Sequence[StatePath], recordings: Iterable[Recording], graph: Topology | None = None) -> str:
    """Looks for each path in the runs and in `graph`, and stops once all are found.

    A path is refused if a near name is there, or if every run's schema is known and lacks it. Otherwise it may only
    never have been set, and the result is a remark that says so. Pass masked recordings, since keys are quoted.
    """
    search, remaining = _Search(paths), iter(recordings)
    search.declare(graph)
    runs = 0
    while search.missing and runs < RUNS_TRIED and (recording := next(remaining, None)):
        search.look_in(recording)
        runs += 1
    if not search.missing or not (runs or search.names[()]):
        return ""
    is_all = not any(islice(remaining, 1))
    for path in search.missing:
        depth = max(at for at in range(len(path)) if path[:at] in search.names)
        if not isinstance(name := path[depth], str) or (depth and not search.names[path[:depth]]):
            continue  # what would hold it was always empty
        known = sorted(search.names[path[:depth]])
        lacked, is_declared = format_path(path[: depth + 1]), search.has_schemas and is_all and not depth
        # In `rounds >= max_rounds`, neither is a slip for the other.
        used = {other[depth] for other in paths if other[:depth] == path[:depth] and other[depth:]}
        near = suggestion(name, set(known) - used).strip()
        advice = near or (
            f"Those seen are {', '.join(known[:_LISTED])}{', …' * (len(known) > _LISTED)}." if known else ""
        )
        if is_declared:
            raise InputError(f"The state has no field {lacked!r}.", advice)
        scope = f"None of the {'' if is_all else 'newest '}{runs} runs" if runs > 1 else "No step"
        cause = f"{scope} had a field {lacked!r}."
        if near and is_all:
            raise InputError(cause, advice)
        return f"{cause} {advice} {'' if depth or search.has_schemas else _DEFAULTS}".strip()
    return ""


class _Search:
    def __init__(self, paths: Sequence[StatePath]) -> None:
        self.missing = list(dict.fromkeys(path for path in paths if path))
        self.names: dict[StatePath, set[str]] = {(): set()}  # by each start of a path that was reached, its keys
        self.has_schemas = True

    def declare(self, graph: Topology | None) -> None:
        self._add_fields(graph.field_names() if graph else ())

    def look_in(self, recording: Recording) -> None:
        steps = recording.timeline.steps
        self._add_fields(field for step in steps for task in step.tasks for field in task.wrote)
        if not self.missing:
            return
        graph = recording.topology()
        self.has_schemas &= bool(graph and graph.fields)
        self.declare(graph)
        fields = {path[0] for path in self.missing}
        writing = (step for step in reversed(steps) if any(fields.intersection(task.wrote) for task in step.tasks))
        for step in (*recording.timeline.leaves, *islice(writing, _STATES_TRIED)):
            if self.missing:
                state = state_with_defaults(recording, step).as_seen
                self._add_fields(state)
                self.missing = [path for path in self.missing if not self._reaches(state, path, 0)]

    def _add_fields(self, fields: Iterable[str]) -> None:
        self.names[()].update(fields)
        for path in self.missing:
            if path[0] in self.names[()]:
                self.names.setdefault(path[:1], set())
        self.missing = [path for path in self.missing if path[1:] or path[0] not in self.names[()]]

    def _reaches(self, value: Value, path: StatePath, depth: int) -> bool:
        """An index stands for any item, since the last message is of another kind at another step."""
        if depth == len(path):
            return True
        names = self.names.setdefault(path[:depth], set())
        if isinstance(value, dict):
            names.update(key for key in value if isinstance(key, str))
            if is_message(value) and path[depth] in _MESSAGE_KEYS and path[depth] not in value:
                return True
        return any(self._reaches(part, path, depth + 1) for part in _parts(value, path[depth]))


def _parts(value: Value, key: str | int) -> Iterator[Value]:
    if isinstance(value, dict) and key in value:
        yield value[key]
    elif isinstance(value, list) and isinstance(key, int):
        yield from value
