"""Carries out an order. Most are one launch; a replay is one for each input, answer and edit of its original."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from ...analysis.replay.recorded_branch import reuse_of
from ...errors import InputError, NotFoundError
from ...model.protocol.control import Fork, Order, Pace, Progress, Replay, Resume, Start
from ...model.recording import Recording
from ...model.trace import Launch, ReplySource
from ...store import Database, locate, open_database
from ...store.trace.claims import launches_of, refuse_rivals, settled
from ..parent_line import ParentLine, tell
from ..reevaluate.thread_pass import store_alternatives
from ..replay.script import Script, require_replayable
from ..replay.supplier import Supplier
from .debugger_port import wait_for_debugger
from .execution import Launcher
from .fork_plan import Branching, plan_fork
from .lasting_store import discarding_writes
from .plans import Plan, branch_end, plan_resume, plan_start, with_open_edges


def execute(order: Order, pace: Pace, parent: ParentLine) -> Progress:
    order = replace(order, db=locate(order.db).address)  # a resume changes folder
    seen = None if isinstance(order, Fork) else _seen(order)  # a fork has a branch to itself
    if pace.debug_port is not None:
        wait_for_debugger(pace.debug_port)
    launcher = Launcher(order.db, pace, parent)
    if isinstance(order, Start):
        last = launcher.launch(plan_start(order), seen=seen)
    else:
        with open_database(order.db) as database:
            if isinstance(order, Fork):
                last = fork(order, database, launcher)
            elif isinstance(order, Resume):
                last = _resume(order, database, launcher, seen or ())
            else:
                last = _replay(order, database, launcher)
    if not (isinstance(order, Replay) and order.in_batch):
        store_alternatives(launcher.loaded, order.db, order.thread)
    return last


def fork(
    order: Fork, database: Database, launcher: Launcher, prepare: Callable[[Supplier], None] = lambda _: None
) -> Progress:
    recording = with_open_edges(order, database.recording(order.thread))
    branching = plan_fork(order, database, recording, guarded=False)
    if branching.run_again:
        tell(f"These ran on the original branch and may run again: {', '.join(branching.run_again)}.")
    if not order.reuse and not order.call:
        return launcher.launch(branching)
    step = recording.timeline.step(order.step_id)
    leaf = branch_end(recording.timeline, order.leaf or step.id)
    fresh = step.id if branching.base is not step and not order.call else ""
    supplier = Supplier(
        recording, ReplySource(leaf=leaf.id, after=branching.base.id, fresh=fresh, live=True), order.call
    )
    was, now = recording.launch_of(step), branching.plan.launch
    supplier.has_other_settings = was is not None and (was.config, was.context) != (now.config, now.context)
    prepare(supplier)
    last = launcher.launch(branching, supplier)
    if order.call:  # the questions on the way to the edited call keep their answers
        replay = Replay(db=order.db, thread=order.thread, original=order.thread, accepts=True)
        script = Script(replay, database, supplier.branch, supplier.pairs)
        while last.status == "interrupted" and not supplier.has_reached_edit:
            if (plan := script.answering(database.recording(order.thread))) is None:
                break
            last = launcher.launch(plan, supplier)
    return last


def _resume(order: Resume, database: Database, launcher: Launcher, seen: tuple[str, ...]) -> Progress:
    recording = with_open_edges(order, database.recording(order.thread))
    refuse_rivals(recording.launches, seen)
    leaf = branch_end(recording.timeline, order.leaf) if recording.timeline.leaves else None
    reuse = reuse_of(recording, leaf)
    if (order.live or order.accepts) and not (reuse and reuse.original):
        raise InputError("This run is no replay, so its calls are always really made.", "Resume it without that.")
    if reuse is None or leaf is None:
        return launcher.launch(plan_resume(order, recording), seen=seen)
    reuse = replace(reuse, live=reuse.live or order.live, accepts=reuse.accepts or order.accepts)
    supplier = Supplier(_original(database, reuse) if reuse.original else recording, reuse)
    supplier.restore(recording, leaf)
    if not reuse.original:
        return launcher.launch(plan_resume(order, recording), supplier, seen)
    replay = Replay(db=order.db, thread=order.thread, original=reuse.original, accepts=reuse.accepts)
    script = Script(
        replace(replay, target=order.target or recording.launches[-1].target), database, supplier.branch, supplier.pairs
    )
    with _sparing_the_store(reuse):
        plan = plan_resume(order, recording)
    last = launcher.launch(script.going_on(recording, plan) or plan, supplier, seen)
    return _follow(script, database, launcher, supplier, last)


def _replay(order: Replay, database: Database, launcher: Launcher) -> Progress:
    original = database.recording(order.original)
    if not original.timeline.leaves:
        raise InputError("This thread has no checkpoint to replay.", "Start a new run.")
    leaf = branch_end(original.timeline, order.leaf)
    earlier = reuse_of(original, original.timeline.branch(leaf)[0])
    told = (earlier and earlier.thread_id) or order.thread_id or order.original
    reuse = ReplySource(original=order.original, thread_id=told, leaf=leaf.id, live=order.live, accepts=order.accepts)
    supplier = Supplier(original, reuse)
    require_replayable(supplier.branch)
    script = Script(order, database, supplier.branch, supplier.pairs)
    with _sparing_the_store(reuse):
        first = script.next_event(None)
    assert first
    return _follow(script, database, launcher, supplier, launcher.launch(first, supplier, ()))


def _follow(script: Script, database: Database, launcher: Launcher, supplier: Supplier, last: Progress) -> Progress:
    """Does what the user did next, for as long as the replay stops where its original did."""
    while True:
        try:
            with _sparing_the_store(supplier.reuse):
                following = _following(script, database.recording(launcher.last.thread), launcher.last)
        except InputError as error:
            tell(f"The replay cannot go on as its original did. {error.cause}")
            return last
        if following is None:
            return last
        last = launcher.launch(following, supplier)


def _following(script: Script, own: Recording, ended: Launch) -> Plan | Branching | None:
    if ended.status == "finished" or ended.stop == "replayed":
        return script.next_event(own)
    is_waiting = ended.status == "interrupted" or ended.stop == "static_interrupt"
    if is_waiting and (plan := script.going_on(own)):
        return plan
    return script.next_event(own) if (is_waiting or ended.status == "failed") and script.is_at_event(own) else None


def _original(database: Database, reuse: ReplySource) -> Recording:
    try:
        return database.recording(reuse.original)
    except NotFoundError:
        cause = f"The thread {reuse.original!r}, whose replies this replay is served, is no longer stored."
        raise NotFoundError(cause, "Fork the replay to go on with real calls.") from None


def _sparing_the_store(reuse: ReplySource) -> AbstractContextManager[None]:
    """For loading the graph, since a factory may write to the store."""
    return nullcontext() if reuse.live else discarding_writes()


def _seen(order: Start | Resume | Replay) -> tuple[str, ...]:
    """Refuses an order that has already lost its thread, before any of the user's code is loaded."""
    launches = launches_of(order.db, order.thread)
    seen = settled(launches) if order.seen is None else order.seen
    refuse_rivals(launches, seen)
    return seen
