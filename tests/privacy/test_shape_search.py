"""Trying a pattern only at its cues finds what trying it everywhere would."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.privacy.secret_patterns import CONTACT_SHAPES, PERSONAL_SHAPES, SECRET_SHAPES, secrets_in
from inspector.privacy.shape_search import lowered, matches, outline, present

CASES = [
    *((shape, lowered) for shape in SECRET_SHAPES),
    *((shape, outline) for shape in PERSONAL_SHAPES),
    *((shape, str) for shape in CONTACT_SHAPES),
]
ASCII = st.characters(min_codepoint=32, max_codepoint=126)


@pytest.mark.parametrize(("shape", "form"), CASES, ids=[f"{shape.kind} {shape.cues[0]}" for shape, _ in CASES])
@settings(max_examples=20)
@given(data=st.data())
def test_cues_miss_nothing(shape, form, data):
    instance = st.from_regex(shape.pattern, fullmatch=True, alphabet=ASCII)
    text = " İ " + data.draw(st.sampled_from([" ", "\n", "é", "-"])).join([data.draw(instance), data.draw(instance)])
    found = matches(shape._replace(confirm=bool), text, form(text), present(shape.cues, form(text)))
    assert [(it.start, it.end) for it in found] == [it.span(1) for it in re.finditer(shape.pattern, text)]


def test_a_secret_is_found_deep_in_a_long_text():
    text = "İ cache key=order:123456\n" * 20_000 + "clé_api_key = 'zx81spectrum'\n" + "job passed\n" * 20_000
    assert [text[it.start : it.end] for it in secrets_in(text)] == ["zx81spectrum"]
