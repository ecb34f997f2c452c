"""Rebuilds the state as a task's routers saw it: the checkpoint that it started from, plus its own writes.

If `a` and `b` run in one step and each appends its name to `log`, the next checkpoint holds ["a", "b"]. The router
after `a` saw ["a"], which is stored nowhere: the real reducer makes it again from the stored write.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache, partial
from typing import Any, get_origin

from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel, Topic, UntrackedValue

from ...debug_log import log_caught
from ...model.recording import Recording
from ...model.runs import EDIT, Step, Task, routers_saw, saw_resume
from ...model.topology import START
from ...model.trace import Launch
from ...model.values import same
from ...store import Database
from ...store.checkpoints.channels import COMMAND_TASK
from ...store.checkpoints.decoding import decode
from ...store.checkpoints.rows import WriteRow
from ...store.checkpoints.saver_queries import EDIT_PATH
from ...store.checkpoints.task_names import edit_task_id
from ...tracing import Refused
from ..compat import channel_ops, node_parts
from ..compat.graph_parts import Graph
from ..failures import summary
from ..load.field_types import is_enum, options
from .effect_fence import sealed
from .json_retyping import Retyper
from .rebuilt_task import RebuiltTask, Setting, config_of
from .reviver import Reviver, UnreadableError
from .stored_bytes import Body, Rows

Channel = BaseChannel[Any, Any, Any]

CHANGED_IN_PLACE = "changed in this step with no write, so what the router saw there is not stored"
EDITED = "edited_fields"  # in the metadata of a fork's checkpoint: all that was edited since a node last ran
_KEPT_DELTAS = 16
_KEPT_CONFIGS = 4


class Rebuilder:
    def __init__(
        self, root: Graph, database: Database, recording: Recording, reviver: Reviver, *, guarded: bool = True
    ) -> None:
        """With `guarded`, the user's reducers and validators are stopped at any effect."""
        self._fence: Callable[[], AbstractContextManager[None]] = sealed if guarded else nullcontext
        self._recording = recording
        self._timeline = recording.timeline
        self._served = recording.run.served
        self._root = root
        self._rows = Rows(database, recording)
        self.reading = self._rows.together
        self._configured = lru_cache(_KEPT_CONFIGS)(self._read_configured)
        self._reviver = reviver
        self._deltas: dict[tuple[str, str], Channel] = {}
        self._first_child = {s.parent_id: s.id for s in reversed(self._timeline.steps) if s.source == "loop"}

    def view(self, graph: Graph, step: Step, task: Task, node: str) -> RebuiltTask:
        """What the routers of `node` saw: the task's own node or, for an edit, one of those that ran last.

        Raises UnreadableError, with a whole sentence, when there is nothing to build on.
        """
        # One fence costs less than one for each field, but it would stop a read of the database.
        with self._fence() if self._rows.are_held else nullcontext():
            view = self._after_own_writes(graph, step, task)
        if task.node != EDIT:
            return self._with_dropped_keys(view, task)
        origin, edited = self.origin(step), self.edited_since_origin(step)
        ran = next((other for other in origin.tasks if other.node == node), None) if origin else None
        return self.after_edit(view, origin, ran, edited) if origin and ran and edited is not None else view

    def after_edit(self, state: RebuiltTask, step: Step, task: Task, edited: set[str]) -> RebuiltTask:
        """`state` as the routers of `task` see it in a fork: with every edit, but not what a parallel task wrote."""
        unseen = {it.field for it in self._recording.writes(step) if not routers_saw(step, task, it)} - edited
        try:
            own = self.view(state.graph, step, task, task.node)
        except UnreadableError:
            own = RebuiltTask(
                state.graph, {}, doubts=dict.fromkeys(unseen, "is stored only with a parallel node's write")
            )
        doubts = {name: why for name, why in own.doubts.items() if name in unseen or name not in state.channels}
        rebuilt = {name: it for name, it in own.channels.items() if name in unseen and name not in doubts}
        own.doubts = state.doubts | doubts
        return own.with_channels(state.channels | rebuilt, edited)

    def origin(self, step: Step) -> Step | None:
        """The step whose nodes ran last: itself, unless it is an edit."""
        found: Step | None = step
        while found and found.source in ("update", "fork"):
            found = self._timeline.parent(found)
        return found

    def edited_since_origin(self, step: Step) -> set[str] | None:
        """The fields that forks have edited. None after LangGraph's own update_state, which does not name them."""
        fields: set[str] = set()
        found: Step | None = step
        while found and found.source in ("update", "fork"):
            names = self._rows.configured(found).get(EDITED) if found.source == "update" else ""
            if names is None:
                return None
            fields.update(str(names).splitlines())
            found = self._timeline.parent(found)
        return fields

    def setting(self, step: Step, node: str, launch: Launch | None) -> Setting:
        """With the config and context of `launch`. Without one, with what LangGraph stored of the config."""
        step, thread = self.origin(step) or step, self._recording.run.thread
        began = self._call_starts[step.id]
        scalars = self._configured(began.id)
        config = config_of(launch) if launch else RunnableConfig(configurable={})
        config["configurable"] = {**scalars, **config["configurable"], "thread_id": thread}
        config["metadata"] = {**scalars, "thread_id": thread, "langgraph_node": node, "langgraph_step": step.number}
        steps_taken = step.number - began.number - 1
        return Setting(config, launch and launch.context, self._root.context_schema, steps_taken, bool(launch))

    def forget(self) -> None:
        """Drops the cached values, after a router has changed one of them in place."""
        self._deltas.clear()
        self._reviver.forget()

    def _with_dropped_keys(self, view: RebuiltTask, task: Task) -> RebuiltTask:
        """A router without a schema of its own also sees the keys that LangGraph discards. Only the trace has them."""
        sees_all = any(branch.spec.input_schema is None for branch in node_parts.branches_of(view.graph, task.node))
        if sees_all and isinstance(view.returned, dict) and (attempts := self._recording.attempts(task.id)):
            for name, value in attempts[-1].dropped.items():
                view.returned.setdefault(name, value)
            for name in attempts[-1].dropped_cut:
                view.doubts[name] = "is not in the schema, and only the start of its value was recorded"
        return view

    def _after_own_writes(self, graph: Graph, step: Step, task: Task) -> RebuiltTask:
        start = self._timeline.parent(step)
        if start is None:
            raise UnreadableError("The checkpoint that this step started from is not stored.")
        if spans_several(step, start):
            raise UnreadableError("The run stored only its end, as with durability='exit', and not this step.")
        if task.node == EDIT:
            return self._stored(graph, step)
        if step.source == "loop" and not self._has_own_writes(step, start, task):
            # Older releases store no writes for a replay or a cache hit. A lone task's are all that the step did.
            if len(step.tasks) > 1:
                raise UnreadableError("What this node wrote is not stored apart from what ran beside it.")
            return self._stored(graph, step)
        view = self._stored(graph, start)
        commanded = self._commanded(step, start) if saw_resume(step, task) else []
        own = [row for row in self._written(start, task.id) if row.channel in view.channels]
        self._note_changes_in_place(view, step, start)
        for name in view.channels:
            with _doubting(view, name):
                if earlier := self._values(commanded, name):
                    self._update(view.channels[name], earlier)
                written = [self._retyped(view, name, value) for value in self._values(own, name)]
                self._update(view.channels[name], written)
        view.returned = self._returned(view, start, task, own)
        return view

    def _has_own_writes(self, step: Step, start: Step, task: Task) -> bool:
        if self._served and (len(step.tasks) == 1 or task.id in self._served.unlisted_tasks):
            return False  # a server's JSON can be retyped by the schema only as state, not as a write
        return self._first_child[start.id] == step.id and bool(self._written(start, task.id))

    def _retyped(self, view: RebuiltTask, name: str, value: Any) -> Any:
        if not self._served:
            return value
        retyper = Retyper()
        with self._fence():
            value = retyper.restore(view.channels[name].ValueType, value)
        if not retyper.is_certain:
            view.untyped.add(name)
        return value

    def _stored(self, graph: Graph, step: Step) -> RebuiltTask:
        view = RebuiltTask.empty(graph)
        body = self._body(step)
        for name in view.channels:
            spec: Any = graph.channels[name]
            if isinstance(spec, UntrackedValue):
                view.doubts[name] = "is untracked, so it is never stored"
            with _doubting(view, name):
                is_delta = name not in body.blobs and name in body.versioned and channel_ops.reducer_of(spec)
                if is_delta:
                    view.channels[name] = self._delta(spec, name, step)
                else:
                    view.channels[name] = self._channel(spec, name, body, partial(self._retyped, view, name))
        return view

    def _body(self, step: Step) -> Body:
        body = self._rows.body(step.namespace, step.id)
        if body.unreadable:
            raise UnreadableError(f"The checkpoint of step {step.number} is {body.unreadable}.")
        return body

    def _channel(self, spec: Channel, name: str, body: Body, retyped: Callable[[Any], Any] = lambda it: it) -> Channel:
        if name not in body.blobs:
            return channel_ops.emptied(spec)
        with self._fence():
            value = self._reviver.revive(*body.blobs[name], shared=True)
        value = retyped(value)
        with self._fence():
            value = _as_declared(spec, value)
            try:
                return spec.from_checkpoint(value)
            except Exception as error:
                log_caught("restoring a channel")
                raise UnreadableError(f"is stored in a form that today's channel refuses ({summary(error)})") from None

    def _delta(self, spec: Channel, name: str, step: Step) -> Channel:
        """Replays the writes since the last snapshot. Steps taken in order each cost one call of the reducer."""
        chain: dict[str, Step] = {}
        at = step
        while (at.id, name) not in self._deltas and name not in (body := self._body(at)).blobs:
            if name not in body.versioned:
                break
            chain[at.id] = at
            if (parent := self._timeline.parent(at)) is None or parent.id in chain:
                raise UnreadableError("is stored as updates, and the earlier ones are gone")
            at = parent
        known = self._deltas.get((at.id, name))
        channel = self._channel(spec, name, self._body(at)) if known is None else _detached(known)
        for link in reversed(chain.values()):
            for rows in self._applied(link, name):
                self._update(channel, self._values(rows, name))
        if len(self._deltas) >= _KEPT_DELTAS:
            del self._deltas[next(iter(self._deltas))]
        self._deltas[step.id, name] = channel
        return _detached(channel)

    def _applied(self, step: Step, name: str) -> Iterator[list[WriteRow]]:
        """The writes that made a checkpoint, in the batches in which they were applied."""
        start = self._timeline.step(step.parent_id or "")
        rows = self._rows.written_on(start.namespace, start.id)
        if step.source == "update":
            edit = edit_task_id(start.id)
            yield [row for row in rows if row.task_path.startswith(EDIT_PATH) or row.task_id == edit]
        elif step.source == "loop":
            if self._first_child[start.id] != step.id and any(row.channel == name for row in rows):
                raise UnreadableError("is stored as updates, and those of this branch are missing")
            yield self._commanded(step, start)
            for task in step.tasks:
                yield self._written(start, task.id)

    def _written(self, start: Step, task_id: str) -> list[WriteRow]:
        rows = self._rows.written_on(start.namespace, start.id)
        return [row for row in rows if row.task_id == task_id and not row.task_path.startswith(EDIT_PATH)]

    def _commanded(self, step: Step, start: Step) -> list[WriteRow]:
        """The update of a Command that resumed the run. The store knows whether it belongs to this branch."""
        rows = [row for row in self._written(start, COMMAND_TASK) if row.channel not in channel_ops.CONTROL]
        return rows if rows and any(write.task_id == COMMAND_TASK for write in self._recording.writes(step)) else []

    def _values(self, rows: Sequence[WriteRow], name: str) -> list[Any]:
        if not (wanted := [row for row in rows if row.channel == name]):
            return []
        with self._fence():
            return [self._reviver.revive(row.tag, row.data) for row in wanted]

    def _update(self, channel: Channel, values: list[Any]) -> None:
        """With no values this still clears a field that lasts one step."""
        if not values:
            channel.update(values)
            return
        try:
            with self._fence():
                channel.update(
                    values if channel_ops.reducer_of(channel) else [_as_declared(channel, it) for it in values]
                )
        except Exception as error:
            log_caught("running a reducer again")
            raise UnreadableError(f"has a reducer that fails on the stored values ({summary(error)})") from None

    def _returned(self, view: RebuiltTask, start: Step, task: Task, own: list[WriteRow]) -> Any:
        with suppress(UnreadableError, Refused, KeyError), self._fence():
            if task.node == START:
                return self._reviver.revive(*self._body(start).blobs[START])
            return {row.channel: self._reviver.revive(row.tag, row.data) for row in own}
        return None

    def _note_changes_in_place(self, view: RebuiltTask, step: Step, start: Step) -> None:
        if step.source == "pending" or self._served:
            return
        written = {row.channel for row in self._rows.written_on(start.namespace, start.id)}
        before, after = self._body(start).blobs, self._rows.body(step.namespace, step.id).blobs
        for name in (view.channels.keys() & after.keys()) - written:
            if name not in before or before[name] == after[name] or isinstance(view.channels[name], Topic):
                continue
            if not same(decode(*before[name]), decode(*after[name])):
                view.doubts.setdefault(name, CHANGED_IN_PLACE)

    def _read_configured(self, step_id: str) -> dict[str, Any]:
        step = self._timeline.step(step_id)
        return self._rows.configured(self._timeline.parent(step) or step if step.source == "pending" else step)

    @cached_property
    def _call_starts(self) -> dict[str, Step]:
        """For each step, the first that the same call of the graph made."""
        starts: dict[str, Step] = {}
        for step in self._timeline.steps:
            parent = self._timeline.parent(step)
            goes_on = parent and parent.id in starts and not self._begins_call(step, parent)
            starts[step.id] = starts[parent.id] if parent and goes_on else step
        return starts

    def _begins_call(self, step: Step, parent: Step) -> bool:
        if step.source in ("input", "update", "fork"):
            return step.source == "input"
        is_resumed = step.source == "loop" and any(task.interrupts or task.error for task in step.tasks)
        return (
            is_resumed
            or parent.source in ("update", "fork")
            or self._recording.launch_of(step) is not self._recording.launch_of(parent)
        )


