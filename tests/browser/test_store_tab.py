from playwright.sync_api import expect

from tests.browser.driving import inspector
from tests.worker.helpers import write

REMEMBERS = """
    from langgraph.config import get_store
    def remember(state):
        store = get_store()
        store.get(("users", "ada"), "likes")
        store.put(("users", "ada"), "likes", {"drink": "<b>tea</b>"})
        store.put(("users", "ada"), "api_key", {"text": "hunter2-hunter2"})
        return {"n": len(store.search(("users",)))}
    graph = chain("remember", remember=remember)
"""


def test_the_store_shows_masked_in_calls_and_can_be_browsed_and_cleared(serve, visit, tmp_path):
    inspector(tmp_path, "run", write(tmp_path / "flow.py", REMEMBERS), "--input", "{}", "--thread", "t")
    app = visit(serve(), "?run=t&step=1&tab=calls")
    expect(app.detail).to_contain_text("users/ada/api_key")
    expect(app.detail).not_to_contain_text("hunter2")

    watcher = visit(serve("--read-only"), "state?run=t")
    app.go_to("State")
    for page in (watcher.page, app.page):
        page.get_by_role("tab", name="Store").click()
        expect(page.get_by_text("<b>tea</b>")).to_be_visible()
        expect(page.get_by_text("hunter2")).to_have_count(0)
    expect(watcher.page.get_by_role("button", name="Clear the store")).to_have_count(0)
    app.page.get_by_role("button", name="Clear the store").click()
    expect(app.page.get_by_text("Delete 2 items")).to_be_visible()
    app.page.get_by_role("button", name="Delete all items").click()
    expect(app.page.get_by_text("The long-term store in this database is empty")).to_be_visible()
