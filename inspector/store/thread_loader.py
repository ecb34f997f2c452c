"""Loads the timelines of any number of threads with a fixed number of queries, and no state but their inputs."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from ..model.messages import user_texts
from ..model.previews import preview
from ..model.runs import EDIT, RunSummary, Served, Step
from ..model.timeline import Timeline
from ..model.topology import START, Topology
from ..model.trace import EnvironmentSecrets, Launch
from ..model.values import Value
from .checkpoints.decoding import DAMAGE
from .checkpoints.rows import Checkpoint, Header, ThreadOutline
from .checkpoints.saver_queries import Saver
from .checkpoints.step_builder import StepBuilder
from .schema import Layout
from .thread_status import doubtful_tasks, standing, stock_standing, with_trace
from .trace.trace_reader import RunNote, StoredLaunch, TraceReader

INPUT_PREVIEW = 300


@dataclass(frozen=True)
class Thread:
    run: RunSummary
    timeline: Timeline
    launches: list[StoredLaunch]
    headers: list[Header]
    continued_by: dict[str | None, str]
    edit_rows: dict[str, list[str]]


class Given(NamedTuple):
    """A run's input, as far as a list keeps it."""

    input: Value = None
    said: str = ""


def load_threads(
    connection: sa.Connection, layout: Layout, names: Collection[str], graph: Topology | None = None
) -> dict[str, Thread]:
    """Those of `names` that have a checkpoint or a launch. `graph` settles what old checkpoints leave open."""
    saver, trace = Saver(connection, layout), TraceReader(connection, layout)
    outlines = saver.outlines(names)
    launches, annotations = trace.launches(names), trace.annotations(names)
    builders = {
        name: StepBuilder(outlines[name], graph) for name in names if outlines[name].headers or name in launches
    }

    keys = [(name, header.namespace, header.id) for name, builder in builders.items() for header in builder.needed()]
    bodies: dict[str, dict[str, Checkpoint]] = defaultdict(dict)
    for (name, _, id_), body in saver.checkpoints(keys, routing_only=True):
        bodies[name][id_] = body
    steps = {name: builder.build(bodies[name]) for name, builder in builders.items()}

    doubtful = {name: doubtful_tasks(steps[name]) for name in launches}
    attempts = trace.last_attempts(launches, [task for tasks in doubtful.values() for task in tasks])
    for name, tasks in doubtful.items():
        if tasks:
            last = {task: attempts[name, task] for task in tasks if (name, task) in attempts}
            steps[name] = with_trace(steps[name], last, [stored.launch for stored in launches[name]])

    marks = {name: _served(outlines[name]) for name in builders}
    timelines = {name: Timeline(_with_possible_hops(steps[name], marks[name])) for name in builders}
    inputs = _inputs(saver, timelines)
    threads = {}
    for name, builder in builders.items():
        served, timeline, own = marks[name], timelines[name], launches.get(name, [])
        run = _run(name, timeline, builder, own, inputs.get(name, Given()), annotations.get(name, RunNote()))
        run = _as_served(run, served) if served else run
        threads[name] = Thread(run, timeline, own, outlines[name].headers, builder.continued_by, builder.edit_rows)
    return threads


def _served(outline: ThreadOutline) -> Served | None:
    marks = (header.metadata.inspector_served for header in reversed(outline.headers))
    if (mark := next(filter(None, marks), None)) is None:
        return None
    try:
        return msgspec.convert(mark, Served)
    except DAMAGE:
        return Served()


def _with_possible_hops(steps: list[Step], served: Served | None) -> list[Step]:
    if not served or not (hops := served.possible_hops):
        return steps
    return [
        replace(step, tasks=tuple(replace(task, possible_hops=hops.get(task.id, ())) for task in step.tasks))
        for step in steps
    ]


def _as_served(run: RunSummary, served: Served) -> RunSummary:
    """The server knows of failures that no task raised, such as the recursion limit."""
    if served.failure and run.status != "failed":
        run = replace(run, status="failed", reason=served.failure)
    return replace(run, graph=served.graph, served=served)


def given_as(value: Value) -> Given:
    return Given(preview(value, INPUT_PREVIEW), preview(next(iter(user_texts(value)), ""), INPUT_PREVIEW))


def _inputs(saver: Saver, timelines: dict[str, Timeline]) -> dict[str, Given]:
    """The first input of each newest branch. A thread id that is used afresh has several beginnings."""
    inputs = {name: [step.id for step in it.branch() if step.source == "input"] for name, it in timelines.items()}
    keys = [(name, "", ids[0]) for name, ids in inputs.items() if ids]
    return {key[0]: given_as(body.channel_values.get(START)) for key, body in saver.checkpoints(keys)}


def _run(
    name: str, timeline: Timeline, builder: StepBuilder, stored: list[StoredLaunch], given: Given, annotation: RunNote
) -> RunSummary:
    branch, launches = timeline.branch(), [item.launch for item in stored]
    newest = launches[-1] if launches else None
    completed = [step for step in branch if step.source != "pending"]
    head_time = completed[-1].time if completed else None
    open_ends = builder.open_ends(branch[-1]) if branch and not newest else []
    status, reason = standing(stock_standing(branch[-1] if branch else None, open_ends), head_time, newest)
    times = [head_time, timeline.steps[0].time if timeline.steps else None]
    times += [launches[0].started, newest.ended or newest.started] if newest else []
    given = given_as(launches[0].input) if given.input is None and launches else given
    named = next((launch for launch in reversed(launches) if launch.graph), None)
    return RunSummary(
        thread=name,
        status=status,
        steps=sum(map(_counts, completed)),
        tasks=_tasks_called(timeline, branch),
        graph=named.graph if named else "",
        graph_file=_graph_file(named) if named else "",
        started=min(filter(None, times), default=None),
        updated=max(filter(None, times), default=None),
        input=given.input,
        said=given.said,
        path=tuple(
            task.node
            for step in branch
            for task in step.tasks
            if task.status != "waiting" and task.node not in (START, EDIT)
        ),
        reason=reason,
        may_go_on=bool(open_ends),
        recorded=bool(launches),
        environments=tuple(dict.fromkeys(map(_environment, launches))),
        name=annotation.name,
        note=annotation.note,
    )


def _tasks_called(timeline: Timeline, branch: list[Step]) -> int | None:
    if not any(timeline.is_entrypoint(step, task) for step in branch[:2] for task in step.tasks):
        return None
    return sum(bool(task.caller) and task.status == "finished" for step in branch for task in step.tasks)


def _graph_file(launch: Launch) -> str:
    """A script under `record()` may have no target. Its graph is then known by the file that gave it its name."""
    namesakes = [file for file in launch.files if PureWindowsPath(file).stem == launch.graph]
    file = launch.target.rpartition(":")[0]
    return namesakes[0] if namesakes and file not in namesakes else file or next(iter(launch.files), "")


def _environment(launch: Launch) -> EnvironmentSecrets:
    """A recorded program reads its own .env, which is usually in its folder."""
    return replace(launch.environment, files=launch.environment.files or (f"{launch.folder}/.env",))


def _counts(step: Step) -> bool:
    """Storing the input, and copying it into the state, are not steps of the user's graph."""
    return step.source != "input" and not (len(step.tasks) == 1 and step.tasks[0].node == START)
