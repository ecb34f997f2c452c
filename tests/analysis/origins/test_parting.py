"""From the first decision that differs between two runs, back to where the difference began."""

import itertools

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START

from inspector.analysis.routing.decision_evidence import Decisions
from inspector.analysis.run_comparison import Side, compare
from inspector.present.origins.parting_view import parting_view
from tests.analysis.helpers import build, nothing
from tests.analysis.origins.test_chains import Model


def parted(left, right):
    sides = (Side(one, None, Decisions(one)) for one in (left, right))
    view = parting_view(compare(*sides).divergence.parting)
    return view.sentence, [(left.subject, left.value, right.value) for left, right in view.way]


def scored(**nodes):
    edges = [*zip([START, *nodes], nodes, strict=False), ([*nodes][-1], is_high, ["yes", "no"])]
    return build(nodes | {"yes": nothing, "no": nothing}, edges)


def is_high(state):
    return "yes" if state["score"] > 5 else "no"


def test_an_input_that_differs_and_had_no_part_is_passed_by(run):
    graph = scored(double=lambda state: {"score": state["n"] * 2, "status": state["text"]})
    assert parted(run.recorded(graph, {"n": 1, "text": "a"}), run.recorded(graph, {"n": 4, "text": "b"})) == (
        "The difference goes back to the input, n.",
        [("score", "2", "8"), ("n", "1", "4")],
    )


def test_a_model_that_replied_otherwise_to_the_same(run):
    replies = iter("29")
    model = Model(reply=lambda messages: AIMessage(next(replies)))
    graph = scored(grade=lambda state: {"score": int(model.invoke(state["text"]).content)})
    sentence, way = parted(run.recorded(graph, {"text": "a"}), run.recorded(graph, {"text": "a"}))
    assert (
        sentence == "The difference goes back to the reply of the model in grade. None of its recorded origins differs."
    )
    assert way[-1] == ("model Model", '"2"', '"9"')


def test_an_agent_is_followed_past_made_up_ids_to_the_tool_that_differed(run):
    ids, stock = itertools.count(), iter(["plenty", "none", "plenty"])

    @tool
    def look_up() -> str:
        """Tells the stock."""
        return next(stock)

    def reply(messages):
        asks = len(messages) == 1 or messages[-1].content == "none"
        return AIMessage("", tool_calls=[{"name": "look_up", "args": {}, "id": f"c{next(ids)}"}] * asks)

    graph = create_agent(Model(reply=reply), [look_up]).builder
    sentence, way = parted(*(run.recorded(graph, {"messages": [("user", "Any?")]}) for _ in "ab"))
    assert sentence == "The difference goes back to the result of look_up. None of its recorded origins differs."
    assert way[-2] == ("messages[2]", '"plenty"', '"none"')


def test_a_long_loop_is_shortened(run):
    def again(state):
        return "grow" if state["total"] < 12 else "yes" if state["score"] > 20 else "no"

    nodes = {"grow": lambda state: {"score": state["score"] + 1, "total": 1}, "yes": nothing, "no": nothing}
    graph = build(nodes, [(START, "grow"), ("grow", again, [*nodes])])
    sentence, way = parted(run.recorded(graph, {"score": 0}), run.recorded(graph, {"score": 10}))
    assert sentence == "The difference goes back to the input, score. 5 links on the way are left out."
    assert (way[0], way[-1]) == (("score", "12", "22"), ("score", "0", "10"))
