"""Evaluates a step's conditional edges again, on edited state. All else that the step left pending stays."""

import contextlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Send

from ...debug_log import log_caught
from ...errors import InputError
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.topology import END
from ...model.trace import Launch
from ...tracing import Refused
from ..compat import channel_ops, graph_parts
from ..compat.channel_ops import SENDS, TRIGGER, Channels, Writes
from ..compat.graph_parts import Graph
from ..failures import failure_of, summary
from ..rebuild.rebuilder import Rebuilder
from ..rebuild.rebuilt_task import RebuiltTask
from ..record.attempt_draft import Draft
from ..record.decision_capture import WatchedRouter, routers_of


@dataclass
class Rerouting:
    graph: Graph
    recording: Recording
    rebuilder: Rebuilder
    step: Step  # whose nodes ran last
    start: CheckpointTuple  # that it began from, which holds its writes
    before: Channels  # at `start`
    launch: Launch  # the fork's
    guarded: bool

    def apply(self, channels: Channels, edited: set[str], draft: Draft) -> list[str]:
        """Change the triggers in `channels`. Returns warnings about routes that may not be those of a run."""
        routers = {
            task.node: routers_of(self.graph, task.node) for task in self.step.tasks if task.node in self.graph.nodes
        }
        state = RebuiltTask(self.graph, {name: channels[name] for name in graph_parts.state_fields(self.graph)})
        warnings: list[str] = []
        routes: list[tuple[str, Any]] = []
        for task in self.step.tasks:
            writes: Writes = self._writes(task)
            if own := routers.get(task.node):
                view = self.rebuilder.after_edit(state, self.step, task, edited)
                try:
                    chosen = [write for router in own for write in self._route(view, router, draft, warnings)]
                    writes = [*self._unrouted(task, writes, own), *chosen]
                except _NotEvaluated as refusal:
                    warnings.append(f"{refusal} The route shown is the old one; the fork itself will evaluate it.")
            routes += writes
        if any(routers.values()):
            set_triggers(self.graph, channels, [*routes, *self._still_deferred()])
        return list(dict.fromkeys(warnings))

    def _writes(self, task: Task) -> list[tuple[str, Any]]:
        stored = self.start.pending_writes or ()
        return [(name, value) for owner, name, value in stored if owner == task.id and name not in channel_ops.CONTROL]

    def _unrouted(self, task: Task, writes: Writes, routers: list[WatchedRouter]) -> Writes:
        """A task's writes without those of its routers, which come last."""
        if decisions := self.recording.decisions(task.id):
            routed = [target for it in decisions if it.kind == "router" for target in it.targets if target != END]
            end = len(writes)
            while end and (routed or _target(writes[end - 1]) not in (None, *self.graph.nodes)):
                end -= 1
                with contextlib.suppress(ValueError):
                    routed.remove(_target(writes[end]))  # type: ignore[arg-type]
            return writes[:end]
        # Nothing was recorded. Going back from the end, a hop is a router's until it can only be another edge's.
        ends = [router.branch.spec.ends for router in routers]
        possible = {end for it in ends for end in (it or {}).values()}
        others = Counter(graph_parts.static_targets(self.graph, task.node, joins=False))
        gotos = graph_parts.declared_gotos(self.graph, task.node)
        hops = Counter(map(_target, writes))
        end = len(writes)
        while end and (target := _target(writes[end - 1])) is not None:
            is_send = writes[end - 1][0] == SENDS
            may_be_routed = target in possible or ((not all(ends) or is_send) and target not in gotos)
            if not may_be_routed or (not is_send and hops[target] <= others[target]):
                break
            hops[target] -= 1
            end -= 1
        return writes[:end]

    def _route(self, view: RebuiltTask, router: WatchedRouter, draft: Draft, warnings: list[str]) -> Writes:
        setting = self.rebuilder.setting(self.step, router.node, self.launch)
        try:
            writes = view.copied().route(router, draft, setting, guarded=self.guarded)
        except Refused as refusal:
            raise _NotEvaluated(f"A preview does not run the router {router.name}: {refusal.reason}.") from None
        except Exception as error:  # the router's own
            log_caught("routing a fork")
            raise InputError(
                f"On this state, the router {router.name} of {router.node} fails: {summary(error)}",
                "Change the edit, or mend the router.",
                detail=failure_of(error).traceback,
            ) from None
        read = {name for decision in draft.decisions[-1:] for name in decision.explanation.fields_read}
        for name in sorted(read & view.doubts.keys()):
            warnings.append(f"In a run, {router.name} might go elsewhere: the field {name} {view.doubts[name]}.")
        return writes

    def _still_deferred(self) -> Writes:
        ran = {task.node for task in self.step.tasks if task.send_index is None}
        triggers = (TRIGGER + node for node in self.graph.nodes if node not in ran)
        return [(name, None) for name in triggers if name in self.before and channel_ops.is_pending(self.before[name])]


def set_triggers(graph: Graph, channels: Channels, writes: Writes) -> None:
    """Makes due what `writes` lead to, and nothing else."""
    for name in (TRIGGER + node for node in graph.nodes):
        if name in channels:
            channels[name] = channel_ops.emptied(channels[name])
            if any(channel == name for channel, _ in writes):
                channels[name].update([None])
    channels[SENDS] = channel_ops.emptied(channels[SENDS])
    channels[SENDS].update([value for channel, value in writes if channel == SENDS])
    channel_ops.settle_deferred(graph, channels)


class _NotEvaluated(Exception):
    """In a preview, a router that might have effects."""


def _target(write: tuple[str, Any]) -> str | None:
    channel, value = write
    if isinstance(value, Send) and channel == SENDS:
        return value.node
    return channel.removeprefix(TRIGGER) if channel.startswith(TRIGGER) else None
