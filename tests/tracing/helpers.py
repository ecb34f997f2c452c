"""Runs a router watched, and holds its explanation against the expected one."""

import asyncio
import copy
import inspect
import itertools
import linecache

from inspector.tracing import Watch

_cells = itertools.count()


def watch(router, state, *args, guarded=False, **kwargs):
    """The finished Watch, and the router's result or exception."""
    watcher = Watch(guarded=guarded)
    try:
        if inspect.iscoroutinefunction(router):
            return watcher, asyncio.run(watcher.acall(router, state, *args, **kwargs))
        return watcher, watcher.call(router, state, *args, **kwargs)
    except Exception as error:
        return watcher, error


def explain(router, state, *args, **kwargs):
    return watch(router, state, *args, **kwargs)[0].explain()


def drivers(explanation):
    return sorted(cause.path for cause in explanation.driven_by)


def define(text, **namespace):
    """Run `text` as a notebook runs a cell: its source is only in linecache."""
    name = f"<cell {next(_cells)}>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    namespace["__name__"] = "notebook"
    exec(compile(text, name, "exec"), namespace)
    return namespace


class Cases:
    """Routers, each under the states that it is tried on and the paths that must drive it there, and no others."""

    def __init__(self):
        self.all = []

    def __call__(self, paths, state=None, /, **fields):
        def register(router):
            self.all.append((router, fields if state is None else state, sorted(paths.split())))
            return router

        return register

    def names(self):
        return [getattr(router, "__name__", "object") for router, _, _ in self.all]


def hold(router, state, paths, guarded):
    try:
        expected = router(copy.deepcopy(state))
        expected = asyncio.run(expected) if inspect.iscoroutine(expected) else expected
    except Exception as error:
        expected = error
    watcher, result = watch(router, copy.deepcopy(state), guarded=guarded)
    explanation = watcher.explain()
    assert repr(result) == repr(expected)
    assert (explanation.precision, explanation.note) == ("exact", "")
    assert drivers(explanation) == paths