def spans_several(step: Step, start: Step | None) -> bool:
    """Whether the checkpoints between the two were never stored."""
    return start is not None and step.number > start.number + 1


@contextmanager
def _doubting(view: RebuiltTask, name: str) -> Iterator[None]:
    """One field that cannot be rebuilt stops only the routers that read it."""
    try:
        yield
    except UnreadableError as error:
        view.doubts.setdefault(name, str(error))
    except Refused as refusal:
        view.doubts.setdefault(name, f"has a reducer or validator that was not run, since {refusal.reason}")


def _detached(channel: Channel) -> Channel:
    """A copy for a reducer that may extend the old value in place."""
    value = channel.get()
    is_list = isinstance(value, list)
    return channel_ops.holding(channel, list(value) if is_list else copy.deepcopy(value))


def _as_declared(spec: Channel, value: Any) -> Any:
    """Storing turns a tuple into a list, and Postgres turns a string enum into a string."""
    kinds = [kind for kind in options(spec.ValueType) if kind is not type(None)]
    if len(kinds) == 1 and type(value) is list and (get_origin(kinds[0]) or kinds[0]) is tuple:
        return tuple(value)
    if len(kinds) == 1 and type(value) in (str, int) and is_enum(kinds[0]) and issubclass(kinds[0], type(value)):
        return next((member for member in kinds[0] if member == value), value)
    return value
