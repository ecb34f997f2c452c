"""Where values come from, in real graphs."""

import asyncio
import dataclasses
import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, add_messages
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from inspector import record
from inspector.analysis.origins.chain import GLANCE, WHOLE, chain_of, question_at
from inspector.analysis.origins.consequences import consequences_of
from inspector.analysis.origins.waypoints import Question
from inspector.analysis.state.lineage import Lineage
from inspector.errors import NotFoundError
from inspector.present.origins.chain_view import origin_view
from inspector.present.text.origin_text import origin_lines
from tests.analysis.helpers import Counting, build

LIMIT = 500


class State(TypedDict, total=False):
    a: object
    b: object
    c: object
    x: object
    y: object
    items: list
    log: Annotated[list, operator.add]
    total: Annotated[int, operator.add]
    table: Annotated[dict, operator.or_]
    messages: Annotated[list, add_messages]


class Model(BaseChatModel):
    reply: object = None
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        message = self.reply(messages) if self.reply else AIMessage(f"On {messages[-1].content}")
        return ChatResult(generations=[ChatGeneration(message=message)])


MODEL = Model()
GIVEN = {"a": 1, "b": 2, "c": 3}


def graph(*nodes, edges=(), schema=State):
    return build({node.__name__: node for node in nodes}, edges, schema)


def chain(recording, path, text="", reach=WHOLE):
    question = Question(path, recording.timeline.leaves[-1].id)
    return chain_of(recording, Lineage(recording), question, lambda value, _: value, reach, text)


def name(link):
    return f"{link.node}:{link.path}" if link.kind == "state" else f"{link.kind}:{link.path or link.name}"


def names(recording, path):
    """Everything behind the value, in no order."""
    return {name(link) for link in chain(recording, path).links[1:]}


def printed(found, text=""):
    lines = origin_lines(origin_view(found, text))
    return "\n".join("".join(getattr(part, "text", part) for part in line) for line in lines)


def test_each_write_has_its_own_origins_and_what_was_printed_is_none(run):
    def one(state):
        print(state["c"])
        double = state["a"] * 2
        return {"x": double, "y": {"left": state["b"] + 1, "right": LIMIT}}

    recording = run.recorded(graph(one), GIVEN)
    assert names(recording, "x") == {"input:a"}
    assert names(recording, "y.left") == {"input:b"}
    assert names(recording, "y") == {"input:b", "outside:LIMIT"}
    assert chain(recording, "x").links[0].code.text == 'double = state["a"] * 2'


def test_a_flag_has_the_test_that_chose_it(run):
    def one(state):
        if state["a"] > LIMIT:
            return {"x": "high"}
        return {"x": "low", "y": state["b"] < 5}

    recording = run.recorded(graph(one), GIVEN)
    assert {(name(link), link.how) for link in chain(recording, "x").links[1:]} == {
        ("input:a", "tested"),
        ("outside:LIMIT", "tested"),
    }
    assert "because a was 1 and failed > LIMIT (500)" in printed(chain(recording, "x"))
    assert "b was 2 and passed < 5" in printed(chain(recording, "y"))


def test_the_last_write_is_the_origin_though_it_changed_nothing(run):
    def one(state):
        return {"x": state["a"] > 0}

    def two(state):
        return {"x": state["b"] > 0}

    def three(state):
        state["y"] = state["c"]
        return state

    recording = run.recorded(graph(one, two, three), GIVEN)
    assert [name(link) for link in chain(recording, "x").links] == ["two:x", "input:b"]
    assert [(name(link), link.is_copy) for link in chain(recording, "y").links] == [
        ("three:y", True),
        ("input:c", False),
    ]


@pytest.mark.parametrize(
    "grow",
    [
        lambda state: {"items": state["items"] + [state["b"]]},
        lambda state: {"items": [*state["items"], state["b"]]},
        lambda state: state["items"].append(state["b"]) or state,
        lambda state: state["items"].extend([state["b"]]) or {"items": state["items"]},
        lambda state: (items := list(state["items"])).append(state["b"]) or {"items": items},
    ],
)
def test_an_item_of_a_list_without_a_reducer_goes_back_to_the_node_that_added_it(run, grow):
    recording = run.recorded(build({"one": lambda s: {"items": [s["a"]]}, "two": grow}, schema=State), GIVEN)
    assert [name(link) for link in chain(recording, "items[0]").links] == ["one:items[0]", "input:a"]
    assert [name(link) for link in chain(recording, "items[-1]").links] == ["two:items[1]", "input:b"]


