"""The answers of a resume: checked against their questions, and put in place of those that made a node fail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from ...analysis.approvals import answer_to
from ...errors import InputError
from ...model.previews import literal
from ...model.protocol.control import Resume
from ...model.recording import Recording
from ...model.runs import Interrupt, Step, Task
from ...model.timeline import Visit
from ...model.values import Json
from ...store import locate
from ..compat.channel_ops import RESUME
from ..record.saving.destination import Destination, explained, read_only_saver

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


@dataclass
class Corrections:
    """LangGraph keeps a failed task's answer and hands it over again, so a new one has to take its place."""

    tasks: list[str] = field(default_factory=list)  # what these returned was made of the old answer
    rows: list[tuple[RunnableConfig, str, list[Any]]] = field(default_factory=list)  # a task's new list of answers

    def store(self, destination: Destination, thread: str) -> None:
        if self.tasks:
            destination.writer.forget_output(thread, self.tasks)
        for config, task_id, answers in self.rows:
            with destination.storing() as saver:
                saver.put_writes(config, [(RESUME, answers)], task_id)


def checked_answers(given: dict[str, Json], tasks: Sequence[Task]) -> dict[str, Json]:
    """`tasks` are those that the resume would run."""
    asked = [question for task in tasks if task.status == "interrupted" for question in task.interrupts]
    known = {question.id: question for task in tasks for question in task.interrupts}
    if not given and asked and all(task.status == "interrupted" for task in tasks):
        raise InputError("This run is waiting for an answer.", f"Give one to: {_listed(asked)}.")
    for key in given:
        if key not in known:
            waiting = f"It is waiting for: {_listed(asked)}." if asked else "It asks nothing: resume without an answer."
            raise InputError(f"This run has no pending interrupt {key!r}.", waiting)
    return {key: answer_to(known[key], answer) for key, answer in given.items()}


def resumption(
    order: Resume, recording: Recording, leaf: Step, answers: dict[str, Json]
) -> tuple[Command[Any] | None, Corrections]:
    """The graph's input, and what has to be stored before it is given."""
    corrections, fresh = Corrections(), dict(answers)
    for visit, question in recording.timeline.failed_questions(leaf):
        if question.id not in answers:
            continue
        corrections.tasks.append(visit.task.id)
        config, stored = _stored_answers(order, visit)
        asking = [attempt for attempt in recording.attempts(visit.task.id) if attempt.outcome == "interrupted"]
        earlier = stored[: len(asking[-1].answers) if asking else -1]  # to the node's earlier questions
        # Nothing is stored of an answer that a schema refused, nor for a task that passed a subgraph's question on.
        if len(stored) > len(earlier):
            corrections.rows.append((config, visit.task.id, [*earlier, answers[question.id]]))
            fresh.pop(question.id, None)
    if not fresh:
        return None, corrections
    has_ids = all(map(_INTERRUPT_ID.fullmatch, fresh))  # old releases stored none
    return Command(resume=fresh if has_ids else next(iter(fresh.values()))), corrections


def _stored_answers(order: Resume, visit: Visit) -> tuple[RunnableConfig, list[Any]]:
    place = {"thread_id": order.thread, "checkpoint_ns": visit.step.namespace, "checkpoint_id": visit.step.parent_id}
    config: RunnableConfig = {"configurable": place}
    with read_only_saver(order.db) as saver, explained(locate(order.db)):
        saved = saver.get_tuple(config)
    writes = (saved.pending_writes or ()) if saved else ()
    stored: Any = next((value for task, channel, value in writes if (task, channel) == (visit.task.id, RESUME)), [])
    return config, stored if isinstance(stored, list) else [stored]


def _listed(questions: list[Interrupt]) -> str:
    return ", ".join(dict.fromkeys(f"{literal(question.value, 60)} (id {question.id})" for question in questions))
