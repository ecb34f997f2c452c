"""What we or today's savers use of LangGraph and Pydantic, and their earlier releases lack."""

from typing import Any, TypeVar

import langgraph.types
from langgraph.checkpoint import base as checkpoints
from langgraph.checkpoint.serde import types
from langgraph.store import base as stores
from pydantic import VERSION, BaseModel

Model = TypeVar("Model", bound=BaseModel)
_TAKES_NAMES = tuple(map(int, VERSION.split(".")[:2])) >= (2, 11)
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


def validated_by_name(kind: type[Model], fields: Any) -> Model:
    """A model is stored by its fields' names, though it may accept only their aliases."""
    if _TAKES_NAMES:
        return kind.model_validate(fields, by_name=True)
    if isinstance(fields, dict):
        aliases = {name: it.validation_alias for name, it in kind.model_fields.items()}
        fields = {alias if isinstance(alias := aliases.get(name), str) else name: it for name, it in fields.items()}
    return kind.model_validate(fields)
