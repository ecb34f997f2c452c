"""Where a run's time and tokens went."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..model.record import Record
from ..model.recording import Recording
from ..model.runs import EDIT, Step
from ..model.topology import START, Scope
from ..model.trace import Attempt, Call


class Cost(Record, frozen=True, kw_only=True):
    """The total for a node, or for one kind of call made in it. Tokens are None where no provider reported any."""

    scope: Scope
    node: str
    kind: str  # node, subgraph, or a call's kind
    name: str
    count: int  # attempts or calls
    seconds: float
    input_tokens: int | None
    output_tokens: int | None
    slowest_task: str


class Bar(Record, frozen=True, kw_only=True):
    """One attempt or call on the run's clock, which starts at 0 and stands still between launches."""

    scope: Scope
    node: str
    task_id: str
    kind: str
    name: str
    start: float
    seconds: float
    input_tokens: int | None = None
    output_tokens: int | None = None


class Timing(Record, frozen=True, kw_only=True):
    """A subgraph's time includes its nodes', and a node's includes its calls'. All is empty for a stock thread."""

    nodes: tuple[Cost, ...]  # slowest first
    calls: tuple[Cost, ...]
    bars: tuple[Bar, ...]
    seconds: float
    input_tokens: int | None
    output_tokens: int | None


def timing(recording: Recording, leaf: Step | None = None) -> Timing:
    """Every attempt of the tasks on one branch, retries and resumes included."""
    attempts, visits = recording.all_attempts(), recording.timeline.walk(leaf)
    callers = {visit.parent for visit in visits}
    tried = [
        (visit, attempt)
        for visit in visits
        if visit.task.node not in (START, EDIT)
        for attempt in attempts.get(visit.task.id, ())
    ]
    origins, seconds = _clock([attempt for _, attempt in tried])
    nodes, calls = [], []
    for visit, attempt in tried:
        scope, origin = visit.step.scope, origins[attempt.launch]
        kind = "subgraph" if visit.index in callers else "node"
        nodes.append(_bar(scope, attempt, attempt, kind, attempt.node, origin, attempt.calls))
        calls += [_bar(scope, attempt, call, call.kind, call.name, origin, [call]) for call in attempt.calls]
    return Timing(
        nodes=_costs(nodes),
        calls=_costs(calls),
        bars=tuple(sorted(nodes + calls, key=lambda bar: bar.start)),
        seconds=seconds,
        input_tokens=_total(bar.input_tokens for bar in calls),
        output_tokens=_total(bar.output_tokens for bar in calls),
    )


def _clock(attempts: Sequence[Attempt]) -> tuple[dict[str, float], float]:
    """For each launch, the moment that counts as 0; and the time that they took together."""
    spans: dict[str, tuple[float, float]] = {}
    for attempt in attempts:
        start, end = spans.get(attempt.launch, (attempt.started, attempt.started))
        spans[attempt.launch] = min(start, attempt.started), max(end, attempt.started + attempt.seconds)
    origins, elapsed = {}, 0.0
    for launch, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        origins[launch] = start - elapsed
        elapsed += end - start
    return origins, elapsed


def _bar(
    scope: Scope, attempt: Attempt, timed: Attempt | Call, kind: str, name: str, origin: float, calls: Sequence[Call]
) -> Bar:
    return Bar(
        scope=scope,
        node=attempt.node,
        task_id=attempt.task_id,
        kind=kind,
        name=name,
        start=timed.started - origin,
        seconds=timed.seconds,
        input_tokens=_total(call.input_tokens for call in calls),
        output_tokens=_total(call.output_tokens for call in calls),
    )


def _costs(bars: Sequence[Bar]) -> tuple[Cost, ...]:
    groups: dict[tuple[Scope, str, str, str], list[Bar]] = defaultdict(list)
    for bar in bars:
        groups[bar.scope, bar.node, bar.kind, bar.name].append(bar)
    costs = (
        Cost(
            scope=scope,
            node=node,
            kind=kind,
            name=name,
            count=len(group),
            seconds=sum(bar.seconds for bar in group),
            input_tokens=_total(bar.input_tokens for bar in group),
            output_tokens=_total(bar.output_tokens for bar in group),
            slowest_task=max(group, key=lambda bar: bar.seconds).task_id,
        )
        for (scope, node, kind, name), group in groups.items()
    )
    return tuple(sorted(costs, key=lambda cost: -cost.seconds))


def _total(counts: Iterable[int | None]) -> int | None:
    reported = [count for count in counts if count is not None]
    return sum(reported) if reported else None
