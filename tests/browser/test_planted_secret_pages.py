"""Every page, on a run that holds one secret everywhere. What the server sends is searched, shown or not."""

import shutil

from playwright.sync_api import expect

from tests.browser.driving import CASES, ROOT
from tests.cases.planted_secret import MARK, SECRET
from tests.cli.helpers import call


def debugger(app):
    expect(app.why).to_contain_text("401 when signed with •")
    for step in (3, 2):
        app.page.keyboard.press("ArrowLeft")
        app.at(f"step {step} of")
    expect(app.sentence).to_contain_text("api_key")
    for tab in app.board.get_by_role("tab").all():
        tab.click()
        expect(tab).to_have_attribute("aria-selected", "true")
    expect(app.detail.locator(".origin").first).to_be_visible()
    app.click("Went on to affect")
    expect(app.detail).to_contain_text("affects the route")
    app.menu("Export…")
    assert "signed with" in downloaded(app, "Download")


def runs(app):
    app.lists("401 when signed with •")
    assert "401 when signed with •" in downloaded(app, "CSV")
    app.type("Condition", 'api_key.startswith("quiet")')
    expect(app.page.get_by_text("No run passes these filters.")).to_be_visible()


def compare(app):
    expect(app.page.locator(".group", has_text="The final states differ")).to_be_visible()


def state(app):
    expect(app.page.locator(".matrix")).to_contain_text("api_key")
    assert "api_key" in downloaded(app, "The matrix as CSV")
    for tab, shows in {"Findings": "secret", "Store": "used •", "Routes across runs": "after_quote"}.items():
        app.page.get_by_role("tab", name=tab).click()
        expect(app.page.get_by_role("tabpanel", name=tab).get_by_text(shows).first).to_be_attached()
        app.settle()


def learn(app):
    expect(app.page.get_by_role("button", name="Open").first).to_be_visible()


PAGES = {"debugger": debugger, "runs": runs, "compare": compare, "state": state, "learn": learn}


def downloaded(app, button):
    download = app.download(button)
    text = download.path().read_text()
    assert MARK not in text + download.suggested_filename
    return text


def test_no_page_is_left_out():
    assert {page.stem for page in (ROOT / "pages").glob("*.py")} == PAGES.keys()


def test_no_page_is_sent_the_secret_until_it_is_asked_for(serve, visit, tmp_path):
    shutil.copy(CASES / "planted_secret.py", tmp_path)
    for thread in ("t", "u"):
        call(tmp_path, "run", "planted_secret.py", "--thread", thread)
    call(tmp_path, "resume", "u", "--value", f"yes, {SECRET}")
    server, sent = serve(), []
    app = visit(server, "learn")
    app.page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: sent.append(frame)))

    for name, look_at in PAGES.items():
        app.page.goto(server.url(f"{'' if name == 'debugger' else name}?run=u"))
        look_at(app)
        app.settle()
        assert not any(MARK.encode() in frame for frame in sent), name

    app.page.goto(server.url("?run=u"))
    app.menu("Show secrets")
    expect(app.why).to_contain_text(SECRET)
    assert any(MARK.encode() in frame for frame in sent)
    app.go_to("Runs")
    assert "401 when signed with •" in downloaded(app, "CSV")
