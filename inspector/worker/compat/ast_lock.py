"""On Python 3.11, `ast.parse` can fail when two threads are in it at once."""

from contextlib import AbstractContextManager

from ...tracing.static import function_source


def parser_lock() -> AbstractContextManager[bool]:
    """The tracer's own, which it renews in a forked process."""
    return function_source.PARSER_LOCK
