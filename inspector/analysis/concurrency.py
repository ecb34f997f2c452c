"""Which calls really ran at once: those of `@task` functions, and those of subgraphs.

A step's own tasks are parallel by definition. What a task calls may be either, and only the clock tells.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..model.recording import Recording
from ..model.runs import Step
from ..model.timeline import Timeline
from ..model.trace import Attempt

K = TypeVar("K", bound=Hashable)


class Strand(NamedTuple):
    """One call among those that a task made."""

    number: int  # from 1, in the order of calling
    of: int
    overlapped: bool | None  # with another; None when no times are stored
    joins: bool  # it ran at once with a call listed before it


class _Span(NamedTuple):
    start: float
    end: float


def task_strands(recording: Recording, step: Step) -> dict[str, Strand]:
    """By task id. Checkpoints do not time a `@task`, so this needs its attempts."""
    attempts = recording.all_attempts()
    by_caller: dict[str, dict[str, _Span | None]] = defaultdict(dict)
    for _, task in step.in_call_order():
        if task.caller:
            by_caller[task.caller.task_id][task.id] = _first_run(attempts.get(task.id, ()))
    return {id_: strand for spans in by_caller.values() for id_, strand in _strands(spans).items()}


def subgraph_strands(timeline: Timeline, step: Step) -> dict[tuple[str | None, str], Strand]:
    """By calling task and namespace, the subgraph calls of all the step's tasks, timed by their checkpoints."""
    times: dict[tuple[str | None, str], list[float]] = defaultdict(list)
    for inner in (inner for _, task in step.in_call_order() for inner in timeline.inside(task)):
        times[inner.parent_task, inner.namespace] += [inner.time] if inner.time else []
    strands = _strands({call: _Span(min(it), max(it)) if it[1:] else None for call, it in times.items()})
    # The rows of parallel nodes already say that they are.
    firsts = set(dict(reversed(strands)).items())
    return {call: strand._replace(joins=strand.joins and call not in firsts) for call, strand in strands.items()}


def _first_run(attempts: Sequence[Attempt]) -> _Span | None:
    """With its retries. After a resume it may run again, long after the calls that followed it."""
    first = [attempt for attempt in attempts if attempt.launch == attempts[0].launch]
    return _Span(first[0].started, first[-1].started + first[-1].seconds) if first else None


def _strands(spans: Mapping[K, _Span | None]) -> dict[K, Strand]:
    """A batch is a stretch of time throughout which some call was running."""
    batches: dict[K, int] = {}
    batch, end = 0, -math.inf
    for key, span in sorted(((key, span) for key, span in spans.items() if span), key=lambda item: item[1]):
        batches[key] = batch = batch + (span.start >= end)
        end = max(end, span.end)
    sizes, seen, strands = Counter(batches.values()), set(), {}
    for number, key in enumerate(spans, 1):
        own = batches.get(key)
        strands[key] = Strand(number, len(spans), sizes[own] > 1 if own else None, bool(own) and own in seen)
        seen.add(own)
    return strands
