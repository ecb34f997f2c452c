"""What is known of LangGraph's `tools_condition`, `ToolNode` and `create_react_agent`."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.decisions import Account, Act, Decision, Sequel
from ...model.messages import ToolCall, text_of
from ...model.topology import END
from . import langgraph_supervisor
from .exchange import Exchange

LIBRARY = "LangGraph"
_TOOL_NODE = "langgraph/prebuilt/tool_node.py"
_REACT_ROUTERS = ("should_continue", "post_model_hook_router", "route_tool_responses")
_OUT_OF_STEPS = "Sorry, need more steps to process this request."
SEQUELS: dict[str, Sequel] = {
    "tools": "tools",
    "agent": "model",
    "pre_model_hook": "model",
    "generate_structured_response": "end",
    END: "end",
}


def router_of(decision: Decision) -> str:
    """Its name, if it is a prebuilt router and a single list of messages drove it."""
    explanation = decision.explanation
    if decision.kind != "router" or len({cause.field for cause in explanation.driven_by}) > 1:
        return ""
    if explanation.function_in(_TOOL_NODE) == "tools_condition":
        return "tools_condition"
    router = explanation.function_in("langgraph/prebuilt/chat_agent_executor.py")
    return router if router in _REACT_ROUTERS else ""


def messages_field(decision: Decision) -> str:
    return next((cause.field for cause in decision.explanation.driven_by), "messages")


def account_of(decision: Decision, seen: Exchange) -> Account | None:
    router = router_of(decision)
    if decision.targets == ("post_model_hook",) and router == "should_continue":
        return Account(library=LIBRARY, acts=(Act(kind="passed", by="create_react_agent"),), outcome="on")
    # A path map may lead the labels of `tools_condition` anywhere.
    labels = [decision.returned] if router == "tools_condition" else decision.targets
    sequel = SEQUELS.get(str(labels[0]), "on") if labels else "on"
    if router == "route_tool_responses":
        return _after_tools(seen, sequel)
    is_last = seen.at == len(seen.messages) - 1
    return after_model(seen, sequel, len(labels)) if is_last or router == "post_model_hook_router" else None


def after_model(seen: Exchange, sequel: Sequel, tasks: int) -> Account | None:
    expected = "tools" if seen.pending else "model" if seen.calls else "end"
    if seen.reply is None or sequel != expected or tasks not in (1, len(seen.pending)):
        return None
    acts = [seen.call(call) for call in seen.calls]
    acts += [seen.intercepted(call, seen.task.node) for call in seen.calls if call.id in seen.answers]
    if not acts:
        acts = [Act(kind="out_of_steps") if is_out_of_steps(seen) else seen.answer()]
    return Account(library=LIBRARY, acts=tuple(acts), outcome=sequel, causes=(seen.calls_cause(),))


def is_out_of_steps(seen: Exchange) -> bool:
    """Whether `create_react_agent` has put its apology in place of the model's tool calls."""
    return seen.reply is not None and text_of(seen.reply) == _OUT_OF_STEPS


def _after_tools(seen: Exchange, sequel: Sequel) -> Account | None:
    if not seen.own_results() or sequel not in ("model", "end"):
        return None
    acts = list(seen.results(direct=sequel == "end" and len(seen.calls) == 1))
    if sequel == "end" and len(seen.calls) > 1:  # one such tool among the calls is enough
        direct = [call.name for call in seen.calls if call.name in seen.direct_tools] or ["one of the tools called"]
        acts += [Act(kind="returned_directly", tool=tool) for tool in direct]
    return Account(library=LIBRARY, acts=tuple(acts), outcome=sequel, causes=seen.result_causes())


def tool_behind(decision: Decision, seen: Exchange) -> str:
    """The tool whose Command a ToolNode passed on, where the tool itself could not be watched."""
    if not decision.explanation.function_in(_TOOL_NODE):
        return ""
    calls = [call for attempt in seen.recording.attempts(seen.task.id)[-1:] for call in attempt.calls]
    names = [
        call.name for call in calls if call.kind == "tool" and isinstance(call.output, dict) and "graph" in call.output
    ]
    return names[0] if len(names) == 1 else ""


def calls_of(seen: Exchange) -> list[ToolCall]:
    """Those that a ToolNode's task was to run: the one that it was sent, or else all that had no result."""
    sent = seen.recording.sent(seen.step, seen.task) if seen.task.send_index is not None else None
    given = sent if isinstance(sent, list) else [sent.get("tool_call")] if isinstance(sent, dict) else []
    ids = [call.get("id") for call in given if isinstance(call, dict)]
    return [call for call in seen.pending if not ids or call.id in ids]


def handoff(decision: Decision, seen: Exchange, tools: Sequence[str]) -> Account | None:
    """`tools` returned the Command. A tool of the user's is shown with its own tests."""
    calls = [call for call in calls_of(seen) if call.name in tools]
    acts = [seen.call(call) for call in calls] if len(calls) == len(tools) else []
    routed = Act(kind="handed_over" if decision.to_parent else "routed", tool=" and ".join(tools))
    caller = seen.recording.timeline.find_task(seen.step.parent_task or "") if decision.to_parent else None
    if caller and set(decision.targets) - {END, *(hop.target for hop in caller[1].hops)}:
        if len(seen.pending) < 2 or caller[1].status != "finished":
            return None
        routed = replace(routed, kind="outrun")
    goes_on = (caller[1] if caller else seen.task).hops
    outcome: Sequel = "end" if decision.targets == (END,) and not goes_on else "on"
    if outcome == "end" and (agent := langgraph_supervisor.forwarded_agent(decision, calls)):
        routed = replace(routed, kind="forwarded", others=(agent,))
    sources = decision.explanation.sources
    reasons = decision.explanation if decision.tool and sources and not sources[0].library else None
    causes = (*([seen.calls_cause()] if calls else ()), *(reasons.driven_by if reasons else ()))
    if reasons:
        reasons = replace(reasons, also_read=())
    library = sources[0].library if sources else ""
    return Account(library=library, acts=(*acts, routed), outcome=outcome, causes=causes, reasons=reasons)
