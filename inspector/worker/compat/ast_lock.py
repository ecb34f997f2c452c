"""On Python 3.11, `ast.parse` can fail when two threads are in it at once."""

from contextlib import AbstractContextManager

from ...tracing.static import function_source


def parser_lock() -> AbstractContextManager[bool]:
    """The tracer's lock. It is looked up each time, since a forked process gets a new one."""
    return function_source.PARSER_LOCK
