"""The JSON of `replay`."""

from collections.abc import Sequence

from ..analysis.replay.first_difference import ReplayDifference
from ..analysis.replay.report import ReplayReport, Tally
from ..analysis.run_removal import RemovalVerdict, RunsRemoved
from ..model.values import Json, Value, to_json
from .json_documents import Document
from .labels import failure_label
from .replay_view import replay_view


def replays_document(
    replays: Sequence[tuple[ReplayReport, Value, bool]], skipped: Sequence[tuple[str, str]], db: str
) -> Document:
    """Each replay comes with its last state, and with whether its thread was kept."""
    return {
        "replays": [replay_entry(report, is_kept) | {"state": to_json(state)} for report, state, is_kept in replays],
        "skipped": [{"original": thread, "reason": reason} for thread, reason in skipped],
        "db": db,
    }


def replay_entry(report: ReplayReport, is_kept: bool = True) -> Document:
    view = replay_view(report)
    return {
        "original": report.copied_from or report.original,
        "thread": report.thread if is_kept else None,
        "status": report.status,
        **tally_entry(report.tally),
        "difference": report.difference and _difference(report.difference) | {"sentence": view.heading},
        "notes": list(view.notes),
    }


def tally_entry(tally: Tally) -> Document:
    return {
        "reused": tally.reused,
        "accepted": tally.accepted,
        "edited": tally.edited,
        "live": tally.live,
        "tokens_saved": tally.tokens_saved,
    }


def _difference(found: ReplayDifference) -> Document:
    changes = [{"path": it.path, "before": to_json(it.before), "after": to_json(it.after)} for it in found.changes]
    sides: list[Json] = [found.before, found.after]
    if found.kind == "state":
        sides = [changes[0]["before"], changes[0]["after"]]
    elif found.kind == "error":
        sides = [side and failure_label(side) for side in sides]
    return {
        "kind": found.kind,
        "node": found.node,
        "step": found.step,
        "namespace": found.namespace,
        "before": to_json(sides[0]),
        "after": to_json(sides[1]),
        "changes": changes,
    }


def removal_document(verdicts: Sequence[RemovalVerdict], removal: RunsRemoved | None) -> Document:
    """Of `delete` and `prune`."""
    removed = set(removal.threads if removal else ())
    return {
        "runs": [
            {"thread": run.thread, "removed": run.thread in removed, "spared": spared or None, "checkpoints": is_ours}
            for run, spared, is_ours in verdicts
        ],
        "bytes_freed": removal.bytes_freed if removal else 0,
    }
