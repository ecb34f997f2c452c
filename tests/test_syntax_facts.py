import ast

import pytest

from inspector.model.decisions import Operand
from inspector.model.topology import END, Reuse
from inspector.syntax_facts import branches_in, forgone_labels, names_in, reuse_in, with_syntax


def function(body):
    return ast.parse("def f(state):\n" + "".join(f"    {line}\n" for line in body.splitlines())).body[0]


@pytest.mark.parametrize(
    ("body", "if_true", "if_false"),
    [
        ('if a: return END\nreturn "work"', ("work",), (END,)),
        ('if a: print("x")\nreturn "work"', (), ()),
        ('return True if a else Send("each", "item")', ("each",), ("True",)),
        ('if a: return Command(goto="x", update={"k": "v"})', (), ("x",)),
        ('if a:\n  api_key = "hunter2"\n  return "x"', (), ("x",)),
        ('match a:\n  case "p": return "x"\n  case _: return "y"', ("y",), ("x",)),
    ],
)
def test_what_a_result_forgoes(body, if_true, if_false):
    tree = function(body)
    test = next(iter(branches_in(tree)))
    assert (forgone_labels(tree, test, True), forgone_labels(tree, test, False)) == (if_true, if_false)


@pytest.mark.parametrize(
    "value",
    ['state["log"] + new', '[*state.get("log", []), new]', "sorted(state.log)", '[x for x in state["log"] if x]'],
)
def test_an_update_built_on_its_own_field(value):
    assert reuse_in(function(f'return {{"log": {value}}}')) == Reuse(fields=("log",))


@pytest.mark.parametrize("value", ["state", '{**state, "n": 1}', "dict(state)", "state.model_copy()", "state | new"])
def test_the_whole_state_handed_back(value):
    assert reuse_in(function(f"return {value}")) == Reuse(whole_state=True)


@pytest.mark.parametrize(
    "body",
    [
        'return {"log": [state["log"][-1]]}',
        'return {"log": state["other"] + new}',
        'return {"total": reply["total"] + 1}',
        'return {"total": state["total"] * 0.1}',
        '# never: return state\nreturn {"note": "return state"}',
    ],
)
def test_what_only_looks_like_reuse(body):
    assert reuse_in(function(body)) == Reuse()


@pytest.mark.parametrize(
    ("source", "paths", "form", "spelled", "texts"),
    [
        ('len(state["hits"])', ("hits",), "length", "len(hits)", ()),
        ("len([x for x in state.hits if x])", ("hits",), "", "len([x for x in hits if x])", ()),
        ('s.get("v", "ok").startswith("é")', ("v",), "", 'v.startswith("é")', ("é", "ok")),
        ('"é" + s["a"]["b"].get("c", f(1))', ("a.b.c",), "", '"é" + a.b.c', ("é",)),
        ("n := len(last.calls)", ("log[-1].calls",), "", "len(log[-1].calls)", ()),
        ("""s.note.count('s["note"]')""", ("note",), "", """note.count('s["note"]')""", ('s["note"]',)),
        ('["a", -1]', (), "display", "", ()),
        ("[a, b]", (), "", "", ()),
        ("LIMIT", (), "name", "", ()),
        ('any(state["a"] for…', ("a",), "", "", ()),
    ],
)
def test_the_syntax_of_an_operand(source, paths, form, spelled, texts):
    operand = with_syntax(Operand(source=source, paths=paths))
    assert (operand.form, operand.spelled, operand.texts) == (form, spelled, texts)


def test_the_names_that_an_expression_is_part_of():
    found = [names_in(source) for source in ("order.lines[0].id", "city.title()", "'city'")]
    assert found == [("order", "id"), ("city",), ()]
