"""Checks the fields and nodes that a search names against a whole database, since a misspelt one finds nothing."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..analysis.run_query import Query, names_of
from ..analysis.state.conditions import Condition
from ..analysis.state.known_fields import RUNS_TRIED, check_fields
from ..errors import InspectorError, suggestion
from ..model.recording import Recording
from .run_source import RunSource


def check_condition(source: RunSource, condition: Condition) -> str:
    """Raises InputError for a misspelt field, and returns a remark on one that no run was seen to have."""
    return check_fields(condition.paths, _newest(source))


def check_nodes(source: RunSource, query: Query) -> str:
    """A remark on a node that no run was seen to have. It is no error: a stock run names only those it reached."""
    if not query.nodes:
        return ""
    known: set[str] = set()
    recordings = _newest(source)
    for recording in islice(recordings, RUNS_TRIED):
        for step in recording.timeline.steps:
            known.update(*(names_of(recording, step, task.node) for task in step.tasks))
        if topology := recording.topology():
            known.update(node.name for _, graph in topology.graphs() for node in graph.nodes)
        if known.issuperset(query.nodes):
            return ""
    if not known:
        return ""
    scope = f"None of the newest {RUNS_TRIED} runs" if any(islice(recordings, 1)) else "No run"
    lacked = (name for name in query.nodes if name not in known)
    return "".join(f"{scope} reached a node {name!r}. {suggestion(name, known)}" for name in lacked).strip()


def _newest(source: RunSource) -> Iterator[Recording]:
    for name in source.newest_first():
        with suppress(InspectorError):  # the search itself reports a thread that cannot be read
            yield source.thread(name).recording
