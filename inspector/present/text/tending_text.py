"""What `delete` and `prune` will remove, and what they removed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...analysis.run_removal import RemovalVerdict, RunsRemoved
from ...model.previews import CUT
from ..labels import counted
from .lines import Line, faint, strong
from .runs_text import runs_lines

_LISTED = 20
_REASONS = {
    "running": "still running",
    "not_ours": "an application's own, with nothing that we recorded",
    "named": "with a name or a note; --force removes those too",
    "needs_attention": "failed, interrupted or paused; --force removes those too",
}


def plan_lines(verdicts: Sequence[RemovalVerdict]) -> Iterator[Line]:
    doomed = [verdict for verdict in verdicts if not verdict.spared]
    yield [strong(f"To remove: {counted(len(doomed), 'run')}" if doomed else "Nothing to remove.")]
    if doomed:
        yield from runs_lines([verdict.run for verdict in doomed[:_LISTED]])
    if len(doomed) > _LISTED:
        yield [faint(f"{CUT} {len(doomed) - _LISTED:,} more; --json --dry-run lists them all")]
    if shared := sum(not verdict.with_checkpoints for verdict in doomed):
        yield [f"Of {counted(shared, 'run')} only the trace goes: the checkpoints are not known to be our copy."]
    spared: dict[str, list[str]] = defaultdict(list)
    for verdict in verdicts:
        spared[verdict.spared].append(verdict.run.thread)
    for code, reason in _REASONS.items():
        if names := spared[code]:
            named = ", ".join([*names[:3], *[CUT] * (len(names) > 3)])
            yield [f"Spared {counted(len(names), 'run')} ({named}): {reason}."]


def removal_lines(removal: RunsRemoved | None) -> Iterator[Line]:
    if removal is None:
        return
    freed = f"The space could not be given back: {removal.problem}" if removal.problem else ""
    yield [
        f"Removed {counted(len(removal.threads), 'run')}. ",
        freed or f"Gave back {removal.bytes_freed / 1000:,.0f} kB.",
    ]
