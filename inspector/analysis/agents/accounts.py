"""Gives a decision the account of the library that made it. Without one, the general tracer's explanation stands."""

from functools import cached_property

from msgspec.structs import replace

from ...model.decisions import Account, Act, Decision, Sequel
from ...model.messages import role_of
from ...model.recording import Recording
from ...model.runs import Step, Task
from ...model.topology import START
from ..state.lineage import Lineage
from . import langchain_agent, langgraph_prebuilt, langgraph_swarm
from .exchange import Exchange
from .idle_steps import is_idle, last_active
from .langchain_agent import JUMP, hook_of


def as_told(decision: Decision) -> Decision:
    """For showing: driven by what its account names. Findings go on judging the paths that the router compared."""
    if decision.account is None:
        return decision
    explanation = replace(decision.explanation, driven_by=decision.account.causes or decision.explanation.driven_by)
    # Runs that an earlier release recorded hold alternatives that set the library's flag.
    alternatives = decision.alternatives and tuple(one for one in decision.alternatives if not one.change.get(JUMP))
    return replace(decision, explanation=explanation, alternatives=alternatives)


class Accounts:
    def __init__(self, recording: Recording, lineage: Lineage) -> None:
        self._recording = recording
        self._lineage = lineage

    def added_to(self, decision: Decision, step: Step, task: Task) -> Decision:
        if decision.fault:
            return decision
        find = self._from_messages if decision.evidence == "edge_only" else self._from_tracer
        if (account := find(decision, step, task)) is None:
            return decision
        is_quiet = is_idle(self._recording, step, task)
        if account.acts[0].kind == "passed":
            # What a hook did after the model is told by the router that acts on the reply. Without a test of
            # the user's own, there is nothing to tell.
            idle = is_quiet or hook_of(task.node) in ("", "after_model") or account.reasons is None
            return replace(decision, account=account, idle=idle)
        return replace(
            decision, account=account, made_at=last_active(self._recording, step, task) if is_quiet else None
        )

    def _from_tracer(self, decision: Decision, step: Step, task: Task) -> Account | None:
        if decision.kind == "command":
            if not decision.tool and not any(source.library for source in decision.explanation.sources[:1]):
                return None
            seen = Exchange(self._recording, self._lineage, step, task, before=True)
            tool = decision.tool or langgraph_prebuilt.tool_behind(decision, seen)
            return langgraph_prebuilt.handoff(decision, seen, [tool]) if tool else None
        if router := langchain_agent.router_of(decision):
            if router == "jump_edge" and all(cause.missing for cause in decision.explanation.driven_by):
                return langchain_agent.passing(decision)  # the usual case, which needs no state
            return langchain_agent.account_of(decision, Exchange(self._recording, self._lineage, step, task))
        if langgraph_prebuilt.router_of(decision):
            field = langgraph_prebuilt.messages_field(decision)
            seen = Exchange(self._recording, self._lineage, step, task, field, from_end=True)
            return langgraph_prebuilt.account_of(decision, seen)
        return langgraph_swarm.account_of(decision)

    def _from_messages(self, decision: Decision, step: Step, task: Task) -> Account | None:
        """No router was watched, so this tells only what the stored messages show, where the stored hop fits them."""
        if decision.router and decision.kind == "router":
            return None  # today's code has a router here that does not explain the hop
        inner = self._recording.timeline.inside(task)
        if decision.to_parent or (inner and inner[-1].source == "pending"):
            return self._handoff(decision, inner[-1] if inner else step)
        hook, next_hooks = hook_of(task.node), {hook_of(target) for target in decision.targets}
        sequel = self._sequel(decision, step)
        if task.node == START or (task.node == "model" and next_hooks == {"after_model"}):
            fixed = Account(library="", acts=(Act(kind="passed", by="create_agent"),), outcome="on")
            return fixed if all(next_hooks) else None
        if not hook and "messages" not in task.wrote:
            return None
        seen = Exchange(self._recording, self._lineage, step, task)
        if hook and (seen.state.get(JUMP) or (hook.startswith("before") and sequel == "end")):
            return langchain_agent.jump(decision, seen)
        if hook and (hook != "after_model" or next_hooks == {"after_model"}):
            return langchain_agent.passing(decision)
        if hook or task.node == "model":
            return langchain_agent.after_model(seen, sequel, len(decision.targets))
        if seen.at == len(seen.messages) - 1:
            is_agent = seen.calls or any(role_of(message) == "tool" for message in seen.messages)
            is_own = not inner and (writer := seen.writer(seen.field, seen.at)) and writer.task_id == task.id
            return langgraph_prebuilt.after_model(seen, sequel, len(decision.targets)) if is_agent and is_own else None
        return self._results(decision, seen, sequel)

    def _results(self, decision: Decision, seen: Exchange, sequel: Sequel) -> Account | None:
        caller = seen.writer(seen.field, seen.at) if seen.own_results() else None
        if caller is None or caller.task_id == seen.task.id or caller.namespace != seen.step.namespace:
            return None
        if decision.targets == (caller.node,):
            sequel = "model"
        if sequel not in ("model", "end"):
            return None
        return Account(library="", acts=tuple(seen.results()), outcome=sequel, causes=seen.result_causes())

    def _handoff(self, decision: Decision, step: Step) -> Account | None:
        """`step` is where a subgraph stopped although its caller finished.

        A caller that caught an error looks the same, so the tool's result must have reached the caller's state.
        """
        caller = self._recording.timeline.find_task(step.parent_task or "")
        if caller is None or len(step.tasks) != 1 or step.tasks[0].interrupts or step.tasks[0].error:
            return None
        seen = Exchange(self._recording, self._lineage, step, step.tasks[0], before=True)
        calls, after = langgraph_prebuilt.calls_of(seen), Exchange(self._recording, self._lineage, *caller)
        if len(calls) != 1 or len(decision.targets) != 1 or calls[0].id not in after.answers:
            return None
        return langgraph_prebuilt.handoff(replace(decision, to_parent=True), seen, [calls[0].name])

    def _sequel(self, decision: Decision, step: Step) -> Sequel:
        targets = set(decision.targets)
        if (sequel := langchain_agent.sequel_of(decision.targets)) != "on" or len(targets) != 1:
            return sequel
        target = targets.pop()
        return "tools" if self._wrote_only_results(target, step) else langgraph_prebuilt.SEQUELS.get(target, "on")

    def _wrote_only_results(self, node: str, step: Step) -> bool:
        """Whether `node` ran after `step` and wrote tool results, whatever it is called."""
        following = self._children.get(step.id)
        writes = self._recording.writes(following) if following else ()
        written = [
            message
            for write in writes
            if (write.node, write.field) == (node, "messages")
            for message in (write.value if isinstance(write.value, list) else [write.value])
        ]
        return {role_of(message) for message in written} == {"tool"}

    @cached_property
    def _children(self) -> dict[str | None, Step]:
        return {step.parent_id: step for step in reversed(self._recording.timeline.steps)}