def test_reducers_of_lists_dicts_and_numbers(run):
    def one(state):
        return {"log": [state["a"], state["b"]], "table": {"k": state["a"]}, "total": state["a"]}

    def two(state):
        return {"log": [state["c"]], "table": {"l": state["b"]}, "total": state["c"]}

    def three(state):
        return {"x": sum(state["log"])}

    edges = [(START, "one"), (START, "two"), ("one", "three"), ("two", "three")]
    recording = run.recorded(graph(one, two, three, edges=edges), GIVEN)
    assert names(recording, "log[1]") == {"input:b"}
    assert names(recording, "table.k") == {"input:a"}
    assert names(recording, "total") >= {"input:a", "input:c"}
    assert "input:b" not in names(recording, "total")
    assert names(recording, "x") == {"one:log[0]", "one:log[1]", "two:log[2]", "input:a", "input:b", "input:c"}


def test_sends_from_a_loop_and_from_a_command(run):
    def split(state):
        sends = []
        for item in state["items"]:
            sends.append(Send("work", {"item": item, "other": state["b"]}))
        return Command(update={"x": state["a"]}, goto=sends)

    def work(job):
        return {"log": [job["item"] * 2]}

    recording = run.recorded(graph(split, work, edges=[(START, "split")]), GIVEN | {"items": [5, 6, 7]})
    assert names(recording, "log[1]") == {"split:item", "input:items[1]", "input:items"}
    assert names(recording, "x") == {"input:a"}


def test_into_and_out_of_subgraphs(run):
    def inner(state):
        return {"x": state["a"] + 1, "y": state["b"] + 1}

    sub = graph(inner).compile()

    def caller(state):
        first, second = sub.invoke({"a": state["c"], "b": state["b"]}), sub.invoke({"a": 0, "b": state["x"]})
        return {"log": [first["x"], second["y"]]}

    recording = run.recorded(build({"sub": sub, "caller": caller}, schema=State), GIVEN)
    assert [name(link) for link in chain(recording, "x").links] == ["inner:x", "input:a"]
    assert [name(link) for link in chain(recording, "c").links] == ["input:c"]
    assert names(recording, "log[0]") == {"inner:x", "caller:a", "input:c"}
    assert names(recording, "log[1]") == {"inner:y", "caller:b", "inner:x", "input:a"}


def test_a_command_to_the_parent_graph(run):
    def leave(state):
        return Command(graph=Command.PARENT, goto="after", update={"x": state["b"] * 2})

    builder = build({"sub": graph(leave).compile(), "after": lambda s: {"y": s["x"]}}, [(START, "sub")], State)
    assert names(run.recorded(builder, GIVEN), "y") == {"leave:x", "input:b"}


def test_models_chains_retrievers_and_streams(run):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Tides turn twice a day.")]

    answer = ChatPromptTemplate.from_template("Say {what}") | MODEL | StrOutputParser()

    def unprompted():
        return MODEL.invoke("anything").content

    def one(state):
        streamed = "".join(chunk.content for chunk in MODEL.stream(str(state["c"])))
        documents = Shelf().invoke(str(state["b"]))
        return {
            "x": answer.invoke({"what": state["a"]}),
            "y": documents[0].page_content,
            "log": [streamed, unprompted()],
        }

    recording = run.recorded(graph(one), GIVEN)
    assert names(recording, "x") == {"model:Model", "input:a"}
    assert names(recording, "y") >= {"retriever:Shelf", "input:b"}
    assert names(recording, "log[0]") == {"model:Model", "input:c"}
    assert [link.value for link in chain(recording, "log[1]").links if link.kind == "model"] == ["On anything"]


def test_calls_that_are_awaited_together_are_told_apart(run):
    async def ask(what):
        return (await MODEL.ainvoke(str(what))).content

    async def one(state):
        left, right = await asyncio.gather(MODEL.ainvoke(str(state["a"])), MODEL.ainvoke(str(state["b"])))
        both = await asyncio.gather(*(ask(state[key]) for key in "cb"))
        return {"x": left.content, "y": right.content, "log": [both[0]]}

    recorded = record(graph(one).compile(InMemorySaver()), run.path)
    asyncio.run(recorded.ainvoke(GIVEN, {"configurable": {"thread_id": "t"}}))
    recording = run.open("t")
    for path, given, reply in (("x", "a", "On 1"), ("y", "b", "On 2"), ("log[0]", "c", "On 3")):
        assert [link.value for link in chain(recording, path).links if link.kind == "model"] == [reply]
        assert {one for one in names(recording, path) if one.startswith("input")} == {f"input:{given}"}


