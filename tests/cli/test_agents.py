"""What can be tried on an agent, through the command line."""

import json

from tests.cli.helpers import CASES, ask, call

AGENT = CASES / "agents" / "call_limit.py"


def test_alternatives_are_other_replies_and_a_fork_takes_one(tmp_path):
    given = json.dumps({"messages": [{"role": "user", "content": "Is it up?"}]})
    ask(tmp_path, "run", f"{AGENT}:graph", "--input", given, "--thread", "t")
    decisions = ask(tmp_path, "why", "t")["decisions"]
    assert [other for one in decisions for other in one["alternatives"]] == [
        {"targets": ["__end__"], "change": {"messages[1].tool_calls": []}},
        {"targets": ["__end__"], "change": {"messages[3].tool_calls": []}},
        {"targets": ["model"], "change": {"jump_to": None}},
    ]
    assert decisions[-1]["account"]["acts"][0]["limits"] == [{"name": "run_limit", "allowed": 2, "count": 2}]
    text = call(tmp_path, "why", "t").out
    assert "To reach END:" in text
    assert not any(word in text for word in ("answered_ids", "tools_by_name", "factory.py"))

    step = next(one["step"] for one in decisions if one["alternatives"])
    assert ask(tmp_path, "fork", "t", "--step", step, "--set", "messages[1].tool_calls=[]")["status"] == "finished"
    assert ask(tmp_path, "why", "t")["decisions"][-1]["sentence"] == "An edit left a reply that calls no tool."
