"""Whole graphs: the planted bugs are found, sound graphs are quiet, and findings can be silenced."""

import asyncio
import importlib
import pkgutil
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import sample_graphs
from inspector.analysis.findings import CODES, Silence, diagnose, diagnose_all, read_silenced
from inspector.errors import InputError
from inspector.model.protocol.control import Pace, Start
from inspector.store import open_database
from inspector.worker.record.in_process.recorded_graph import record
from inspector.workspace.workers.live_run import LiveRun
from tests.analysis.helpers import CASES, Counting, build, load
from tests.analysis.state.test_lineage import chat

pytestmark = pytest.mark.filterwarnings("ignore:.*(RunnableWithMessageHistory|InMemoryChatMessageHistory)")

SAMPLES = [module.name for module in pkgutil.iter_modules(sample_graphs.__path__) if not module.ispkg]
CONFIG = {"configurable": {"thread_id": "t"}}


def loud(*recordings):
    return [finding for finding in diagnose_all(recordings) if finding.severity != "note"]


def reports(recording, wanted):
    return any(all(getattr(found, key) == value for key, value in wanted.items()) for found in diagnose(recording))


@pytest.mark.parametrize("path", sorted((CASES / "bugs").glob("*.py")), ids=lambda path: path.stem)
def test_each_planted_bug_is_found(run, path):
    case = load(path)
    resume = [Command(resume=case.RESUME)] if hasattr(case, "RESUME") else []
    turns = getattr(case, "TURNS", ())
    assert reports(run.recorded(case.builder, case.INPUT, *resume, *turns, raises=Exception), case.FINDING)


def test_a_loop_paused_at_the_step_limit_is_stuck(run):
    path = CASES / "bugs" / "reducer_never_clears.py"
    order = Start(target=f"{path}:builder", db=str(run.path), thread="t", input={"postcode": "ab1"})
    assert LiveRun(order, Pace(max_steps=12)).wait().status == "paused"
    (finding,) = loud(run.open("t"))
    assert (finding.code, finding.severity, finding.field) == ("stuck-loop", "error", "problems")
    assert "wrote [] to it with no effect" in finding.message
    assert finding.location.startswith(f"{path}:")


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_are_quiet(run, name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    sample = importlib.import_module(f"sample_graphs.{name}")
    answers = [Command(resume="yes")] if name == "support_triage" else []
    assert loud(*(run.recorded(sample.builder, given, *answers) for given in sample.EXAMPLES.values())) == []
    assert loud(*(run.stock(sample.builder, given, *answers) for given in sample.EXAMPLES.values())) == []


@pytest.mark.parametrize("path", sorted((CASES / "routes").glob("*.py")), ids=lambda path: path.stem)
def test_the_routing_cases_are_quiet(run, path):
    case = load(path)
    asyncio.run(record(case.builder.compile(InMemorySaver()), run.path).ainvoke(case.INPUT, CONFIG))
    # The cases are strung together, so their made-up messages form no sound conversation.
    assert [finding for finding in loud(run.open("t")) if finding.code != "unpaired-tool-call"] == []


class ToolCalling(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def weather(city: str) -> str:
    """Tell the weather."""
    return f"Rain in {city}"


@pytest.mark.parametrize("reviewed", [False, True])
def test_create_agent_is_quiet(run, reviewed):
    calls = [AIMessage("", tool_calls=[{"name": "weather", "args": {"city": city}, "id": city}]) for city in "AB"]
    middleware = [HumanInTheLoopMiddleware({"weather": True}), ModelCallLimitMiddleware(run_limit=9)] * reviewed
    model = ToolCalling(responses=[*calls, AIMessage("Take a coat.")])
    agent = record(create_agent(model, [weather], middleware=middleware, checkpointer=InMemorySaver()), run.path)
    for given in ({"messages": ["Weather?"]}, *[Command(resume={"decisions": [{"type": "approve"}]})] * 2 * reviewed):
        agent.invoke(given, CONFIG)
    assert run.open("t").run.status == "finished"
    assert diagnose(run.open("t")) == []


@pytest.mark.parametrize("path", sorted((CASES / "databases").glob("*.sqlite")), ids=lambda path: path.stem)
def test_stock_databases_raise_only_the_faults_that_they_hold(path):
    database = open_database(path)
    found = {(finding.thread, finding.code) for finding in loud(*map(database.recording, database.threads()))}
    threads = set(database.threads())
    database.close()
    tidied = {(thread, "unpaired-tool-call") for thread in threads & {"messages_tools", "delta_messages"}}
    assert found == {("mutated_in_place", "in-place-change"), ("failed_node", "run-failed"), *tidied}


def test_a_long_run_is_diagnosed_from_a_bounded_number_of_states(run):
    recording = Counting(run.recorded(*chat(300), limit=400))
    assert loud(recording) == []
    assert len(set(recording.reads)) < 70


def test_a_finding_does_not_repeat_a_secret(run):
    key = "sk-" + "a1B2c3D4e5F6g7H8i9J0" * 4
    findings = diagnose(run.recorded(build({"a": {"text": key, "password": "opensesame"}, "b": {"text": "gone"}})))
    assert {"sensitive-value", "lost-write", "dropped-key"} <= {finding.code for finding in findings}
    assert not re.search("a1B2|opensesame", repr(findings))


def test_findings_are_silenced_by_code_and_by_field(run, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.graph-inspector]\nsilence = ["unused-field", "dropped-key:extra"]')
    (tmp_path / "below").mkdir()
    silenced = read_silenced(tmp_path / "below")
    assert silenced == (Silence("unused-field"), Silence("dropped-key", "extra"))
    recording = run.recorded(build({"a": {"extra": 1, "other": 2}}))
    assert [(found.code, found.field) for found in diagnose(recording, silenced=silenced)] == [("dropped-key", "other")]


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ('silence = ["stuck-lop"]', "Did you mean 'stuck-loop'"),
        ('silence = "stuck-loop"', "list of strings"),
        ("ignore = []", "no setting 'ignore'"),
        ("silence = [", "cannot be read"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, says):
    (tmp_path / "pyproject.toml").write_text(f"[tool.graph-inspector]\n{settings}")
    with pytest.raises(InputError, match=says):
        read_silenced(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "pyproject.toml").write_text('[tool.graph-inspector]\r\nsilence = ["unused-field"]', encoding=encoding)
    assert read_silenced(tmp_path) == (Silence("unused-field"),)


def test_the_docs_have_a_row_for_every_code():
    page = (Path(__file__).parents[3] / "docs" / "findings.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == sorted(CODES)
