"""Reads one task's rows: what it wrote, where it led and how it ended."""

from collections.abc import Collection
from functools import lru_cache

from ...model.runs import RETURN, UNKNOWN, Hop, Interrupt, Task, TaskStatus
from ...model.values import Value
from .channels import ERROR, HANDLED, INTERRUPT, NOT_OUTPUT, RESUME, SENDS, hop_of, is_field
from .rows import TaskRows
from .task_names import Name, is_call


def status_of(channels: Collection[str]) -> TaskStatus:
    """How a task stands in a step that was not completed. Old errors and interrupts outlive a resume."""
    has_output = not NOT_OUTPUT.issuperset(channels)
    # A question that was never answered came after the error.
    if ERROR in channels and (has_output or INTERRUPT not in channels or RESUME in channels):
        return "failed"
    if has_output:
        return "finished"
    return "interrupted" if INTERRUPT in channels else "waiting"


def build_task(rows: TaskRows, name: Name, *, completed: bool) -> Task:
    wrote, hops = effects_of(rows.channels)
    if completed and not rows.signals:
        return Task(id=rows.id, node=name.node, wrote=wrote, hops=hops, send_index=name.send_index)
    error, interrupts, sends = "", [], []
    for channel, value in rows.signals:
        if channel == ERROR:
            error = _error_text(value)
        elif channel == SENDS:
            sends.append(Hop(target=value or UNKNOWN, via="send"))
        else:
            interrupts += [_interrupt(item) for item in (value if isinstance(value, list) else [value])]
    settled: TaskStatus = "failed" if HANDLED in rows.channels or _raised_to_caller(rows, name) else "finished"
    return Task(
        id=rows.id,
        node=name.node,
        status=settled if completed else status_of(rows.channels),
        wrote=wrote,
        hops=(*hops, *sends),
        send_index=name.send_index,
        error=error,
        interrupts=tuple(interrupts),
    )


def _raised_to_caller(rows: TaskRows, name: Name) -> bool:
    """An entrypoint may catch the error of a `@task`, and go on to complete the step."""
    return is_call(name) and ERROR in rows.channels and RETURN not in rows.channels


@lru_cache(maxsize=4096)
def effects_of(channels: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[Hop, ...]]:
    """The state fields among written channels, and the hops."""
    distinct = dict.fromkeys(channels)
    return tuple(filter(is_field, distinct)), tuple(dict.fromkeys(filter(None, map(hop_of, distinct))))


def _error_text(value: Value) -> str:
    if isinstance(value, dict) and "message" in value:  # LangGraph.js
        return f"{value.get('name', 'Error')}: {value['message']}"
    return str(value)


def _interrupt(value: Value) -> Interrupt:
    if isinstance(value, dict) and "value" in value:
        return Interrupt(
            id=str(value.get("id") or ""), value=value["value"], response_schema=value.get("response_schema")
        )
    return Interrupt(id="", value=value)
