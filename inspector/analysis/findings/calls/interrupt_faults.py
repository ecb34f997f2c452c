"""A question that interrupt() never got to ask, that was never answered, or whose answer went unused."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ....model.runs import Interrupt, Step
from ....model.topology import START
from ....model.trace import Attempt, Launch
from ....model.values import Json, Value
from ...state.identity import identical
from ..check_input import At, CheckInput, Fault, is_installed, listed, quoted

_RERAISE = "Add `except GraphBubbleUp: raise` before that clause, or move the interrupt() out of the `try`."
_ASK_AGAIN = "To answer otherwise, fork from the step before the question, so that it is asked again."
_PRINTED_INTERRUPT = "(Interrupt(value="  # how LangGraph's exception prints itself


def abandoned_interrupt(case: CheckInput) -> Iterator[Fault]:
    abandoned = [at for at in case.tasks if case.timeline.is_abandoned(at.step)]
    asking = [at for at in abandoned if at.task.status == "interrupted"]
    times = Counter((at.step.scope, at.task.node) for at in asking)
    for at in asking:
        if any(task.status == "interrupted" for step in case.timeline.inside(at.task) for task in step.tasks):
            continue  # it only passed on its subgraph's question
        question = f" {quoted(at.task.interrupts[-1].value)}" if at.task.interrupts else ""
        count = times[at.step.scope, at.task.node]
        yield Fault(
            severity="warning",
            message=f"{at.task.node} was waiting for an answer to its question{question} when a new input came. That "
            f"starts the graph from the top, so the question was dropped{f', {count} times in all' * (count > 1)}.",
            fix="Send the answer as Command(resume=answer) while get_state(config).interrupts is not empty.",
            at=at,
        )
    for at in (at for at in abandoned if at.task.status == "waiting" and not case.is_subgraph(at)):
        launch = case.recording.launch_of(at.step)
        if launch and launch.status == "paused" and launch.stop in (None, "static_interrupt"):
            yield Fault(
                severity="warning",
                message=f"The run was paused before {at.task.node} when a new input came. That starts the graph from "
                f"the top, so {at.task.node} did not run for that turn.",
                fix="Go on with None as the input, after update_state() if there is something to add.",
                at=at,
            )


def swallowed_interrupt(case: CheckInput) -> Iterator[Fault]:
    explained = set()
    for at, attempt in case.tried:
        for caught in attempt.swallowed:
            explained.add(at.task.id)
            outcome = "failed" if attempt.error else "returned"
            is_own = not is_installed(caught.file)
            yield Fault(
                severity="error",
                message=f"In {at.task.node}, interrupt() asked {quoted(caught.question)}, but {caught.function} caught "
                f"the exception by which it pauses the run. Nobody was asked, and the node {outcome}.",
                fix=_RERAISE if is_own else f"Ask outside of {caught.function}, or have it let GraphBubbleUp through.",
                at=at,
                location=f"{caught.file}:{caught.line}" if is_own else None,
            )
    for at in case.tasks:
        if at.task.status == "finished" and at.task.id not in explained and (inner := _left_asking(case, at)):
            explained.add(at.task.id)
            yield Fault(
                severity="error",
                message=f"{inner[0]} asked {quoted(inner[1])} with interrupt(), but {at.task.node}, which called it, "
                "returned all the same: it caught the exception that pauses the run. Nobody was asked.",
                fix=_RERAISE,
                at=at,
            )
    if not explained:
        yield from _printed_interrupts(case)


def _left_asking(case: CheckInput, at: At) -> tuple[str, Value] | None:
    """The node of a subgraph whose question its caller never passed on."""
    if at.task.interrupts or at.step.source != "loop":
        return None
    for task in (task for step in case.timeline.inside(at.task) for task in step.tasks):
        if task.status == "interrupted" and task.interrupts:
            return task.node, task.interrupts[-1].value
    return None


def _printed_interrupts(case: CheckInput) -> Iterator[Fault]:
    """Without a trace, a caught interrupt still shows where it was turned into an error message."""
    for step in case.sampled:
        tasks = {task.id: task for task in step.tasks if not task.interrupts and task.node != START}
        for write in case.recording.writes(step):
            if write.task_id not in tasks or not _prints_interrupt(write.value):
                continue
            if not _prints_interrupt(case.recording.state_before(step).values.get(write.field)):
                yield Fault(
                    severity="warning",
                    message=f"{write.node} wrote the text of interrupt()'s exception to {write.field}, and the run "
                    "did not pause: an `except` must have caught it.",
                    fix=_RERAISE,
                    at=At(step, tasks[write.task_id]),
                )
                return


def _prints_interrupt(value: Value) -> bool:
    items = value if isinstance(value, list) else [value]
    texts = (item.get("content") if isinstance(item, dict) else item for item in items)
    return any(isinstance(text, str) and _PRINTED_INTERRUPT in text for text in texts)


def answer_ignored(case: CheckInput) -> Iterator[Fault]:
    """LangGraph stores an answer with the task that asked, and hands it over again whenever that task runs."""
    by_launch: dict[str, list[tuple[At, Attempt]]] = defaultdict(list)
    for at, attempt in case.tried:
        by_launch[attempt.launch].append((at, attempt))
    order = {launch.id: number for number, launch in enumerate(case.recording.launches)}
    for launch in case.recording.launches:
        if launch.kind != "run" and launch.input not in (None, {}):
            yield from _lost_to_first(case, launch, by_launch[launch.id], order)
    first: dict[str, At] = {}
    for at in case.tasks:
        asked = first.setdefault(at.task.id, at)
        if asked.step is not at.step and asked.task.interrupts and _is_stock(case, at.step):
            yield _answered_again(_asker(case, asked), at)


def _lost_to_first(
    case: CheckInput, launch: Launch, tried: list[tuple[At, Attempt]], order: dict[str, int]
) -> Iterator[Fault]:
    def before(at: At) -> Attempt | None:
        earlier = [one for one in case.attempts(at.task) if order.get(one.launch, 0) < order[launch.id]]
        return earlier[-1] if earlier else None

    if any(_took_new_answer(before(at), attempt) for at, attempt in tried if attempt.answers):
        return
    for at in (at for at, _ in tried if at.task.interrupts):
        asker = _asker(case, at)
        given, last = _answer_to(at.task.interrupts, launch.input), before(asker)
        used = last.answers if last and last.outcome != "interrupted" else ()
        if used and given is not None and not any(identical(given, answer) for answer in used):
            yield Fault(
                severity="warning",
                message=f"{asker.task.node} was answered {quoted(given)}, but its interrupt() had been answered "
                f"{listed(map(quoted, used))} at that checkpoint before. LangGraph handed over the stored answer "
                "again, and the new one was ignored.",
                fix=_ASK_AGAIN,
                at=asker,
            )


def _took_new_answer(before: Attempt | None, attempt: Attempt) -> bool:
    """An answer by id is appended to the stored ones, where only a task that still had a question will reach it."""
    if before is None or before.outcome in ("interrupted", "stopped"):
        return True
    return not identical(list(attempt.answers[: len(before.answers)]), list(before.answers)) or not before.answers


def _answer_to(questions: tuple[Interrupt, ...], resume: Json) -> Json:
    if isinstance(resume, dict) and all(len(key) == 32 and key.isalnum() for key in resume):  # a map of ids
        return next((resume[question.id] for question in questions if question.id in resume), None)
    return resume


def _asker(case: CheckInput, at: At) -> At:
    """The innermost task behind a question, which each caller of its subgraph holds too."""
    inner = [At(step, task) for step in case.timeline.inside(at.task) for task in step.tasks if task.interrupts]
    return _asker(case, inner[-1]) if inner else at


def _is_stock(case: CheckInput, step: Step) -> bool:
    return step.source == "loop" and not any(case.attempts(task) for task in step.tasks)


def _answered_again(asker: At, again: At) -> Fault:
    return Fault(
        severity="note",  # the steps do not tell whether the second answer was another
        message=f"Step {again.step.number} was run a second time from the checkpoint at which {asker.task.node} had "
        "asked its question. LangGraph hands over the stored first answer there, so any other answer was ignored.",
        fix=_ASK_AGAIN,
        at=asker,
    )
