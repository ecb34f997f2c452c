"""How replays went: one in full, or many with a line each."""

from collections.abc import Callable, Iterator, Sequence

from ...analysis.replay.report import ReplayReport
from ...model.previews import CUT, literal
from ...model.values import MISSING
from ..labels import counted
from ..replay_view import batch_heading, replay_view
from .lines import BAD, GOOD, STRONG, Line, Span, columns, faint, remarks, status, strong
from .steps_text import change_line, failure_lines

_CHANGES_LISTED = 12
_STYLES = {"same": GOOD, "differs": BAD, "open": STRONG}


def replay_lines(report: ReplayReport, command: Callable[..., str]) -> Iterator[Line]:
    """`command` spells a command on the database that holds the replay."""
    yield ["Replay of ", strong(report.original), " as ", strong(report.thread), ": ", status(report.status)]
    yield from difference_lines(report)
    steps = [("Both side by side", command("compare", report.original, report.thread))] if report.difference else []
    if report.can_go_live:
        steps.append(("Go on with real calls", command("resume", report.thread, "--live")))
    if report.status == "interrupted" and report.difference:
        steps.append(("Answer it", command("resume", report.thread, "--value", "JSON")))
    elif report.is_partial and not report.can_go_live and not report.difference:
        steps.append(("Go on", command("resume", report.thread)))
    if replay_view(report).can_accept:
        steps.append(("Use the recorded replies anyway", command("resume", report.thread, "--accept")))
    if steps:
        yield []
        yield from columns([[faint(purpose), words] for purpose, words in steps])


def difference_lines(report: ReplayReport) -> Iterator[Line]:
    view = replay_view(report)
    yield [Span(view.heading, _STYLES[view.tone])]
    yield from map(change_line, view.changes[:_CHANGES_LISTED])
    if len(view.changes) > _CHANGES_LISTED:
        yield ["  ", faint(f"{CUT} {counted(len(view.changes) - _CHANGES_LISTED, 'more change')}; --json has them all")]
    if view.request is not MISSING:
        yield ["  ", literal(view.request, 400)]
    if view.failure:
        yield from failure_lines(view.failure)
    yield []
    yield [view.tally]
    yield from remarks(view.notes, indent=0)


def batch_lines(
    reports: Sequence[ReplayReport], skipped: Sequence[tuple[str, str]], command: Callable[..., str]
) -> Iterator[Line]:
    differing = [report for report in reports if report.difference]
    for report in (report for report in reports if report.difference or report.is_partial):
        yield from replay_lines(report, command)
        yield []
    for thread, reason in skipped:
        yield [strong(thread), " could not be replayed. ", reason]
    same = [replay_view(report) for report in reports if not report.difference]
    yield from remarks(dict.fromkeys(note for view in same for note in view.notes), indent=0)
    yield [strong(batch_heading(len(reports), len(differing), len(skipped)))]
