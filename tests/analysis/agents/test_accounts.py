"""Real prebuilt agents on a scripted model, and what is said of their decisions."""

from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    after_model,
    before_model,
    hook_config,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, create_react_agent, tools_condition
from langgraph.types import Command
from msgspec.structs import replace
from pydantic import BaseModel

from inspector.analysis.agents.accounts import Accounts
from inspector.analysis.routing.sentences import headline, plain
from inspector.analysis.state.lineage import Lineage
from inspector.present.decision_view import BranchContext, decision_view, route_view
from inspector.present.html.details_html import code_html
from inspector.present.html.why_html import visit_html
from inspector.present.json_documents import decision_entry
from inspector.present.visit_view import visit_view
from tests.analysis.agents.helpers import ASK, model, said, scripted
from tests.analysis.helpers import visit_of

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent has been moved")

LIMIT = 500


def pay(euros: int) -> str:
    """Pay."""
    return "paid"


def ping() -> str:
    """Ping."""
    return "pong"


@tool(return_direct=True)
def quote() -> str:
    """Quote."""
    return "9 EUR"


@tool
def flaky() -> str:
    """Fail."""
    raise ToolException("no line")


flaky.handle_tool_error = True
PAY, PING = ("pay", {"euros": 900}), ("ping", {})


class Verdict(BaseModel):
    score: int


def why(shown, node, count=1):
    view = visit_view(BranchContext(shown, shown.branch_end()), visit_of(shown.recording, node, count))
    return str(visit_html(view, interactive=True, can_run=True))


@pytest.mark.parametrize("stock", [False, True])
def test_calls_results_and_the_answer_are_told_at_the_model(thread, stock):
    limits = [ModelCallLimitMiddleware(run_limit=8), ToolCallLimitMiddleware(run_limit=5)]
    agent = create_agent(model([PAY, ("flaky", {})], "Done"), [pay, flaky], middleware=limits)
    shown = thread(agent, stock=stock)
    assert said(shown) == [
        "model → tools × 2: The model called pay(euros=900) and flaky().",
        "tools → model: pay returned, so the model goes on.",
        'tools → model: flaky failed ("no line"), so the model goes on.',
        "model → END: The model answered without calling a tool.",
    ]
    first = next(one for one in shown.decisions() if not one.idle)
    assert [(one.path, one.written_by.node) for one in first.explanation.driven_by] == [
        ("messages[1].tool_calls", "model")
    ]
    assert (decision_view(first).evidence, route_view(first).label) == (
        "from messages" if stock else "recorded",
        "called pay, flaky",
    )
    visits = shown.timeline.walk()
    assert [one.task.node for one in visits if not shown.is_idle(one)] == [START, "model", "tools", "tools", "model"]
    open_part = why(shown, "model").partition('<details class="library">')[0]
    assert "messages[1].tool_calls" in open_part
    assert not any(word in open_part for word in ("answered_ids", "structured_output_tools", "fixed edge"))


def test_a_tool_that_returns_directly(thread):
    assert said(thread(create_agent(model([("quote", {})]), [quote])))[1:] == [
        "tools → END: quote has return_direct, so the result ends the run."
    ]
    assert said(thread(create_react_agent(model([("quote", {})]), [quote]))) == [
        "agent → tools: The model called quote().",
        "tools → END: quote has return_direct, so the result ends the run.",
    ]


@pytest.mark.parametrize("tools", [[], [ping]])
def test_structured_output_that_is_refused_and_then_given(thread, tools):
    replies = model([("Verdict", {"score": "high"})], [("Verdict", {"score": 3})])
    refused, given = said(thread(create_agent(replies, tools, response_format=ToolStrategy(Verdict))))
    assert refused.startswith('model → model: The structured response Verdict(score="high") was refused ("score Input')
    assert given == "model → END: The model gave its structured response, Verdict(score=3)."


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ({"type": "approve"}, "The reviewer approved pay."),
        ({"type": "reject"}, "The reviewer rejected pay, so the model goes on."),
        ({"type": "reject", "message": "Too much"}, 'The reviewer rejected pay ("Too much"), so the model goes on.'),
        (
            {"type": "edit", "edited_action": {"name": "pay", "args": {"euros": 9}}},
            "The reviewer changed pay to pay(euros=9).",
        ),
    ],
)
def test_a_review(thread, answer, sentence, stock):
    middleware = [ModelCallLimitMiddleware(run_limit=8), HumanInTheLoopMiddleware({"pay": True})]
    shown = thread(
        create_agent(model([PAY], "Done"), [pay], middleware=middleware), {"decisions": [answer]}, stock=stock
    )
    assert said(shown)[0].partition(": ")[2] == f"The model called pay(euros=900). {sentence}"
    assert said(shown)[0].startswith("HumanInTheLoopMiddleware.after_model → ")


