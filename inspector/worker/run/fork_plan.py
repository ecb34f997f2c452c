"""A new branch of a thread. It is made of new checkpoints only, so the original stays as it was."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from msgspec.structs import replace

from ...analysis.agents.tools_run import named_scope
from ...errors import InputError, NotFoundError
from ...model.memories import STORE_WRITES
from ...model.paths import parse_path
from ...model.previews import preview
from ...model.protocol.control import Edit, Fork, ForkPreview
from ...model.recording import Recording
from ...model.runs import EDIT, UNKNOWN, Step, Task
from ...model.topology import START
from ...model.values import MISSING, Json
from ...store import Database, locate, open_database
from ..compat import agent_parts, channel_ops, checkpoint_ops, graph_parts
from ..compat.channel_ops import Channels
from ..compat.graph_parts import Graph
from ..load.state_edits import apply_edits, state_path, value_at
from ..rebuild.rebuilder import EDITED, Rebuilder
from ..rebuild.reviver import Reviver
from ..record.attempt_draft import Draft
from ..record.saving.destination import explained, read_only_saver
from ..record.saving.recording_saver import WorkerSaver
from .fork_routes import Rerouting, set_triggers
from .lasting_store import discarding_writes, load_with_store
from .plans import Loader, Plan, heads_of, lost_values, plan_again, with_open_edges

_PREVIEW_BUDGET = 4000


@dataclass
class _NewCheckpoint:
    """A checkpoint of the new branch, not yet stored."""

    graph: Graph
    namespace: str
    base: Step  # its parent
    checkpoint: Checkpoint
    channels: Channels
    metadata: Any
    versions: dict[str, Any]


@dataclass
class Branching:
    plan: Plan
    base: Step  # the last step that it keeps
    checkpoints: list[_NewCheckpoint] = field(default_factory=list)  # the root graph's first
    draft: Draft | None = None
    before: dict[str, Json] = field(default_factory=dict)
    after: dict[str, Json] = field(default_factory=dict)
    run_again: tuple[str, ...] = ()

    def store(self, saver: WorkerSaver) -> None:
        if self.draft:
            saver.recorder.add(self.draft)
        for it in self.checkpoints:
            parent = _address(self.plan.launch.thread, it.namespace, it.base.id)
            saver.put(parent, it.checkpoint, it.metadata, it.versions)


def preview_fork(order: Fork, load: Loader) -> ForkPreview:
    order = replace(order, db=locate(order.db).address)
    with open_database(order.db) as database:
        branching = plan_fork(order, database, database.recording(order.thread), load, guarded=True)
    last = branching.checkpoints[-1]
    return ForkPreview(
        before=branching.before,
        after=branching.after,
        decisions=tuple(branching.draft.decisions) if branching.draft else (),
        next_nodes=tuple(channel_ops.triggered(last.graph, last.channels)),
        run_again=branching.run_again,
        warnings=tuple(branching.plan.warnings),
    )


def plan_fork(
    order: Fork, database: Database, recording: Recording, load: Loader = load_with_store, *, guarded: bool
) -> Branching:
    recording = with_open_edges(order, recording, load)
    step = recording.timeline.step(order.step_id)
    # The input is no node: running it again would only undo the edits.
    is_input = [task.node for task in step.tasks] == [START]
    rerun = step.source == "pending" or (order.rerun and step.source == "loop" and not is_input)
    base = _parent(recording, step) if rerun else step
    if base.source == "input" and order.edits:
        raise InputError("This checkpoint comes before the input has become state.", "Fork from the step after it.")
    edits = {edit.path: edit.value for edit in order.edits}
    plan = plan_again(order, recording, "fork", step, edits or None, load)
    with read_only_saver(order.db) as saver, explained(locate(order.db)), discarding_writes():
        rebuilder = Rebuilder(plan.loaded.graph, database, recording, Reviver([plan.loaded.graph]), guarded=guarded)
        forker = _Forker(recording, rebuilder, saver, Branching(plan, base), guarded)
        forker.branch(base, order.edits, reroute=not rerun and order.next_nodes is None, next_nodes=order.next_nodes)
    again = _run_again(recording, forker.branching)
    forker.branching.run_again = tuple(dict.fromkeys(task.node for task in again))
    plan.warnings += _outside_history(recording, plan, again)
    plan.warnings += lost_values(recording, base, [parse_path(edit.path) for edit in order.edits if not edit.append])
    return forker.branching


@dataclass
class _Forker:
    recording: Recording
    rebuilder: Rebuilder
    saver: BaseCheckpointSaver[Any]
    branching: Branching
    guarded: bool

    @property
    def plan(self) -> Plan:
        return self.branching.plan

    def branch(
        self, base: Step, edits: tuple[Edit, ...], *, reroute: bool, next_nodes: Sequence[str] | None = None
    ) -> _NewCheckpoint:
        graph = self._graph_at(base)
        namespace, parents = self._enclose(base) if base.namespace else ("", {})
        if not base.namespace:
            self.plan.heads = heads_of(self.recording.timeline, base)
        saved = self._saved(base)
        channels = checkpoint_ops.open_channels(graph, self.saver, saved)
        original = dict(channels)
        self._mend_joins(base, channels)
        edited = self._edit(graph, channels, edits)
        earlier = self.rebuilder.edited_since_origin(base)
        all_edited = edited | ((earlier or set()) & channels.keys())
        draft = Draft(graph, "", namespace, EDIT, base.number + 1)
        origin = None if earlier is None else self._origin(base)
        if reroute and origin and (start := self.recording.timeline.parent(origin)):
            began = self._saved(start)
            before = checkpoint_ops.open_channels(graph, self.saver, began)
            rerouting = Rerouting(
                graph, self.recording, self.rebuilder, origin, began, before, self.plan.launch, self.guarded
            )
            self.plan.warnings += rerouting.apply(channels, all_edited, draft)
        elif reroute and edited and base.source != "input":
            self.plan.warnings.append("It is not known which node led to this step, so its route is kept.")
        if next_nodes is not None:
            set_triggers(graph, channels, [(channel_ops.TRIGGER + node, None) for node in next_nodes])

        checkpoint = self._checkpoint(saved.checkpoint, original, channels, base.number + 1)
        metadata = {"source": "update", "step": base.number + 1, "parents": parents}
        versions = {
            name: version
            for name, version in checkpoint["channel_versions"].items()
            if namespace != base.namespace or version != saved.checkpoint["channel_versions"].get(name)
        }
        metadata[EDITED] = "\n".join(sorted(all_edited))
        made = _NewCheckpoint(graph, namespace, base, checkpoint, channels, metadata, versions)
        draft.task_id = checkpoint["id"]
        draft.update = dict.fromkeys(sorted(edited))
        draft.decisions = [replace(decision, task_id=draft.task_id) for decision in draft.decisions]
        self.branching.draft = draft
        self.branching.checkpoints.append(made)
        return made

    def _enclose(self, base: Step) -> tuple[str, dict[str, str]]:
        """Branch the enclosing graph off before the subgraph's call. Returns the namespace that the call then has."""
        found = self.recording.timeline.find_task(base.parent_task or "")
        if found is None:
            raise NotFoundError("The task that called this subgraph is not stored.", "Fork from a step of the graph.")
        step, caller = found
        outer = self.branch(_parent(self.recording, step), (), reroute=False)
        tasks = checkpoint_ops.next_tasks(
            outer.graph, outer.checkpoint, outer.channels, outer.namespace, step.number + 1
        )
        path = caller.node if caller.send_index is None else caller.send_index
        task = next((task for task in tasks if task.name == caller.node and task.path[1] == path), None)
        if task is None:
            raise InputError(f"The graph no longer runs {caller.node} there.", "Fork from an earlier step.")
        self.plan.entered.add(task.id)
        if not isinstance(outer.graph.nodes[caller.node].bound, graph_parts.Pregel):
            self.plan.warnings.append(f"{caller.node} runs again from its first line, up to its subgraph's call.")
        if siblings := [other.name for other in tasks if other is not task]:
            names = ", ".join(dict.fromkeys(siblings))
            self.plan.warnings.append(f"What ran beside {caller.node} runs again from the start: {names}.")
        own = base.namespace.removeprefix(step.namespace).replace(caller.id, task.id)
        namespace = outer.namespace + own if caller.id in base.namespace else base.namespace
        return namespace, {**outer.metadata["parents"], outer.namespace: outer.checkpoint["id"]}

    def _graph_at(self, step: Step) -> Graph:
        graph = self.plan.loaded.graph
        for node, name in zip(step.scope, named_scope(self.recording, step), strict=True):
            inner = agent_parts.inner_graph(graph, name)
            if inner is None or inner.checkpointer is False:
                why = "keeps no checkpoints" if inner else "cannot be found without running it"
                raise InputError(f"The subgraph of {name} {why}.", f"Fork at {node} and run it again.")
            graph = inner
        return graph

    def _saved(self, step: Step) -> CheckpointTuple:
        saved = self.saver.get_tuple(_address(self.plan.launch.thread, step.namespace, step.id))
        if saved is None:
            raise NotFoundError(f"The checkpoint {step.id} is no longer stored.", "Choose another step.")
        return saved

    def _origin(self, base: Step) -> Step | None:
        """The step whose nodes ran last, if it is known which they were."""
        step = self.rebuilder.origin(base)
        is_known = step and step.source == "loop" and step.tasks and all(task.node != UNKNOWN for task in step.tasks)
        return step if is_known else None

    def _mend_joins(self, base: Step, channels: Channels) -> None:
        steps = self.recording.timeline.branch(base)
        ran = [task.node for step in steps for task in step.tasks]
        is_whole = steps[0].parent_id is None and all(step.tasks or step.source == "input" for step in steps)
        if is_whole and UNKNOWN not in ran and EDIT not in ran:
            channel_ops.prune_joins(channels, ran)

    def _edit(self, graph: Graph, channels: Channels, edits: tuple[Edit, ...]) -> set[str]:
        def previews() -> dict[str, Json]:
            state = channel_ops.values_of(channels, graph_parts.state_fields(graph))
            found = {edit.path: value_at(state, state_path(graph, edit.path)) for edit in edits}
            return {path: preview(value, _PREVIEW_BUDGET) for path, value in found.items() if value is not MISSING}

        if not graph_parts.builder_of(graph) or not edits:
            return apply_edits(graph, channels, edits)
        self.branching.before = previews()
        edited = apply_edits(graph, channels, edits)
        self.branching.after = previews()
        return edited

    def _checkpoint(self, stored: Checkpoint, original: Channels, channels: Channels, step: int) -> Checkpoint:
        versions = dict(stored["channel_versions"])
        version = self.saver.get_next_version(max(versions.values(), default=None), None)
        for name, channel in channels.items():
            is_idle = name not in versions and not channel_ops.is_pending(channel)
            if (channel is not original[name] or channel_ops.is_restored_whole(channel)) and not is_idle:
                versions[name] = version
        base = copy.copy(stored)
        base["channel_versions"] = versions
        return checkpoint_ops.checkpoint_of(base, channels, step, self.saver.get_next_version)


