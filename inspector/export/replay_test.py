"""A whole run as a pytest file, which replays an export of it and fails at the first difference."""

import re

from .generated_test import from_here
from .python_literals import quoted


def replay_test(thread: str, export: str, target: str, *, relative: bool = True) -> str:
    """`export` is the name of the .sqlite file beside it."""
    name = re.sub(r"\W+", "_", thread, flags=re.ASCII).strip("_")[:40] or "run"
    return f'''"""Holds one stored run, with no model call and no API key. Written by `graph-inspector test`."""

from inspector.testing import replay


def test_{name}_replays_as_it_ran():
    replay(
        {quoted(export)},
        {quoted(from_here(target) if relative else target)},
        near=__file__,
    )
'''
