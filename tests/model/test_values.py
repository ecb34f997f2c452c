import json

from inspector.model.previews import MASK, literal, preview
from inspector.model.values import MISSING, Typed, same, to_json


def test_json_keeps_both_of_two_keys_that_read_alike():
    assert to_json({1: "number", "1": "text", 2: "other"}) == {"1 (int)": "number", "1": "text", "2": "other"}


def test_json_is_strict():
    assert json.dumps(to_json([float("nan"), b"\x00", (1,)]), allow_nan=False) == '["nan", "AA==", [1]]'


def test_values_are_the_same_as_a_reader_would_say():
    assert same({"a": [float("nan")]}, {"a": [float("nan")]})
    assert not same([True], [1])


def test_a_preview_is_exact_when_small_and_bounded_when_not():
    assert preview({"a": [1, "b", None]}) == {"a": [1, "b", None]}
    cycle = []
    cycle += [cycle] * 50
    for large in (["x" * 500] * 1000, 10**10_000, cycle):
        assert len(json.dumps(preview(large))) < 2000


def test_a_preview_runs_no_code_of_the_value_and_shows_no_secret():
    class Loud:
        def __repr__(self):
            raise AssertionError

    assert preview([Loud(), Typed("hunter2", "SecretStr")]) == ["<Loud>", MASK]


def test_a_literal_is_spelled_as_in_python():
    assert [literal(value) for value in (True, None, "да", MISSING)] == ["True", "None", '"да"', "not set"]
