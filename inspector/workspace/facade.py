"""What the pages can do: read runs of any database, and run code into the workspace's own."""

import secrets
import threading
from collections.abc import Hashable, Mapping, Sequence
from contextlib import closing

from ..analysis.analysed_thread import AnalysedThread
from ..errors import InputError
from ..locations import workspace_database
from ..model.decisions import Decision
from ..model.protocol.control import Edit, Fork, ForkPreview, GraphInfo, Pace, Resume, Start
from ..model.protocol.evaluation import CheckReport
from ..model.record import Record
from ..model.values import Json
from ..store import copy_thread, open_for_writing
from .chosen_code import ChosenCode, changed_files
from .open_databases import HOME, Databases
from .workers.evaluator import Evaluator
from .workers.interpreters import recorded_python
from .workers.live_run import LiveRun
from .workers.live_runs import Driver

_THREADS_KEPT = 4
_RECENT = 50
_EARLIER_INPUTS = 8


class RunRef(Record, frozen=True, kw_only=True):
    db: str = HOME  # a key of `Databases`
    thread: str


class Workspace:
    """One for the whole server. With `read_only`, nothing is run, imported or written."""

    def __init__(self, db: str = "", *, read_only: bool = False, python: str = "") -> None:
        self.read_only = read_only
        self.databases = Databases(workspace_database())
        self.first_db = self.databases.add(db) if db else HOME
        self.code = ChosenCode(python)
        self.driver = Driver()
        self.has_started = False
        self._analysed_threads: dict[RunRef, tuple[Hashable, AnalysedThread]] = {}
        self._attached: dict[RunRef, str] = {}
        self._reproduced: dict[RunRef, Mapping[str, Sequence[Decision]]] = {}
        self._copies: dict[tuple[RunRef, Hashable], RunRef] = {}
        self._lock = threading.RLock()

    def close(self) -> None:
        self.driver.close()
        self.code.close()
        self.databases.close()

    # Reading

    def revision(self, ref: RunRef) -> Hashable:
        return self.databases.get(ref.db).revision(ref.thread)

    def analysed(self, ref: RunRef) -> AnalysedThread:
        """The thread as it is stored now."""
        revision = self.revision(ref)
        with self._lock:
            seen, analysed = self._analysed_threads.pop(ref, (None, None))
            if analysed is None or seen != revision:
                analysed = AnalysedThread(self.databases.get(ref.db), ref.thread, self._reproduced.get(ref))
            self._analysed_threads[ref] = revision, analysed
            while len(self._analysed_threads) > _THREADS_KEPT:
                del self._analysed_threads[next(iter(self._analysed_threads))]
            return analysed

    def live(self, ref: RunRef) -> LiveRun | None:
        return self.driver.live(ref.thread) if ref.db == HOME else None

    # The user's code

    def graphs(self, target: str, *, python: str = "", reload: bool = False) -> Sequence[GraphInfo]:
        self._require_writable()
        return self.code.choose(target, python=python, reload=reload)

    def code_for(self, ref: RunRef) -> str:
        """The target that may be loaded for this run without asking. Empty until the user has attached one."""
        if self.read_only:
            return ""
        analysed = self.analysed(ref)
        is_chosen = ref.db == HOME and self.code.allows(analysed.target, recorded_python(analysed.recording))
        return self._attached.get(ref) or (analysed.target if is_chosen else "")

    def attach(self, ref: RunRef, graph: GraphInfo) -> None:
        """Uses `graph` as the run's code, and explains the decisions that were not recorded."""
        self._require_writable()
        analysed = self.analysed(ref)
        recorded = analysed.recording.all_attempts()
        unwatched = [task.id for step in analysed.timeline.steps for task in step.tasks if task.id not in recorded]
        if unwatched:
            evaluator = self.code.evaluator(graph.target, analysed.database.location)
            self._reproduced[ref] = evaluator.reproduce(ref.thread, task_ids=unwatched)
        self._attached[ref] = graph.target
        self._analysed_threads.pop(ref, None)

    def evaluator(self, ref: RunRef) -> Evaluator:
        return self.code.evaluator(self._target(ref), self.databases.get(ref.db).location)

    def check(self, db: str, graph: GraphInfo) -> CheckReport:
        self._require_writable()
        self.databases.get(db).fetch_all()
        return self.code.evaluator(graph.target, self.databases.get(db).location).check()

    def search_alternatives(self, ref: RunRef, task_id: str) -> None:
        """For a decision whose alternatives were not stored with the run."""
        self.analysed(ref).searched[task_id] = self.evaluator(ref).alternatives(ref.thread, task_id)

    # Running

    def earlier_inputs(self, graph: GraphInfo) -> list[Json]:
        """What this graph was last run on, apart from its examples."""
        home = self.databases.find(HOME)
        runs = [run for run in home.runs(limit=_RECENT) if run.graph == graph.name] if home else []
        launches = (self.databases.get(HOME).recording(run.thread).launches for run in runs[:_EARLIER_INPUTS])
        return [first.input for first, *_ in filter(None, launches) if first.input not in graph.examples.values()]

    def start(
        self, graph: GraphInfo, value: Json, pace: Pace, *, config: dict[str, Json] | None = None, context: Json = None
    ) -> RunRef:
        self._require_writable()
        ref = RunRef(thread=secrets.token_hex(4))
        order = Start(
            target=graph.target, db=self._home, thread=ref.thread, input=value, config=config or {}, context=context
        )
        self.driver.launch(graph.name, order, pace, self.code.interpreter(graph.target))
        self.has_started = True
        return ref

    def next_turn(self, ref: RunRef, value: Json) -> RunRef:
        own = self._own(ref)
        return self._launch(own, Start(target=self._target(own), db=self._home, thread=own.thread, input=value))

    def go_on(
        self, ref: RunRef, leaf: str, *, one_step: bool = False, answers: dict[str, Json] | None = None
    ) -> RunRef:
        """Continues the branch that ends at `leaf`: in the waiting worker, unless its code has since been edited."""
        analysed, live = self.analysed(ref), self.live(ref)
        is_newest = leaf == analysed.timeline.leaves[-1].id
        if live and is_newest and not answers and not changed_files(analysed.recording.launches[-1]):
            (live.step if one_step else live.proceed)()
            return ref
        own = self._own(ref)
        order = Resume(db=self._home, thread=own.thread, target=self._target(own), leaf=leaf, answers=answers or {})
        self._launch(own, order, Pace(paused=one_step))
        if one_step and (live := self.live(own)):
            live.step()
        return own

    def fork(self, ref: RunRef, step_id: str, edits: Sequence[Edit], *, rerun: bool, pace: Pace) -> RunRef:
        order = self._fork_order(ref, step_id, edits, rerun)
        return self._launch(RunRef(thread=order.thread), order, pace)

    def preview(self, ref: RunRef, step_id: str, edits: Sequence[Edit], *, rerun: bool) -> ForkPreview:
        return self.evaluator(ref).preview(self._fork_order(ref, step_id, edits, rerun))

    # Housekeeping

    def annotate(self, thread: str, name: str, note: str) -> None:
        self._require_writable()
        with closing(open_for_writing(self._home)) as writer:
            writer.annotate(thread, name=name, note=note)
        self._analysed_threads.pop(RunRef(thread=thread), None)

    def delete(self, thread: str) -> None:
        self._require_writable()
        self.driver.end(thread)
        with closing(open_for_writing(self._home)) as writer:
            writer.delete(thread)
        self._copies = {origin: copy for origin, copy in self._copies.items() if copy.thread != thread}

    def clear_store(self) -> None:
        self._require_writable()
        with closing(open_for_writing(self._home)) as writer:
            writer.clear_store()

    @property
    def _home(self) -> str:
        return str(self.databases.home)

    def _launch(self, ref: RunRef, order: Start | Resume | Fork, pace: Pace | None = None) -> RunRef:
        graph = self.analysed(ref).recording.run.graph
        self.driver.launch(graph, order, pace or Pace(), self.code.interpreter(order.target))
        return ref

    def _fork_order(self, ref: RunRef, step_id: str, edits: Sequence[Edit], rerun: bool) -> Fork:
        own = self._own(ref)
        target = self._target(own)
        return Fork(db=self._home, thread=own.thread, target=target, step_id=step_id, edits=tuple(edits), rerun=rerun)

    def _own(self, ref: RunRef) -> RunRef:
        """The run in the workspace. One from another database is copied, so that the original is never written."""
        self.analysed(ref).require_runnable()
        target = self._target(ref)
        if ref.db == HOME:
            return ref
        with self._lock:
            origin = ref, self.revision(ref)
            if origin not in self._copies:
                home = self.databases.find(HOME)
                is_taken = home is not None and ref.thread in home.threads()
                copy = RunRef(thread=f"{ref.thread}-{secrets.token_hex(2)}" if is_taken else ref.thread)
                copy_thread(self.databases.get(ref.db), ref.thread, self._home, as_thread=copy.thread)
                self._copies[origin] = copy
                self._reproduced[copy] = self._reproduced.get(ref, {})
            self._attached[self._copies[origin]] = target
            return self._copies[origin]

    def _target(self, ref: RunRef) -> str:
        self._require_writable()
        if target := self.code_for(ref):
            return target
        raise InputError("No code is attached to this run.", "Choose Attach code in the debugger's menu.")

    def _require_writable(self) -> None:
        if self.read_only:
            raise InputError("This server is read-only.", "Start it without --read-only to run code or change runs.")