def test_a_review_inside_the_tools_own_task(thread):
    middleware = [HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call")]
    shown = thread(
        create_agent(model([PAY], "Done"), [pay], middleware=middleware), {"type": "reject", "message": "No"}
    )
    assert said(shown)[1] == 'tools → model: The reviewer rejected pay ("No"), so the model goes on.'


@pytest.mark.parametrize("is_async", [False, True])
def test_limits_give_their_count(thread, is_async):
    limits = [ModelCallLimitMiddleware(run_limit=2), ToolCallLimitMiddleware(tool_name="ping", thread_limit=1)]
    assert said(thread(create_agent(model([PING]), [ping], middleware=limits), is_async=is_async))[2:] == [
        "ToolCallLimitMiddleware[ping].after_model → model: The model called ping(). ToolCallLimitMiddleware[ping] "
        "blocked ping: 2 tool calls would exceed thread_limit (1), so the model goes on.",
        "ModelCallLimitMiddleware.before_model → END: ModelCallLimitMiddleware ended the run: 2 model calls reached "
        "run_limit (2).",
    ]


def test_a_stock_limit_quotes_its_message(thread):
    agent = create_agent(model([PING]), [ping], middleware=[ModelCallLimitMiddleware(run_limit=1)])
    assert said(thread(agent, stock=True))[-1].endswith(
        'ended the run ("Model call limits exceeded: run limit (1/1)").'
    )


@before_model(can_jump_to=["end"])
def budget(state, runtime):
    if len(state["messages"]) > 2:
        return {"jump_to": "end", "messages": [AIMessage(state["messages"][0].content)]}
    return None


@before_model(can_jump_to=["end"], name="budget")
async def async_budget(state, runtime):
    update = {}
    if len(state["messages"]) > 2:
        update["jump_to"] = "end"
    return update


class Budget(AgentMiddleware):
    name = "budget"

    @hook_config(can_jump_to=["end"])
    def before_model(self, state, runtime):
        return {"jump_to": "end"} if len(state["messages"]) > 2 else None


@pytest.mark.parametrize(
    ("middleware", "function", "is_async"),
    [(budget, "budget", False), (async_budget, "async_budget", True), (Budget(), "before_model", True)],
)
def test_a_jump_is_given_the_test_that_set_it(thread, middleware, function, is_async):
    shown = thread(create_agent(model([PING]), [ping], middleware=[middleware]), is_async=is_async)
    assert said(shown)[-1] == "budget.before_model → END: budget ended the run: len(messages) was 3 and passed > 2."
    passed, jumped = (one for one in shown.decisions() if one.router == "jump_edge")
    assert (passed.idle, jumped.idle) == (True, False)
    assert plain(headline(passed)) == "budget let the run go on: len(messages) was 1 and failed > 2."
    entry = decision_entry(jumped)
    assert [cause["path"] for cause in entry["driven_by"]] == ["jump_to"]
    assert [cause["path"] for cause in entry["account"]["driven_by"]] == ["messages"]
    assert f'"caption">{function} ' in why(shown, "budget.before_model", 2).partition("<details")[0]
    assert shown.topology().node("budget.before_model").source.name == function


def test_a_reply_that_a_middleware_made_is_not_put_in_the_models_mouth(thread):
    @after_model
    def censor(state, runtime):
        return {"messages": [AIMessage("No.", id=state["messages"][-1].id)]}

    @wrap_model_call
    def canned(request, handler):
        return AIMessage("Closed.")

    assert said(thread(create_agent(model([PAY]), [pay], middleware=[censor]))) == [
        "censor.after_model → END: censor left a reply that calls no tool."
    ]
    shown = thread(create_agent(model([PAY]), [pay], middleware=[canned]))
    assert said(shown) == ["model → END: A middleware around the model left a reply that calls no tool."]
    assert '"caption">canned ' in code_html(shown.topology().node("model")).partition("<details")[0]


class DeskState(AgentState):
    vip: bool


def escalate(euros: int, runtime: ToolRuntime) -> Command:
    """Escalate."""
    if euros > LIMIT and runtime.state["vip"]:
        return Command(goto="manager", graph=Command.PARENT)
    return Command(goto="clerk", graph=Command.PARENT)


async def escalate_later(euros: int, state: Annotated[dict, InjectedState]) -> Command:
    """Escalate."""
    return Command(goto="manager" if euros > LIMIT and state["vip"] else "clerk", graph=Command.PARENT)


class Escalate(BaseTool):
    name: str = "escalate"
    description: str = "Escalate."

    def _run(self, euros: int):
        return Command(goto="manager", graph=Command.PARENT)


def desk(handoff):
    builder = StateGraph(DeskState)
    builder.add_node(
        "desk", create_agent(model([("escalate", {"euros": 900})]), [handoff, ping], state_schema=DeskState)
    )
    builder.add_node("manager", lambda state: {}).add_node("clerk", lambda state: {})
    return builder.add_edge(START, "desk").compile()


HANDOFF = "The model called escalate(euros=900), which handed over to manager"


@pytest.mark.parametrize(("function", "is_async"), [(escalate, False), (escalate, True), (escalate_later, True)])
def test_a_handoff_is_a_decision_of_its_tool(thread, function, is_async):
    shown = thread(desk(tool("escalate")(function)), given=ASK | {"vip": True}, is_async=is_async)
    assert said(shown)[-1] == f"desk/tools → manager: {HANDOFF}: euros was 900 and passed > LIMIT (500); vip was True."
    causes = shown.decisions()[-1].explanation.driven_by
    assert [(one.path, one.written_by.node) for one in causes] == [("messages[1].tool_calls", "model"), ("vip", START)]
    code = code_html(shown.topology().inside(("desk",)).node("tools"), {"escalate"}).partition("<details")[0]
    assert code.count('"caption"') == 1
    assert f'"caption">{function.__name__} ' in code


def test_a_handoff_that_was_not_watched_claims_no_test(thread):
    assert said(thread(desk(Escalate())))[-1] == f"desk/tools → manager: {HANDOFF}."
    # Nothing that is stored tells this from a caller that caught an error and went on.
    assert said(thread(desk(Escalate()), stock=True)) == ["desk/model → tools: The model called escalate(euros=900)."]


def by_hand(tools, *replies, router=tools_condition):
    llm = model(*replies)
    builder = StateGraph(MessagesState)
    builder.add_node("chat", lambda state: {"messages": [llm.invoke(state["messages"])]})
    builder.add_node("act", ToolNode(tools)).add_node("left", lambda state: {}).add_node("right", lambda state: {})
    builder.add_conditional_edges("chat", router, {"tools": "act", END: END})
    return builder.add_edge(START, "chat")


@pytest.mark.parametrize("stock", [False, True])
def test_tools_condition_in_a_graph_of_ones_own(thread, stock):
    assert said(thread(by_hand([ping], [PING], "Done").add_edge("act", "chat"), stock=stock)) == [
        "chat → act: The model called ping().",
        *(["act → chat: ping returned, so the model goes on."] if stock else []),
        "chat → END: The model answered without calling a tool.",
    ]


def test_each_tool_of_a_node_makes_its_own_decision(thread):
    def turn(side: str, call: Annotated[str, InjectedToolCallId]) -> Command:
        """Turn."""
        return Command(
            goto="left" if side == "l" else "right", update={"messages": [ToolMessage("ok", tool_call_id=call)]}
        )

    graph = by_hand([tool("a")(turn), tool("b")(turn)], [("a", {"side": "l"}), ("b", {"side": "r"})])
    assert sorted(said(thread(graph))[1:]) == [
        'act → left: The model called a(side="l"), which sent the run to left: side was "l".',
        'act → right: The model called b(side="r"), which sent the run to right: side was "r" and failed == "l".',
    ]


def test_a_call_that_cannot_be_parsed_is_no_plain_answer(thread):
    broken = AIMessage("", invalid_tool_calls=[{"name": "pay", "args": "{", "id": "1", "error": None}])
    assert said(thread(by_hand([pay], broken))) == [
        "chat → END: The model tried to call pay, but its arguments could not be parsed."
    ]


def test_an_account_gives_way_when_the_route_or_the_library_differs(thread):
    shown = thread(create_agent(model([PING], "Done"), [ping]))
    visit, recording = visit_of(shown.recording, "model"), shown.recording
    accounts, (stored,) = Accounts(recording, Lineage(recording)), recording.decisions(visit.task.id)
    (router, *helpers), (cause, *_) = stored.explanation.sources, stored.explanation.driven_by
    changed = [
        replace(stored, targets=(END,)),
        replace(stored, explanation=replace(stored.explanation, sources=(replace(router, name="new"), *helpers))),
        replace(stored, explanation=replace(stored.explanation, driven_by=(replace(cause, field="budget"),))),
    ]
    found = [accounts.added_to(one, visit.step, visit.task).account for one in (stored, *changed)]
    assert [account is not None for account in found] == [True, False, False, False]
    # Its own router ended the run although the model asked for a tool, which the messages cannot explain.
    assert said(thread(by_hand([ping], [PING], router=lambda state: END), stock=True)) == []


def test_arguments_are_masked_and_redacted(thread):
    def log_in(password: str, pin: int) -> str:
        """Log in."""
        return "in"

    agent = create_agent(model([("log_in", {"password": "hunter2hunter2", "pin": 77})], "Done"), [log_in])
    shown = thread(agent, redact=["messages[*].tool_calls[*].args.pin"])
    assert said(shown)[0].endswith('log_in(password="••••••", pin="••••••").')
    assert "hunter2" not in str(decision_entry(shown.decisions()[0])["account"])


def test_a_reply_that_was_cut_off_or_never_came_is_no_plain_answer(thread):
    cut = AIMessage("The head", response_metadata={"finish_reason": "length"})
    assert said(thread(create_agent(model(cut), [pay]))) == [
        "model → END: The model's reply was cut off at its token limit, and calls no tool."
    ]

    def refuse(messages):
        raise ConnectionError("overloaded")

    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0, retry_on=(ConnectionError,))
    assert said(thread(create_agent(scripted.Scripted(reply=refuse), [pay], middleware=[retry]))) == [
        'model → END: The model call failed ("ConnectionError: overloaded"), and a middleware replied in its place.'
    ]


