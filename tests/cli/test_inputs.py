import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.errors import InputError
from inspector.model.protocol.control import Edit
from inspector.workspace.typed_values import parse_edit, parse_value, parse_value_or_text, read_stream, read_value

VALUE = {"name": "顾客 Ж 🙂", "items": [1, -2.5, True, None], "path": "a/b\\c"}

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    file = tmp_path / "input.json"
    file.write_bytes(json.dumps(VALUE, indent=2, ensure_ascii=False).replace("\n", newline).encode(encoding))
    assert read_value(file) == VALUE


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{'a': (1, 2), 'b': True, 'c': None}", {"a": [1, 2], "b": True, "c": None}),
        ("{'a': None, \"b\": true}", {"a": None, "b": True}),
        ('{"a": [1, 2,],}', {"a": [1, 2]}),
        ("{'messages': [('user', \"it's\")]}", {"messages": [["user", "it's"]]}),
        ('```json\n{"a": "```"}\n```\n', {"a": "```"}),
        ("[(1), (1,), ()]", [1, [1], []]),
        ('// why\n{"a": 1, # one\n /* two */ "b": "#//"}', {"a": 1, "b": "#//"}),
        ('\ufeff{\u00a0"a":\u30001_000}', {"a": 1000}),
        (r"['\ud83d\ude42 \/ \x41', " + r'"\ud83d\ude42 \/"]', ["🙂 / A", "🙂 /"]),
        ('"“quoted” inside"', "“quoted” inside"),
    ],
)
def test_forms_that_people_paste(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        ('"a": 2}', "'a' appears twice"),
        ("“b”: 2}", "typographic quote"),
        ('"b": NaN}', "not a finite number"),
        ('"b": 1e999}', "not a finite number"),
        (f'"b": {"9" * 5000}}}', "64 bits"),
        (f'"b": {2**64}}}', "64 bits"),
        ('"b": ["x" "y"]}', "a comma or ]"),
        ("b: 2}", "a key in quotes"),
        ("3: 2}", "a key in quotes"),
        ('"b": 007}', "007 stands where"),
        ('"b": HumanMessage("hi")}', "is code"),
        (r'"b": "C:\Users"}', "backslash"),
        (r'"b": "\ud83d"}', "half a character"),
        ('"b": "open}', "no closing quote"),
        ('"b": [1, 2', "never closed"),
        ('"b": 2} {}', "more after the end"),
        ('"b": ' + "[" * 100_000, "100 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_line(second_line, cause):
    with pytest.raises(InputError, match=r"The input cannot be read at line 2, column \d+") as caught:
        parse_value('{"a": 1,\r\n' + second_line, "The input")
    assert cause in caught.value.cause
    assert caught.value.next_step


def test_an_older_encoding_is_not_guessed():
    with pytest.raises(InputError, match="line 2: it is not UTF-8"):
        read_stream(io.BytesIO('{\n"a": "café"}'.encode("cp1252")), "The file")


def test_an_endless_stream_is_refused_at_the_limit():
    class Endless:
        def read(self, size):
            return b" " * size

    with pytest.raises(InputError, match="larger than 16 MB"):
        read_stream(Endless(), "The file")


def test_a_missing_file_a_folder_and_an_empty_file_are_named(tmp_path):
    (tmp_path / "empty").touch()
    for name, cause in [("absent", "No such file"), (".", "directory"), ("empty", "is empty")]:
        with pytest.raises(InputError, match=cause):
            read_value(tmp_path / name)


@pytest.mark.parametrize("text", ["yes", "007", "1,000", "3 // 2", "'tis so", "(maybe) later", "", "true enough"])
def test_bare_words_are_text(text):
    assert parse_value_or_text(text) == text


@pytest.mark.parametrize("text", ['{"a": 1', "[1, 2", "9" * 30, "NaN"])
def test_a_broken_value_is_not_taken_for_text(text):
    with pytest.raises(InputError):
        parse_value_or_text(text)


def test_edits():
    assert parse_edit("review.score = 0.9") == Edit(path="review.score", value=0.9)
    assert parse_edit('rates["a=b"]=x=y', append=True) == Edit(path='rates["a=b"]', value="x=y", append=True)
    for text in ("score", "=1", "a..b=1"):
        with pytest.raises(InputError):
            parse_edit(text)


@given(values)
def test_json_and_python_spellings_read_back(value):
    for text in (json.dumps(value), json.dumps(value, ensure_ascii=False, indent=1), repr(value)):
        assert repr(parse_value(text)) == repr(value)


@settings(max_examples=400)
@given(values, st.integers(0, 200), st.integers(0, 3), st.text("{}[]()'\"\\,:#/*.-+e0_ux\n“\x00", max_size=3))
def test_damaged_text_is_refused_or_read_as_json_reads_it(value, at, cut, inserted):
    text = json.dumps(value)
    at %= len(text)
    text = text[:at] + inserted + text[at + cut :]
    try:
        read = parse_value(text)
    except InputError:
        return
    json.dumps(read, allow_nan=False, ensure_ascii=False).encode()
    try:
        strict = json.loads(text)
    except ValueError:
        return
    assert read == strict


@given(st.binary(max_size=40))
def test_any_bytes_give_a_value_or_a_message(data):
    try:
        json.dumps(read_stream(io.BytesIO(data), "The file"), allow_nan=False)
    except InputError as error:
        assert error.cause.startswith("The file")
