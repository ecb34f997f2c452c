"""The moment at which a task's routers ran, set up again so that they can be asked as often as needed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.channels import BaseChannel
from langgraph.errors import GraphBubbleUp
from msgspec.structs import replace

from ...debug_log import log_caught
from ...errors import InspectorError
from ...model.decisions import Decision, Explanation, Outside
from ...model.paths import field_of
from ...model.protocol.control import Edit
from ...model.runs import Step, Task
from ...tracing import Refused
from ..compat import graph_parts, task_config
from ..failures import summary
from ..rebuild.effect_fence import sealed
from ..rebuild.rebuilder import CHANGED_IN_PLACE
from ..rebuild.rebuilt_task import RebuiltTask, Setting
from ..record.attempt_draft import Draft
from ..record.decision_capture import WatchedRouter
from .alternatives.vocabulary import vocabulary_of
from .current_graph import Exits

_ASSUMED_LIMIT = "recursion_limit (assumed, since checkpoints do not store it)"


class NotEvaluatedError(Exception):
    """Its text is the reason, as a sentence."""


class RouterScene:
    """The state is built from stored bytes, so nothing that a router does to it reaches a run or a database."""

    def __init__(
        self, exits: Exits, step: Step, task: Task, setting: Setting, build: Callable[[bool], RebuiltTask]
    ) -> None:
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
        return self.view.values

    def ask(self, router: WatchedRouter, edits: Sequence[Edit] = ()) -> Decision:
        """What the router decides. Raises NotEvaluatedError, or InputError for an edit that cannot be made."""
        graph, step = self.exits.graph, self.step
        draft = Draft(graph, self.task.id, step.namespace, self.exits.node, step.number)
        try:
            with sealed():
                self._route(router, draft, edits)
        except Refused as refusal:
            raise NotEvaluatedError(f"The router {router.name} was not run again: {refusal.reason}.") from None
        finally:
            if draft.mutations and not self._copies:  # only a router that changes its input is given copies
                self._copies, self.view = True, self._build(True)
                vars(self).pop("values", None)
        if not draft.decisions:
            raise NotEvaluatedError(f"The router {router.name} did not come to a decision. {''.join(draft.missing)}")
        decision = replace(draft.decisions[0], evidence="reproduced")
        edited = {edit.path for edit in edits if not edit.append}
        self._require_known(decision.explanation, draft, edited)
        return self._with_assumptions(decision)

    def unknown_to_it(self, decision: Decision) -> str:
        """What this router may have depended on, and only a recorded run stores."""
        if self._assumes_limit(decision):
            return "the recursion limit"
        if self.setting.recorded or not self.exits.graph.context_schema:
            return ""
        names = (vocabulary_of(router).names for router in self.exits.routers if router.name == decision.router)
        return "the runtime context" if any("context" in used for used in names) else ""

    def _route(self, router: WatchedRouter, draft: Draft, edits: Sequence[Edit]) -> None:
        self.error = None
        try:
            view = self.view.with_edits(edits)
            (view.copied() if self._copies else view).route(router, draft, self.setting, guarded=True)
        except (GraphBubbleUp, SystemExit):
            pass
        except Exception as error:
            if draft.decisions:  # the router itself raised, and its decision holds that as a fault
                self.error = error
            elif isinstance(error, InspectorError):
                raise
            else:
                log_caught("building a router's input")
                raise NotEvaluatedError(f"The router's input cannot be built: {summary(error)}") from None

    def _require_known(self, explanation: Explanation, draft: Draft, edited: set[str]) -> None:
        own_changes = {field_of(change.path) for change in draft.mutations}
        read = explanation.fields_read
        for name, doubt in self.view.doubts.items():
            is_read = name in read or explanation.precision == "reads" or name == graph_parts.ROOT
            if is_read and name not in edited and not (doubt == CHANGED_IN_PLACE and name in own_changes):
                raise NotEvaluatedError(f"The field {name} {doubt}.")
        for name in read - self.exits.graph.channels.keys() if not self.setting.recorded else ():
            if self.exits.mentions(name) and self.view.channels.keys() != {graph_parts.ROOT}:
                raise NotEvaluatedError(f"The router reads {name}, which is not in the schema and so was not stored.")

    def _assumes_limit(self, decision: Decision) -> bool:
        """A field that is no channel, such as `remaining_steps`, is worked out from the recursion limit."""
        channels = self.exits.graph.channels
        fields = decision.explanation.fields_read & channels.keys()
        return not self.setting.recorded and not all(isinstance(channels[name], BaseChannel) for name in fields)

    def _with_assumptions(self, decision: Decision) -> Decision:
        if not self._assumes_limit(decision):
            return decision
        graph, explanation = self.exits.graph, decision.explanation
        limit = Outside(source=_ASSUMED_LIMIT, value=task_config.ensure_config(graph.config)["recursion_limit"])
        return replace(decision, explanation=replace(explanation, outside=(*explanation.outside, limit)))
