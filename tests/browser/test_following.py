"""The Runs page and the debugger on a database that an application is writing."""

import csv
import sqlite3
from contextlib import closing, contextmanager

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect

from inspector.store import open_database, open_for_writing
from tests.worker.helpers import write

SHOP = """
    class Order(TypedDict):
        item: str
        left: int

    def pack(state):
        if state["item"] == "vase":
            raise ValueError("the courier refused the parcel, " + "since it rattled, " * 8 + "and left")
        return {"left": state["left"] - 1}

    def more(state):
        return "pack" if state["left"] > 0 else END

    builder = StateGraph(Order).add_node(pack).add_edge(START, "pack")
    builder.add_conditional_edges("pack", more, ["pack", END])
"""
THREADS = 55  # more than a page, and more than a picker lists


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return str(tmp_path / "shop.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@contextmanager
def saver_of(db):
    if "://" in db:
        from langgraph.checkpoint.postgres import PostgresSaver

        with PostgresSaver.from_conn_string(db) as saver:
            saver.setup()
            yield saver
    else:
        with closing(sqlite3.connect(db, check_same_thread=False)) as connection:
            yield SqliteSaver(connection)


@pytest.fixture
def order(db, tmp_path):
    """Runs the stock graph on a thread. With no item, it goes on from where it stopped."""
    write(tmp_path / "flow.py", SHOP)
    names = {}
    exec((tmp_path / "flow.py").read_text(), names)
    with saver_of(db) as saver:
        graph = names["builder"].compile(saver)

        def run(thread, item=None, left=1, **options):
            graph.invoke(item and {"item": item, "left": left}, {"configurable": {"thread_id": thread}}, **options)

        yield run


def test_runs_are_followed_searched_sorted_and_exported(serve, visit, db, order):
    def counts(text):
        expect(app.page.get_by_text(text, exact=True)).to_be_visible()
        expect(app.page.get_by_role("progressbar")).to_have_count(0)

    order("oldest", "lamp", 4)
    for number in range(THREADS - 1):
        order(f"order-{number}", "cup")
    server = serve()
    app = visit(server, "runs")
    app.click("Open a database…")
    app.type("Path or URL", db)
    counts(f"{THREADS} runs")
    expect(app.rows.filter(has_text="oldest")).to_have_count(0)

    with pytest.raises(ValueError, match="courier"):
        order("broken", "vase")
    counts(f"{THREADS + 1} runs")
    expect(app.rows.first.get_by_text("rattled, and left")).to_be_in_viewport(ratio=1)
    app.tick("broken")

    for arrow in "▲▼":
        app.settle()
        app.page.get_by_title("Sort all runs by steps").click()
        expect(app.page.get_by_title("Sort all runs by steps")).to_contain_text(arrow)
    app.lists("oldest")
    app.tick("oldest")
    expect(app.page.get_by_text("2 ticked")).to_be_visible()  # the other is on the next page now
    app.click("Compare")
    expect(app.page.locator(".ending")).to_contain_text(["A finished", "B failed pack: ValueError"])
    app.pick("Run", "Find another run…", nth=0)
    app.type("Search", "ORDER-0")
    expect(app.rows).to_have_count(1)
    app.open_first_row()
    app.page.wait_for_url("**a=order-0*")

    app.page.go_back()
    app.type("Condition", "lefft > 2")
    expect(app.page.get_by_text("Did you mean 'left'?")).to_be_visible()
    app.type("Condition", "")
    app.type("Search", "courier refused")
    counts("1 run")
    app.lists("broken")
    app.type("Search", "teapot")
    expect(app.page.get_by_text("No run passes these filters.")).to_be_visible()
    order("order-7", "teapot")  # a new turn, which changes no count
    app.lists("order-7")
    with closing(open_for_writing(db)) as writer:
        writer.annotate("order-9", name="Teapot lid")
    counts("2 runs")

    app.page.wait_for_url("**text=teapot*")
    app.page.reload()
    counts("2 runs")
    rows = csv.DictReader(app.download("CSV").path().read_text("utf-8-sig").splitlines())
    assert [(row["run"], row["thread"]) for row in rows] == [("order-7", "order-7"), ("Teapot lid", "order-9")]
    app.tick("order-7")
    app.click("Export…")
    assert "teapot" in app.download("Download").path().read_text()
    app.dialog.get_by_text("A database that Graph Inspector opens").click()
    expect(app.dialog.get_by_role("radio", name="A database")).to_be_checked()
    with open_database(app.download("Download").path()) as exported:
        assert [(run.thread, run.steps) for run in exported.runs()] == [("order-7", 2)]


def test_the_steps_of_a_run_are_explained_as_they_arrive(serve, visit, db, order):
    order("t", "lamp", 3, interrupt_after=["pack"])
    app = visit(serve("flow.py", "--db", db))
    expect(app.sentence).to_contain_text("left was 2")
    expect(app.page.get_by_text("whether it is still going")).to_be_visible()
    order("t", interrupt_after=["pack"])
    expect(app.sentence).to_contain_text("left was 1")
    order("t")
    app.has_status("finished")
    expect(app.sentence).to_contain_text("left was 0")
