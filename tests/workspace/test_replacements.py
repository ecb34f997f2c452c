"""What is typed over a value in What if and Fork."""

import pytest

from inspector.errors import InputError
from inspector.model.values import MISSING
from inspector.workspace.typed_values import parse_replacement


@pytest.mark.parametrize(
    ("typed", "old", "declared", "new"),
    [
        ("404", "ok", "str", "404"),
        ("404", "ok", "", "404"),
        ("404", MISSING, "str", "404"),
        ("1.10", None, "Optional[str]", "1.10"),
        ("404", "200", "Literal['200', '404']", "404"),
        ("true", "no", "str", "true"),
        ("null", "no", "str", "null"),
        ("[draft] hello", "no", "", "[draft] hello"),
        ("[1]", "no", "str", "[1]"),
        ('"404"', "ok", "str", "404"),
        ("null", "no", "str | None", None),
        ("None", "no", "", None),
        ("[1]", "no", "Any", [1]),
        ("404", "ok", "int | str", 404),
        ("404", 200, "", 404),
        ("404", MISSING, "", 404),
        ('["a"]', "b", "str | list[str]", ["a"]),
        ('["a"]', [], "list[str]", ["a"]),
        ("", "ok", "str", ""),
        ("", None, "str | None", ""),
        ("", ["a"], "list[str]", []),
        (" ", {"a": 1}, "", {}),
    ],
)
def test_it_keeps_the_kind_of_the_field(typed, old, declared, new):
    parsed = parse_replacement(typed, old, declared, "The value")
    assert (parsed, type(parsed)) == (new, type(new))


def test_an_emptied_number_is_refused():
    with pytest.raises(InputError, match="The new score is empty"):
        parse_replacement("", 3, "int", "The new score")
