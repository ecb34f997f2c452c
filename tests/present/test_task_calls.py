"""The functional API, subgraphs called at once and error handlers, from the run to what is shown of it."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.analysis.loop_folding import Loop, fold
from inspector.analysis.state.field_usage import field_sizes, usage
from inspector.export.html_report import report_html
from inspector.present.html.details_html import state_html
from inspector.present.html.runs_html import runs_html
from inspector.present.task_calls import row_number
from inspector.privacy.masked_thread import MaskedThread
from inspector.store import open_database
from inspector.worker.record.in_process.recorded_graph import record
from tests.cases import functional
from tests.cli.helpers import ask, call


@task
async def doubled(n):
    return n * 2


async def in_turn(n):
    return await doubled(await doubled(n))


def saving(n):
    return entrypoint.final(value=n, save=3)


def on(thread):
    return {"configurable": {"thread_id": thread}}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "runs.sqlite"
    in_node = StateGraph(functional.State).add_node("plan", lambda s: {"found": functional.outline("owls").result()})
    record(entrypoint(InMemorySaver())(functional.essay), path).invoke("owls", on("essay"))
    record(entrypoint(InMemorySaver())(functional.reviewed), path).invoke("owls", on("asking"))
    record(functional.research_flow.compile(InMemorySaver()), path).invoke({}, on("research"))
    record(in_node.add_edge(START, "plan").compile(InMemorySaver()), path).invoke({}, on("node"))
    asyncio.run(record(entrypoint(InMemorySaver())(in_turn), path).ainvoke(1, on("async")))
    asyncio.run(record(functional.timeout_flow.compile(InMemorySaver()), path).ainvoke({}, on("timeout")))
    record(entrypoint(InMemorySaver())(saving), path).invoke(1, on("saving"))
    with SqliteSaver.from_conn_string(str(path)) as saver:
        entrypoint(checkpointer=saver)(functional.essay).invoke("owls", on("stock essay"))
        functional.research_flow.compile(saver).invoke({}, on("stock research"))
    return path


@pytest.fixture(scope="module")
def opened(db):
    database = open_database(db)
    yield lambda thread: MaskedThread(AnalysedThread(database, thread))
    database.close()


def rows(shown):
    numbered = ((visit, *row_number(shown, visit)) for visit in shown.timeline.walk())
    return [f"{' ' * visit.depth}{'∥' if joins else number} {visit.task.node}" for visit, number, joins in numbered]


ESSAY = ["0 essay", " 1 outline", " 2 draft", "  1 count_words", " ∥ draft", "  1 count_words", " 4 illustrate"]
SEARCH = [" 1 search", " 2 rank"]
RESEARCH = ["0 __start__", "1 research", " 0 __start__", *SEARCH, " ∥ __start__", *SEARCH, " 0 __start__", *SEARCH]


@pytest.mark.parametrize(
    ("thread", "expected"),
    [
        ("essay", ESSAY),
        ("stock essay", [row.replace("∥", "3") for row in ESSAY]),
        ("asking", ["0 reviewed", " 1 outline"]),
        ("async", ["0 in_turn", " 1 doubled", " 2 doubled"]),
        ("node", ["0 __start__", "1 plan", " 1 outline"]),
        ("research", RESEARCH),
        ("stock research", RESEARCH),
        ("timeout", ["0 __start__", "1 fetch", "1 __error_handler__fetch", "2 cached"]),
    ],
)
def test_calls_are_in_order_and_parallel_only_where_they_overlapped(opened, thread, expected):
    shown = opened(thread)
    assert rows(shown) == expected
    assert not any(isinstance(entry, Loop) for entry in fold(shown.timeline.walk()))


def test_each_task_has_its_arguments_and_result(db, opened):
    text = call(db.parent, "show", "essay", "--db", db).out
    assert 'outline(topic="owls", api_key="••••••") → ["owls at night", "owls by day"]' in text
    assert '∥  draft(heading="owls by day") → "owls by day: 3 words"' in text
    assert 'count_words(text="owls by day") → 3' in text
    assert 'illustrate(topic="owls") raised LookupError: no picture of owls' in text
    calls = ask(db.parent, "show", "essay", "--db", db)["steps"][-1]["task_calls"]
    assert [one["overlapped"] for one in calls if one["depth"] == 1] == [False, True, True, False]
    assert (calls[0]["arguments"], calls[3]["result"]) == ({"topic": "owls"}, 3)
    report = report_html(opened("essay"))
    assert "raised LookupError: no picture of owls" in report
    assert "correct-horse-9" not in report


def test_a_stock_thread_has_results_and_says_what_it_lacks(db):
    text = call(db.parent, "show", "stock essay", "--db", db).out
    assert "count_words(…) → 3" in text
    assert "whether it overlapped another are not known" in " ".join(text.split())


def test_a_task_is_drawn_from_its_caller_and_not_to_the_end(opened):
    edges = {(edge.source, edge.target) for edge in opened("essay").topology().edges if not edge.declared}
    assert edges == {("essay", "outline"), ("essay", "draft"), ("draft", "count_words"), ("essay", "illustrate")}


def test_parallel_subgraphs_are_told_apart(db, opened):
    for text in (call(db.parent, "show", "research", "--db", db).out, report_html(opened("research"))):
        assert "subgraph call 2 of 3, in parallel" in text
        assert "subgraph call 3 of 3" in text
        assert "subgraph call 3 of 3, in parallel" not in text


def test_a_handled_timeout_is_shown_with_its_error(db, opened):
    shown = opened("timeout")
    attempts = shown.recording.attempts(shown.timeline.walk()[1].task.id)
    assert [(one.outcome, one.error.kind) for one in attempts] == [("failed", "NodeTimeoutError")] * 2
    for text in (call(db.parent, "show", "timeout", "--db", db).out, report_html(shown)):
        assert "fetch failed, so its error handler ran" in text
        assert "exceeded its run timeout" in text
    (failed,) = ask(db.parent, "show", "timeout", "--db", db)["steps"][2]["failures"]
    assert (failed["failure"]["kind"], failed["handled_by"]) == ("NodeTimeoutError", "__error_handler__fetch")
    assert [decision.namespace for decision in shown.decisions()] == [""]
    assert "fetch error handler → cached" in call(db.parent, "why", "timeout", "--db", db).out


def test_an_entrypoint_s_result_is_no_state(db, opened):
    def shown(thread):
        return call(db.parent, "show", thread, "--state", "--db", db).out

    assert not any(name in shown("async") for name in ("__end__", "__previous__"))
    assert "returned  4" in shown("async")
    assert "in_turn(n=1) → 4" in shown("async")
    assert "+ __previous__  3" in shown("saving")
    assert shown("asking").partition("\n")[0].endswith(" 1 task")
    assert "__end__" not in state_html(opened("async").state(), ())
    for thread, fields in (("async", []), ("saving", ["__previous__"])):
        recording = opened(thread).recording
        assert [field.name for field in usage(recording).fields] == fields
        assert [size.field for size in field_sizes(recording)] == fields


def test_a_list_counts_an_entrypoint_s_tasks(db, opened):
    assert 'title="1 task"' in runs_html([opened("asking").run])
    assert "asking interrupted 1 task" in " ".join(call(db.parent, "runs", "--db", db).out.split())
    assert opened("node").run.tasks is None
