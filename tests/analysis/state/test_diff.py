import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START
from langgraph.types import Overwrite, Send

from inspector.analysis.state.alignment import align
from inspector.analysis.state.state_diff import diff_step, diff_values
from inspector.analysis.state.word_diff import word_diff
from inspector.model.paths import parse_path, value_at
from inspector.model.runs import EDIT
from inspector.model.values import MISSING, Unordered, same
from tests.analysis.helpers import build, nothing, visit_of

values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["a", "b.c", math.nan]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "x.y", "id", 1]), inner),
    max_leaves=12,
)


def brief(before, after):
    return [(change.kind, change.path) for change in diff_values(before, after)]


def message(id, text="hi"):
    return {"type": "ai", "id": id, "content": text}


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 3, "c": 2}}, [("changed", "a.b")]),
        ({"a": 1}, {"b": None}, [("added", "b"), ("removed", "a")]),
        ({"a": {"x.y": 1}}, {"a": {"x.y": 2}}, [("changed", 'a["x.y"]')]),
        ({"a": {None: 1}}, {"a": {None: 2}}, [("changed", "a.None")]),
        ({"a": [1]}, {"a": [True]}, [("changed", "a[0]")]),
        ({"a": [math.nan]}, {"a": [float("nan")]}, []),
        ({"a": [1, 2, 3]}, {"a": [0, 1, 2, 3]}, [("added", "a[0]")]),
        ({"a": [1, 2, 3]}, {"a": [2, 3, 4]}, [("removed", "a[0]"), ("added", "a[2]")]),
        ({"a": Unordered([1, 5])}, {"a": Unordered([5, 3, 1])}, [("added", "a[1]")]),
        (
            {"a": [{"id": 1, "v": 1}, {"id": 2, "v": 1}]},
            {"a": [{"id": 2, "v": 2}]},
            [("removed", "a[0]"), ("changed", "a[0].v")],
        ),
        ({"m": [message("1")]}, {"m": [message("2")]}, [("removed", "m[0]"), ("added", "m[0]")]),
        ({"m": [message("1")]}, {"m": [message("1", "ho")]}, [("changed", "m[0].content")]),
        ({}, {"m": [message("1"), message("2")]}, [("added", "m[0]"), ("added", "m[1]")]),
    ],
)
def test_paths_that_differ(before, after, changes):
    assert brief(before, after) == changes


@given(values, values)
def test_changes_are_found_exactly_when_values_differ_and_lie_where_they_say(old, new):
    before, after = {"f": old}, {"f": new}
    changes = diff_values(before, after)
    assert bool(changes) != same(old, new)
    for change in changes:
        assert change.after is MISSING or same(value_at(after, parse_path(change.path)), change.after)


def test_one_edit_among_a_thousand_messages_is_one_change():
    before = [message(str(n)) for n in range(1000)]
    after = [*before[:500], message("500", "edited"), *before[501:], message("new")]
    assert brief({"m": before}, {"m": after}) == [("changed", "m[500].content"), ("added", "m[1000]")]


def test_a_huge_or_deep_value_is_one_change():
    rng = random.Random(1)
    assert brief(*({"v": [rng.random() for _ in range(50_000)]} for _ in "ab")) == [("changed", "v")]
    old, new = 1, 2
    for _ in range(5000):
        old, new = {"k": old}, {"k": new}
    assert len(diff_values(old, new)) == 1


@pytest.mark.parametrize("alphabet", [2, 50, 100_000])
def test_alignment_covers_both_sides(alphabet):
    rng = random.Random(alphabet)
    left = [rng.randrange(alphabet) for _ in range(3000)]
    right = [item for item in left if rng.random() > 0.05] + [-1]
    blocks = align(left, right)
    assert [i for block in blocks for i in block.left] == list(range(len(left)))
    assert [j for block in blocks for j in block.right] == list(range(len(right)))
    assert all(left[i] == right[j] for b in blocks if b.equal for i, j in zip(b.left, b.right, strict=True))


def fields_of(recording, node):
    return {field.field: field for field in diff_step(recording, visit_of(recording, node).step).fields}


