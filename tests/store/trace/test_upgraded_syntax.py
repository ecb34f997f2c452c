"""Rows from before operands had their syntax recorded read as they did."""

import msgspec

from inspector.analysis.routing.sentences import describe_check, headline, plain
from inspector.model.decisions import Cause, Check, Decision, Explanation, Operand, Outside, Test
from inspector.model.derivations import Derivation, Ingredient, Provenance
from inspector.model.trace import Attempt
from inspector.store.trace.trace_format import load, load_decisions

CHECK = Check(
    left=Operand(source='len(state["hits"])', value=0, paths=("hits",)),
    operator="in",
    right=Operand(source="[1, 2]", value=[1, 2]),
    result=False,
)
SAID = "len(hits) was 0 and was not in [1, 2]"


def test_a_decision():
    tests = (
        Test(source="...", line=1, result=False, deciding=True, checks=(CHECK,)),
        Test(source="except KeyError", line=2, result=True, deciding=True),
    )
    explanation = Explanation(driven_by=(Cause(path="hits", field="hits", value=[]),), tests=tests)
    old = Decision(step=1, task_id="t", node="a", router="r", explanation=explanation)
    (decision,) = load_decisions(msgspec.json.encode([{"decision": old, "edition": 2}]), {})
    assert plain(headline(decision)) == f"{SAID}, and except KeyError caught an error."


def test_an_attempt():
    made = Derivation(checks=(CHECK,), ingredients=(Ingredient(kind="outside", outside=Outside(source="order.id")),))
    provenance = Provenance(writes=(made,), by_tools={"c": (made,)})
    old = Attempt(launch="", task_id="t", node="a", step=1, started=0, provenance=provenance)
    found = load(msgspec.json.encode(msgspec.to_builtins(old) | {"edition": 2}), Attempt).provenance
    assert describe_check(found.writes[0].checks[0]) == SAID
    assert found.by_tools["c"][0].ingredients[0].names == ("order", "id")
