"""One thread as the facade hands it out: a masked thread, with the jobs that need the stored values behind it.

Each method works on the real thread and masks its result, so a page or a command never holds an unmasked record.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.conversation import LATEST, Conversation
from ..analysis.routing.graph_fit import fit_of
from ..analysis.run_comparison import Comparison, Side, compare
from ..analysis.run_costs import Timing, timing
from ..analysis.state.field_usage import Size, Usage, field_sizes, usage
from ..analysis.state.path_history import Point
from ..analysis.text_search import Sighting, sightings
from ..export.run_file import Format, rendered
from ..export.safe_files import write_file
from ..model.memories import StoredItem
from ..model.previews import MASK
from ..model.protocol.control import Fork, ForkPreview, GraphInfo, RunSettings
from ..model.runs import Step
from ..model.timeline import Visit
from ..model.topology import Scope
from ..model.values import Value
from ..privacy.masked_thread import MaskedThread
from ..privacy.masking import masking_errors
from ..store import copy_thread, export_thread, open_database
from ..store.long_term import count_items, read_items
from ..store.trace.claims import settled
from .attached_code import misfit
from .chosen_code import changed_files
from .workers.evaluator import Evaluator
from .workers.interpreters import Interpreter, recorded_python

R = TypeVar("R", bound=msgspec.Struct)


class Export(NamedTuple):
    thread: str  # as the file knows it: without what was masked or redacted, so a file may be named after it
    content: bytes


class OpenThread(MaskedThread):
    code_warning = ""  # set by `explained`

    @cached_property
    def with_secrets(self) -> "OpenThread":
        return OpenThread(self._analysed, show_secrets=True)

    def in_full(self) -> "OpenThread":
        """Every step is searched for secrets: for a file, and for output that shows every step anyway."""
        return OpenThread(self._analysed, show_secrets=not self.is_masked, thorough=True)

    # Analyses

    def comparison(self, leaf: Step | None, other: "OpenThread", other_leaf: Step | None) -> Comparison:
        """This thread is the left side."""

        def mask(value: Value, path: str) -> Value:
            return other._masker.value(self._masker.value(value, path), path)

        comparison = compare(self._side(leaf), other._side(other_leaf), mask)
        return other.masked(self.masked(comparison))

    def history(self, leaf: Step, path: str, scope: Scope) -> list[Point]:
        points = self._analysed.lineage.history(self._real(leaf), path, scope)
        step = self.timeline.step
        return [replace(one, step=step(one.step.id), value=self._masker.value(one.value, path)) for one in points]

    def conversation(self, leaf: Step, visit: Visit, path: str = "", limit: int = LATEST) -> Conversation:
        return self.masked(self._analysed.conversations(leaf.id).at(visit.index, path, limit))

    def sightings(self, leaf: Step, text: str) -> Iterator[Sighting]:
        return sightings(self._analysed.recording, self.recording, leaf, text)

    def field_usage(self, leaf: Step, scope: Scope) -> tuple[Usage, list[Size]]:
        recording, real = self._analysed.recording, self._real(leaf)
        sizes = [replace(size, step=self.timeline.step(size.step.id)) for size in field_sizes(recording, real, scope)]
        return usage(recording, real, scope, self._analysed.reproduced, self._analysed.attached), sizes

    def timing(self, leaf: Step) -> Timing:
        return self.masked(timing(self._analysed.recording, self._real(leaf)))

    def _side(self, leaf: Step | None) -> Side:
        return Side(self._analysed.recording, leaf and self._real(leaf), self._analysed.decisions)

    # The long-term store of its database, which all threads share

    def store_namespaces(self) -> dict[tuple[str, ...], int]:
        """With the number of items in each."""
        counts: Counter[tuple[str, ...]] = Counter()
        with self._analysed.database.reading() as (connection, _):
            for namespace, count in count_items(connection).items():
                counts[self._masker.value(namespace)] += count
        return counts

    def store_items(self, namespace: tuple[str, ...]) -> list[StoredItem]:
        """Oldest first. `namespace` is as `store_namespaces` gave it."""
        with self._analysed.database.reading() as (connection, _):
            real = [one for one in count_items(connection) if self._masker.value(one) == namespace]
            items = [item for one in real for item in read_items(connection, one, below=False)]
        return [replace(self.masked(item), namespace=namespace) for item in items]

    # Its code

    @property
    def python(self) -> str:
        """The interpreter that it recorded. Like `target`, it is only a suggestion until the user chooses it."""
        return recorded_python(self._analysed.recording)

    @property
    def settled_launches(self) -> tuple[str, ...]:
        return settled(self._analysed.recording.launches)

    def settings(self, step: Step) -> RunSettings:
        """The config and context that a step ran with."""
        launch = self.recording.launch_of(step) or next(reversed(self.recording.launches), None)
        return RunSettings(config=launch.config, context=launch.context) if launch else RunSettings()

    def changed_files(self, step: Step) -> list[str]:
        """The source files that have been edited since the step ran."""
        launch = self._analysed.recording.launch_of(self._real(step))
        return changed_files(launch) if launch else []

    def explained(self, target: str, interpreter: Interpreter, only: Step | None = None) -> "OpenThread":
        """The same thread with its stock decisions reproduced and its alternatives searched for. No node is run."""
        database, recording = self._analysed.database, self._analysed.recording
        if database.losses and not self.timeline.steps:  # a server's empty thread has no copy for the worker
            return self
        recorded, watched = recording.all_decisions(), recording.all_attempts()
        tasks = [task.id for step in ([only] if only else self.timeline.steps) for task in step.tasks]
        with self.masking_errors(), Evaluator(target, database.location, interpreter) as evaluator:
            reproduced = evaluator.reproduce(self.id, task_ids=[task for task in tasks if task not in watched])
            graph = None if recording.topology() else evaluator.graph()
            fuller = AnalysedThread(database, self.id, reproduced, graph.topology if graph else None)
            for task in tasks:
                if any(one.kind == "router" and one.alternatives is None for one in recorded.get(task, ())):
                    fuller.searched[task] = evaluator.alternatives(self.id, task)
        shown = OpenThread(fuller, show_secrets=not self.is_masked)
        shown.code_warning = self.misfit(graph) if graph else ""
        return shown

    def misfit(self, graph: GraphInfo) -> str:
        """A warning if `graph` may not be its code."""
        return self._masker.text(misfit(graph, fit_of(self._analysed.recording, graph.topology, graph.target)))

    def fork_preview(self, order: Fork, interpreter: Interpreter) -> ForkPreview:
        with self.masking_errors(), Evaluator(order.target, order.db, interpreter) as evaluator:
            return self.masked(evaluator.preview(order))

    # Files

    def export(self, format: Format, *, redact: Sequence[str] = (), leaf: Step | None = None) -> Export:
        """`leaf` chooses the branch of a report, and of the decisions in JSON. SQLite holds every branch."""
        shown = OpenThread(self._analysed, show_secrets=not self.is_masked, redact=redact, thorough=True)
        name, database = shown._masker.text(self.id).replace(MASK, "redacted"), self._analysed.database
        with tempfile.TemporaryDirectory() as folder, ExitStack() as opened:
            if name != self.id:  # threads are often named after a user, so the id may be one of the copies
                copy_thread(database, self.id, Path(folder, "renamed.sqlite"), as_thread=name)
                database = opened.enter_context(open_database(Path(folder, "renamed.sqlite")))
                renamed = AnalysedThread(database, name, self._analysed.reproduced, self._analysed.attached)
                shown = OpenThread(renamed, redact=redact, thorough=True)
            if format != "sqlite":
                return Export(name, rendered(shown, format, leaf and shown.timeline.step(leaf.id)))
            path = Path(folder, "run.sqlite")
            export_thread(database, name, path, rewrite=shown._masker if self.is_masked else None)
            return Export(name, path.read_bytes())

    def write_file(self, path: Path, content: bytes, *, force: bool) -> None:
        """Anywhere but over the database that this thread is read from."""
        database = self._analysed.database
        write_file(path, content, database.location if database.dialect == "sqlite" else "", force=force)

    # For the rest of the facade, which masks what a worker says of this thread

    def masked(self, record: R) -> R:
        return self._masker.record(record)

    def masking_errors(self) -> AbstractContextManager[None]:
        return masking_errors(lambda text: self._masker.text(text))  # the masker is set up only if there is an error
