"""What is known of LangChain's `create_agent` and its middleware.

Each function says what happened and where the library would go next. It returns None if the run went elsewhere.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.decisions import Account, Act, Decision, Explanation, Sequel
from ...model.messages import ToolCall, text_of
from ...model.runs import EDIT, Task
from ...model.topology import END
from ..approvals import ReviewedCall, review_of
from .exchange import Exchange

LIBRARY = "LangChain"
JUMP = "jump_to"
JUMP_ROUTER = "jump_edge"
STRUCTURED = "structured_response"
_EDITS = "hitl_edited_tool_calls"
_COUNTS = ("thread_model_call_count", "run_model_call_count", "thread_tool_call_count", "run_tool_call_count")
BOOKKEEPING = frozenset({*_COUNTS, _EDITS, "pii_input_fingerprints"})
_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")
_ROUTERS = ("model_to_tools", "model_to_model", "tools_to_model", JUMP_ROUTER)
_REJECTION = "User rejected the tool call"


def hook_of(node: str) -> str:
    """`after_model` for the node `Guard.after_model`. Empty for a node that is no middleware's."""
    middleware, _, hook = node.rpartition(".")
    return hook if middleware and hook in _HOOKS else ""


def middleware_of(node: str) -> str:
    return node.rpartition(".")[0] if hook_of(node) else node


def router_of(decision: Decision) -> str:
    """Its name, if it is one of `create_agent`'s and looked only at the fields that we know it to."""
    router = decision.explanation.function_in("langchain/agents/factory.py")
    is_known = {cause.field for cause in decision.explanation.driven_by} <= {"messages", JUMP, STRUCTURED}
    return router if router in _ROUTERS and is_known else ""


def sequel_of(targets: Sequence[str]) -> Sequel:
    """The hooks before the model count as the model, and those after the agent as its end."""
    places: dict[str, Sequel] = {"tools": "tools", "model": "model", END: "end"}
    hooks: dict[str, Sequel] = {"before_model": "model", "after_agent": "end"}
    sequels = {places.get(target) or hooks.get(hook_of(target), "on") for target in targets}
    return sequels.pop() if len(sequels) == 1 else "on"


def account_of(decision: Decision, seen: Exchange) -> Account | None:
    router, sequel = router_of(decision), sequel_of(decision.targets)
    if router == "tools_to_model":
        return _after_tools(seen, sequel)
    if seen.state.get(JUMP):
        return jump(decision, seen)
    if router == JUMP_ROUTER:
        return passing(decision)
    return after_model(seen, sequel, len(decision.targets), needs_structure=router == "model_to_model")


def passing(decision: Decision) -> Account:
    act = Act(kind="passed", by=middleware_of(decision.node))
    return Account(library=LIBRARY, acts=(act,), outcome="on", reasons=_own(decision.hook))


def jump(decision: Decision, seen: Exchange) -> Account | None:
    sequel = sequel_of(decision.targets)
    if seen.state.get(JUMP, sequel) != sequel or sequel == "on":
        return None
    before = seen.recording.state_before(seen.step).values.get(seen.field)
    last = len(seen.messages) - 1
    spoke = isinstance(before, list) and last >= len(before) and text_of(seen.messages[last])
    by = EDIT if seen.task.node == EDIT else middleware_of(decision.node)
    act = Act(kind="jumped", by=by, text=seen.text(last) if spoke else None, limits=decision.limits)
    causes = (seen.cause(JUMP),) if JUMP in seen.state else ()
    return Account(library=LIBRARY, acts=(act,), outcome=sequel, causes=causes, reasons=_own(decision.hook))


def after_model(seen: Exchange, sequel: Sequel, tasks: int, *, needs_structure: bool = False) -> Account | None:
    """`tasks` counts the targets: there is one for each call, or one for them all."""
    if seen.reply is None:
        return None
    is_structured = seen.state.get(STRUCTURED) is not None
    expected: Sequel = "end" if is_structured else "model"
    if not needs_structure and (seen.pending or not seen.calls):
        expected = "tools" if seen.calls else "end"
    if sequel != expected or tasks not in (1, len(seen.pending)):
        return None
    acts = [*_calls(seen)] or [seen.answer()]
    causes = [seen.calls_cause()]
    author = seen.writer(STRUCTURED) if is_structured and sequel == "end" else None
    if author and author == seen.writer(seen.field, seen.at):
        causes.append(seen.cause(STRUCTURED))
        if not seen.calls:
            acts = [Act(kind="structured", arguments=seen.quote(seen.state[STRUCTURED], STRUCTURED))]
    elif not seen.calls and sequel == "model":
        acts.append(Act(kind="unstructured"))
    return Account(library=LIBRARY, acts=tuple(acts), outcome=sequel, causes=tuple(causes))