def test_a_step_tells_the_write_from_what_the_reducer_made_of_it(run):
    graph = build({"a": {"log": ["new"], "n": 1, "text": "same"}, "b": {"log": Overwrite(["only"])}})
    recording = run.stock(graph, {"log": ["old"], "text": "same", "score": 1})
    fields = fields_of(recording, "a")
    assert (fields["log"].merged, fields["log"].kept, fields["log"].writes[0].value) == (True, 1, ["new"])
    assert not fields["n"].merged
    assert fields["text"].changes == ()
    assert "score" in diff_step(recording, visit_of(recording, "a").step).untouched
    assert not fields_of(recording, "b")["log"].merged


def test_parallel_writers_are_named_path_by_path(run):
    left = {"log": ["x"], "table": {"l": 1}, "total": 1, "messages": [("ai", "left"), RemoveMessage("old")]}
    right = {"log": ["x"], "table": {"r": 2}, "total": 2, "messages": [AIMessage("right")]}
    graph = build({"left": left, "right": right}, [(START, "left"), (START, "right")])
    recording = run.stock(graph, {"messages": [HumanMessage("hi", id="old")]})
    changes = diff_step(recording, visit_of(recording, "left").step).changes
    nodes = {(change.kind, change.path): change.nodes for change in changes}
    assert nodes["added", "log[0]"] == nodes["added", "table.l"] == nodes["removed", "messages[0]"] == ("left",)
    assert nodes["added", "log[1]"] == nodes["added", "table.r"] == nodes["added", "messages[1]"] == ("right",)
    assert next(change.nodes for change in changes if change.field == "total") == ("left", "right")


def test_sends_to_one_node_name_it_once(run):
    fan_out = (START, lambda state: [Send("add", {}) for _ in range(3)], ["add"])
    recording = run.stock(build({"add": {"total": 1}}, [fan_out]))
    assert [(c.after, c.nodes) for c in fields_of(recording, "add")["total"].changes] == [(3, ("add",))]


def test_a_change_with_no_write_has_no_node(run):
    recording = run.stock(build({"a": lambda state: state["items"].append(2)}), {"items": [1]})
    assert [(change.path, change.nodes) for change in fields_of(recording, "a")["items"].changes] == [("items[1]", ())]


def test_a_pending_step_shows_its_writes_unapplied(run):
    graph = build({"a": {"n": 1}, "b": {"n": 2}}, [(START, "a"), (START, "b")])
    recording = run.stock(graph, raises=Exception)
    diff = diff_step(recording, visit_of(recording, "a").step)
    assert (diff.applied, diff.changes, [write.value for write in diff.fields[0].writes]) == (False, [], [1, 2])


def test_an_edit_is_credited_to_the_edit(run):
    graph, config = run.stock_graph(build({"a": {"n": 1}, "b": nothing})), {"configurable": {"thread_id": "t"}}
    graph.invoke({}, config)
    graph.update_state(list(graph.get_state_history(config))[1].config, {"n": 5})
    assert [change.nodes for change in fields_of(run.open("t"), EDIT)["n"].changes] == [(EDIT,)]


def changed(before, after):
    return [(span.kind, span.text) for span in word_diff(before, after) if span.kind in ("added", "removed")]


def test_words_change_in_any_script():
    assert changed("the red old bike", "the new blue bike") == [("removed", "red old"), ("added", "new blue")]
    assert changed("押金怎么退还？", "押金何时退还？") == [("removed", "怎么"), ("added", "何时")]
    assert changed("Сколько стоит поездка?", "Сколько стоит абонемент?") == [
        ("removed", "поездка"),
        ("added", "абонемент"),
    ]


def test_long_unchanged_text_is_folded_around_the_change():
    text = "".join(f"Sentence number {n} is here. " for n in range(5000))
    spans = word_diff(text, text.replace("number 2500 ", "number many "))
    assert [span.kind for span in spans] == ["gap", "same", "removed", "added", "same", "gap"]
    assert sum(len(span.text) for span in spans if span.kind != "gap") < 200


@given(*[st.text("ab 退.\n", max_size=200)] * 2)
def test_spans_spell_both_texts(before, after):
    spans = word_diff(before, after, context=3)
    assert "".join(span.text for span in spans if span.kind != "added") == before
    assert "".join(span.text for span in spans if span.kind != "removed") == after
