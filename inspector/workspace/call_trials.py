"""Edited calls on their way from the screen to a worker, and the replies that were tried for them."""

from msgspec.structs import replace

from ..errors import InputError
from ..model.previews import MASK, with_files
from ..model.protocol.control import CallEdit, Fork
from ..model.protocol.requests import TryCall
from ..model.runs import Step
from ..model.trace import Call
from ..privacy.unmasking import unmasked
from .open_thread import OpenThread
from .workers.interpreters import Interpreter
from .workers.worker_process import Worker

_KEPT = 64


class CallTrials:
    def __init__(self) -> None:
        self._tried: dict[str, Call] = {}  # by id, as they came, since the screen has them masked

    def send(self, shown: OpenThread, order: Fork, times: int, interpreter: Interpreter) -> list[Call]:
        with shown.masking_errors(), Worker(interpreter=interpreter) as worker:
            calls = worker.ask(TryCall(order=order, times=times))
        self._tried = dict([*self._tried.items(), *((call.id, call) for call in calls)][-_KEPT:])
        return [shown.masked(call) for call in calls]

    def real(self, shown: OpenThread, real: OpenThread, edit: CallEdit, tried: str = "") -> CallEdit:
        """With the secrets that were left masked put back. `tried` names the call whose reply it is to have."""
        masked, stored = (recorded_call(thread, edit.task_id, edit.call_id) for thread in (shown, real))
        edit = replace(edit, prompt=edit.prompt and unmasked(edit.prompt, masked.input, stored.input))
        if tried:
            if (call := self._tried.get(tried)) is None:
                raise InputError("That reply is no longer kept.", "Send the call again.")
            return replace(edit, reply=with_files(call.output, call.shared))
        if MASK in repr([edit.reply, edit.descriptions, edit.settings]) and masked is not stored:
            raise InputError("What was typed still holds a masked secret.", "Type it in full, or choose Show secrets.")
        return edit


def recorded_call(thread: OpenThread, task_id: str, call_id: str) -> Call:
    calls = (call for attempt in thread.recording.attempts(task_id)[::-1] for call in attempt.calls)
    if found := next((call for call in calls if call.id == call_id), None):
        return found
    raise InputError("That call belongs to another step.", "Choose it again.")


def outermost_step(thread: OpenThread, task_id: str) -> Step:
    """The root graph's step within which a task ran. All that is inside it is reached again through reused replies."""
    found = thread.timeline.find_task(task_id)
    while found and found[0].parent_task:
        found = thread.timeline.find_task(found[0].parent_task)
    if found is None:
        raise InputError("The step of that call is not stored.", "Choose another call.")
    return found[0]
