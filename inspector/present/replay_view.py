"""What is said of a replay: its first difference, what it reused, and what it could not repeat."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ..analysis.replay.first_difference import ReplayDifference
from ..analysis.replay.report import ReplayReport, Tally
from ..model.changes import Change
from ..model.record import Record
from ..model.runs import scope_of
from ..model.trace import Failure
from ..model.values import MISSING, Value
from .labels import counted, failure_label, node_in, place, targets_label

_NAMED = 5
_CALLED = {"model": "the model", "tool": "the tool {}", "retriever": "the retriever {}", "store": "the store's {}"}
_ROUTES = {
    "": "now goes to {after}, where it went to {before}",
    "added": "ran, and has no counterpart in the original",
    "asks": "now waits for an answer, which the original was never asked for",
    "question": "asks another question, so the recorded answer was not given",
    "no_longer_asks": "no longer waits for an answer",
    "skipped": "no longer runs {before}",
}
_WRITES = {
    "": "wrote {}",
    "merged": "wrote the same, but the state came out with {}",
}


class ReplayView(Record, frozen=True, kw_only=True):
    heading: str
    tone: Literal["same", "differs", "open"]
    changes: Sequence[Change] = ()  # from the original to the replay
    request: Value = MISSING  # of a call that has nothing to be held against
    failure: Failure | None = None
    tally: str
    notes: Sequence[str] = ()
    can_accept: bool = False  # the recorded reply may be used for the changed request


def replay_view(report: ReplayReport) -> ReplayView:
    found, tally, notes = report.difference, tally_sentence(report.tally), list(_notes(report))
    if found is None:
        but = f", but for {counted(len(report.accepted), 'accepted request')}" * bool(report.accepted)
        heading = f"{'No difference so far' if report.is_partial else 'The same as the original'}{but}."
        return ReplayView(heading=heading, tone="open" if report.is_partial else "same", tally=tally, notes=notes)
    supply = found.supply
    is_changed = supply is not None and supply.gap in ("changed", "state")
    if supply and supply.gap == "changed" and not found.changes:
        notes.insert(0, "The requests differ only in what is masked here.")
    stands_alone = found.code == "omitted" or (supply is not None and supply.gap == "new")
    return ReplayView(
        heading=f"{_where(found)} {_what(found)}.",
        tone="differs",
        changes=found.changes,
        request=(found.after or found.before) if stands_alone else MISSING,
        failure=found.after if found.kind == "error" else None,
        tally=tally,
        notes=notes,
        can_accept=report.can_go_live and is_changed,
    )


def _where(found: ReplayDifference) -> str:
    step = f"At {'inner ' * bool(found.namespace)}step {found.step}"
    return f"{step}, {node_in(scope_of(found.namespace), found.node)}"


def _what(found: ReplayDifference) -> str:
    """Completes a sentence that begins with the node."""
    if found.kind == "call":
        return _call(found)
    if found.kind == "route":
        return _ROUTES[found.code].format(before=targets_label(found.before), after=targets_label(found.after))
    if found.kind == "state":
        fields = list(dict.fromkeys(change.field for change in found.changes))
        return _WRITES[found.code].format(f"something else {'in' if found.code else 'to'} {', '.join(fields)}")
    if found.after is None:
        return f"no longer fails, where it raised {failure_label(found.before).rstrip('.')}"
    was = f", where it raised {failure_label(found.before).rstrip('.')}" if found.before else ""
    return f"now raises {failure_label(found.after).rstrip('.')}{was}"


def tally_sentence(tally: Tally) -> str:
    parts = [
        f"{counted(tally.reused, 'call') if tally.reused else 'No call'} reused"
        + f" ({tally.accepted} for a changed request)" * bool(tally.accepted),
        f"{tally.edited} edited" * bool(tally.edited),
        f"{tally.live} live" if tally.live else "none live",
        "" if tally.tokens_saved is None else f"{counted(tally.tokens_saved, 'token')} saved",
    ]
    edits = "".join(f" Edited in the call of {name}: {', '.join(parts)}." for name, parts in tally.edits)
    return f"{', '.join(filter(None, parts))}.{edits}"


def batch_heading(replayed: int, differing: int, skipped: int) -> str:
    verdict = f"{differing} {'differs' if differing == 1 else 'differ'}" if differing else "none differs"
    return f"Replayed {counted(replayed, 'run')}: {verdict}." + f" {skipped} could not be replayed." * bool(skipped)


def effects_sentence(effects: Sequence[tuple[str, str]]) -> str:
    named = "; ".join(f"{node}: {source}" for node, source in effects[:_NAMED])
    more = f"; and {len(effects) - _NAMED} more" * (len(effects) > _NAMED)
    seen = (
        f" The recording saw these effects, which happen again unless they need a connection: {named}{more}."
        if effects
        else ""
    )
    return f"The nodes' own Python runs for real.{seen}"


def _call(found: ReplayDifference) -> str:
    if found.blocked:
        at = f" at {place(found.blocked.file, found.blocked.line)}" if found.blocked.file else ""
        return f"was stopped before {found.blocked.source}{at}: its reply is in no recording"
    kind, name = found.call
    called = _CALLED[kind].format(name)
    if found.supply is None:
        return f"no longer calls {called}"
    return {
        "changed": f"sent {called} another request",
        "new": f"made a call of {called} that the original did not make",
        "state": f"called {called}, which is handed the state, and that has changed",
        "cut": f"called {called}, but that call was not recorded whole",
        "unended": f"called {called}, which gave the original no reply",
        "unrecorded": f"called {called}, but in the original it came from a cache, or ran unrecorded",
        "": f"called {called}",
    }[found.supply.gap]


def _notes(report: ReplayReport) -> Iterator[str]:
    if report.accepted:
        calls = (f"{_CALLED[kind].format(name)} at step {step}" for kind, name, step in report.accepted[:_NAMED])
        more = " and more" * (len(report.accepted) > _NAMED)
        yield f"Given the recorded reply though the request had changed: {', '.join(calls)}{more}."
    if report.lost_secrets:
        yield (
            "The original is a masked export. What was masked cannot be replayed: the mask stands in for it, in real "
            "calls too, and it is not compared. An export with --show-secrets replays in full."
        )
    if report.is_previewed:
        yield "The original holds only previews of its calls: objects come back as plain data, and settings are lost."
    if report.unentered:
        yield f"{', '.join(report.unentered)} did not run, so the model calls inside were not checked."
    yield effects_sentence(report.effects)
