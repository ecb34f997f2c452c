"""Runs the worked examples with which the tracer's modules open."""

import ast
import re
import textwrap
from pathlib import Path

import pytest

from inspector import tracing
from inspector.tracing import Refused
from inspector.tracing.rewrite.function_rewriter import program_for
from inspector.tracing.static.function_source import Definition
from tests.tracing.helpers import define, explain, watch

FILES = sorted(Path(tracing.__file__).parent.rglob("*.py"))
DOCSTRINGS = {file.stem: ast.get_docstring(ast.parse(file.read_bytes()), clean=False) for file in FILES}


def examples(pattern):
    found = [
        pytest.param(text, *match.groups(), id=name)
        for name, text in DOCSTRINGS.items()
        for match in re.finditer(pattern, text, re.MULTILINE)
    ]
    assert found
    return found


def router_of(body):
    return define(f"def router(state):\n{body}\n")["router"]


@pytest.mark.parametrize(("docstring", "state", "claim"), examples(r"^    # (\{.*\}) -> (.*)$"))
def test_what_is_recorded(docstring, state, claim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    router = router_of("\n".join(re.findall(r"^    .*", docstring, re.MULTILINE)))
    if claim.startswith("refused: "):
        with pytest.raises(Refused) as refusal:
            watch(router, ast.literal_eval(state), guarded=True)
        assert f"refused: {refusal.value.reason}" == claim
        return
    explanation = explain(router, ast.literal_eval(state))
    said = "driven by " + ", ".join(cause.path for cause in explanation.driven_by)
    tests = "".join(f"; test `{test.source}` was {test.result}" for test in explanation.tests)
    assert claim in (said, said + tests)
    assert explanation.precision == "exact"


@pytest.mark.parametrize(("docstring", "before", "after"), examples(r"^    (.*?) +becomes +(.*)$"))
def test_what_a_line_becomes(docstring, before, after, monkeypatch):
    compiled, compile_ = [], Definition.compile
    monkeypatch.setattr(Definition, "compile", lambda self, node: compiled.append(node) or compile_(self, node))
    program_for(router_of(textwrap.indent(before, "    ")))
    body = ast.fix_missing_locations(ast.Module(compiled[-1].body[1:-1], []))  # without the hooks at entry and exit
    text = re.sub(r"\n *", "; ", re.sub(r":\n *", ": ", ast.unparse(body))).replace("__inspector__.", "")
    assert text == after or (after.endswith("...") and text.startswith(after.removesuffix("...")))
