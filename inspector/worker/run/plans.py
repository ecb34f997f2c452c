"""Turns an order into what is to be run. Whatever can be refused is refused here, before anything is stored."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ...errors import DatabaseError, InputError, LoadError, NotFoundError
from ...model.decisions import Decision
from ...model.paths import StatePath, format_path
from ...model.previews import clean_text, literal
from ...model.protocol.control import Fork, Resume, RunSettings, Start
from ...model.recording import Recording
from ...model.runs import UNKNOWN, Step, Task
from ...model.timeline import Timeline
from ...model.trace import Launch
from ...model.values import Json
from ...store import open_database, placeholders
from ...store.stored_recording import StoredRecording
from ..compat.graph_parts import Graph, builder_of
from ..load.factories import default_context
from ..load.graph_loader import LoadedGraph
from ..load.graph_shape import topology_of
from ..load.input_checks import as_json, checked_context, checked_input, first_example
from ..load.module_import import loaded_files
from ..rebuild.rebuilt_task import LIMITS
from ..record.recorder import new_launch
from .answers import Corrections, checked_answers, resumption
from .lasting_store import load_with_store

_NAMED = 5

Loader = Callable[[str, Mapping[str, Json], Json, str], LoadedGraph]


@dataclass
class Plan:
    loaded: LoadedGraph
    launch: Launch
    context: Any
    input: Any = None
    heads: dict[str, str | None] = field(default_factory=dict)  # by namespace, the checkpoint to go on from
    entered: set[str] = field(default_factory=set)  # the tasks that had already called a subgraph
    failed_routes: dict[str, tuple[Decision, ...]] = field(default_factory=dict)  # tasks whose router failed
    corrections: Corrections = field(default_factory=Corrections)
    warnings: list[str] = field(default_factory=list)
    last_step: int | None = None  # of the root graph: a replay goes no further than its original did


def plan_start(order: Start, stored_input: Callable[[Graph], Any] | None = None) -> Plan:
    """A replay gives `stored_input`, which builds the input from the classes of the loaded graph."""
    if not order.thread or "\0" in order.thread or clean_text(order.thread) != order.thread:
        raise InputError(f"{order.thread!r} cannot be a thread's id.", "Choose another.")
    earlier = None
    with suppress(DatabaseError, NotFoundError), open_database(order.db) as database:
        earlier = database.recording(order.thread)
    leaf = branch_end(earlier.timeline, order.leaf) if earlier and earlier.timeline.leaves else None
    last = earlier.launch_of(leaf) if earlier and leaf else None
    config, context = RunSettings(config=order.config, context=order.context, kept=order.kept).over(last)
    config = _checked_config(config)
    loaded = load_with_store(order.target, {**config, "thread_id": order.thread}, context, order.db)
    if stored_input:
        input = stored_input(loaded.graph)
    elif order.input is None:
        input = first_example(loaded)
    else:
        input = checked_input(loaded.graph, order.input, later_turn=earlier is not None)
    shown = as_json(input if order.input is None else order.input)
    plan = _plan(loaded, order.thread, "run", config, context, shown)
    plan.input = input
    if earlier and leaf:
        plan.heads = heads_of(earlier.timeline, leaf)
    return plan


def with_open_edges(order: Resume | Fork, recording: Recording, load: Loader = load_with_store) -> Recording:
    """An old thread that looks finished may be paused before a static edge, which only the code shows."""
    if not (recording.run.may_go_on and order.target and isinstance(recording, StoredRecording)):
        return recording
    loaded = load(order.target, {"thread_id": order.thread}, None, order.db)
    return recording.with_graph(topology_of(loaded.graph, loaded.name))


def plan_resume(order: Resume, recording: Recording) -> Plan:
    timeline = recording.timeline
    if not timeline.leaves:
        raise InputError("This thread has no checkpoint to resume from.", "Start a new run.")
    leaf = branch_end(timeline, order.leaf)
    if leaf.source != "pending":
        raise InputError("This run has finished, so there is nothing to resume.", "Fork it, or start another turn.")
    tasks = list(_unfinished(timeline, leaf))
    answers = checked_answers(order.answers, tasks)
    plan = plan_again(order, recording, "resume", leaf, answers or None)
    for task in leaf.tasks:
        if task.status != "finished" and task.node != UNKNOWN and not _can_run(plan.loaded, task.node):
            cause = f"The run is waiting for the node {task.node!r}, which {plan.loaded.name} does not have."
            raise InputError(cause, "Name the graph that ran it, or fork from an earlier step.")
    plan.input, plan.corrections = resumption(order, recording, leaf, answers)
    plan.warnings += lost_values(recording, leaf)
    plan.heads = heads_of(timeline, leaf)
    plan.entered = {step.parent_task for step in timeline.steps if step.parent_task}
    for task in (task for task in tasks if task.id not in plan.corrections.tasks):
        attempts = recording.attempts(task.id)
        if task.status == "failed" and not attempts and (task.wrote or task.hops):
            plan.failed_routes[task.id] = ()
        elif task.status == "failed" and attempts and _router_failed(attempts[-1].decisions):
            plan.failed_routes[task.id] = attempts[-1].decisions[:-1]
    return plan


def plan_again(
    order: Resume | Fork,
    recording: Recording,
    kind: Literal["resume", "fork"],
    step: Step,
    input: Json,
    load: Loader = load_with_store,
) -> Plan:
    """Load the graph as the launch that made `step` did: its target, folder, config and context."""
    last = recording.launch_of(step) or next(reversed(recording.launches), None)
    target = order.target or next((it.target for it in (last, *recording.launches[::-1]) if it and it.target), "")
    if not target:
        raise LoadError("This thread does not say which graph ran it.", "Name the graph, as file.py:name.")
    config, context = (last.config, last.context) if last else ({}, None)
    if isinstance(order, Fork) and order.settings:
        config, context = order.settings.over(last)
        config = _checked_config(config)
    if last and not order.target:  # a target given now is relative to where we are now
        enter(last.folder)
    loaded = load(target, {**config, "thread_id": order.thread}, context, order.db)
    if last:
        enter(last.folder)
    return _plan(loaded, order.thread, kind, config, context, as_json(input))


def heads_of(timeline: Timeline, leaf: Step) -> dict[str, str | None]:
    """The last checkpoint of each namespace on a branch. Branches share the namespace of `checkpointer=True`."""
    heads: dict[str, str | None] = dict.fromkeys(step.namespace for step in timeline.steps)
    for visit in timeline.walk(leaf):
        heads[visit.step.namespace] = visit.step.parent_id if visit.step.source == "pending" else visit.step.id
    heads[leaf.namespace] = leaf.parent_id if leaf.source == "pending" else leaf.id
    return heads


def lost_values(recording: Recording, step: Step, replaced: Sequence[StatePath] = ()) -> list[str]:
    """A warning if the state that the run goes on from is not all there."""
    paths = placeholders(recording.state(step).values)
    lost = [format_path(path) for path in paths if not any(path[: len(it)] == it for it in replaced)]
    named = ", ".join(lost[:_NAMED]) + (f" and {len(lost) - _NAMED} more" if len(lost) > _NAMED else "")
    return [f"The run goes on with a placeholder for what could not be stored: {named}."] if lost else []


def _checked_config(given: dict[str, Json]) -> dict[str, Json]:
    nested = given.get("configurable")
    config = {**given, **nested} if isinstance(nested, dict) else given
    config = {key: value for key, value in config.items() if key not in ("configurable", "thread_id")}
    for key in LIMITS:
        if key in config and (type(config[key]) is not int or config[key] < 1):
            raise InputError(f"{key} is {literal(config[key])}.", "Give a whole number above 0.")
    return config


def branch_end(timeline: Timeline, step_id: str) -> Step:
    return timeline.leaf_of(timeline.step(step_id)) if step_id else timeline.leaves[-1]


def _plan(
    loaded: LoadedGraph,
    thread: str,
    kind: Literal["run", "resume", "fork"],
    config: dict[str, Json],
    context: Json,
    input: Json,
) -> Plan:
    # Objects stored by a script under record() name `__main__` as their module.
    vars(sys.modules["__main__"])["__getattr__"] = partial(getattr, loaded.module)
    if context is None:
        context = default_context(loaded.graph.context_schema, config)
    launch = new_launch(
        thread,
        kind=kind,
        graph=loaded.name,
        target=loaded.target,
        folder=str(Path.cwd()),
        input=input,
        config=as_json(config),
        context=as_json(context),
        files=loaded_files(),
        owns_checkpoints=True,
    )
    return Plan(loaded, launch, checked_context(loaded.graph, context))


def enter(folder: str) -> None:
    with suppress(OSError):  # the thread may have come from another machine
        os.chdir(folder)


def _can_run(loaded: LoadedGraph, node: str) -> bool:
    """The tasks of an entrypoint are not among its nodes."""
    return node in loaded.graph.nodes or builder_of(loaded.graph) is None


def _unfinished(timeline: Timeline, step: Step) -> Iterator[Task]:
    """The tasks that a resume would run, those inside subgraphs included."""
    for task in step.tasks:
        if task.status != "finished":
            yield task
            for inner in timeline.inside(task):
                if inner.source == "pending":
                    yield from _unfinished(timeline, inner)


def _router_failed(decisions: tuple[Decision, ...]) -> bool:
    return (
        bool(decisions) and decisions[-1].kind == "router" and bool(decisions[-1].fault) and not decisions[-1].targets
    )
