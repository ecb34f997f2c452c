"""A downloaded thread as rows of SqliteSaver's tables, with as much as our reader needs of them."""

from collections.abc import Iterator
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from ...model.runs import RETURN, Hop, Served
from ...model.topology import START
from ...model.values import Json
from ..checkpoints.channels import ERROR, INTERRUPT, RESUME, SENDS
from ..checkpoints.rows import SERVED
from ..checkpoints.task_names import PULL, PUSH
from .inferred_hops import InferredRoutes
from .packing import pack
from .replies import ServerTask, ServerThread, Snapshot

_Row = tuple[Any, ...]
_SIGNAL_INDEXES = {ERROR: -1, "__scheduled__": -2, INTERRUPT: -3, RESUME: -4}


def settle_tasks(snapshots: dict[str, Snapshot]) -> None:
    """An edit made as a planned node is stored under that node's task, which then seems to have run."""
    continued = {snapshot.parent_id for snapshot in snapshots.values() if snapshot.source == "loop"}
    for edit in snapshots.values():
        if edit.source == "update" and edit.parent_id not in continued and edit.parent_id in snapshots:
            tasks = snapshots[edit.parent_id].tasks
            none_stopped = not any(task.error or task.interrupts for task in tasks)
            for task in tasks:
                if none_stopped or task.error or task.interrupts:
                    task.result = None


def add_open_questions(head: Snapshot, thread: ServerThread, routes: InferredRoutes) -> None:
    """The question of a task that the server did not list is known only to the thread."""
    unlisted = [task for task in head.tasks if task.id in routes.unlisted]
    if len(unlisted) == 1:
        listed = {task.id for task in head.tasks}
        questions = (asked for task_id, asked in (thread.interrupts or {}).items() if task_id not in listed)
        unlisted[0].interrupts = [question for asked in questions for question in asked]


def checkpoint_row(snapshot: Snapshot, served: Served | None) -> _Row:
    values = dict(snapshot.values)
    versions = {name: xxh3_64_hexdigest(bytes(value)) for name, value in values.items()}
    sends = {task.send_index: task.name for task in snapshot.tasks if task.send_index is not None}
    if sends:
        values[SENDS] = [{"node": sends.get(index)} for index in range(max(sends) + 1)]
    for task in snapshot.tasks:
        if task.name == START:
            values[START] = msgspec.Raw(pack(task.result))
        elif task.send_index is None:
            values[f"branch:to:{task.name}"] = None
    body = {"v": 4, "id": snapshot.id, "channel_values": values, "channel_versions": versions, "versions_seen": {}}
    # The server has rebuilt its delta channels, so their counters no longer apply.
    metadata = {key: value for key, value in snapshot.metadata.items() if key != "counters_since_delta_snapshot"}
    metadata |= {SERVED: served} if served else {}
    place = snapshot.namespace, snapshot.id, snapshot.parent_id
    return *place, "msgpack", msgspec.msgpack.encode(body), msgspec.json.encode(metadata)


def write_rows(snapshot: Snapshot, routes: InferredRoutes, *, has_failed: bool) -> Iterator[_Row]:
    for task in snapshot.tasks:
        index = task.send_index
        path = f"~{PULL}, {task.name}" if index is None else f"~{PUSH}, {index:010d}, {0:010d}"
        writes = [*_output(task), *map(_routing_write, routes.hops.get(task.id, ())), *_signals(task, has_failed)]
        for position, (channel, value) in enumerate(writes):
            order = _SIGNAL_INDEXES.get(channel, position)
            yield snapshot.namespace, snapshot.id, task.id, path, order, channel, "msgpack", pack(value)


def _output(task: ServerTask) -> Iterator[tuple[str, Json]]:
    if task.result is None:
        yield "__scheduled__", None
    elif not isinstance(task.result, dict):
        yield RETURN, task.result
    else:
        yield "__no_writes__", None
        for name, value in task.result.items():
            several = value.get("$writes") if isinstance(value, dict) else None
            yield from ((name, one) for one in (several if isinstance(several, list) else [value]))


def _signals(task: ServerTask, has_failed: bool) -> Iterator[tuple[str, Json]]:
    if task.error:
        yield ERROR, task.error
    if task.interrupts:
        yield INTERRUPT, task.interrupts
        if task.error and has_failed:  # so the error came after the answer
            yield RESUME, None


def _routing_write(hop: Hop) -> tuple[str, Json]:
    if hop.via == "send":
        return SENDS, {"node": hop.target}
    return f"join::{hop.target}" if hop.via == "join" else f"branch:to:{hop.target}", None
