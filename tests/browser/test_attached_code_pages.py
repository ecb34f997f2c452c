"""A stock database whose code is attached once, and the dialogs that then work on it."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from inspector.workspace.facade import Workspace
from tests.store.helpers import counter, on, sqlite_place
from tests.worker.reevaluate.helpers import imported

CODE = """
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

class State(BaseModel):
    code: str
    tries: int = 0
    max_tries: int = 3

def route(state):
    return "missing" if state.code == "404" else "blank" if state.code == "" else "fine"

builder = StateGraph(State).add_node("fetch", lambda state: {"tries": state.tries + 1}).add_edge(START, "fetch")
for name in ("missing", "blank", "fine"):
    builder.add_node(name, lambda state: {})
builder.add_conditional_edges("fetch", route, ["missing", "blank", "fine"])
"""


@pytest.fixture
def db(tmp_path, monkeypatch):
    (code := tmp_path / "fetching.py").write_text(CODE)
    with sqlite_place(tmp_path / "stock.db") as place:
        graph = place.compile(imported(code, monkeypatch).builder)
        for thread in ("200", "404"):
            graph.invoke({"code": thread}, on(thread))
        place.compile(counter(1)).invoke({"n": 0}, on("other"))
    return place.location


def key_of(db):
    with closing(Workspace(str(db))) as space:
        return space.first_db


def test_code_attached_in_compare_serves_the_other_pages(serve, visit, db):
    server, key = serve("--db", db), key_of(db)
    app = visit(server, f"compare?a=200&a_db={key}&b=404&b_db={key}")
    app.click("Attach code…")
    app.type("Graph", "fetching.py")
    expect(app.dialog).to_have_count(0)
    expect(app.page.get_by_text('code was "404"')).to_be_visible()
    expect(app.page.get_by_role("button", name="Attach code…")).to_have_count(0)

    app = visit(server, f"?db={key}&run=200&step=1&tab=state")
    expect(app.sentence).to_contain_text('code was "200"')
    expect(app.node("blank")).to_be_visible()  # which no run took
    expect(app.detail.locator(".state-field", has_text="max_tries")).to_contain_text("default")

    app.click("What if…")
    for typed, target in (("404", "missing"), ("", "blank")):
        app.dialog.get_by_label("New code").fill(typed)
        expect(app.dialog).to_contain_text(f"fetch → {target}")

    app = visit(server, f"?db={key}&run=200")
    app.menu("Breakpoints…")
    app.type("Condition", "tries >= max_trys")
    app.click("Add", app.dialog)
    expect(app.dialog).to_contain_text("Did you mean 'max_tries'?")

    app = visit(server, f"?db={key}&run=other")
    expect(app.page.get_by_text("does not fit this run")).to_be_visible()
    app.menu("Attach code…")
    app.type("Graph", "fetching.py")
    expect(app.dialog).to_contain_text("The run has the node count")
    app.click("Attach anyway", app.dialog)
    expect(app.dialog).to_have_count(0)


def test_runs_and_compare_use_the_target_given_to_open(serve, visit, db):
    server = serve("fetching.py", "--db", db)
    expect(visit(server, "runs?where=tries<max_tries").rows).to_have_count(2)
    app = visit(server, f"compare?a=200&a_db={key_of(db)}&b=404&b_db={key_of(db)}")
    expect(app.page.get_by_text('code was "404"')).to_be_visible()