def test_answers_config_the_store_edits_and_turns(run):
    def one(state, config, *, store):
        reply = interrupt({"about": state["a"]})
        kept = store.get(("rates",), "usd").value["rate"]
        return {"x": reply["ok"], "y": config["configurable"]["tier"], "log": [kept]}

    store = InMemoryStore()
    store.put(("rates",), "usd", {"rate": 1.1})
    recorded = record(graph(one).compile(InMemorySaver(), store=store), run.path)
    config = {"configurable": {"thread_id": "t", "tier": "gold"}}
    for given in (GIVEN, Command(resume={"ok": True}, update={"c": 9}), {"b": 7}):
        recorded.invoke(given, config)
    recording = run.open("t")
    assert [(link.kind, link.value) for link in chain(recording, "x").links] == [("state", True), ("answer", True)]
    assert [link.value for link in chain(recording, "y").links if link.kind == "outside"] == ["gold"]
    assert names(recording, "log[0]") == {"store:get"}
    assert [name(link) for link in chain(recording, "c").links] == ["edit:c"]
    assert chain(recording, "b").links[0].step > chain(recording, "a").links[0].step


class Settings(BaseModel):
    n: int = 0
    most: int = 3
    done: bool = False


@dataclasses.dataclass
class PlainSettings:
    n: int = 0
    most: int = 3
    done: bool = False


@pytest.mark.parametrize("schema", [Settings, PlainSettings])
def test_a_default_of_the_schema(run, schema):
    recording = run.recorded(build({"one": lambda s: {"done": s.n >= s.most}}, schema=schema), {"n": 4})
    assert {(name(link), link.value) for link in chain(recording, "done").links[1:]} == {
        ("input:n", 4),
        ("default:most", 3),
    }


def test_what_is_not_known_is_said(run):
    def long(state):
        found = 0
        for turn in range(6000):
            found += state["a"] if turn > 5000 else 0
        return {"x": found}

    recording = run.recorded(graph(long), GIVEN)
    assert chain(recording, "x").links[0].gap == "unwatched"
    assert "input:a" in names(recording, "x")
    stock = chain(run.stock(graph(long), GIVEN), "x")
    assert [(name(link), link.gap) for link in stock.links] == [("long:x", "writer")]
    with pytest.raises(NotFoundError, match="no field 'z'"):
        chain(recording, "z")


def refunding(messages):
    done = sum(message.type == "tool" for message in messages)
    asked = [("find_order", {"customer": "ada"}), ("set_rate", {"currency": "USD"})]
    if done < len(asked):
        return AIMessage("", tool_calls=[{"name": asked[done][0], "args": asked[done][1], "id": f"c{done}"}])
    return AIMessage("I refunded 4599 EUR to Ada in 30 days, ticket 777.")


@tool
def find_order(customer: str) -> str:
    """Find an order."""
    return '{"total_cents": 4599}'


@tool
def set_rate(currency: str, runtime: ToolRuntime) -> Command:
    """Look a rate up."""
    note = ToolMessage("done", tool_call_id=runtime.tool_call_id)
    return Command(update={"x": f"{currency} for {runtime.state['a']}", "messages": [note]})


def agent():
    tools, prompt = [find_order, set_rate], SystemMessage("Refunds take 30 days.")
    return create_agent(Model(reply=refunding), tools, system_prompt=prompt, state_schema=State).builder


def test_through_an_agent(run):
    recording = run.recorded(agent(), GIVEN | {"messages": [("user", "Refund Ada.")]})
    firsts = {text: chain(recording, "messages[-1].content", text) for text in ("4599", "ada", "30 days", "777", "45")}
    assert {text: found.first and name(found.links[found.first]) for text, found in firsts.items()} == {
        "4599": "tool:find_order",
        "ada": "input:messages[0]",
        "30 days": "outside:system prompt",
        "777": "model:Model",
        "45": None,
    }
    assert "first appears in the result of find_order, at step 2 (matched by text)" in printed(firsts["4599"], "4599")
    assert "Nothing that it was handed has it" in printed(firsts["777"], "777")
    assert names(recording, "x") >= {"tool:set_rate", "model:messages[3].tool_calls[0].args", "input:a"}
    assert "input:b" not in names(recording, "x")


def test_a_text_is_found_in_the_conversation_of_a_stock_agent(run):
    found = chain(run.stock(agent(), GIVEN | {"messages": [("user", "Refund Ada.")]}), "messages[-1]", "4599")
    assert (name(found.links[found.first]), found.links[found.first].how) == ("tools:messages[2]", "matched")


def counting(state):
    return {"x": state["x"] + state["a"], "log": [state["x"]]}


