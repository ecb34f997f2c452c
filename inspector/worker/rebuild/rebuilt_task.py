"""What one task and its routers saw, as live objects, and the one way to call a router on it outside a run."""

import asyncio
import copy
import dataclasses
import functools
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.runnables import Runnable, RunnableConfig

from ...model.protocol.control import Edit
from ...model.trace import Launch
from ...tracing import Refused
from ..compat import channel_ops, graph_parts, task_config
from ..compat.async_detection import is_async_only
from ..compat.channel_ops import Channels, Writes
from ..compat.graph_parts import Graph
from ..compat.runnable_parts import Function, wrapped
from ..lifetime import run_async
from ..load.state_edits import apply_edits
from ..record.attempt_draft import Draft
from ..record.decision_capture import WatchedRouter
from ..record.task_observer import is_watchable
from .effect_fence import sealed

LIMITS = ("recursion_limit", "max_concurrency")  # config values that are not `configurable`

_guarded_loop = functools.cache(asyncio.new_event_loop)
"""Not the worker's own event loop, where the nodes of a stopped run may be waiting to go on."""


@dataclass(frozen=True)
class Setting:
    """What a task is given besides the state."""

    config: RunnableConfig
    context: Any
    context_schema: Any  # the root graph's, whose context its subgraphs are handed too
    steps_taken: int  # by this call of the graph, which `remaining_steps` counts down from
    recorded: bool = True  # if not, the context and any recursion limit of the call are unknown


@dataclass
class RebuiltTask:
    graph: Graph
    channels: Channels  # of the state's fields
    returned: Any = None  # by the node: a router without a schema of its own is handed these keys too
    doubts: dict[str, str] = field(default_factory=dict)  # why a field may be wrong, as in "is untracked"
    untyped: set[str] = field(default_factory=set)  # fields that may have lost a type on their way from a server

    @classmethod
    def empty(cls, graph: Graph) -> "RebuiltTask":
        """A field with a reducer starts with its type's empty value, and any other with none."""
        declared: dict[str, Any] = graph.channels
        return cls(graph, {name: channel_ops.emptied(declared[name]) for name in graph_parts.state_fields(graph)})

    @property
    def values(self) -> dict[str, Any]:
        return channel_ops.values_of(self.channels, self.channels)

    def with_edits(self, edits: Sequence[Edit]) -> "RebuiltTask":
        """Raises InputError for an edit that cannot be made."""
        channels = dict(self.channels)
        return self.with_channels(channels, apply_edits(self.graph, channels, copy.deepcopy(edits)))

    def with_channels(self, channels: Channels, edited: Collection[str]) -> "RebuiltTask":
        """An edit also replaces what the node returned for that field."""
        returned = self.returned
        if isinstance(returned, dict):
            returned = returned | channel_ops.values_of(channels, returned.keys() & edited)
        return dataclasses.replace(self, channels=channels, returned=returned)

    def copied(self) -> "RebuiltTask":
        """For a router that may change what it is handed."""
        values, returned = copy.deepcopy((self.values, self.returned))
        copies = {name: channel_ops.holding(self.channels[name], value) for name, value in values.items()}
        return dataclasses.replace(self, channels=self.channels | copies, returned=returned)

    def config(self, setting: Setting, writes: list[Any]) -> RunnableConfig:
        """Under it, LangGraph reads this view as the state, and adds what is written to `writes`."""
        context, schema = setting.context, setting.context_schema
        if isinstance(context, dict) and isinstance(schema, type) and not issubclass(schema, dict):
            context = schema(**context)
        return task_config.router_config(self.graph, self.values, setting.steps_taken, setting.config, context, writes)

    def route(self, router: WatchedRouter, draft: Draft, setting: Setting, *, guarded: bool) -> Writes:
        """Adds the router's decision to `draft` and returns the triggers that it wrote, or raises what it raises.

        With `guarded`, it raises Refused before anything that may be an effect.
        """
        writes: list[tuple[str, Any]] = []
        with sealed() if guarded else nullcontext():
            config = self.config(setting, writes)
            if guarded:
                router = _guarded(router)
                config["callbacks"] = None  # the graph's own handlers would report this as a run
            if is_async_only(router.branch.spec.path):
                run = _guarded_loop().run_until_complete if guarded else run_async
                run(router.aroute(draft, self.returned, config, guarded=guarded))
            else:
                router.route(draft, self.returned, config, guarded=guarded)
        return writes


def config_of(launch: Launch) -> RunnableConfig:
    values = dict(launch.config)
    limits = {key: values.pop(key) for key in LIMITS if key in values}
    thread = (launch.reuse and launch.reuse.thread_id) or launch.thread
    return cast(RunnableConfig, {**limits, "configurable": {**values, "thread_id": thread}})


@functools.lru_cache(maxsize=256)
def _guarded(router: WatchedRouter) -> WatchedRouter:
    if not is_watchable(router.branch.spec.path):
        raise Refused("it is not made of plain functions")
    twin = copy.copy(router)
    twin.path = wrapped(router.path, _call, _acall)
    return twin


def _call(function: Function, *args: Any, **kwargs: Any) -> Any:
    return _inert(function(*args, **kwargs))


async def _acall(function: Function, *args: Any, **kwargs: Any) -> Any:
    return _inert(await function(*args, **kwargs))


def _inert(result: Any) -> Any:
    """LangChain goes on to invoke a Runnable that a function returns, out of the guard's sight."""
    if isinstance(result, Runnable):
        raise Refused("it hands over to another Runnable")
    return result
