"""Soundness: changing an input that is not among a value's origins never changes that value."""

import copy
import random
import textwrap

import pytest

from inspector.model.paths import overlaps, parse_path
from inspector.tracing import Watch
from tests.tracing.helpers import define

PRELUDE = """\
import contextlib, heapq, io, json, uuid
TABLE = {0: 5, 1: 6, 2: 7}

def pick(first, second, third):
    if first > 1:
        return second
    return third

def fill(box, value):
    if value:
        box["k"] = value

def evens(items):
    for item in items:
        if item % 2 == 0:
            yield item

def opaque(value):
    return uuid.UUID(int=abs(int(value))).int % 5

"""
NUMBERS = [
    *("s['a']", "s['b']", "s['c']", "s.get('d', 1)", "s['job']['n']", "s['job'].get('m', 0)", "s['items'][0]"),
    *("s['items'][-1]", "len(s['items'])", "x", "y", "x", "y", "box['k']", "len(out)", "sum(out)", "0", "2"),
]
FORMS = [
    *("({0} + {1})", "({0} and {1})", "({0} or {1})", "(not {0})", "({0} if {1} else {2})", "({0} < {1})"),
    *("({0} == {1})", "({0} < {1} < {2})", "max({0}, {1})", "pick({0}, {1}, {2})", "[{0}, {1}][{2} % 2]"),
    *("TABLE.get({0}, {1})", "({0} in s['items'])", "sum(i for i in s['items'] if i > {0})", "opaque({0})"),
    *("any(i == {0} for i in s['items'])", "all([{0}, {1}])", "next(evens(s['items']), {0})", "len(str({0}))"),
    *("sorted(s['items'], key=lambda i: i * {0})[0]", "{{'k': {0}, 'l': {1}}}['k']", "(lambda v: v or {0})({1})"),
    *("len(json.dumps(s['job']))", "({0} > 1 and {1} > 1 or {2} > 1)", "(bool({0}) | bool({1}))"),
]
SIMPLE = [
    *("x = {0}", "y = {0}", "x, y = {0}, {1}", "x += {0}", "out.append({0})", "out += [{0}]", "out = out + [{0}]"),
    *("out.extend([{0}, {1}])", "out = [*s['items'], {0}]", "box['k'] = {0}", "box.update(l={0})", "fill(box, {0})"),
    *("s['a'] = {0}", "s['job']['n'] = {0}", "s['items'].append({0})", "text.write(str({0}))", "print({0})"),
    *("heapq.heappush(out, {0})", "x = 1", "y = 2", "box = {{**box, 'l': {0}}}", "return {{'p': {0}, 'q': {1}}}"),
]
COMPOUND = [
    "if {0}:\n{1}",
    "if {0}:\n{1}\nelse:\n{2}",
    "for x in list(s['items']):\n{1}\n    if {0}:\n        break",
    "for x in list(s['items']):\n  if x > {0}:\n{1}\n    break",
    "for _ in range({0} % 3):\n{1}",
    "for turn in range(140):\n  y = {0}\n  if turn == 135:\n    x = y",
    "for turn in range(140 + {0} % 2):\n  x += turn\n  if turn == 135:\n{1}",
    "try:\n    y = 6 // {0}\n{1}\nexcept ZeroDivisionError:\n{2}",
    "match {0}:\n  case 0:\n{1}\n  case _:\n{2}",
]
ENDINGS = [
    "return {'p': x, 'q': {'r': y, 't': box['k']}, 'out': out, 'box': box, 'text': text.getvalue()}",
    "return {**s, 'p': x, 'q': y}",
    "s['p'] = x\n    return s",
]


def expression(chance, depth=2):
    if not depth or chance.random() < 0.45:
        return chance.choice(NUMBERS)
    return chance.choice(FORMS).format(*(expression(chance, depth - 1) for _ in range(3)))


def block(chance, depth=2):
    statements = [
        chance.choice(COMPOUND).format(expression(chance), block(chance, depth - 1), block(chance, depth - 1))
        if depth and chance.random() < 0.4
        else chance.choice(SIMPLE).format(expression(chance), expression(chance))
        for _ in range(chance.randint(1, 3))
    ]
    return textwrap.indent("\n".join(statements), "    ")


def some_state(chance):
    def numbers(keys):
        return {key: chance.randint(0, 3) for key in keys}

    items = [chance.randint(0, 3) for _ in range(chance.randint(1, 3))]
    return numbers(chance.choice(["abc", "abcd"])) | {"items": items, "job": numbers(chance.choice(["n", "nm"]))}


def changes(state):
    """Each input, with a copy of the state in which only that differs."""
    items = [("items", at) for at in range(len(state["items"]))]
    for path in [("a",), ("b",), ("c",), ("d",), ("job", "n"), ("job", "m"), *items]:
        for value in (0, 1, 2, 7):
            changed = copy.deepcopy(state)
            (changed[path[0]] if path[1:] else changed)[path[-1]] = value
            yield path, changed


def found_at(value, path):
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return None
        value = value[key]
    return value


def inputs_of(derivation, handovers, state):
    for ingredient in derivation.ingredients:
        if ingredient.kind == "call":
            yield from inputs_of(handovers[ingredient.call].given[0], handovers, state)
        elif ingredient.kind == "state" and not (ingredient.is_size and ingredient.path == "items"):
            yield tuple(key % len(state["items"]) if type(key) is int else key for key in parse_path(ingredient.path))


@pytest.mark.parametrize("seed", range(8))
def test_no_other_input_changes_a_value(seed):
    chance = random.Random(seed)
    for _ in range(50):
        start = "def node(s):\n    x, y, out, box, text = 0, 1, [], {'k': 0}, io.StringIO()\n"
        hold(f"{start}{block(chance)}\n    {chance.choice(ENDINGS)}\n", some_state(chance))


def hold(source, state):
    node = define(PRELUDE + source)["node"]
    watch, handovers = Watch(), []
    result = watch.call(node, copy.deepcopy(state))
    deriver = watch.derive(result, {}, handovers)
    assert {one.path for one in deriver.writes} | set(deriver.kept) >= result.keys()
    for changed_path, changed in changes(state):
        other = node(changed)
        for derivation in deriver.writes:
            path = parse_path(derivation.path)
            is_origin = any(overlaps(one, changed_path) for one in inputs_of(derivation, handovers, state))
            if not is_origin and derivation.gap in (None, "turns") and all(type(key) is str for key in path):
                assert found_at(other, path) == found_at(result, path), (
                    f"{changed_path} changes {path} in {state}\n{source}"
                )
