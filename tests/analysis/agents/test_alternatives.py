"""What is offered in place of an agent's decision is something that it could have done."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware
from langchain_core.tools import StructuredTool
from msgspec.structs import replace

from inspector.present.decision_view import BranchContext, decision_view
from inspector.worker.reevaluate.thread_pass import task_alternatives
from tests.analysis.agents.helpers import model, said
from tests.analysis.agents.test_accounts import PAY, PING, flaky, pay, ping
from tests.worker.reevaluate.helpers import opened

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "note": {"type": "string"}}, "required": ["n"]}
REMOTE = StructuredTool(name="remote", description="Remote.", args_schema=SCHEMA, func=lambda **given: "")


def task() -> str:
    """Answer as a deep agent's does."""
    return "We cannot invoke subagent nobody because it does not exist"


@pytest.fixture
def offered(thread, run):
    def at_the_last_decision(agent):
        shown = thread(agent)
        with opened(agent.builder, run.path, shown.id) as scenes:
            last = shown.decisions()[-1]
            (found,) = task_alternatives(scenes, last.task_id)
        view = decision_view(replace(last, alternatives=found.alternatives), BranchContext(shown, None))
        return [f"{other.title} {other.text}" for other in view.others]

    return at_the_last_decision


@pytest.mark.parametrize(
    ("replies", "tools", "expected"),
    [
        ([], [pay], "pay(euros=1)"),
        ([], [REMOTE], "remote(n=1)"),
        ([[("flaky", {})]], [flaky, ping], "ping()"),
        ([[PING], [("task", {})]], [task, ping], "ping()"),
        ([[PAY], [("flaky", {})], [("made_up", {})]], [flaky, pay], "pay(euros=900)"),
    ],
)
def test_a_call_in_place_of_an_answer(offered, replies, tools, expected):
    assert offered(create_agent(model(*replies, "Done"), tools)) == [f"To reach tools: call {expected}"]


def test_a_limit_s_jump_is_undone_with_the_call_that_it_stopped(offered):
    limit = ToolCallLimitMiddleware(thread_limit=1, exit_behavior="end")
    assert offered(create_agent(model([PING], [PAY]), [ping, pay], middleware=[limit])) == [
        "To reach tools: do not jump, and call pay(euros=900)"
    ]
    assert offered(create_agent(model([PING]), [ping], middleware=[ModelCallLimitMiddleware(run_limit=1)])) == [
        "To reach model: do not jump"
    ]


def test_a_subagent_that_does_not_exist_is_a_failure(thread):
    assert said(thread(create_agent(model([("task", {})], "Done"), [task])))[1] == (
        f'tools → model: task failed ("{task()}"), so the model goes on.'
    )
