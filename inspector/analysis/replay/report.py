"""How a replay went: what it reused, what it could not repeat, and where it first differs."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ...model.previews import MASK
from ...model.record import Record
from ...model.recording import Recording
from ...model.runs import EDIT, Step
from ...model.timeline import Visit
from ...model.trace import Call, Status
from .first_difference import ReplayDifference, first_difference
from .likeness import Likeness
from .recorded_branch import RecordedBranch, calls_made, calls_within


class Tally(Record, frozen=True, kw_only=True):
    """The model, tool and retriever calls of a branch, by where their replies came from."""

    reused: int = 0  # those that were accepted too
    accepted: int = 0
    edited: int = 0
    live: int = 0
    tokens_saved: int | None = None  # None when the provider reported none
    edits: tuple[tuple[str, tuple[str, ...]], ...] = ()  # a call's name, and its parts that the user edited


class ReplayReport(Record, frozen=True, kw_only=True):
    original: str
    original_leaf: str  # the last step of the branch that was replayed; empty while that is the newest
    copied_from: str = ""  # the original's own id, where it was copied out of another database to be replayed
    thread: str
    status: Status
    is_partial: bool  # it stopped before the original did, at a pause or for want of an answer
    can_go_live: bool  # it waits before a call or a connection
    tally: Tally
    difference: ReplayDifference | None
    accepted: tuple[tuple[str, str, int], ...]  # the kind, name and step of each call whose request had changed
    lost_secrets: bool  # the original is an export, and something in it was masked
    is_previewed: bool  # the original's calls are from before they were kept whole
    unentered: tuple[str, ...]  # tools that were not run, and had called a model or a subagent themselves
    effects: tuple[tuple[str, str], ...]  # see `effects_of`


def report_on(original: RecordedBranch, replay: Recording, leaf: Step) -> ReplayReport:
    served = list(_served(original, replay, leaf))
    last = replay.launch_of(leaf) or replay.launches[-1]
    status = replay.run.status if leaf is replay.timeline.leaves[-1] else last.status
    calls = [call for visit in original.visits for it in original.attempts(visit.task.id) for call in calls_made(it)]
    return ReplayReport(
        original=original.recording.run.thread,
        original_leaf="" if original.leaf is original.recording.timeline.leaves[-1] else original.leaf.id,
        thread=replay.run.thread,
        status=status,
        is_partial=not _reaches_end(original, replay, leaf),
        can_go_live=last.stop == "no_reply",
        tally=tally_of(original, replay, leaf),
        difference=first_difference(original, replay, leaf),
        accepted=tuple(
            (call.kind, call.name, attempt.step)
            for visit in replay.timeline.walk(leaf)
            for attempt in replay.attempts(visit.task.id)[-1:]
            for call in attempt.calls
            if call.supply and call.supply.how == "accepted"
        ),
        lost_secrets=Likeness(original.recording).is_masked and _holds_mask(original, calls),
        is_previewed=any(not call.is_whole for call in calls),
        unentered=tuple(dict.fromkeys(call.name for call, inner in served if any(it.kind == "model" for it in inner))),
        effects=effects_of(original.recording, original.visits),
    )


def tally_of(original: RecordedBranch, recording: Recording, leaf: Step) -> Tally:
    supplied = [(call, call.supply) for call in _supplied(original, recording, leaf) if call.supply]
    counts = Counter(supply.how for _, supply in supplied)
    saved = [one for call, inner in _served(original, recording, leaf) for one in (call, *inner)]
    tokens = [count for call in saved for count in (call.input_tokens, call.output_tokens) if count is not None]
    return Tally(
        reused=counts["reused"] + counts["accepted"],
        accepted=counts["accepted"],
        edited=counts["edited"],
        live=counts["live"],
        tokens_saved=sum(tokens) if tokens else None,
        edits=tuple(dict.fromkeys((call.name, supply.edits) for call, supply in supplied if supply.edits)),
    )


def effects_of(recording: Recording, visits: Iterable[Visit]) -> tuple[tuple[str, str], ...]:
    """Each node with what its own Python was seen to do outside the graph, which a replay does again."""
    attempts = recording.all_attempts()
    found: list[tuple[str, str]] = []
    for attempt in (attempt for visit in visits for attempt in attempts.get(visit.task.id, ())):
        found += ((attempt.node, " ".join(effect.source.split())) for effect in attempt.effects if not effect.is_stored)
        if any("session_id" in call.details for call in attempt.calls):
            found.append((attempt.node, "adds to a message history"))
    return tuple(dict.fromkeys(found))


def _reaches_end(original: RecordedBranch, replay: Recording, leaf: Step) -> bool:
    """Whether the last thing that the original did has been done again."""
    tried = [one for one in original.visits if one.task.status != "waiting" and one.task.node != EDIT and not one.depth]
    attempts = replay.all_attempts()
    latest = (tries[-1] for one in replay.timeline.walk(leaf) if (tries := attempts.get(one.task.id)))
    outcomes = {attempt.original: attempt.outcome for attempt in latest}
    ending = (one.task for one in tried if one.step is tried[-1].step)
    return all(outcomes.get(task.id) in (task.status, "finished", "failed") for task in ending)


def _supplied(original: RecordedBranch, recording: Recording, leaf: Step) -> Iterator[Call]:
    """A call that was really made always counts. One that was served counts once, though its task ran again."""
    attempts = recording.all_attempts()
    for visit in recording.timeline.walk(leaf):
        tries = () if visit.task.id in original.by_task else attempts.get(visit.task.id, ())  # from before a fork
        for attempt in tries:
            counts = attempt is tries[-1] or attempt.outcome == "failed"
            calls = (call for call in attempt.calls if call.kind != "store")
            yield from (call for call in calls if call.supply and (counts or call.supply.how == "live"))


def _served(original: RecordedBranch, recording: Recording, leaf: Step) -> Iterator[tuple[Call, list[Call]]]:
    """Each recorded call that was reused, with the calls that were made inside it."""
    for supply in (call.supply for call in _supplied(original, recording, leaf) if call.supply):
        found = original.call(supply.task_id, supply.call_id) if supply.how in ("reused", "accepted") else None
        if found and (visit := original.by_task.get(supply.task_id)):
            attempt, call = found
            subagents = original.run_by(visit, call) if call.kind == "tool" else ()
            deeper = (one for it in subagents for tried in original.attempts(it.task.id) for one in tried.calls)
            yield call, [*calls_within(attempt, call), *deeper]


def _holds_mask(original: RecordedBranch, calls: list[Call]) -> bool:
    recording = original.recording
    given = [(launch.input, launch.config, launch.context) for launch in recording.launches]
    written = (write.value for step in recording.timeline.branch(original.leaf) for write in recording.writes(step))
    exchanged = ((call.input, call.output, call.shared) for call in calls)
    return any(MASK in repr(value) for values in (given, written, exchanged) for value in values)
