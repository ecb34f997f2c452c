"""The command line on graphs that look alike, on defaults, on misspelt fields and on threads that changed course."""

import shutil
from pathlib import Path

import pytest
from langgraph.types import interrupt

from inspector.model.protocol.control import Breakpoint, Pace, Start
from inspector.workspace.workers.live_run import LiveRun
from tests.cli.helpers import ask, call, refusal
from tests.store.checkpoints.kept import breakpoints
from tests.store.helpers import chain, note, on, sqlite_place

CODE = Path(breakpoints.__file__)

DEFAULTS = """
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel

class State(BaseModel):
    rounds: int = 0
    max_rounds: int = 2
    api_key: str = "correct-horse-battery"
    review: dict = {}

graph = StateGraph(State).add_node("work", lambda state: {"rounds": state.rounds + 1, "review": {"score": 1}})
graph.add_edge(START, "work").add_conditional_edges("work", lambda state: END if state.rounds > 2 else "work")
"""


def threads(folder, *words):
    return {run["thread"] for run in ask(folder, "runs", *words)["runs"]}


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two graphs that differ in a threshold, each in a graph.py and with one run."""
    folder = tmp_path_factory.mktemp("twins")
    for name, threshold in (("lax", "50"), ("strict", "90")):
        (folder / name).mkdir()
        (folder / name / "graph.py").write_text(CODE.read_text().replace(">= 50", f">= {threshold}"))
        ask(folder, "run", f"{name}/graph.py", "--thread", name, "--input", '{"score": 40}')
    return folder


def test_graphs_in_files_of_one_name_are_kept_apart(twins):
    assert [graph["graph"] for graph in ask(twins, "routes")["graphs"]] == ["strict/graph.py", "lax/graph.py"]
    assert "lax/graph.py" in call(twins, "runs").out
    assert ask(twins, "check", "lax/graph.py") == {
        "same": 1,
        "changed": [],
        "unjudged": [],
        "skipped_threads": ["strict"],
    }


def test_check_skips_a_graph_that_shares_only_names(twins, tmp_path):
    (tmp_path / "graph.py").write_text(CODE.read_text().replace('state["score"] +', '2 * state["score"] +'))
    report = ask(twins, "check", tmp_path / "graph.py")
    assert (report["changed"], report["skipped_threads"]) == ([], ["strict", "lax"])


def test_check_doubts_a_stock_run_with_a_node_that_the_graph_lacks(tmp_path):
    similar = chain(breakpoints.State, draft=breakpoints.draft, review=breakpoints.review, archive=note("archive"))
    with sqlite_place(tmp_path / "stock.db") as place:
        place.compile(breakpoints.builder).invoke({"score": 40}, on("ours"))
        place.compile(similar).invoke({"score": 40}, on("theirs"))
    report = ask(tmp_path, "check", CODE, "--db", "stock.db")
    assert (report["same"], report["changed"]) == (1, [])
    assert any("the node archive" in one["reason"] and one["thread"] == "theirs" for one in report["unjudged"])


@pytest.fixture(scope="module")
def with_defaults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("defaults")
    (folder / "graph.py").write_text(DEFAULTS)
    ask(folder, "run", "graph.py", "--thread", "t", "--input", '{"rounds": 0}')
    return folder


def test_a_default_counts_in_a_condition_and_shows_in_the_state(with_defaults):
    assert threads(with_defaults, "--where", "rounds >= max_rounds") == {"t"}
    assert threads(with_defaults, "--where", "not max_rounds") == set()
    assert threads(with_defaults, "--where", "api_key.startswith('correct')") == set()
    shown = call(with_defaults, "show", "t", "--step", "1", "--state").out
    assert "max_rounds 2 (default)" in " ".join(shown.split())
    assert "horse" not in shown


def test_a_default_counts_in_a_breakpoint(with_defaults, tmp_path):
    order = Start(target=str(with_defaults / "graph.py"), db=str(tmp_path / "runs.db"), thread="t", input={"rounds": 0})
    point = Breakpoint(kind="condition", subject="rounds >= max_rounds")
    progress = LiveRun(order, Pace(breakpoints=(point,))).wait(120)
    assert (progress.status, progress.reason) == ("paused", "Breakpoint: rounds >= max_rounds is true.")


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("ronuds > 1", "no field 'ronuds'. Did you mean 'rounds'?"),
        ("not state['max_round']", "Did you mean 'max_rounds'?"),
        ("review.scroe < 2", "field 'review.scroe'. Did you mean 'score'?"),
        ("len(zebra) > 0", "Those seen are api_key, max_rounds, review, rounds."),
    ],
)
def test_a_misspelt_field_is_refused(with_defaults, condition, said):
    assert said in " ".join(refusal(with_defaults, "runs", "--where", condition).split())


def test_a_field_that_no_stock_run_set_is_only_remarked_on(stock):
    assert "Did you mean 'text'?" in refusal(stock, "runs", "--db", "stock.db", "--where", "not txet")
    done = call(stock, "runs", "--db", "stock.db", "--where", "zzz == 1")
    assert (done.status, "None of the 29 runs had a field 'zzz'." in done.err) == (0, True)
    assert "A default" in call(stock, "runs", "--db", "stock.db", "--where", "text == max_text", "--limit", "1").err
    for sound in ("messages[-1].tool_calls", "order.lines[0].sku == 'A-1'", "flash", "misc.get('price')"):
        assert call(stock, "runs", "--db", "stock.db", "--where", sound, "--limit", "1").err == ""


def test_the_edge_filter_finds_the_edge_of_an_edit(tmp_path):
    with sqlite_place(tmp_path / "stock.db") as place:
        graph = place.compile(breakpoints.builder, interrupt_before=["publish"])
        for thread in ("edited", "plain"):
            graph.invoke({"score": 40}, on(thread))
        graph.update_state(on("edited"), {"score": 0})
    assert threads(tmp_path, "--db", "stock.db", "--edge", "review", "draft") == {"edited"}


def test_show_tells_a_new_input_from_a_fork(tmp_path):
    with sqlite_place(tmp_path / "stock.db") as place:
        for _ in range(2):
            place.compile(chain(ask=lambda _: interrupt("sure?"))).invoke({}, on())
    shown = call(tmp_path, "show", "t", "--db", "stock.db").out
    assert "branch" not in shown
    assert (shown.count("a new input came instead"), shown.count("is waiting for an answer")) == (1, 1)


def test_an_old_file_is_settled_by_its_code(tmp_path):
    db = shutil.copy(CODE.with_name("breakpoints-0.2.76.sqlite"), tmp_path)
    assert call(tmp_path, "runs", "--db", db).out.count("finished? ") == 2
    assert "may instead be paused after draft" in call(tmp_path, "show", "before a plain edge", "--db", db).out
    told = call(tmp_path, "why", "before a plain edge", "--db", db, "--graph", CODE).err
    assert "By this code, the run is unfinished. The run has not got past review." in told
