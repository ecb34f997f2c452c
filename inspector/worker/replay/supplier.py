"""Decides for each call of a replay, or of a fork that reuses replies, whether it is served, made or stopped."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.utils.pydantic import get_fields
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt
from langsmith import tracing_context
from msgspec.structs import replace

from ...analysis.replay.likeness import Likeness, without_ids
from ...analysis.replay.recorded_branch import RecordedBranch, calls_within
from ...analysis.state.identity import id_of
from ...model.protocol.control import CallEdit
from ...model.recording import Recording
from ...model.runs import Step
from ...model.timeline import Visit
from ...model.trace import Call, Effect, ReplySource, Stop, Supply
from ..compat import channel_ops, task_config
from ..compat.call_hooks import Outgoing, intercept_calls
from ..rebuild.reviver import Reviver, UnreadableError
from ..record import store_calls
from ..record.attempt_draft import CURRENT, Draft, Halt
from ..record.call_log import CALL_LOG
from ..record.whole_values import as_stored
from .connection_fence import blocked_here, fenced
from .recorded_reply import RecordedReply, Unanswered
from .reply_pool import Recorded, ReplyPool
from .task_pairs import TaskPairs

NO_REPLY = Stop("no_reply", "Stopped before a call that the recording cannot answer.")

_LANGCHAINS_ARGUMENTS = {"config", "run_manager", "callbacks"}
_Reply = RecordedReply | Unanswered
_PATIENCE = 2.0  # seconds beyond the recorded wait, after which a timeout is taken to be gone
_serving: list["Supplier"] = []


class Supplier:
    """Safe across threads. It lasts for all the launches of one order."""

    def __init__(self, recorded: Recording, reuse: ReplySource, edit: CallEdit | None = None) -> None:
        self.reuse = reuse
        self.branch = RecordedBranch(recorded, reuse)
        self.is_halted = False
        self.captures_edit = False  # stop at the edited call instead of answering it, and keep it in `captured`
        self.captured: Outgoing | None = None
        self.has_reached_edit = False
        self.has_other_settings = False  # the config or context is not the recorded one
        self._is_fork = not reuse.original
        self._edit = edit
        self._likeness = Likeness(recorded)
        self.pairs = TaskPairs(self.branch, self._likeness)
        self._pool = ReplyPool(self.branch, self._likeness, repeats_tries=not self._is_fork)
        self._around_edit = self._calls_around(edit) if edit else set()
        self._reviver = Reviver([])
        self._running: dict[Draft, tuple[Draft | None, RunnableConfig]] = {}  # each with its caller
        self._halted: set[Draft] = set()
        self._has_changed_store = False
        self._lock = threading.RLock()

    def restore(self, own: Recording, leaf: Step) -> None:
        """Take up where an earlier process left the branch that ends at `leaf`."""
        walk, attempts = own.timeline.walk(leaf), own.all_attempts()
        for visit in walk:
            tries = attempts.get(visit.task.id, ())
            if not tries or tries[-1].original not in self.branch.by_task:
                continue
            caller = "" if visit.parent is None else walk[visit.parent].task.id
            self.pairs.restore(visit.task.id, caller, visit.step.namespace, tries[-1].original)
            self._pool.tries[visit.task.id] = sum(attempt.outcome in ("failed", "interrupted") for attempt in tries)
            for call, supply in ((call, call.supply) for call in tries[-1].calls if call.supply):
                self._has_changed_store |= supply.how == "live" and call.kind == "store"
                if not supply.gap and (found := self.branch.call(supply.task_id, supply.call_id)):
                    self._pool.take(visit.task.id, Recorded(*found), with_inner=supply.how != "live")

    @contextmanager
    def serving(self, reviver: Reviver) -> Iterator[None]:
        """Around one launch."""
        _install()
        self._reviver, self.is_halted = reviver, False
        with ExitStack() as stack:
            _serving.append(self)
            stack.callback(_serving.clear)
            if not self._is_fork or not self.reuse.live:  # a fork uses the store as it is today
                store_calls.answerers.append(self._answer_store)
                stack.callback(store_calls.answerers.clear)
            if not self.reuse.live:
                stack.enter_context(tracing_context(enabled=False))
                stack.enter_context(fenced(self._block))
            yield

    @contextmanager
    def task(self, draft: Draft, caller: Draft | None, config: RunnableConfig, given: Any) -> Iterator[None]:
        """Around one attempt. One that was halted writes nothing, so that a resume starts with it."""
        with self._lock:
            caller_id = caller.task_id if caller else ""
            for task_id in (draft.task_id, *self.pairs.restarts(draft, caller_id)):
                self._pool.release(task_id)
            original = self.pairs.pair(draft, caller_id, task_config.index_among_siblings(config), given)
            draft.original = original.task.id if original else ""
            self._running[draft] = caller, config
        try:
            yield
        except BaseException as error:
            if draft not in self._halted:
                is_paused = isinstance(error, GraphInterrupt) and not error.args[0]
                self._pool.tries[draft.task_id] += not is_paused
                raise
        finally:
            with self._lock:
                del self._running[draft]
        if draft in self._halted:  # even if its code caught the Halt
            raise GraphInterrupt(())

    def answer(self, outgoing: Outgoing) -> _Reply | None:
        """None has the call really made."""
        found = CALL_LOG.call_of(outgoing.run_id)
        if found is None:
            if self.reuse.live:
                return None
            self._block(blocked_here(f"a call of {type(outgoing.target).__name__} that no task records"))
        draft, call = found
        return None if call.supply else self._settle(draft, call, outgoing)

    def _answer_store(self, draft: Draft | None, calls: list[Call]) -> list[Any] | None:
        if not self.reuse.live and not (draft and calls):
            self._block(blocked_here("a store call that no task records"))
        replies = [self._settle(draft, call, None) for call in calls] if draft else []
        if replies and None not in replies:
            return [reply.result(None) for reply in replies if reply]
        self._has_changed_store |= any(call.name in ("put", "delete", "batch") for call in calls)
        return None

    def _settle(self, draft: Draft, call: Call, outgoing: Outgoing | None) -> _Reply | None:
        with self._lock:
            supply, reply, recorded = self._decide(draft, call, outgoing)
            draft.calls[call.id] = replace(call, supply=supply)
            if recorded and (not supply.gap or supply.how == "accepted" or supply.gap in ("cut", "state")):
                self._pool.take(draft.task_id, recorded, with_inner=reply is not None)
        if supply.gap == "unended" and recorded and recorded.attempt.questions and supply.how == "stopped":
            draft.calls[call.id] = replace(call, supply=replace(supply, how="reused", gap=""))
            interrupt(recorded.attempt.questions[0])  # the recording ends with the tool waiting for this answer
            draft.calls[call.id] = replace(call, supply=supply)
        if supply.how == "stopped":
            self._halt([draft])
        if isinstance(reply, RecordedReply) and reply.writes:
            task_config.write(ensure_config(), reply.writes)
        return reply

    def _decide(
        self, draft: Draft, call: Call, outgoing: Outgoing | None
    ) -> tuple[Supply, _Reply | None, Recorded | None]:
        original = self.pairs.of(draft.task_id)
        is_fresh = original is not None and self.reuse.fresh in (it.step.id for it in self._with_callers(original))
        recorded = self._pool.match(draft.task_id, original, call)
        supply = Supply(how="reused")
        if recorded is None:
            recorded = self._pool.counterpart(draft.task_id, original, call)
            gap = "new" if recorded is None else "cut" if "request" in recorded.call.lacks else "changed"
            is_unrecorded = (
                original and original.task.status == "finished" and not self.branch.attempts(original.task.id)
            )
            supply = replace(supply, how="accepted", gap="unrecorded" if is_unrecorded else gap)
        if recorded:
            supply = replace(supply, task_id=recorded.key[0], call_id=recorded.key[1])
            if (edit := self._edit) and recorded.key == (edit.task_id, edit.call_id):
                return *self._edited(supply, call, edit, outgoing), recorded
        if is_fresh or (recorded and recorded.key in self._around_edit) or (not outgoing and self._has_changed_store):
            return replace(supply, how="live"), None, recorded
        reply = None
        if recorded and (not supply.gap or self.reuse.accepts):
            supply, reply = self._served(draft, call.id, supply, recorded, outgoing)
        return supply if reply else replace(supply, how="live" if self.reuse.live else "stopped"), reply, recorded

    def _served(
        self, draft: Draft, call_id: str, supply: Supply, recorded: Recorded, outgoing: Outgoing | None
    ) -> tuple[Supply, _Reply | None]:
        was, target = recorded.call, outgoing and outgoing.target
        if was.is_open and not (was.output and was.error):  # a stream that its reader left is served up to there
            attempt = recorded.attempt
            if self._is_fork or attempt.outcome not in ("finished", "failed"):
                return replace(supply, gap="unended"), None
            waited = attempt.started + attempt.seconds - was.started
            return supply, Unanswered(waited + _PATIENCE, lambda: self._give_up(draft, call_id, supply))
        if was.error and not self._pool.repeats_error(draft.task_id, self.pairs.of(draft.task_id)):
            return replace(supply, gap="unended"), None
        try:
            reply = RecordedReply(was, self._reviver)
        except UnreadableError:
            return replace(supply, gap="cut"), None
        if not was.is_whole and getattr(target, "response_format", "") == "content_and_artifact":
            return replace(supply, gap="cut"), None
        if was.kind == "tool" and outgoing and (reply.commands or reply.writes or _is_handed_state(outgoing)):
            is_same, ids = self._against_recorded_state(draft, recorded)
            if not is_same and not self.reuse.accepts:
                return replace(supply, gap="state"), None
            supply = supply if is_same else replace(supply, how="accepted", gap=supply.gap or "state")
            reply.rename_messages(ids)
        return supply, reply

    def _give_up(self, draft: Draft, call_id: str, supply: Supply) -> NoReturn:
        if draft not in self._running:  # it timed out, and left this thread behind
            raise Halt
        draft.calls[call_id] = replace(draft.calls[call_id], supply=replace(supply, how="stopped", gap="unended"))
        self._halt([draft])

    def _against_recorded_state(self, draft: Draft, recorded: Recorded) -> tuple[bool, dict[Any, Any]]:
        """Whether the task's state is as it was, and today's id for each of the messages in it."""
        state = self.branch.recording.state_before(self.branch.by_task[recorded.attempt.task_id].step)
        channels = task_config.live_channels(self._running[draft][1])
        today = {name: as_stored(it) for name, it in channel_ops.values_of(channels, state.values).items()}
        known = (name for name in today if name not in state.inferred)
        is_same = all(self._likeness.holds(without_ids(state.values[it]), without_ids(today[it])) for it in known)
        lists = (
            (state.values[name], now) for name, now in today.items() if type(now) is type(state.values[name]) is list
        )
        ids = {id_of(old): id_of(new) for was, now in lists for old, new in zip(was, now, strict=False) if id_of(old)}
        return is_same and not self.has_other_settings, ids

    def _edited(
        self, supply: Supply, call: Call, edit: CallEdit, outgoing: Outgoing | None
    ) -> tuple[Supply, _Reply | None]:
        self.has_reached_edit = True
        if self.captures_edit:
            self.captured = outgoing
            return replace(supply, how="stopped"), None
        typed = Call(id=call.id, kind=call.kind, name=call.name, started=call.started, output=edit.reply, is_whole=True)
        return replace(supply, how="edited", gap="", edits=edit.edited), RecordedReply(typed, self._reviver)

    def _calls_around(self, edit: CallEdit) -> set[tuple[str, str]]:
        """The tools within which the edited call was made. They have to run for it to be reached."""
        visit, around = self.branch.by_task[edit.task_id], set()
        for holder in self._with_callers(visit):
            for attempt in self.branch.attempts(holder.task.id):
                for call in attempt.calls:
                    inner = (it.id for it in calls_within(attempt, call))
                    if edit.call_id in inner if holder is visit else visit in self.branch.run_by(holder, call):
                        around.add((holder.task.id, call.id))
        return around

    def _with_callers(self, visit: Visit) -> list[Visit]:
        return [visit, *self.branch.callers(visit)]

    def _block(self, effect: Effect) -> NoReturn:
        """Outside any task's context there is no telling whose thread it is, so all that are running stop."""
        with self._lock:
            callers = {caller for caller, _ in self._running.values()}
            drafts = [draft] if (draft := CURRENT.get()) else [it for it in self._running if it not in callers]
        for draft in drafts:
            draft.blocked = draft.blocked or effect
        self._halt(drafts)

    def _halt(self, drafts: list[Draft]) -> NoReturn:
        with self._lock:
            self.is_halted = True
            for draft in drafts:  # grows as it goes
                self._halted.add(draft)
                drafts += filter(None, self._running.get(draft, (None,))[:1])
        raise Halt


def _is_handed_state(outgoing: Outgoing) -> bool:
    """Whether a tool gets more than its arguments and their defaults, such as a ToolRuntime or an InjectedState."""
    schema = outgoing.target.tool_call_schema
    asked = schema.get("properties", {}) if isinstance(schema, dict) else get_fields(schema)
    return bool(outgoing.options.keys() - _LANGCHAINS_ARGUMENTS - asked.keys())


@functools.cache
def _install() -> None:
    intercept_calls(lambda outgoing: _serving[0].answer(outgoing) if _serving else None)