def test_an_edited_call_that_fails_is_told_by_its_own_error(thread):
    agent = create_agent(
        model([("pay", {"euros": 9})], "No"), [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})]
    )
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"euros": "lots"}}}
    assert said(thread(agent, {"decisions": [edit]}))[1].startswith('tools → model: pay failed ("euros: Input should')


def test_parallel_results_do_not_all_claim_one_place_in_the_conversation(thread):
    shown = thread(create_agent(model([("pay", {"euros": 1}), ("ping", {})], "Done"), [pay, ping]))
    causes = [decision_view(one).causes[0] for one in shown.decisions() if one.node == "tools"]
    assert [(one.name, one.value) for one in causes] == [
        ("messages[-1].name", '"pay"'),
        ("messages[-1].name", '"ping"'),
    ]


def test_return_direct_beside_another_call(thread):
    both = [PING, ("quote", {})]
    assert said(thread(create_agent(model(both, "Done"), [ping, quote])))[1:3] == [
        "tools → model: ping returned, so the model goes on.",
        "tools → model: quote has return_direct, but was called together with ping, which does not, "
        "so the model goes on.",
    ]
    assert said(thread(create_react_agent(model(both), [ping, quote])))[1] == (
        "tools → END: ping returned. quote has return_direct, so the result ends the run."
    )


