"""Downloads a thread's history, with that of its subgraphs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count

import msgspec

from ...model.runs import scope_of
from ...model.topology import START, Scope
from .api_client import PARALLEL_REQUESTS, ApiClient, RefusedRequestError
from .packing import packed_fields
from .replies import Snapshot

BLIND_SEARCHES = 200


@dataclass
class Download:
    """The server lists no namespaces, so finding a subgraph that it cannot see takes one request for each task."""

    client: ApiClient
    thread: str
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # their values are packed, field by field
    has_hidden_subgraphs: bool = False
    unsearched: int = 0  # tasks that may have called a hidden subgraph
    _searches_left: int = BLIND_SEARCHES
    _callers: set[Scope] = field(default_factory=set)  # the nodes that were seen to call a subgraph
    _packed: dict[bytes, msgspec.Raw] = field(default_factory=dict)

    def fetch(self) -> None:
        level = self._keep(self._history(""))
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            while level:
                level = self._subgraphs(level, pool)

    def _subgraphs(self, level: list[Snapshot], pool: ThreadPoolExecutor) -> list[Snapshot]:
        is_visible = {
            f"{snapshot.namespace}|{task.name}:{task.id}".removeprefix("|"): bool(task.checkpoint)
            for snapshot in level
            for task in snapshot.tasks
            if task.name != START
        }
        blind = [namespace for namespace, visible in is_visible.items() if not visible]
        # Each node gets one try before any gets a second.
        blind = list(dict.fromkeys([*{scope_of(namespace): namespace for namespace in blind}.values(), *blind]))
        tried, rest = blind[: self._searches_left], blind[self._searches_left :]
        self._searches_left -= len(tried)
        found: list[Snapshot] = []

        def search(namespaces: list[str]) -> None:
            replies = pool.map(lambda namespace: self._calls(namespace, is_visible[namespace]), namespaces)
            for namespace, snapshots in zip(namespaces, replies, strict=True):
                if snapshots:
                    self._callers.add(scope_of(namespace))
                    self.has_hidden_subgraphs |= not is_visible[namespace]
                    found.extend(self._keep(snapshots))

        search([*(namespace for namespace, visible in is_visible.items() if visible), *tried])
        likely = [namespace for namespace in rest if scope_of(namespace) in self._callers]
        search(likely)
        self.unsearched += len(rest) - len(likely)
        return found

    def _calls(self, namespace: str, is_visible: bool) -> list[Snapshot]:
        """A task's second subgraph is in `namespace|1`, and so on."""
        found: dict[str, Snapshot] = {}
        for call in count():
            try:
                snapshots = self._history(f"{namespace}|{call}" if call else namespace)
            except RefusedRequestError as error:
                if error.status not in (400, 404, 422) or (is_visible and not call):
                    raise
                break  # the server knows no such subgraph
            if all(snapshot.id in found for snapshot in snapshots):
                break
            found |= {snapshot.id: snapshot for snapshot in snapshots}
        return list(found.values())

    def _history(self, namespace: str) -> list[Snapshot]:
        snapshots = []
        for snapshot in self.client.history(self.thread, namespace):
            fields = packed_fields(snapshot.values).items()
            # Most fields are the same from step to step, and are then held once.
            snapshot.values = {name: self._packed.setdefault(data, msgspec.Raw(data)) for name, data in fields}
            snapshots.append(snapshot)
        return snapshots

    def _keep(self, snapshots: list[Snapshot]) -> list[Snapshot]:
        """Those that are new. With checkpointer=True, every call of a subgraph has the same history."""
        return [snapshot for snapshot in snapshots if self.snapshots.setdefault(snapshot.id, snapshot) is snapshot]
