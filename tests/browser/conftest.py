import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driving import PATIENCE, Debugger, Server, find_chromium, launch_chromium


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("Browser tests need Chromium on PATH, or its path in GRAPH_INSPECTOR_TEST_BROWSER.")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(*arguments, **options):
        servers.append(Server(tmp_path, *arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
        assert "Traceback" not in server.log.read_text()


@pytest.fixture
def visit(browser):
    """Opens a page of a server. Every test also holds that no script fails and no request goes anywhere else."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(PATIENCE)
    origins, requested, failures = [], [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", lambda error: failures.append(error.error))

    def open_page(server, path="", link=None):
        origins.append(server.origin)
        page = context.new_page()
        if link:
            link.attach(page)
        page.goto(server.url(path))
        return Debugger(page)

    yield open_page
    context.close()
    assert failures == []
    assert [url for url in requested if not url.startswith((*origins, "blob:", "data:"))] == []