def test_a_count_says_when_it_includes_blocked_calls(thread):
    agent = create_agent(model([PING], [PING], [PING], "No"), [ping], middleware=[ToolCallLimitMiddleware(run_limit=1)])
    assert [line.partition("blocked ping: ")[2] for line in said(thread(agent))[2:4]] == [
        "2 tool calls would exceed run_limit (1), so the model goes on.",
        "3 tool calls, counting those blocked earlier, would exceed run_limit (1), so the model goes on.",
    ]


@before_model(can_jump_to=["end"])
def by_class(state, runtime):
    used = sum(isinstance(message, ToolMessage) for message in state["messages"])
    return {"jump_to": "end"} if used >= 1 else None


@before_model(can_jump_to=["end"])
def by_type(state, runtime):
    used = sum(message.type == "system" for message in state["messages"])
    return {"jump_to": "end"} if used < 1 and len(state["messages"]) > 1 else None


@pytest.mark.parametrize(("counter", "count"), [(by_class, 1), (by_type, 0)])
def test_a_count_of_messages_marks_their_list(thread, counter, count):
    shown = thread(create_agent(model([PING]), [ping], middleware=[counter]))
    assert f"used (from messages) was {count} and passed" in said(shown)[-1]
    assert [cause.name for cause in decision_view(shown.decisions()[-1]).causes] == ["jump_to", "messages"]


@pytest.mark.parametrize(("text", "is_idle"), [("Hello", True), ("I am ada@example.com", False)])
def test_a_library_hook_that_lets_the_run_go_on_is_no_decision(thread, text, is_idle):
    shown = thread(create_agent(model("Hi"), [ping], middleware=[PIIMiddleware("email")]), given={"messages": [text]})
    assert said(shown) == ["model → END: The model answered without calling a tool."]
    assert shown.is_idle(visit_of(shown.recording, "PIIMiddleware[email].before_model")) == is_idle


def test_a_tool_that_asks_for_the_end(thread):
    def stop(call: Annotated[str, InjectedToolCallId]) -> Command:
        """Stop."""
        return Command(goto=END, update={"messages": [ToolMessage("ok", tool_call_id=call)]})

    assert (
        said(thread(by_hand([stop], [("stop", {})])))[1] == "act → END: The model called stop(), which ended the run."
    )
    assert said(thread(by_hand([stop], [("stop", {})], "Done").add_edge("act", "chat")))[1] == (
        "act → END: The model called stop(), which asked for END, but that does not stop the node's other edges."
    )
