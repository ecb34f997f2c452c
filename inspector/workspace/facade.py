"""What the pages can do: read runs of any database, and run code into the workspace's own. Its answers are masked."""

import copy
import secrets
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Literal, Self

from msgspec.structs import replace

from ..analysis.analysed_thread import AnalysedThread
from ..analysis.approvals import edit_decision, review_of
from ..analysis.routing.graph_fit import fit_of
from ..errors import InputError, InspectorError
from ..locations import workspace_database
from ..model.decisions import Decision
from ..model.protocol.control import (
    CallEdit,
    Edit,
    Fork,
    ForkPreview,
    GraphInfo,
    Order,
    Pace,
    Progress,
    Replay,
    Resume,
    RunSettings,
    Start,
)
from ..model.protocol.evaluation import CheckReport
from ..model.record import Record
from ..model.timeline import Visit
from ..model.trace import Call
from ..model.values import Json
from ..present.labels import input_label
from ..privacy.masking import masker_for, masking_errors
from ..privacy.unmasking import unmasked
from ..store import copy_thread, open_for_writing
from .attached_code import AttachedCode, Attachment
from .call_trials import CallTrials, outermost_step
from .chosen_code import ChosenCode, changed_files
from .open_databases import HOME, Databases
from .open_thread import OpenThread
from .replays import Replayed, Replays, Skipped, replay_name, room_for
from .run_source import RunSource, masked_message
from .workers.breakpoints import Breakpoints
from .workers.evaluator import Evaluator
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
        self.show_secrets = False
        # Whoever shares a database read-only does not share the runs in the folder that they happen to be in.
        self._databases = Databases(workspace_database(), offers_home=not (read_only and db))
        self.first_db = self._databases.add(db) if db else HOME
        self.lessons_db = self._databases.lessons
        self.code = ChosenCode(python)
        self._driver = Driver(Breakpoints(workspace_database().with_name("breakpoints.json")))
        self._started: set[RunRef] = set()
        self._threads: dict[RunRef, tuple[Hashable, AnalysedThread, OpenThread]] = {}
        self._attached = AttachedCode(self.code)
        self._copies: dict[tuple[RunRef, Hashable], RunRef] = {}
        self._trials = CallTrials()
        self._lock = threading.RLock()
        # These deal only in names and keys, so they need no masking.
        self.database_labels, self.key_of_lessons = self._databases.labels, self._databases.key_of_lessons
        self.add_database, self.add_upload = self._databases.add, self._databases.add_upload
        self.breakpoints, self.toggle_breakpoint = self._driver.breakpoints, self._driver.toggle

    def with_secrets(self) -> Self:
        """The same workspace for a tab that has asked to see secrets. They share all state, so never rebind any."""
        view = copy.copy(self)
        view.show_secrets = not self.read_only
        return view

    def close(self) -> None:
        self._driver.close()
        self.code.close()
        self._databases.close()

    # Reading

    def revision(self, ref: RunRef) -> Hashable:
        return self._databases.get(ref.db).revision(ref.thread)

    def source(self, db: str, *, with_code: bool = False) -> RunSource | None:
        """None for a workspace in which nothing has run yet. `with_code` may have to load what is attached to it."""
        if (database := self._databases.find(db)) is None:
            return None
        attached = self._attached.graphs(database) if with_code and not self.read_only else ()
        return RunSource(database, self.show_secrets, attached)

    def thread(self, ref: RunRef) -> OpenThread:
        """As it is stored now."""
        masked = self._opened(ref)[1]
        return masked.with_secrets if self.show_secrets else masked

    def progress(self, ref: RunRef) -> Progress | None:
        """None unless the run has a worker of this server."""
        live = self._live(ref)
        return self.thread(ref).masked(live.progress) if live else None

    # The user's code

    def graphs(self, target: str, *, python: str = "", reload: bool = False) -> Sequence[GraphInfo]:
        self._require_writable()
        return self.code.choose(target, python=python, reload=reload)

    def code_for(self, ref: RunRef) -> str:
        """The target that may be loaded for this run without asking. Empty until the user has attached one."""
        if self.read_only:
            return ""
        thread = self.thread(ref)
        is_chosen = ref.db == HOME and self.code.allows(thread.target, thread.python)
        return self.attached_to(ref) or (thread.target if is_chosen else "")

    def target_of(self, ref: RunRef) -> str:
        """What its breakpoints are kept under, whether or not it may be loaded. Empty while its code is not known."""
        return self.attached_to(ref) or self.thread(ref).target

    def graph_of(self, ref: RunRef) -> GraphInfo:
        return self.code.graph(self._target(ref))

    def attach(self, ref: RunRef, graph: GraphInfo) -> None:
        """Uses `graph` as the code of the run, and of the others in its database that it fits."""
        self._require_writable()
        self._attached.attach(self._opened(ref)[0], graph)
        self._reproduce(ref)

    def offer(self, db: str, graphs: Sequence[GraphInfo]) -> None:
        """As `attach`, for graphs that were named with no run in view."""
        self._require_writable()
        self._attached.offer(self._databases.get(db), graphs)

    def detach(self, ref: RunRef) -> None:
        self._require_writable()
        self._attached.detach(self._databases.get(ref.db), self.attached_to(ref))

    def attached_to(self, ref: RunRef) -> str:
        attachment = self._attachment(ref)
        return attachment.graph.target if attachment else ""

    def explain(self, ref: RunRef) -> str:
        """With attached code, the decisions that were not recorded and are new since last time. Returns a warning."""
        if self.read_only:
            return ""
        warning = "" if self.code_for(ref) else self._attached.match(self._opened(ref)[0])
        if attachment := self._attachment(ref):
            try:
                self._reproduce(ref)
            except InspectorError as error:
                attachment.warning = f"The attached code could not explain this run: {error.cause}"
            warning = attachment.warning
        return masked_message(warning, show_secrets=self.show_secrets)

    def check(self, db: str, graph: GraphInfo) -> CheckReport:
        self._require_writable()
        database = self._databases.get(db)
        return RunSource(database, self.show_secrets).check_with(self.code.evaluator(graph.target, database.location))

    def what_if(self, ref: RunRef, task_id: str, edits: Sequence[Edit]) -> list[Decision]:
        thread = self.thread(ref)
        with thread.masking_errors():
            return [thread.masked(decision) for decision in self._evaluator(ref).what_if(ref.thread, task_id, edits)]

    def search_alternatives(self, ref: RunRef, task_id: str) -> None:
        """For a decision whose alternatives were not stored with the run."""
        analysed, thread = self._opened(ref)
        with thread.masking_errors():
            analysed.searched[task_id] = self._evaluator(ref).alternatives(ref.thread, task_id)

    # Running

    @property
    def has_started(self) -> bool:
        return bool(self._started)

    def inputs(self, graph: GraphInfo) -> dict[str, Json]:
        """By title, the graph's examples and what it was last run on."""
        return {title: shown for title, (shown, _) in self._inputs(graph).items()}

    def start(
        self,
        graph: GraphInfo,
        value: Json,
        pace: Pace,
        *,
        edited_from: str = "",
        config: dict[str, Json] | None = None,
        context: Json = None,
    ) -> RunRef:
        """`edited_from` is the title in `inputs` that `value` began as. Secrets left masked are put back from it."""
        self._require_writable()
        value = self._real_input(graph, value, edited_from) if edited_from else value
        ref = RunRef(thread=secrets.token_hex(4))
        order = Start(
            target=graph.target, db=self._home, thread=ref.thread, input=value, config=config or {}, context=context
        )
        masker = masker_for(self.show_secrets)
        masker.learn_value([value, config, context])
        with masking_errors(masker.text):
            self._driver.launch(order, pace, self.code.interpreter(graph.target))
        self._started.add(ref)
        return ref

    def steer(self, ref: RunRef, action: Literal["wait", "pause", "stop"]) -> None:
        """Does nothing once the run's worker has ended."""
        if live := self._live(ref):
            getattr(live, action)()

    def next_turn(
        self, ref: RunRef, leaf: str, value: Json, *, edited_from: str = "", settings: RunSettings | None = None
    ) -> RunRef:
        """Adds to the branch that ends at `leaf`, by default with the config and context that it last had."""
        value = self._real_input(self.graph_of(ref), value, edited_from) if edited_from else value
        own, real = self._own(ref), self._real_settings(ref, leaf, settings)
        order = Start(target=self._target(own), db=self._home, thread=own.thread, input=value, leaf=leaf)
        return self._launch(own, replace(order, config=real.config, context=real.context))

    def go_on(
        self,
        ref: RunRef,
        leaf: str,
        *,
        one_step: bool = False,
        answers: dict[str, Json] | None = None,
        live: bool = False,
        accepts: bool = False,
    ) -> RunRef:
        """Continues the branch that ends at `leaf`: in the waiting worker, unless its code has since been edited."""
        self._require_step(ref, leaf)
        recording, waiting = self._opened(ref)[0].recording, self._live(ref)
        is_newest = leaf == recording.timeline.leaves[-1].id
        if waiting and is_newest and not (answers or live or accepts) and not changed_files(recording.launches[-1]):
            (waiting.step if one_step else waiting.proceed)()
            return ref
        own, answers = self._own(ref), self._real_answers(ref, leaf, answers or {})
        order = Resume(db=self._home, thread=own.thread, target=self._target(own), leaf=leaf, answers=answers)
        self._launch(own, replace(order, live=live, accepts=accepts), Pace(paused=one_step))
        if one_step and (waiting := self._live(own)):
            waiting.step()
        return own

    def fork(
        self,
        ref: RunRef,
        step_id: str,
        edits: Sequence[Edit],
        *,
        rerun: bool,
        pace: Pace,
        settings: RunSettings | None = None,
        reused: str | None = "",
    ) -> RunRef:
        """`reused` ends the branch whose replies are reused. By default it is the newest, and None reuses nothing."""
        order = self._fork_order(ref, step_id, edits, rerun, settings)
        order, own = replace(order, reuse=reused is not None, leaf=reused or ""), self._own(ref)
        return self._launch(own, replace(order, db=self._home, thread=own.thread), pace)

    def fork_towards(self, ref: RunRef, visit: Visit, router: str, targets: Sequence[str]) -> RunRef:
        """With the change that was found to lead to `targets`, which the screen may show masked."""
        for decision in self._opened(ref)[1].with_secrets.decisions_of(visit.step, visit.task):
            for alternative in decision.alternatives or ():
                if decision.router == router and alternative.targets == tuple(targets):
                    edits = [Edit(path=path, value=value) for path, value in alternative.change.items()]
                    return self.fork(ref, visit.step.id, edits, rerun=False, pace=Pace())
        raise InputError("That alternative belongs to another step.", "Choose it again.")

    def preview(
        self, ref: RunRef, step_id: str, edits: Sequence[Edit], *, rerun: bool, settings: RunSettings | None = None
    ) -> ForkPreview:
        thread = self.thread(ref)
        with thread.masking_errors():
            return thread.masked(self._evaluator(ref).preview(self._fork_order(ref, step_id, edits, rerun, settings)))

    # Replaying

    def replay(self, ref: RunRef, leaf: str) -> RunRef:
        self._require_step(ref, leaf)
        own = self._own(ref)
        name, target = replay_name(own.thread), self._target(own)
        order = Replay(db=self._home, thread=name, original=own.thread, thread_id=ref.thread, target=target, leaf=leaf)
        self._launch(own, order, Pace(max_steps=room_for(self.thread(own))))
        return RunRef(thread=name)

    def replay_all(self, ref: RunRef) -> Iterator[tuple[Replayed | Skipped, int]]:
        """Every run of its graph in its database. Each comes with how many there are."""
        graph, db = self.graph_of(ref), self._databases.get(ref.db).location
        code, like = (graph.target, self.code.interpreter(graph.target)), Replay(db="", thread="", original="")
        with Replays(db, self._databases.home, show_secrets=self.show_secrets, only_home=True) as replays:
            names = replays.runs_of(graph)
            yield from ((outcome, len(names)) for outcome in replays.each(names, like, lambda _: code))

    def try_call(self, ref: RunRef, leaf: str, edit: CallEdit, times: int) -> list[Call]:
        """Really sends the edited request. Nothing is stored."""
        order = self._call_order(ref, leaf, edit)
        return self._trials.send(self.thread(ref), order, times, self.code.interpreter(order.target))

    def continue_with(self, ref: RunRef, leaf: str, edit: CallEdit, tried: str = "") -> RunRef:
        """Forks the run with the edit's reply, or with that of the call `tried`."""
        order, own = self._call_order(ref, leaf, edit, tried), self._own(ref)
        return self._launch(own, replace(order, db=self._home, thread=own.thread))

    def _call_order(self, ref: RunRef, leaf: str, edit: CallEdit, tried: str = "") -> Fork:
        order = self._fork_order(ref, outermost_step(self.thread(ref), edit.task_id).id, (), True, None)
        return replace(order, leaf=leaf, call=self._trials.real(*self._shown_and_real(ref), edit, tried))

    # Housekeeping

    def annotate(self, thread: str, name: str, note: str) -> None:
        self._require_writable()
        shown, stored = self.thread(RunRef(thread=thread)).run, self._opened(RunRef(thread=thread))[0].recording.run
        name, note = unmasked(name, shown.name, stored.name), unmasked(note, shown.note, stored.note)
        with closing(open_for_writing(self._home)) as writer:
            writer.annotate(thread, name=name, note=note)
        self._threads.pop(RunRef(thread=thread), None)

    def delete(self, thread: str) -> None:
        self._require_writable()
        self._driver.end(thread)
        with closing(open_for_writing(self._home)) as writer:
            writer.delete(thread)
        for origin in [origin for origin, own in self._copies.items() if own.thread == thread]:
            del self._copies[origin]

    def clear_store(self) -> None:
        self._require_writable()
        with closing(open_for_writing(self._home)) as writer:
            writer.clear_store()

    @property
    def _home(self) -> str:
        return str(self._databases.home)

    def _opened(self, ref: RunRef) -> tuple[AnalysedThread, OpenThread]:
        attachment = self._attachment(ref)
        reproduced, graph = (attachment.decisions, attachment.graph.topology) if attachment else (None, None)
        revision = self.revision(ref), attachment, attachment and attachment.version
        with self._lock:
            kept = self._threads.pop(ref, None)
            if kept is None or kept[0] != revision:
                analysed = AnalysedThread(self._databases.get(ref.db), ref.thread, reproduced, graph)
                kept = revision, analysed, OpenThread(analysed)
            self._threads[ref] = kept
            while len(self._threads) > _THREADS_KEPT:
                del self._threads[next(iter(self._threads))]
            return kept[1:]

    def _attachment(self, ref: RunRef) -> Attachment | None:
        return self._attached.on(self._databases.get(ref.db), ref.thread)

    def _reproduce(self, ref: RunRef) -> None:
        analysed, thread = self._opened(ref)
        with thread.masking_errors():
            self._attached.explain(analysed)

    def _live(self, ref: RunRef) -> LiveRun | None:
        return self._driver.live(ref.thread) if ref.db == HOME else None

    def _evaluator(self, ref: RunRef) -> Evaluator:
        return self.code.evaluator(self._target(ref), self._databases.get(ref.db).location)

    def _inputs(self, graph: GraphInfo) -> dict[str, tuple[Json, Json]]:
        """Each as it is shown, and as it is."""
        masker, home = masker_for(self.show_secrets), self._databases.find(HOME)
        masker.learn_value(graph.examples)
        inputs = {title: (masker.value(value), value) for title, value in graph.examples.items()}
        runs = [run for run in home.runs(limit=_RECENT) if run.graph == graph.name] if home else []
        namesakes = (self._databases.get(HOME).recording(run.thread) for run in runs)
        own = (one for one in namesakes if fit_of(one, graph.topology, graph.target).kind == "own")
        for recording in islice(own, _EARLIER_INPUTS):
            if recording.launches and (value := recording.launches[0].input) not in graph.examples.values():
                shown = masker.for_row(recording).value(value)
                inputs[f"Earlier: {input_label(shown, 70)}"] = shown, value
        return inputs

    # What was edited on screen, with the secrets that were left masked put back

    def _real_input(self, graph: GraphInfo, value: Json, edited_from: str) -> Json:
        began_as = self._inputs(graph).get(edited_from)
        return unmasked(value, *began_as) if began_as else value

    def _real_settings(self, ref: RunRef, step_id: str, edited: RunSettings | None) -> RunSettings:
        shown, real = (it.settings(it.timeline.step(step_id)) for it in self._shown_and_real(ref))
        if edited is None:
            return real
        config = unmasked(edited.config, shown.config, real.config)
        return RunSettings(config=config, context=unmasked(edited.context, shown.context, real.context))

    def _real_answers(self, ref: RunRef, leaf: str, answers: dict[str, Json]) -> dict[str, Json]:
        shown, real = (
            {
                asked.id: review_of(asked)
                for one in it.pending_on(it.timeline.step(leaf))
                for asked in one.task.interrupts
            }
            for it in self._shown_and_real(ref)
        )
        restored = dict(answers)
        for key, decisions in answers.items():
            if (masked := shown.get(key)) and (review := real[key]) and isinstance(decisions, list):
                edits = ([edit_decision(it.name, it.arguments) for it in one.calls] for one in (masked, review))
                restored[key] = list(map(unmasked, decisions, *edits))
        return restored

    def _shown_and_real(self, ref: RunRef) -> tuple[OpenThread, OpenThread]:
        return self.thread(ref), self._opened(ref)[1].with_secrets

    # Launching

    def _launch(self, ref: RunRef, order: Order, pace: Pace | None = None) -> RunRef:
        thread = self.thread(ref)
        with thread.masking_errors():
            self._driver.launch(order, pace or Pace(), self.code.interpreter(order.target))
        return ref

    def _fork_order(
        self, ref: RunRef, step_id: str, edits: Sequence[Edit], rerun: bool, settings: RunSettings | None
    ) -> Fork:
        """On the run where it is stored, which a preview only reads."""
        self.thread(ref).require_runnable()
        self._require_step(ref, step_id)
        db, target = self._databases.get(ref.db).location, self._target(ref)
        order = Fork(db=db, thread=ref.thread, target=target, step_id=step_id, edits=tuple(edits), rerun=rerun)
        return replace(order, settings=settings and self._real_settings(ref, step_id, settings))

    def _own(self, ref: RunRef) -> RunRef:
        """The run in the workspace. One from another database is copied, so that the original is never written."""
        self.thread(ref).require_runnable()
        self._target(ref)  # raises if there is no code
        if ref.db == HOME:
            return ref
        with self._lock:
            origin = ref, self.revision(ref)
            if origin not in self._copies:
                home = self._databases.find(HOME)
                is_taken = home is not None and ref.thread in home.threads()
                own = RunRef(thread=f"{ref.thread}-{secrets.token_hex(2)}" if is_taken else ref.thread)
                copy_thread(self._databases.get(ref.db), ref.thread, self._home, as_thread=own.thread)
                self._copies[origin] = own
            self._attached.carry_over(self._attachment(ref), self._databases.get(HOME), self._copies[origin].thread)
            return self._copies[origin]

    def _target(self, ref: RunRef) -> str:
        self._require_writable()
        if target := self.code_for(ref):
            return target
        raise InputError("No code is attached to this run.", "Choose Attach code in the debugger's menu.")

    def _require_step(self, ref: RunRef, step_id: str) -> None:
        """A step that was pending has another id once it is complete."""
        if not any(step.id == step_id for step in self.thread(ref).timeline.steps):
            raise InputError("This run has moved on, perhaps in another tab.", "Choose again from where it is now.")

    def _require_writable(self) -> None:
        if self.read_only:
            raise InputError("This server is read-only.", "Start it without --read-only to run code or change runs.")
