"""The moment at which a task's routers ran, set up again so that they can be asked as often as needed."""

import asyncio
import copy
import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel
from langgraph.errors import GraphBubbleUp
from msgspec.structs import replace

from ...errors import InspectorError
from ...model.decisions import Decision, Explanation, Outside
from ...model.paths import field_of
from ...model.protocol.control import Edit
from ...model.runs import Step, Task
from ...tracing import Refused
from ..compat import channel_ops, graph_parts, task_config
from ..compat.async_detection import is_async_only
from ..failures import summary
from ..load.state_edits import apply_edits
from ..rebuild.effect_fence import sealed
from ..rebuild.rebuilder import CHANGED_IN_PLACE, View
from ..record.attempt_draft import Draft
from ..record.decision_capture import WatchedRouter
from ..record.task_observer import is_watchable
from .current_graph import Exits

ASSUMED_LIMIT = "recursion_limit (assumed, since checkpoints do not store it)"


@dataclass(frozen=True)
class Setting:
    """All but the state."""

    config: RunnableConfig
    context: Any
    steps_taken: int  # by this call of the graph, which `remaining_steps` counts down from
    recorded: bool  # if not, the context and any recursion limit of the call are unknown


class NotEvaluatedError(Exception):
    """Its text is the reason, as a sentence."""


class RouterScene:
    """The state is built from stored bytes, so nothing that a router does to it reaches a run or a database."""

    def __init__(self, exits: Exits, step: Step, task: Task, setting: Setting, build: Callable[[bool], View]) -> None:
        self.exits = exits
        self.step = step
        self.task = task
        self.setting = setting
        self._build = build
        self.view = build(False)
        self._copies = False
        self.error: Exception | None = None  # what the last router asked has raised

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        return channel_ops.values_of(self.view.channels, self.view.channels)

    def ask(self, router: WatchedRouter, edits: Sequence[Edit] = ()) -> Decision:
        """What the router decides. Raises NotEvaluatedError, or InputError for an edit that cannot be made."""
        if not _can_be_guarded(router):
            raise NotEvaluatedError(f"The router {router.name} was not run again: it is not made of plain functions.")
        graph, step = self.exits.graph, self.step
        draft = Draft(graph, self.task.id, step.namespace, self.exits.node, step.number)
        try:
            with sealed():
                self._route(router, draft, edits)
        except Refused as refusal:
            raise NotEvaluatedError(f"The router {router.name} was not run again: {refusal.reason}.") from None
        finally:
            if draft.mutations and not self._copies:  # copying first would cost every other router dearly
                self._copies, self.view = True, self._build(True)
                vars(self).pop("values", None)
        if not draft.decisions:
            raise NotEvaluatedError(f"The router {router.name} did not come to a decision. {''.join(draft.missing)}")
        decision = replace(draft.decisions[0], evidence="reproduced")
        edited = {edit.path for edit in edits if not edit.append}
        self._require_known(decision.explanation, draft, edited)
        return self._with_assumptions(decision)

    def unknown_to_it(self, decision: Decision) -> str:
        """What a stock run does not store and this router may have depended on."""
        if any(item.source == ASSUMED_LIMIT for item in decision.explanation.outside):
            return "the recursion limit"
        texts = (source.text for source in decision.explanation.sources)
        if not self.setting.recorded and self.exits.graph.context_schema and any("context" in it for it in texts):
            return "the runtime context"
        return ""

    def _route(self, router: WatchedRouter, draft: Draft, edits: Sequence[Edit]) -> None:
        graph, setting, channels = self.exits.graph, self.setting, dict(self.view.channels)
        try:
            edited = apply_edits(graph, channels, copy.deepcopy(edits))
            values, returned = channel_ops.values_of(channels, channels), self.view.returned
            if edited and isinstance(returned, dict):
                returned = {name: values[name] if name in edited else value for name, value in returned.items()}
            if self._copies:
                values, returned = copy.deepcopy((values, returned))
            config = task_config.router_config(graph, values, setting.steps_taken, setting.config, setting.context, [])
        except InspectorError:
            raise
        except Exception as error:
            raise NotEvaluatedError(f"The router's input cannot be built: {summary(error)}") from None
        config["callbacks"] = None  # the graph's own handlers would report this as a run
        self.error = None
        with suppress(GraphBubbleUp, SystemExit):
            try:
                if is_async_only(router.branch.spec.path):
                    _event_loop().run_until_complete(router.aroute(draft, returned, config, guarded=True))
                else:
                    router.route(draft, returned, config, guarded=True)
            except Exception as error:  # the decision holds it as a fault
                self.error = error

    def _require_known(self, explanation: Explanation, draft: Draft, edited: set[str]) -> None:
        own_changes = {field_of(change.path) for change in draft.mutations}
        read = fields_read(explanation)
        for name, doubt in self.view.doubts.items():
            is_read = name in read or explanation.precision == "reads" or name == graph_parts.ROOT
            if is_read and name not in edited and not (doubt == CHANGED_IN_PLACE and name in own_changes):
                raise NotEvaluatedError(f"The field {name} {doubt}.")
        for name in read - self.exits.graph.channels.keys() if not self.setting.recorded else ():
            if self.exits.mentions(name) and self.view.channels.keys() != {graph_parts.ROOT}:
                raise NotEvaluatedError(f"The router reads {name}, which is not in the schema and so was not stored.")

    def _with_assumptions(self, decision: Decision) -> Decision:
        graph, explanation = self.exits.graph, decision.explanation
        fields = fields_read(explanation) & graph.channels.keys()
        if self.setting.recorded or all(isinstance(graph.channels[name], BaseChannel) for name in fields):
            return decision
        limit = Outside(source=ASSUMED_LIMIT, value=task_config.ensure_config(graph.config)["recursion_limit"])
        return replace(decision, explanation=replace(explanation, outside=(*explanation.outside, limit)))


def fields_read(explanation: Explanation) -> set[str]:
    return {*(cause.field for cause in explanation.driven_by), *map(field_of, explanation.also_read)}


@functools.lru_cache(maxsize=1024)
def _can_be_guarded(router: WatchedRouter) -> bool:
    return is_watchable(router.branch.spec.path)


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Not the worker's own, on which a stopped run may have left nodes waiting to go on."""
    return asyncio.new_event_loop()
