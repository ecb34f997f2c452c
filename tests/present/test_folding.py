import re
from contextlib import closing
from functools import reduce
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware, ToolCallLimitMiddleware
from langchain_core.messages import HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import MessagesState, add_messages
from langgraph.prebuilt import ToolNode

from inspector.model.previews import preview
from inspector.present.folding import Folding
from inspector.present.html.results_html import comparison_html
from inspector.present.labels import input_label, short_names
from inspector.present.result_views import comparison_view
from inspector.present.text.runs_text import outcome_lines
from inspector.ui.board.outline import Outline
from inspector.workspace.run_source import open_source
from tests.analysis.helpers import Runner, build
from tests.cases.agents.scripted import Scripted, calls, says, tool_results
from tests.cli.helpers import ask, call


def find_order() -> str:
    """Find the order."""
    return "A-10"


def refund() -> str:
    """Refund it."""
    return "refunded"


def task(subagent_type: str) -> str:
    """Ask a subagent."""
    return "asked"


def agent(*middleware, script=None):
    def reply(messages):
        replies = script or [calls("find_order"), calls("refund")]
        return replies[done] if (done := tool_results(messages)) < len(replies) else says("Done.")

    return create_agent(Scripted(reply=reply), [find_order, refund, task], middleware=middleware).builder


def said(text):
    return {"messages": [HumanMessage(text)]}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with closing(Runner(tmp_path_factory.mktemp("agents"))) as runner:
        limits = ModelCallLimitMiddleware(run_limit=8), ToolCallLimitMiddleware(run_limit=5)
        runner.recorded(agent(*limits), said("Refund my <b>order</b>."), said("Thanks"), thread="calm")
        runner.stock(agent(*limits), said("Refund it."), thread="stock")
        runner.recorded(agent(ModelCallLimitMiddleware(run_limit=1)), said("Go"), thread="stopped")
        runner.recorded(agent(HumanInTheLoopMiddleware({"refund": True})), said("Go"), thread="asked")
        runner.recorded(agent(script=[calls("task", subagent_type="critic")]), said("Go"), thread="deep")
        nodes = {"ask": {"messages": [calls("refund")]}, "act": ToolNode([refund])}
        runner.recorded(build(nodes, schema=MessagesState), said("Go"), thread="own")
    return runner.path


@pytest.fixture(scope="module")
def thread(db):
    with closing(open_source(db, show_secrets=False)) as source:
        yield source.thread


def rows(folding):
    return " ".join(map(folding.name, folding.listed))


def ends(edges):
    return [(edge.source, edge.target) for edge in edges]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("calm", "START model find_order model refund model START model"),
        ("stock", "START model find_order model refund model"),
        ("stopped", "START model find_order ModelCallLimitMiddleware.before_model"),
        ("asked", "START model find_order model HumanInTheLoopMiddleware.after_model"),
        ("deep", "START model task model"),  # its tool runs no subagent
        ("own", "START ask refund"),
    ],
)
def test_the_rows_are_the_steps_that_did_something_named_by_their_tools(thread, name, expected):
    assert rows(Folding(thread(name), None)) == expected


@pytest.mark.parametrize("name", ["calm", "stock"])
def test_the_drawing_is_model_and_tools_with_the_hops_across_the_middleware(thread, name):
    folding = Folding(thread(name), None)
    there_and_back = [("model", "tools"), ("tools", "model")]
    path = [("__start__", "model"), *there_and_back, *there_and_back, ("model", "__end__")]
    assert ends(hop for visit in folding.listed[:6] for hop in folding.hops(visit)) == path
    assert sorted(ends(folding.drawn.edges)) == sorted(set(path))
    assert {node.name for node in folding.drawn.nodes} == {"__start__", "model", "tools"}
    assert folding.listed[1].index in folding.deciding


def test_a_middleware_that_acted_once_is_drawn_and_its_idle_visits_still_mark_their_edges(thread):
    folding, limit = Folding(thread("stopped"), None), "ModelCallLimitMiddleware.before_model"
    assert ends(folding.hops(folding.listed[0])) == [("__start__", limit), (limit, "model")]
    assert ends(folding.hops(folding.listed[-1])) == [(limit, "__end__")]
    assert not folding.drawn.node("ModelCallLimitMiddleware.after_model")


def test_an_idle_node_can_be_kept_in_the_drawing(thread):
    limit = "ModelCallLimitMiddleware.before_model"
    folding = Folding(thread("calm"), None, kept={((), limit)})
    assert ends(folding.hops(folding.listed[0])) == [("__start__", limit), (limit, "model")]


