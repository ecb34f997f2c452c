"""Faults in the model and tool calls made inside a node."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....model.paths import format_path
from ....model.runs import Step
from ....model.timeline import Visit
from ....model.topology import START
from ....model.trace import Attempt
from ....model.values import Json, is_message
from ...state.identity import identical
from ..check_input import At, CheckInput, Fault, listed, quoted

_FRESH_ID = re.compile(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12,}\b|#\d+|(?<![a-z])id\W{1,5}[\w-]*\d[\w-]*", re.I
)
_ERROR_TEXT = re.compile(r"""\s*(?:\{\s*["']error["']\s*:\s*["'{]|\w*(?:error|exception)\b|(?:\w+ )?failed\b)""", re.I)


class Deed(NamedTuple):
    """Something done before an interrupt that cannot be taken back."""

    words: str
    location: str | None = None


def repeats_on_resume(case: CheckInput) -> Iterator[Fault]:
    for at in case.tasks:
        attempts = case.attempts(at.task)
        for number, attempt in enumerate(attempts):
            if attempt.outcome != "interrupted" or not (deeds := _deeds(attempt, ended_only=True)):
                continue
            later = attempts[number + 1 : number + 2]
            if later:
                deeds = [deed for deed in deeds if deed in _deeds(later[0], ended_only=False)]
            if deeds:
                tense = "so the resume did it again" if later else "so a resume will do it again"
                yield Fault(
                    severity="warning",
                    message=f"{at.task.node} {listed((deed.words for deed in deeds), limit=3)} before its interrupt(). "
                    f"A resume starts the node from its first line, {tense}.",
                    fix="Move that after the interrupt() call, or into a later node. Only what must happen whatever "
                    "the answer is belongs in an earlier node.",
                    at=at,
                    location=deeds[0].location,
                )


def _deeds(attempt: Attempt, *, ended_only: bool) -> list[Deed]:
    """A tool that asked the question itself never ended, and has to be called again."""
    made = (call for call in attempt.calls if call.kind not in ("chain", "store"))  # a store's writes are effects
    calls = (call for call in made if call.output is not None or not ended_only)
    return [
        *(Deed(f"called the {call.kind} {call.name}") for call in calls),
        *(Deed(f"ran {one.source}", f"{one.file}:{one.line}" if one.file else None) for one in attempt.effects),
    ]


class Use(NamedTuple):
    """One call of a tool."""

    at: At
    name: str
    arguments: Json
    result: Json
    failed: bool
    is_cut: bool = False  # only the start of its arguments is known


def repeated_call(case: CheckInput) -> Iterator[Fault]:
    for visits in case.branches:
        for turn in _turns(visits):
            uses = list(_recorded_uses(case, turn)) or list(_uses_in_messages(case, turn))
            alike: dict[tuple[str, str], list[Use]] = defaultdict(list)
            for use in uses:
                if not use.is_cut:
                    alike[use.name, _spelled(use.arguments)].append(use)
            for same in alike.values():
                if len(done := [use for use in same if not use.failed]) > 1:
                    yield _repeated(done)
                elif len(same) > 2 and not done:
                    yield _repeated(same)


def _turns(visits: Sequence[Visit]) -> list[list[Visit]]:
    """A question asked again in a later turn may well be looked up again."""
    turns: list[list[Visit]] = []
    for visit in visits:
        if not turns or (visit.task.node == START and not visit.depth) or visit.task.interrupts:
            turns.append([])
        turns[-1].append(visit)
    return turns


def _recorded_uses(case: CheckInput, turn: Sequence[Visit]) -> Iterator[Use]:
    """Of each task's last attempt only: retries and resumes repeat calls for reasons of their own."""
    for visit in turn:
        for call in (call for attempt in case.attempts(visit.task)[-1:] for call in attempt.calls):
            if call.kind == "tool":
                failed = call.error is not None or call.details.get("status") == "error"
                result = f"{call.error.kind}: {call.error.message}" if call.error else call.output
                yield Use(At(visit.step, visit.task), call.name, call.input, result, failed, bool(call.input_cut))


def _uses_in_messages(case: CheckInput, turn: Sequence[Visit]) -> Iterator[Use]:
    """The answered tool calls that a turn added to the conversation, for tools that were not heard running."""
    steps: list[Step] = [visit.step for visit in turn if not visit.depth and visit.step.source != "pending"]
    if len(turn) < 3 or not steps or not steps[-1].tasks:
        return
    earlier = case.recording.state(steps[0]).values
    for field, messages in case.recording.state(steps[-1]).values.items():
        if not (isinstance(messages, list) and messages and is_message(messages[-1])):
            continue
        added = list(enumerate(messages))[len(known) if isinstance(known := earlier.get(field), list) else 0 :]
        added = [(at, message) for at, message in added if is_message(message)]
        answers = {str(message.get("tool_call_id")): (at, message) for at, message in reversed(added)}
        asked = [call for _, m in added if isinstance(m.get("tool_calls"), list) for call in m["tool_calls"]]
        asked = [call for call in asked if isinstance(call, dict) and str(call.get("id")) in answers]
        counts = Counter((str(call.get("name")), _spelled(call.get("args"))) for call in asked)
        for call in [call for call in asked if counts[str(call.get("name")), _spelled(call.get("args"))] > 1][:10]:
            index, answer = answers[str(call["id"])]
            writer = case.decisions.lineage.writer(steps[-1], steps[-1].tasks[-1], format_path((field, index)))
            if found := case.timeline.find_task(writer.task_id if writer else ""):
                failed = answer.get("status") == "error"
                yield Use(At(*found), str(call.get("name")), call.get("args"), answer["content"], failed)


def _spelled(arguments: Json) -> str:
    return repr(sorted(arguments.items(), key=repr) if isinstance(arguments, dict) else arguments)


def _reads_as_error(result: Json) -> bool:
    """Many tools return their error as if it were a result."""
    return bool(result.get("error") if isinstance(result, dict) else _ERROR_TEXT.match(str(result)))


def _repeated(uses: Sequence[Use]) -> Fault:
    first = uses[0]
    is_same = all(identical(use.result, first.result) for use in uses)
    is_alike = len({_FRESH_ID.sub("", str(use.result)) for use in uses}) == 1
    results = "were the same" if is_same else "differed only in an id" if is_alike else "differed"
    steps = list(dict.fromkeys(str(use.at.step.number) for use in uses))
    words = f"Its results {results}."
    fix = "Check that the first result reaches whatever decides on the next call, or keep it and reuse it."
    if is_error := all(use.failed or _reads_as_error(use.result) for use in uses):
        words = f"Each call ended in an error, the last in {quoted(uses[-1].result, width=100)}."
        fix = "Mend what the error names, or word it so that the caller knows what to change or when to give up."
    return Fault(
        severity="warning"
        if is_same or is_alike or is_error
        else "note",  # a result that changes is what polling is for
        message=f"The tool {first.name} was called {len(uses)} times with {quoted(first.arguments)}, in "
        f"step{'s' * (len(steps) > 1)} {listed(steps)}. {words}",
        fix=fix,
        at=uses[1].at,
        about=first.name,
    )
