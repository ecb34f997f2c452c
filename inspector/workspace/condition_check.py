"""Checks a condition's fields against a whole database, before its runs are searched."""

from collections.abc import Iterator
from contextlib import suppress

from ..analysis.state.conditions import Condition
from ..analysis.state.known_fields import check_fields
from ..errors import InspectorError
from ..model.recording import Recording
from .run_source import RunSource


def check_condition(source: RunSource, condition: Condition) -> str:
    """Raises InputError for a misspelt field, and returns a remark on one that no run was seen to have."""

    def recordings() -> Iterator[Recording]:
        for name in source.newest_first():
            with suppress(InspectorError):  # the search itself reports a thread that cannot be read
                yield source.thread(name).recording

    return check_fields(condition.paths, recordings())
