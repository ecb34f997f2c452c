"""What the terminal and the page say of faults, and of what only looks like one."""

import msgspec

from inspector.model.decisions import CallShape, Check, Decision, Explanation, Operand, Outside, Test
from inspector.model.topology import Node, Source, Topology
from inspector.present.html.details_html import state_html
from inspector.store.trace.trace_format import load, load_decisions
from tests.analysis.findings.conversation_cases import HELLO, chat, garbled, says
from tests.analysis.findings.turn_cases import private
from tests.analysis.helpers import build
from tests.cli.helpers import call


def printed(run, *words):
    return call(run.path.parent, *words, "--db", run.path)


def test_an_invalid_call_is_shown_with_its_arguments(run):
    recording = run.stock(chat({"model": says(garbled())}), HELLO)
    assert 'invalid tool call tide "{\\"bay\\": "' in printed(run, "show", "t1").out
    page = state_html(recording.state(recording.timeline.leaves[-1]), ())
    assert "A tool call that could not be parsed: <b>tide</b>" in page and "Cut short" in page


def test_only_a_key_that_was_meant_to_arrive_is_called_dropped(run):
    run.recorded(build({"sub": private, "b": {"extra": 1}}))
    dropped = [line.strip() for line in printed(run, "show", "t1").out.splitlines() if "dropped" in line]
    assert [line.partition(",")[0] for line in dropped] == ["Returned extra = 1"]


def test_lint_gives_a_failed_run_no_all_clear(run):
    run.stock(build({"a": lambda state: 1 / 0}), raises=ZeroDivisionError)
    done = printed(run, "lint")
    assert done.status == 1 and done.out.startswith("error run-failed")
    assert "The run failed in a: ZeroDivisionError(" in done.out


def test_an_older_row_is_given_the_facts_that_findings_go_by():
    check = Check(left=Operand(source='s["text"].startswith("yes")', paths=("text",)), result=False)
    explanation = Explanation(
        tests=(Test(source="", line=1, result=False, deciding=True, checks=(check,)),),
        outside=(Outside(source='ROUTES.get(s["kind"], "no")'),),
    )
    decision = Decision(step=1, task_id="t", node="a", router="r", explanation=explanation)
    read = load_decisions(msgspec.json.encode([{"decision": decision, "edition": 2}]), {})[0].explanation
    assert read.tests[0].checks[0].left.call == CallShape(name="startswith", affix="yes")
    assert read.outside[0].call == CallShape(name="get", table="ROUTES", key="kind")

    source = Source(name="a", file="", line=1, text="def a(s):\n    return json.loads(s['messages'][-1].content)")
    topology = msgspec.to_builtins(Topology(name="g", nodes=(Node(name="a", source=source),), edges=()))
    assert load(msgspec.json.encode(topology | {"edition": 2}), Topology).nodes[0].parses_content