def _calls(seen: Exchange) -> Iterator[Act]:
    """Every call of the reply, and then what became of those that a reviewer or a middleware looked at."""
    reviewed = [(one.name, one.arguments) for task in _hooks_since_model(seen) for one in _requests(task)]
    edits = seen.state.get(_EDITS) or {}
    fates = []
    for call in seen.calls:
        at = seen.answers.get(call.id)
        writer = None if at is None else seen.writer(seen.field, at)
        if at is not None and writer and writer.node == "model":  # it answers the call of a response schema itself
            is_refused = seen.failed(at) or seen.state.get(STRUCTURED) is None
            act = seen.call(call, "misshapen" if is_refused else "structured")
            yield replace(act, text=seen.text(at, is_error=True)) if is_refused else act
            continue
        yield seen.call(call)
        if at is not None and writer and (found := seen.recording.timeline.find_task(writer.task_id)):
            fates.append(_refusal(seen, call) if _requests(found[1]) else _interception(seen, call, found[1]))
        elif at is not None:
            fates.append(seen.intercepted(call, "something other than the tool"))
        elif isinstance(edit := edits.get(call.id), dict):
            arguments = seen.quote(edit.get("args"), _EDITS, call.id, "args")
            fates.append(Act(kind="edited", tool=call.name, instead=str(edit.get("name")), arguments=arguments))
        elif (call.name, call.arguments) in reviewed:
            fates.append(Act(kind="approved", tool=call.name))
    yield from fates


def _interception(seen: Exchange, call: ToolCall, task: Task) -> Act:
    limits = tuple(limit for decision in seen.recording.decisions(task.id) for limit in decision.limits)
    return replace(seen.intercepted(call, middleware_of(task.node)), limits=limits)


def _refusal(seen: Exchange, call: ToolCall) -> Act:
    """The reviewer's own words, without those that the middleware puts around them for the model."""
    at = seen.answers[call.id]
    text = seen.text(at)
    if text.value.startswith(_REJECTION):
        text = replace(text, value=text.value.partition("with reason: ")[2])
    return Act(kind="rejected" if seen.failed(at) else "responded", tool=call.name, text=text if text.value else None)


def _hooks_since_model(seen: Exchange) -> Iterator[Task]:
    step = seen.step
    while len(step.tasks) == 1 and (step.tasks[0].node == EDIT or hook_of(step.tasks[0].node) == "after_model"):
        yield step.tasks[0]
        if (parent := seen.recording.timeline.parent(step)) is None:
            return
        step = parent


def _requests(task: Task) -> list[ReviewedCall]:
    """The calls that HumanInTheLoopMiddleware asked about in this task."""
    reviews = filter(None, map(review_of, task.interrupts))
    return [call for review in reviews if review.form == "batched" for call in review.calls]


def _after_tools(seen: Exchange, sequel: Sequel) -> Account | None:
    if not seen.own_results() or sequel not in ("model", "end"):
        return None
    is_structured = sequel == "end" and any(
        (writer := seen.writer(seen.field, at)) and writer.node == "model" and not seen.failed(at)
        for at in seen.answers.values()
    )
    acts = list(seen.results(direct=sequel == "end" and not is_structured))
    if is_structured:
        acts.append(Act(kind="structured"))
    if sequel == "model":
        acts = [_not_alone(seen, act) for act in acts]
    return Account(library=LIBRARY, acts=tuple(_reviewed(seen, acts)), outcome=sequel, causes=seen.result_causes())


def _not_alone(seen: Exchange, result: Act) -> Act:
    """`return_direct` ends the run only if every tool that the reply calls has it."""
    direct = seen.direct_tools
    others = tuple(dict.fromkeys(call.name for call in seen.calls if call.name not in direct))
    is_ignored = others and result.kind == "returned" and result.tool in direct
    return replace(result, kind="not_alone", others=others) if is_ignored else result


def _reviewed(seen: Exchange, results: list[Act]) -> list[Act]:
    """With `interrupt_mode="per_call"`, the question is asked in the tool's own task."""
    asked = next((one.value for one in seen.task.interrupts if isinstance(one.value, dict)), {})
    call = next((call for call in seen.calls if call.id == asked.get("tool_call_id")), None)
    answers = [answer for attempt in seen.recording.attempts(seen.task.id)[-1:] for answer in attempt.answers]
    if asked.get("type") != "tool_approval" or call is None or call.id not in seen.answers:
        return results
    match answers:
        case [{"type": "approve"}, *_]:
            return [Act(kind="approved", tool=call.name), *results]
        case [{"type": "edit", "edited_action": {"name": str(name), "args": arguments}}, *_]:
            edited = seen.quote(arguments, seen.field, seen.answers[call.id], "content")
            return [Act(kind="edited", tool=call.name, instead=name, arguments=edited), *results]
        case [{"type": "reject" | "respond"}, *_]:
            return [_refusal(seen, call)]
    return results


def _own(hook: Explanation | None) -> Explanation | None:
    return hook if hook and hook.sources and not hook.sources[0].library else None
