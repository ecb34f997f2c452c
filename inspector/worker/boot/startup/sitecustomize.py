"""The first code in every Python that `graph-inspector record` starts, which puts this folder on PYTHONPATH.

It waits for `langgraph.pregel` to be imported, and hands over to `../auto_record.py` then. Any Python from 2.7 may run
it, and it imports only what is there already.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, disable-error-code=assignment
# ruff: noqa: ANN001, ANN202, ANN204, PTH100, PTH118, PTH120

import os
import sys

_FOLDER = os.path.dirname(__file__)
_SELF = sys.modules[__name__]  # Python 2 empties a module that nothing refers to


class _PregelFinder:
    """Has the other finders find `langgraph.pregel`, and adds itself to its loading."""

    def find_spec(self, name, path=None, target=None):
        if name != "langgraph.pregel":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _PregelLoader(spec.loader)
                return spec
        return None


class _PregelLoader:
    def __init__(self, loader):
        self._loader = loader

    def __getattr__(self, name):
        return getattr(self._loader, name)

    def exec_module(self, module):
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if _FINDER in sys.meta_path and hasattr(module, "Pregel"):
            sys.meta_path.remove(_FINDER)
            import importlib.util

            file = os.path.join(os.path.dirname(_FOLDER), "auto_record.py")
            spec = importlib.util.spec_from_file_location("_graph_inspector_auto_record", file)
            assert spec and spec.loader
            hook = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(hook)
            hook.AutoRecord(module.Pregel, *_SETTINGS).wait_for_a_graph()


# Read now, since a program may clear its environment before it imports LangGraph.
_SETTINGS = (
    os.environ.get("GRAPH_INSPECTOR_RECORD_DB"),
    os.environ.get("GRAPH_INSPECTOR_RECORD_NOTES"),
    os.environ.get("GRAPH_INSPECTOR_RECORD_SAMPLE") or "1",
    {name: value for name, value in os.environ.items() if name.startswith("GRAPH_INSPECTOR_")},
)
_FINDER = _PregelFinder()
if all(_SETTINGS) and sys.version_info >= (3, 8):  # no LangGraph runs on an older one
    sys.meta_path.insert(0, _FINDER)

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.abspath(_FOLDER)]
sys.path_importer_cache.pop(_FOLDER, None)

# The environment's own sitecustomize takes our place. If there is none, `site` expects this very ImportError.
del sys.modules[__name__]
__import__(__name__)
