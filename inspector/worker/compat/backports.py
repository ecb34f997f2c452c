"""Names that we or today's savers import from LangGraph, and that its earlier releases lack."""

from typing import Any

import langgraph.types
from langgraph.checkpoint import base as checkpoints
from langgraph.checkpoint.serde import types
from langgraph.store import base as stores

Overwrite: Any = getattr(langgraph.types, "Overwrite", type("Overwrite", (), {}))  # the stand-in has no instances


def add_what_savers_import() -> None:
    """Lets our saver be imported beside a project's older LangGraph. No name that exists is replaced."""
    missing: dict[Any, dict[str, Any]] = {
        checkpoints: {
            "DeltaChannelHistory": dict,
            "writes_sort_key": lambda task_path, task_id="", idx=0: (task_path, task_id, idx),
            "get_serializable_checkpoint_metadata": checkpoints.get_checkpoint_metadata,
        },
        types: {"_DeltaSnapshot": type("_DeltaSnapshot", (), {})},  # such a release never makes one
        stores: {"validate_op_namespace": lambda op: None},  # its own get() and put() check what they check
    }
    for module, names in missing.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)
