from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, Field

from inspector.errors import InputError
from inspector.model.protocol.control import Edit
from inspector.worker.compat import channel_ops, graph_parts
from inspector.worker.load.input_checks import checked_input
from inspector.worker.load.state_edits import apply_edits


class Customer(BaseModel):
    name: str
    age: int = Field(0, ge=0)


class Plain(TypedDict, total=False):
    rounds: int
    customer: Customer
    box: dict


class Model(BaseModel):
    customer: Customer
    total: int = Field(0, le=10)


@dataclass
class Data:
    total: int


def graph_of(schema):
    return StateGraph(schema).add_node("a", lambda _: {}).add_edge(START, "a").compile()


@pytest.mark.parametrize(
    ("schema", "input", "said"),
    [
        (Plain, {"round": 1}, "Did you mean 'rounds'"),
        (Plain, {"rounds": "many"}, 'rounds cannot be "many"'),
        (Plain, [1], r"not an object.*rounds \(int\)"),
        (Plain, {"customer": {}}, "customer.name is required"),
        (Model, {}, "customer is required"),
        (Model, {"customer": {"name": "a"}, "total": 11}, "total cannot be 11"),
        (Data, {}, "total is required"),
        (MessagesState, {"messages": [{"text": "hi"}]}, r"messages\[0\] is not a message"),
    ],
)
def test_a_bad_input_names_its_field(schema, input, said):
    with pytest.raises(InputError, match=said):
        checked_input(graph_of(schema), input, later_turn=False)


def test_json_becomes_objects_and_plain_values_stay_as_given():
    checked = checked_input(graph_of(Plain), {"rounds": "3", "customer": {"name": "a"}}, later_turn=False)
    assert checked == {"rounds": "3", "customer": Customer(name="a")}
    assert checked_input(graph_of(Model), {"total": 1}, later_turn=True) == {"total": 1}
    assert checked_input(graph_of(MessagesState), {"messages": "hi"}, later_turn=False)["messages"][0].type == "human"


def edited(schema, state, path, value, append=False):
    graph = graph_of(schema)
    channels = {name: channel_ops.emptied(graph.channels[name]) for name in graph_parts.state_fields(graph)}
    channels |= {name: channel_ops.holding(channels[name], held) for name, held in state.items()}
    apply_edits(graph, channels, [Edit(path=path, value=value, append=append)])
    return channel_ops.values_of(channels, channels)


def test_an_edit_changes_only_its_path_and_not_the_old_value():
    state = {"box": {"items": [1, 2], "other": 3}, "customer": Customer(name="a")}
    assert edited(Plain, state, "box.items[-1]", 9)["box"] == {"items": [1, 9], "other": 3}
    assert edited(Plain, state, "box.items", 9, append=True)["box"]["items"] == [1, 2, 9]
    assert edited(Plain, state, "customer.age", "4")["customer"] == Customer(name="a", age=4)
    assert edited(Plain, {}, "box.a.b", 1)["box"] == {"a": {"b": 1}}
    assert state == {"box": {"items": [1, 2], "other": 3}, "customer": Customer(name="a")}


def test_messages_are_set_edited_or_appended():
    state = {"messages": [HumanMessage("a", id="1"), AIMessage("b", id="2")]}
    (only,) = edited(MessagesState, state, "messages", [{"role": "user", "content": "c"}])["messages"]
    assert (only.type, only.content) == ("human", "c") and only.id
    assert edited(MessagesState, state, "messages[-1].content", "c")["messages"][1] == AIMessage("c", id="2")
    assert len(edited(MessagesState, state, "messages", {"role": "user", "content": "c"}, True)["messages"]) == 3


@pytest.mark.parametrize(
    ("path", "value", "said"),
    [
        ("totl", 1, "Did you mean 'total'"),
        ("total", 11, "total cannot be 11"),
        ("total.x", 1, "has no parts"),
        ("customer.age", -1, "customer.age cannot be -1"),
        ("customer.nme", "b", "Did you mean 'name'"),
    ],
)
def test_a_bad_edit_names_its_path(path, value, said):
    with pytest.raises(InputError, match=said):
        edited(Model, {"customer": Customer(name="a"), "total": 1}, path, value)
