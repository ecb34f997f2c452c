"""The recorded calls of a branch, each of which answers one request."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import chain
from typing import NamedTuple

from ...analysis.replay.likeness import Likeness, request_of
from ...analysis.replay.recorded_branch import RecordedBranch, calls_made, calls_within
from ...model.timeline import Visit
from ...model.trace import Attempt, Call


class Recorded(NamedTuple):
    attempt: Attempt
    call: Call

    @property
    def key(self) -> tuple[str, str]:
        return self.attempt.task_id, self.call.id


class ReplyPool:
    """A task that runs again, after an interrupt or a failure, gets the replies of the recorded try at that place."""

    def __init__(self, branch: RecordedBranch, likeness: Likeness, *, repeats_tries: bool) -> None:
        self._branch = branch
        self._likeness = likeness
        self._repeats_tries = repeats_tries
        self._taken: dict[tuple[str, str], str] = {}  # by recorded call, the new task that it answered
        self._contrasted: dict[tuple[str, str], str] = {}  # likewise, those that a changed request was held against
        self._keys: dict[str, list[tuple[str, str]]] = defaultdict(list)  # by new task
        self.tries: Counter[str] = Counter()  # by new task, how often it has failed or asked

    def release(self, task_id: str) -> None:
        for key in self._keys.pop(task_id, ()):
            for held in (self._taken, self._contrasted):
                if held.get(key) == task_id:
                    del held[key]

    def take(self, task_id: str, recorded: Recorded, *, with_inner: bool) -> None:
        """`with_inner` when it is served, so that the calls inside it will not be made."""
        inner = calls_within(*recorded) if with_inner else ()
        for key in (recorded.key, *(Recorded(recorded.attempt, call).key for call in inner)):
            self._taken[key] = task_id
            self._keys[task_id].append(key)

    def match(self, task_id: str, original: Visit | None, call: Call) -> Recorded | None:
        """The same request: by preference of the task that this one repeats, and in the recorded order."""
        for recorded in chain(self._own(task_id, original), self._others(original)):
            if recorded.key not in self._taken and self._likeness.same_request(recorded.call, call):
                return recorded
        return None

    def counterpart(self, task_id: str, original: Visit | None, call: Call) -> Recorded | None:
        """The recorded call of which `call` is most likely a changed form."""
        alike = [
            one
            for one in self._own(task_id, original)
            if one.key not in self._taken and one.key not in self._contrasted
            if one.call.kind == call.kind and (call.kind == "model" or one.call.name == call.name)
        ]
        if not alike:
            return None
        found = max(alike, key=lambda one: _similarity(one.call, call)) if len(alike) > 1 else alike[0]
        self._contrasted[found.key] = task_id
        self._keys[task_id].append(found.key)
        return found

    def repeats_error(self, task_id: str, original: Visit | None) -> bool:
        """False once the task has been tried as often as the recorded one was, so that a retry is not doomed."""
        return self._repeats_tries and (original is None or self.tries[task_id] < len(self._rounds(original)))

    def _own(self, task_id: str, original: Visit | None) -> list[Recorded]:
        rounds = self._rounds(original) if original else []
        at = min(self.tries[task_id], len(rounds) - 1)
        return [Recorded(attempt, call) for attempt in rounds[at : at + 1] for call in calls_made(attempt)]

    def _rounds(self, original: Visit) -> list[Attempt]:
        """The last attempt, after those that a replay will repeat: they asked a question, or a call failed them."""
        attempts = self._branch.attempts(original.task.id)
        rounds: list[Attempt] = []
        for attempt in attempts[:-1] if self._repeats_tries else ():
            unended = [call for call in calls_made(attempt) if call.is_open]
            if attempt.outcome == "interrupted":  # unless a tool asked it, since that is served its result at once
                is_new = all((it.questions, it.answers) != (attempt.questions, attempt.answers) for it in rounds)
                rounds += [attempt] if is_new and not unended else []
            elif attempt.error and attempt.launch == attempts[-1].launch:
                failed = any(call.error and call.error.kind == attempt.error.kind for call in calls_made(attempt))
                rounds += [attempt] if failed or unended else []
        return [*rounds, *attempts[-1:]]

    def _others(self, original: Visit | None) -> Iterator[Recorded]:
        """For a call that has moved to another lap or node. Only what went well is offered."""
        first = original.index if original else 0
        for visit in sorted(self._branch.visits, key=lambda visit: visit.index < first):
            for attempt in reversed(self._branch.attempts(visit.task.id)):
                yield from (Recorded(attempt, it) for it in calls_made(attempt) if not it.error and not it.is_open)


def _similarity(one: Call, other: Call) -> float:
    ours, theirs = (json.dumps(request_of(call), default=str).split() for call in (one, other))
    return SequenceMatcher(None, ours, theirs).quick_ratio()
