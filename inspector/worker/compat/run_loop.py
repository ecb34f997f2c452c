"""Undoes what LangGraph's loop would do differently only because a run is being recorded."""

import functools
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_RUNTIME
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop

_HIDDEN = f"_checkpointer_hidden_by_{__package__}"


def outside_its_task(config: RunnableConfig) -> RunnableConfig:
    """A task's config without what makes a graph called under it a subgraph. The store and the context stay."""
    dropped = ("__pregel_", "checkpoint_")
    configurable = config.get("configurable", {}).items()
    kept = {key: value for key, value in configurable if key == CONFIG_KEY_RUNTIME or not key.startswith(dropped)}
    return {**config, "configurable": kept}


@functools.cache
def hide_checkpointers(is_added: Callable[[Any, Any], bool], next_version: Callable[..., Any]) -> None:
    """A run for which `is_added(checkpointer, config)` streams no checkpoints, and takes versions from us."""
    emit: Any = PregelLoop._emit

    def emit_unless_hidden(loop: Any, mode: str, *args: Any, **kwargs: Any) -> None:
        if mode != "checkpoints" or not getattr(loop, _HIDDEN, False):  # "debug" is derived from this mode
            emit(loop, mode, *args, **kwargs)

    def marking(init: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(init)
        def init_and_mark(loop: Any, *args: Any, **kwargs: Any) -> None:
            init(loop, *args, **kwargs)
            if is_added(loop.checkpointer, loop.config):
                setattr(loop, _HIDDEN, True)
                loop.checkpointer_get_next_version = next_version

        return init_and_mark

    PregelLoop._emit = emit_unless_hidden  # type: ignore[method-assign, assignment]
    for kind in (SyncPregelLoop, AsyncPregelLoop):
        kind.__init__ = marking(kind.__init__)  # type: ignore[method-assign]