def _parent(recording: Recording, step: Step) -> Step:
    parent = recording.timeline.parent(step)
    if parent is None:
        raise NotFoundError("The checkpoint before this step is not stored.", "Fork from a later step.")
    return parent


def _address(thread: str, namespace: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


def _run_again(recording: Recording, branching: Branching) -> list[Task]:
    """The tasks that ran after the branching point, on the branch that is being left."""
    timeline, base = recording.timeline, branching.checkpoints[-1].base
    root = branching.checkpoints[0].base
    kept = {step.id for step in timeline.branch(base)} | {step.id for step in timeline.branch(root)}
    walk = timeline.walk(timeline.leaf_of(base))
    first = next((visit.index for visit in walk if not visit.depth and visit.step.id not in kept), len(walk))
    tasks = (visit.task for visit in walk[first:] if visit.step.id not in kept)
    return [task for task in tasks if task.status != "waiting" and task.node not in (START, EDIT, UNKNOWN)]


def _outside_history(recording: Recording, plan: Plan, tasks: list[Task]) -> list[str]:
    """Warnings about effects, message histories and stores, none of which a fork turns back."""
    warnings: dict[str, str] = {}
    attempts = recording.all_attempts()
    for attempt in (attempt for task in tasks for attempt in attempts.get(task.id, ())):
        if any("session_id" in call.details for call in attempt.calls):
            warnings[attempt.node] = (
                f"{attempt.node} keeps its message history outside the checkpoints. "
                "The fork does not turn that history back, and may find it longer or, in a new process, empty."
            )
        elif attempt.effects:
            effect = re.sub(r"\s+", " ", attempt.effects[0].source)
            warnings.setdefault(attempt.node, f"{attempt.node} had an effect that a fork does not undo: {effect}")
    calls = (call for task in tasks for attempt in attempts.get(task.id, ()) for call in attempt.calls)
    wrote = any(call.kind == "store" and call.name in STORE_WRITES for call in calls)
    may_have = plan.loaded.has_own_store and bool(tasks)  # not every run has its calls recorded
    store = ["The graph has a store, which a fork does not turn back."] if wrote or may_have else []
    return [*warnings.values(), *store]