def test_an_agent_whose_messages_are_stored_as_updates_may_start_with_bare_text(tmp_path):
    def add_all(messages, updates):
        return reduce(add_messages, updates, messages)

    class Updates(TypedDict):
        messages: Annotated[list, DeltaChannel(add_all)]

    nodes = {"Greeter.before_model": {"messages": [says("Hello")]}}
    with closing(Runner(tmp_path)) as runner:
        runner.stock(build(nodes, schema=Updates), {"messages": "Hi"}, thread="t")
    with closing(open_source(runner.path, show_secrets=False)) as source:
        shown = source.thread("t")
        assert [message["type"] for message in shown.state().values["messages"]] == ["human", "ai"]
        assert rows(Folding(shown, None)) == "START Greeter.before_model"


def test_an_edge_across_folded_nodes_stands_for_the_one_where_the_route_is_chosen(thread):
    shown = thread("calm")
    outline = Outline(shown, shown.branch_end())
    (part,) = outline.edges_taken(outline.folding.listed[1])
    assert ends([outline.real_edge(part)]) == [("ModelCallLimitMiddleware.after_model", "tools")]


def test_showing_idle_steps_lists_and_draws_everything(thread):
    folding = Folding(thread("calm"), None, shows_idle=True)
    assert (len(folding.idle), folding.listed, folding.drawn) == (12, folding.visits, folding.topology)
    assert folding.turns == {0: "Refund my <b>order</b>.", 15: "Thanks"}


def test_the_terminal_folds_until_asked_and_the_json_keeps_everything(db, thread):
    def why(*flags):
        return call(db.parent, "why", "calm", "--db", db, *flags).out

    def outcome(**options):
        lines = outcome_lines(thread("calm"), lambda *words: "", **options)
        return "".join(part if isinstance(part, str) else part.text for line in lines for part in line)

    decisions = ask(db.parent, "why", "calm", "--db", db)["decisions"]
    assert (len(decisions), sum(one["idle"] for one in decisions)) == (14, 8)
    assert [len(re.findall(r"(?m)^Step ", text)) for text in (why(), why("--idle"), why("--step", 1))] == [6, 14, 1]
    assert why("--step", 2).startswith("Step 2  model → tools")
    assert "test_" in call(db.parent, "test", "calm", "--step", 2, "--graph", "agent.py", "--db", db).out
    assert "8 idle middleware checks" in why()
    assert "model → find_order → model → refund → model" in outcome()
    assert "ModelCallLimit.before_model → model" in outcome(shows_idle=True)
    assert re.search(r"(?m)^calm .* Refund my <b>order</b>\.$", call(db.parent, "runs", "--db", db).out)


def test_a_comparison_lists_the_steps_that_did_something(thread):
    left, right = thread("calm"), thread("stopped")
    page = comparison_html(
        comparison_view(left.comparison(None, right, None)), (Folding(left, None), Folding(right, None))
    )
    steps = page[page.index("Steps of A") :]
    assert steps.count(">find_order<") == 2
    assert "they part here" in steps
    assert "after_model" not in steps


def test_the_report_hides_idle_cards_and_marks_turns(thread):
    page = thread("calm").export("html").content.decode()
    titles = re.findall(r'<article class="step" id.*?</span> (.*?)</h2>', page, re.S)
    assert " ".join(titles) == "START model find_order model refund model START model"
    assert page.count('class="step idle"') == 12
    assert "Turn 1  Refund my &lt;b&gt;order" in page
    assert "Limit" not in re.search(r"<svg.*</svg>", page, re.S)[0]


@pytest.mark.parametrize(
    ("given", "label"),
    [
        ({"messages": "Hello\n  there"}, "Hello there"),
        ({"messages": [("system", "Be kind."), ("user", "Hello")]}, "Hello"),
        ({"messages": {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Look"}]}}, "Look"),
        ({"messages": [HumanMessage("First"), HumanMessage("Second")]}, "First"),
        ({"messages": [("system", "x" * 900), ("user", "Late")]}, "Late"),
        ({"ticket": 7}, '{"ticket": 7}'),
        (None, ""),
    ],
)
def test_a_run_is_labelled_by_its_first_message(given, label):
    assert input_label(preview(given, 2000), 20) == label


@pytest.mark.parametrize(
    "expected",
    [
        {"transfer_to_flight_assistant": "trans…flight_assi…", "transfer_to_hotel_assistant": "trans…hotel_assis…"},
        {"search_the_web_for_papers": "search_the_…papers", "search_the_web_for_news": "search_the_we…news"},
        {"fetch_customer_order_history": "fetch_customer_or…", "fetch_supplier_order_history": "fetch_supplier_or…"},
        {"x" * 30 + "a": "x" * 16 + "…a", "x" * 30 + "b": "x" * 16 + "…b", "short": "short"},
    ],
)
def test_long_names_keep_the_part_that_tells_them_apart(expected):
    assert short_names(expected, 18) == expected
