"""An agent's run in the terminal, the Diff and the Conversation."""

import re

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware, ModelFallbackMiddleware

from inspector.analysis.conversation import Conversations
from inspector.present.diff_view import diff_view
from inspector.present.html.details_html import conversation_html
from tests.analysis.agents.helpers import model, scripted
from tests.analysis.agents.test_accounts import PAY, PING, pay, ping
from tests.cli.helpers import call


def printed(command, shown, run):
    return call(run.path.parent, command, shown.id, "--db", run.path).out


def test_why_marks_turns_where_there_are_several(thread, run):
    def headings(turns):
        text = printed("why", thread(create_agent(model("Hi"), [ping]), turns=turns), run)
        return re.findall(r"(?m)^(?:Turn.*|Step \d+)", text)

    assert headings(2) == ["Turn 1  Hello", "Step 1", "Turn 2  Hello", "Step 4"]
    assert headings(1) == ["Step 1"]


def test_show_lists_the_call_that_a_fallback_made_up_for(thread, run):
    def refuse(messages):
        raise ConnectionError("overloaded")

    agent = create_agent(scripted.Scripted(reply=refuse), [ping], middleware=[ModelFallbackMiddleware(model("Hi"))])
    assert len(re.findall(r"(?m)^  model .*ConnectionError: overloaded", printed("show", thread(agent), run))) == 1


def test_a_diff_marks_what_a_later_hook_s_router_or_a_parallel_tool_s_decided_on(thread):
    limit = ModelCallLimitMiddleware(run_limit=8)
    shown = thread(create_agent(model([PAY, PING], "Done"), [pay, ping], middleware=[limit]))
    views = [diff_view(shown, step) for step in shown.timeline.branch()]
    assert [one.change.path for view in views for field in view.fields for one in field.changes if one.drove] == [
        f"messages[{at}]" for at in (1, 2, 3, 4)
    ]


def test_a_call_that_awaits_approval_says_so(thread):
    shown = thread(create_agent(model([PAY, PING]), [pay, ping], middleware=[HumanInTheLoopMiddleware({"pay": True})]))
    conversation = Conversations(shown.recording, None).at(len(shown.timeline.walk()) - 1)

    def absences(questions):
        return re.findall(r'"absent">(.*?)<', conversation_html(conversation, questions))

    assert absences(asked for _, asked in shown.questions()) == ["awaiting approval", "no result yet"]
    assert absences(()) == ["no result"] * 2