def test_a_loop_folds_and_a_glance_at_it_reads_few_states(run):
    edges = [(START, "counting"), ("counting", lambda s: "counting" if s["x"] < 200 else END, ["counting", END])]
    recording = run.recorded(graph(counting, edges=edges), {"x": 0, "a": 1}, limit=300)
    text = printed(chain(recording, "x"))
    assert "Through 198 earlier rounds of counting." in text
    assert "from x = 0   in the input" in text
    assert len(text.splitlines()) < 14
    counted = Counting(recording)
    glance = chain(counted, "x", reach=GLANCE)
    assert len(set(counted.reads)) < 40
    further = question_at(next(link for link in glance.links if link.gap == "more").address)
    assert chain_of(recording, Lineage(recording), further, lambda value, _: value).links[-1].kind == "input"
    counted.reads.clear()
    assert chain(counted, "log[3]").links[0].step == 4
    assert len(set(counted.reads)) < 25


def test_forwards_to_writes_and_routes(run):
    def one(state):
        return {"y": {"left": state["a"] + 1, "right": state["b"]}}

    def two(state):
        return {"x": MODEL.invoke(str(state["y"]["left"])).content, "log": [state["y"]["right"]]}

    edges = [(START, "one"), ("one", "two"), ("two", lambda s: END if s["x"] else "one", ["one", END])]
    recording = run.recorded(graph(one, two, edges=edges), GIVEN)

    def after(path):
        question = Question(path, recording.timeline.leaves[-1].id)
        found = consequences_of(recording, Lineage(recording), question, None, recording.decisions, lambda it, _: it)
        return [name(link) for link in found.links], [at for *_, at in found.routes]

    assert after("a") == (["input:a", "one:y.left", "two:x"], [2])
    assert after("b") == (["input:b", "one:y.right", "two:log[0]"], [])
    assert after("c") == (["input:c"], [])


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (lambda items: items[1:], "items[1]"),
        (lambda items: items[-2:], "items[1]"),
        (lambda items: items[::-1], "items[2]"),
        (lambda items: (own := list(items), own.sort(reverse=True), own)[2], "items[1]"),
        (lambda items: (own := list(items), own.pop(0), own)[2], "items[1]"),
        (lambda items: (items.reverse(), items)[1], "items[2]"),
    ],
)
def test_an_item_that_has_moved_is_not_taken_for_the_one_that_stood_there(run, make, source):
    def one(state):
        return {"x": make(state["items"])}

    assert names(run.recorded(graph(one), {"items": [30, 90, 60]}), "x[0]") - {"input:items"} == {f"input:{source}"}


def test_a_loop_that_breaks_depends_on_the_turns_in_which_it_did_not(run):
    def one(state):
        found = None
        for item in state["items"]:
            if item > state["a"]:
                found = item
                break
        return {"x": found, "y": {value: key for key, value in state["b"].items()}}

    recording = run.recorded(graph(one), {"items": [30, 90, 60], "a": 50, "b": {"k": "v", "l": "w"}})
    assert names(recording, "x") == {"input:items", "input:items[0]", "input:items[1]", "input:a"}
    assert "input:b.k" in names(recording, "y.v")


def test_a_sum_is_made_by_its_reducer_of_each_write_and_is_affected_by_each(run):
    def one(state):
        return {"total": state["a"] * 3}

    def two(state):
        return {"total": state["b"] * 3}

    recording = run.recorded(graph(one, two, edges=[(START, "one"), (START, "two")]), GIVEN | {"total": 100})
    lines = [" ".join(line.split()) for line in printed(chain(recording, "total")).splitlines() if " = " in line]
    assert lines == [
        "total = 109 made by its reducer, after two at step 1",
        "from total = 6 given to the reducer by two at step 1",
        "from b = 2 in the input at step 0",
        "from total = 3 given to the reducer by one at step 1",
        "from a = 1 in the input at step 0",
        "from total = 100 in the input at step 0",
    ]
    question = Question("a", recording.timeline.leaves[-1].id)
    later = consequences_of(recording, Lineage(recording), question, None, lambda _: (), lambda value, _: value)
    assert [link.path for link in later.links] == ["a", "total"]


def test_a_value_made_of_a_tool_s_error_names_the_tool(run):
    @tool
    def halve(number: int) -> int:
        """Halves an even number."""
        raise ValueError(f"{number} is odd")

    def one(state):
        try:
            return {"x": halve.invoke({"number": state["a"]})}
        except ValueError as error:
            return {"x": str(error)}

    assert 'tool halve = "ValueError: 1 is odd"' in printed(chain(run.recorded(graph(one), GIVEN), "x"))
