"""Agents that hand over to one another: the real supervisor and swarm packages, and a subagent inside a tool."""

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from inspector.present.diff_view import diff_view
from inspector.present.folding import Folding
from tests.analysis.agents.helpers import model, said

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent has been moved")

supervisor = pytest.importorskip("langgraph_supervisor")
swarm = pytest.importorskip("langgraph_swarm")


def supervised(*calls):
    workers = [create_agent(model("Found"), [], name=name) for name in ("math", "research")]
    return supervisor.create_supervisor(workers, model=model([(name, {}) for name in calls], "Done"))


@pytest.mark.parametrize("stock", [False, True])
def test_a_supervisor_delegates(thread, stock):
    source = "supervisor" if stock else "supervisor/tools"
    assert said(thread(supervised("transfer_to_math"), stock=stock)) == [
        "supervisor/agent → tools: The model called transfer_to_math().",
        f"{source} → math: The model called transfer_to_math(), which handed over to math.",
        "supervisor/agent → END: The model answered without calling a tool.",
    ]


def test_a_handoff_that_langgraph_dropped_is_not_said_to_have_happened(thread):
    shown = thread(supervised("transfer_to_math", "transfer_to_research"))
    (ran,) = {visit.task.node for visit in shown.timeline.walk()} & {"math", "research"}
    assert [line.rpartition(" ")[2] for line in said(shown) if "which handed over" in line] == [f"{ran}."]
    assert all("That was not followed" in line for line in said(shown)[1:-1] if f"to {ran}" not in line)


def test_a_swarm_returns_to_its_active_agent(thread):
    alice = create_agent(model([("transfer_to_bob", {})]), [swarm.create_handoff_tool(agent_name="Bob")], name="Alice")
    bob = create_agent(model("Ahoy"), [], name="Bob")
    assert said(thread(swarm.create_swarm([alice, bob], default_active_agent="Alice"), turns=2)) == [
        "START → Alice: No agent was active yet, so the turn goes to the default, Alice.",
        "Alice/model → tools: The model called transfer_to_bob().",
        "Alice/tools → Bob: The model called transfer_to_bob(), which handed over to Bob.",
        "START → Bob: Bob was the active agent, so the turn goes to it.",
    ]


def test_a_subagent_whose_tool_returns_a_command_without_a_goto(thread):
    """As the `task` tool of deepagents does."""

    def search() -> str:
        """Search."""
        return "67"

    def task(description: str, runtime: ToolRuntime) -> Command:
        """Delegate."""
        answer = researcher.invoke({"messages": [description]})["messages"][-1].content
        return Command(update={"messages": [ToolMessage(answer, tool_call_id=runtime.tool_call_id)]})

    researcher = create_agent(model([("search", {})], "67"), [search])
    lines = said(thread(create_agent(model([("task", {"description": "Count"})], "Done"), [task])))
    assert [line.partition(": ")[2] for line in lines] == [
        'The model called task(description="Count").',
        "The model called search().",
        "search returned, so the model goes on.",
        "The model answered without calling a tool.",
        "task returned, so the model goes on.",
        "The model answered without calling a tool.",
    ]


def test_a_subagent_is_named_only_if_it_ran(thread):
    def task(subagent_type: str) -> str:
        """Delegate."""
        return critic.invoke({"messages": ["Go"]})["messages"][-1].content if subagent_type == "critic" else "Unknown"

    critic = create_agent(model("Dull"), [task])
    boss = model([("task", {"subagent_type": "critic"})], [("task", {"subagent_type": "nobody"})], "Done")
    lines = said(shown := thread(create_agent(boss, [task])))
    folding = Folding(shown, None)
    assert [folding.name(visit) for visit in folding.listed if visit.task.node == "tools"] == ["critic", "task"]
    assert lines[1:3] == [
        "critic/model → END: The model answered without calling a tool.",
        "tools → model: critic returned, so the model goes on.",
    ]
    assert lines[4] == "tools → model: task returned, so the model goes on."


def test_a_handoff_s_diff_leads_to_its_update_and_blames_no_key_of_the_library_s(thread):
    shown = thread(supervised("transfer_to_math"))
    tools = next(visit for visit in shown.timeline.walk() if visit.task.node == "tools")
    assert diff_view(shown, tools.step, tools.task).passed_up.words == "supervisor, step 1"
    assert [finding.code for finding in shown.findings if finding.severity != "note"] == []


def test_a_supervisor_forwards_a_reply(thread):
    boss = model([("transfer_to_math", {})], [("forward_message", {"from_agent": "math"})])
    tools = [supervisor.handoff.create_forward_message_tool()]
    team = supervisor.create_supervisor([create_agent(model("4"), [], name="math")], model=boss, tools=tools)
    assert said(thread(team))[-1] == (
        'supervisor/tools → END: The model called forward_message(from_agent="math"), which passed on the last reply '
        "of math and ended the run."
    )
