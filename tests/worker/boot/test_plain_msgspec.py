"""The stand-in against the real library, on the same classes and bytes."""

import math
from types import SimpleNamespace
from typing import Any, Literal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.worker.boot import plain_msgspec


def classes(library):
    class Base(library.Struct, frozen=True, kw_only=True, omit_defaults=True):
        pass

    class Leaf(Base, frozen=True, kw_only=True, tag=True):
        kind: Literal["a", "b"] = "a"
        score: float | None = None

    class Twig(Base, frozen=True, kw_only=True, tag=True):
        pair: tuple[str, int] = ("", 0)

    class Tree(Base, frozen=True, kw_only=True):
        name: str
        parts: tuple[Leaf | Twig, ...] = ()
        extra: dict[str, Any] = {}  # noqa: RUF012

    class Packed(library.Struct):
        values: dict[str, library.Raw]

    return SimpleNamespace(Tree=Tree, Packed=Packed)


REAL, PLAIN = classes(msgspec), classes(plain_msgspec)

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
leaves = st.fixed_dictionaries(
    {"type": st.sampled_from(["Leaf", "Twig", "Root"])},
    optional={"kind": st.sampled_from("abc"), "score": st.integers(0, 9) | values, "pair": st.just(["x", 1]) | values},
)
trees = st.fixed_dictionaries(
    {}, optional={"name": st.text() | values, "parts": st.lists(leaves, max_size=2), "extra": values, "new": values}
)


def through(library, kind, data):
    try:
        return msgspec.json.decode(library.json.encode(library.json.decode(data, type=kind)))
    except library.ValidationError:
        return "refused"


@given(trees)
def test_records_are_read_refused_and_written_alike(tree):
    data = msgspec.json.encode(tree)
    assert through(plain_msgspec, PLAIN.Tree, data) == through(msgspec, REAL.Tree, data)


@given(st.dictionaries(st.text(), values, max_size=3))
def test_a_raw_value_is_the_same_packed_value(fields):
    data = msgspec.msgpack.encode({"values": fields | {"object": [msgspec.msgpack.Ext(5, b"\x90")], "b": b"\0"}})
    real, plain = msgspec.msgpack.decode(data, type=REAL.Packed), plain_msgspec.msgpack.decode(data, type=PLAIN.Packed)
    assert {key: bytes(raw) for key, raw in plain.values.items()} == {k: bytes(raw) for k, raw in real.values.items()}


def test_json_has_no_nan_and_refuses_a_lone_surrogate():
    assert plain_msgspec.json.encode([math.nan, math.inf]) == msgspec.json.encode([math.nan, math.inf])
    for library in (msgspec, plain_msgspec):
        with pytest.raises(UnicodeError):
            library.json.encode("\ud800")


def test_records_are_frozen_and_share_no_default():
    first, second = PLAIN.Tree(name="a"), PLAIN.Tree(name="a")
    assert first == second
    assert first.extra is not second.extra
    assert plain_msgspec.structs.replace(first, name="b") == PLAIN.Tree(name="b")
    with pytest.raises(AttributeError):
        first.name = "b"
