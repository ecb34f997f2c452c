import enum
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from inspector.analysis.state.conditions import Condition
from inspector.errors import InputError
from inspector.model.paths import format_path, parse_path


class Level(enum.Enum):
    HIGH = "high"


@dataclass
class Review:
    score: float


COMMON = {"retry_count": 3, "approved": False, "text": "Refund me", "my field": 1, "none": None}
CALLS = [{"name": "rate", "args": {}, "id": "1", "type": "tool_call"}]
STORED = COMMON | {"review": {"score": 0.2}, "level": "high", "pair": [1, 2], "messages": [{"tool_calls": CALLS}]}
LIVE = COMMON | {
    "review": Review(0.2),
    "level": Level.HIGH,
    "pair": (1, 2),
    "messages": [AIMessage("", tool_calls=CALLS)],
}


@pytest.mark.parametrize("state", [STORED, LIVE], ids=["stored", "live"])
@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("retry_count >= 3", True),
        ("1 < retry_count < 3", False),
        ("review.score < 0.5 and not approved", True),
        ("review['score'] * 100 == 20", True),
        ("len(messages) > 4", False),
        ("messages[-1].tool_calls", True),
        ("messages[-1].tool_calls[0].name in ['rate', 'search']", True),
        ("'refund' in text.lower()", True),
        ("text.startswith(('Re', 'Un'))", True),
        ("level == 'high' and pair == [1, 2] and max(pair) == 2", True),
        ("state['my field'] == 1 and state.get('absent', 2) == 2", True),
        ("approved == false and none is None", True),
        ("absent > 3 or absent != 3 or absent is None or 'x' not in absent or len(absent) == 0", False),
        ("messages[7].content or review.absent.deeper", False),
        ("not absent", True),
        ("text > 3 or retry_count / 0 == 1 or text * 999999999999", False),
        ("text.lower", False),
    ],
)
def test_conditions_read_stored_and_live_state_alike(text, holds, state):
    assert Condition(text).holds(state) is holds


def test_fields_are_the_top_level_names():
    assert Condition("len(a.b) > c[d] and state['e f'] and g.lower() == true").fields == ("a", "c", "d", "e f", "g")


@pytest.mark.parametrize(
    "text",
    [
        *("", "a = 3", "a >", "import os", "open('f')", "a.__class__", "a.pop()", "9 ** 9 ** 9", "[x for x in a]"),
        *("(lambda: 1)()", "f'{a}'", "(a := 1)", "len(*a)", "a\0", "\ud800", "a" * 3000, "-" * 1500 + "1", "(" * 900),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_anything_else_is_refused_with_a_next_step(text):
    with pytest.raises(InputError) as refused:
        Condition(text)
    assert refused.value.next_step


def test_a_live_generator_is_not_used_up():
    numbers = iter([1, 2])
    assert not Condition("1 in numbers or sum(numbers) > 0").holds({"numbers": numbers})
    assert list(numbers) == [1, 2]


atoms = st.sampled_from(
    ["text", "review", "messages", "absent", "pair", "state", "0", "-1", "1e308", "'x'", "None", "[]"]
)
expressions = st.recursive(
    atoms,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *(f"({{}} {operator} {{}})" for operator in ("+", "*", "%", "//", "<", "==", "in", "is", "and", "or")),
                *("({})[{}]", "({})[{}:]", "({}).score", "({}).get({})", "({}).count({})", "len({})", "min({}, {})"),
                *("sum({})", "not {}", "-({})", "[{}, {}]", "any()", "({}).lower({})"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


@settings(max_examples=400)
@given(expressions | st.text(max_size=30))
def test_any_text_is_refused_or_gives_a_bool(text):
    try:
        condition = Condition(text)
    except InputError:
        return
    assert {type(condition.holds(state)) for state in (STORED, LIVE, {})} == {bool}


@settings(max_examples=300)
@given(st.lists(st.text(max_size=6) | st.integers(-(10**30), 10**30), max_size=4).map(tuple))
def test_any_path_reads_back_as_written(keys):
    assert parse_path(format_path(keys)) == keys


@settings(max_examples=300)
@given(st.text('ab.[]"\\-01 é\n', max_size=12))
def test_any_text_is_refused_or_is_a_path(text):
    try:
        keys = parse_path(text)
    except InputError:
        return
    assert parse_path(format_path(keys)) == keys


def test_paths_go_as_far_as_they_are_spelled_out():
    condition = Condition("a.b[-1]['c'] > d.e[n] and state.get('f', 0) and g.get('h').lower() and 'i' in state")
    assert list(map(format_path, condition.paths)) == ["a.b[-1].c", "d.e", "n", "f", "g.h"]


def test_only_a_fault_in_a_live_value_is_logged(monkeypatch, capfd):
    class Touchy:
        @property
        def size(self):
            raise RuntimeError

        def __gt__(self, other):
            raise RuntimeError

    monkeypatch.setenv("GRAPH_INSPECTOR_DEBUG", "1")
    assert not Condition("text > 1 or pair[5] or 1 / 0").holds(STORED)
    assert capfd.readouterr().err == ""
    assert not Condition("it.size or it > 1").holds({"it": Touchy()})
    assert capfd.readouterr().err.count("a condition: RuntimeError") == 2
