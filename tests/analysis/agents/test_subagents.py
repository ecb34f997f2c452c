"""Subagents that one tool runs: each has its own box, visits, alternatives, forks and tests."""

import json
import re
import runpy
from pathlib import Path

import pytest

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.privacy.masked_thread import MaskedThread
from inspector.store import open_database
from inspector.ui.board.outline import Outline
from tests.analysis.agents.helpers import ASK
from tests.cli.helpers import ask, call

TARGET = f"{Path(__file__).parent / 'graphs' / 'subagents.py'}:graph"
LIMIT = "ModelCallLimitMiddleware.before_model"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("subagents") / "runs.sqlite"
    ask(path.parent, "run", TARGET, "--input", json.dumps(ASK), "--thread", "t", "--db", path)
    return path


@pytest.fixture(scope="module")
def outline(db):
    with open_database(db) as database:
        shown = MaskedThread(AnalysedThread(database, "t"))
        yield Outline(shown, shown.timeline.leaves[0])


def test_each_has_a_box_with_its_own_nodes(outline):
    assert {scope: [node.name for node in graph.nodes][1:] for scope, graph in outline.folding.drawn.graphs()} == {
        (): ["model", "tools", "buyer", "editor"],
        ("buyer",): ["model", "tools"],
        ("editor",): ["model", "tools", LIMIT],
    }
    drawing = outline.drawing
    assert outline.parts_used(drawing) >= set(drawing.edges)
    assert outline.real_edge(drawing.edge_id(("editor",), "model", "tools", "conditional")).scope == ("tools",)
    assert outline.folding.boxes.real_place((), "buyer") == ((), "tools")


def test_each_call_counts_its_own_visits(outline):
    folding = outline.folding
    models = [
        (*folding.place(visit)[0], folding.count(visit)) for visit in folding.listed if visit.task.node == "model"
    ]
    buyer = [("buyer", 1), ("buyer", 2)]
    assert models == [(1,), *buyer, ("editor", 1), (2,), *buyer, (3,)]


def test_why_gives_the_outer_step_and_what_can_be_tried(db):
    text = call(db.parent, "why", "t", "--db", db).out
    told = re.findall(r"(?m)^Step (2 › \d  \S+ → \w+).*\n(?:(?!Step).*\n)*? +To reach \w+: +(.*)", text)
    assert told == [
        ("2 › 1  buyer/model → tools", "answer without a tool call"),
        ("2 › 3  buyer/model → END", 'call price(item="pump")'),
        ("2 › 2  editor/model → tools", "answer without a tool call"),
        (f"2 › 5  editor/{LIMIT} → END", "do not jump"),
    ]


def test_a_decision_inside_one_can_be_kept_as_a_test_and_forked(db, outline, tmp_path):
    step = next(one.step for one in outline.visits if outline.folding.place(one) == (("buyer",), "model"))
    (kept := tmp_path / "kept.py").write_text(call(tmp_path, "test", "t", "--checkpoint", step.id, "--db", db).out)
    assert 'inside=["buyer"]' in kept.read_text()
    runpy.run_path(str(kept))["test_model_goes_to_tools"]()

    call(tmp_path, "export", "t", "--format", "sqlite", "--output", copy := tmp_path / "copy.sqlite", "--db", db)
    edit = ("--set", "messages[1].tool_calls=[]", "--graph", TARGET)
    assert ask(tmp_path, "fork", "t", "--checkpoint", step.id, *edit, "--db", copy)["status"] == "finished"
    sentences = [one["sentence"] for one in ask(tmp_path, "why", "t", "--db", copy)["decisions"]]
    assert "An edit left a reply that calls no tool." in sentences
