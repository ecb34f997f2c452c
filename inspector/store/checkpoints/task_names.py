"""Finds which node each stored task ran, without the graph's code.

A task's id is a hash of its checkpoint, step, node and triggers, so a candidate whose hash matches is proved.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Final, NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from ...model.runs import HANDLER_PREFIX, RETURN, SHARED_HANDLER, UNKNOWN, Hop, Task
from ...model.topology import END, START
from ...model.trace import Caller
from .channels import ERROR, HANDLED, INTERRUPT, NOT_NODES, NOT_OUTPUT, hop_of
from .rows import Checkpoint, TaskRows

PULL: Final = "__pregel_pull"
PUSH: Final = "__pregel_push"
_HANDLER = "node_error_handler"
_PLAIN_PATH = re.compile(rf"(?:~~\d+)?~{PULL}, (.*?)(, {_HANDLER}, \d+)?", re.DOTALL)
_SEND_PATH = re.compile(rf"~{PUSH}, (\d{{10}})(?:, \d{{10}})?")
_CALL_PATH = re.compile(rf"~{PUSH}, (~.*), (\d{{10}}), \d{{10}}", re.DOTALL)
_ENTRYPOINT_IN_PATH = re.compile(rf"~{PUSH}, ~{PULL}, (.*?), \d{{10}}", re.DOTALL)
_HANDLER_PATH = re.compile(rf"(.*), {_HANDLER}(?:, \d+)?", re.DOTALL)
_MAX_CALLS_TRIED = 200_000  # a third of a second
_NESTED_CALLS = 32  # how many calls are tried for each @task that might itself call others


class Name(NamedTuple):
    path: str  # writes apply in the order of their tasks' paths
    node: str
    send_index: int | None = None


def name_in_path(path: str) -> Name | None:
    """A stored path names a plain node, and no other kind of task."""
    found = _PLAIN_PATH.fullmatch(path)
    return Name(path, found[1]) if found and not found[2] else None


def is_call(name: Name) -> bool:
    return _CALL_PATH.fullmatch(name.path) is not None


def with_callers(tasks: Sequence[Task], names: Mapping[str, Name]) -> list[Task]:
    """The path of a `@task` call holds its caller's, and that of an error handler the failed task's."""
    by_path = {names[task.id].path: task for task in tasks}

    def linked(task: Task) -> Task:
        path = names[task.id].path
        if (found := _HANDLER_PATH.fullmatch(path)) and (failed := by_path.get(found[1])):
            return replace(task, handles=Caller(task_id=failed.id, node=failed.node))
        while found := _CALL_PATH.fullmatch(path):  # a caller that is still running has no rows, but its own may
            if caller := by_path.get(path := found[1]):
                return replace(task, caller=Caller(task_id=caller.id, node=caller.node, index=int(found[2])))
        return task

    return list(map(linked, tasks))


class Wiring:
    """What all the checkpoints and writes of one graph give away about its nodes."""

    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self.joins: dict[str, set[str]] = defaultdict(set)  # by target
        self.listeners: dict[str, set[str]] = defaultdict(set)  # by channel; static edges in formats 1 and 2
        self._channels: set[str] = set()

    def learn(self, checkpoint: Checkpoint) -> None:
        self.learn_channels(checkpoint.channel_versions)
        for node, seen in checkpoint.versions_seen.items():
            if node not in NOT_NODES:
                self.nodes.add(node)
                for channel in seen:
                    self.listeners[channel].add(node)

    def learn_channels(self, channels: Iterable[str]) -> None:
        for channel in channels:
            if channel not in self._channels:
                self._channels.add(channel)
                if hop := hop_of(channel):
                    self.nodes.add(hop.target)
                    if hop.via == "join":
                        self.joins[hop.target].add(channel)


class Namer:
    """Names the tasks of the step that starts from one checkpoint."""

    def __init__(
        self, checkpoint_id: str, namespace: str, step: int, body: Checkpoint, wiring: Wiring, hops: Sequence[Hop]
    ) -> None:
        """`hops` led to the checkpoint. They stand in for what its body does not tell."""
        self._seed = _id_bytes(checkpoint_id)
        self._namespace = namespace
        self._step = str(step)
        self._body = body
        self._wiring = wiring
        self._hops = hops

    def planned(self) -> dict[str, Name]:
        """The tasks that the checkpoint starts, by id."""
        tasks = {self._pull_id(node, fired): _pull(node) for node, fired in self._triggered().items()}
        for index, node in enumerate(self._send_targets()):
            if node is not None:
                tasks[self._hash(self._namespace, node, PUSH, str(index))] = _push(node, index)
        return tasks

    def names(self, rows: Sequence[TaskRows]) -> dict[str, Name]:
        """By id, every task that left rows and every planned task that left none."""
        planned = self.planned()
        names = {task.id: name for task in rows if (name := planned.get(task.id) or name_in_path(task.path))}
        unnamed = {task.id: task for task in rows if task.id not in names}
        if unnamed:
            self._search(rows, unnamed, names)
        found = {name[1:] for name in names.values()}
        absent = {id_: name for id_, name in planned.items() if name[1:] not in found}
        strays = [task for task in unnamed.values() if RETURN not in task.channels]
        if _pull(START) in absent.values() and any(map(_may_be_entrypoint, rows)):
            absent = {}  # the functional API has no START, and nothing names its entrypoint until a call ends
            callers = {call[1] for task in rows if (call := _ENTRYPOINT_IN_PATH.search(task.path))}
            for node in callers - {name.node for name in names.values()}:  # but the paths of the tasks that it called
                names[self._pull_id(node, [START])] = _pull(node)
                unnamed.pop(self._pull_id(node, [START]), None)
        if len(strays) == len(absent) == 1:  # its id hashes a trigger that was never written
            names[unnamed.pop(strays[0].id).id] = absent.popitem()[1]
        elif strays:
            absent = {}  # they may be the same tasks
        for task in unnamed.values():
            send = _SEND_PATH.fullmatch(task.path)
            names[task.id] = Name(task.path or "~~", UNKNOWN, int(send[1]) if send else None)
        return names | absent

    def _search(self, rows: Sequence[TaskRows], unnamed: dict[str, TaskRows], names: dict[str, Name]) -> None:
        for task in list(unnamed.values()) if self._body.v < 3 else ():
            if own := self._wiring.nodes.intersection(task.channels):
                names[unnamed.pop(task.id).id] = _pull(min(own))
        calls = islice(self._calls(rows, names), _MAX_CALLS_TRIED)
        for candidates in (self._pulls(unnamed), self._handlers(rows, names), calls):
            for id_, name in candidates if unnamed else ():
                if unnamed.pop(id_, None):
                    names[id_] = name
                    if not unnamed:
                        return

    def _triggered(self) -> dict[str, list[str]]:
        body, listeners = self._body, self._wiring.listeners
        if body.unreadable:
            return {hop.target: [] for hop in self._hops if hop.via == "edge"}
        nodes = body.triggered()
        for channel in body.node_channels():
            for node in listeners.get(channel, ()):
                if body.is_news(channel, node) and channel not in nodes.get(node, ()):
                    nodes.setdefault(node, []).append(channel)
        if START in body.channel_values:  # the functional API's entrypoint listens there in place of START
            for node in listeners.get(START) or (START,):
                if body.is_news(START, node):
                    nodes[node] = [START]
        return nodes

    def _send_targets(self) -> list[str | None]:
        if self._body.sends or (self._body.v > 3 and not self._body.unreadable):
            return self._body.send_targets()
        return [hop.target for hop in self._hops if hop.via == "send"]  # older Postgres rows hold no Sends

    def _pull_id(self, node: str, fired: list[str]) -> str:
        if self._body.is_javascript and self._body.v > 2:  # it hashes only the first trigger that fired
            fired = sorted(fired)[:1] or [f"branch:to:{node}"]
        elif self._body.v > 2 and fired != [START]:  # later formats hash all the node's triggers
            fired = [f"branch:to:{node}", *self._wiring.joins.get(node, ())]
        return self._hash(self._namespace, node, PULL, *sorted(fired))

    def _pulls(self, unnamed: dict[str, TaskRows]) -> Iterator[tuple[str, Name]]:
        """Nodes that the checkpoint does not show as triggered, such as the target of a Command given as input."""
        nodes = self._wiring.nodes | {START}
        if self._body.v < 3:
            nodes |= {channel for task in unnamed.values() for channel in task.channels}
        triggers = [[], [START], *([channel] for channel in self._body.node_channels()), self._body.node_channels()]
        for node in nodes:
            for fired in triggers:
                yield self._pull_id(node, fired), _pull(node)

    def _handlers(self, rows: Sequence[TaskRows], names: dict[str, Name]) -> Iterator[tuple[str, Name]]:
        for task in rows:
            if {ERROR, HANDLED}.intersection(task.channels) and (failed := names.get(task.id)):
                for node in (HANDLER_PREFIX + failed.node, SHARED_HANDLER):
                    id_ = self._hash(self._inside(failed.node, task.id), node, PUSH, _HANDLER, task.id)
                    yield id_, Name(f"{failed.path}, {_HANDLER}", node)

    def _calls(self, rows: Sequence[TaskRows], names: dict[str, Name]) -> Iterator[tuple[str, Name]]:
        """The functional API's @task calls, those made by other @tasks included."""
        callers = [(id_, name, self._namespace, len(rows)) for id_, name in names.items()]
        for caller_id, caller, namespace, calls in callers:
            scope = f"{namespace}|{caller.node}:{caller_id}".removeprefix("|")
            for index in range(calls):
                for node in self._wiring.nodes:
                    id_ = self._hash(scope, node, PUSH, caller.path, str(index))
                    name = Name(f"~{PUSH}, {caller.path}, {index:010d}, {1:010d}", node)
                    yield id_, name
                    if id_ in names:
                        callers.append((id_, name, scope, min(len(rows), _NESTED_CALLS)))

    def _inside(self, node: str, task_id: str) -> str:
        return f"{self._namespace}|{node}:{task_id}".removeprefix("|")

    def _hash(self, namespace: str, node: str, *tail: str) -> str:
        parts = (f"{namespace}|{node}" if namespace else node, self._step, node)
        if self._body.is_javascript:
            rest = (PULL, tail[1:]) if tail[0] == PULL else tail
            return _uuid5(self._seed, json.dumps([*parts, *rest], separators=(",", ":"), ensure_ascii=False))
        data = self._seed + "".join((*parts, *tail)).encode(errors="replace")
        digest = hashlib.sha1(data, usedforsecurity=False).hexdigest() if self._body.v < 2 else xxh3_128_hexdigest(data)
        return f"{digest[:8]}-{digest[8:12]}-{digest[12:16]}-{digest[16:20]}-{digest[20:32]}"


def edit_task_id(checkpoint_id: str) -> str:
    """The id of the rows that update_state hangs on a checkpoint."""
    return _uuid5(_id_bytes(checkpoint_id), INTERRUPT)


def _uuid5(namespace: bytes, name: str) -> str:
    """Unlike `uuid.uuid5`, it takes a namespace that is no valid UUID."""
    digest = hashlib.sha1(namespace + name.encode(errors="replace"), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(digest[16], 16) % 4]
    return f"{digest[:8]}-{digest[8:12]}-5{digest[13:16]}-{variant}{digest[17:20]}-{digest[20:32]}"


def _may_be_entrypoint(task: TaskRows) -> bool:
    return NOT_OUTPUT.issuperset(task.channels) or not {RETURN, END}.isdisjoint(task.channels)


def _id_bytes(checkpoint_id: str) -> bytes:
    try:
        return bytes.fromhex(checkpoint_id.replace("-", ""))
    except ValueError:
        return b""


def _pull(node: str) -> Name:
    return Name(f"~{PULL}, {node}", node)


def _push(node: str, index: int) -> Name:
    return Name(f"~{PUSH}, {index:010d}, {0:010d}", node, index)
