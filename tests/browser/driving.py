"""Starts the real server and drives a real Chromium against it."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from itertools import dropwhile
from pathlib import Path

from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
COMMAND = Path(sys.executable).with_name("graph-inspector")
PATIENCE = 120_000  # milliseconds; workers import LangGraph while other tests keep the cores busy

expect.set_options(timeout=PATIENCE)


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("GRAPH_INSPECTOR_TEST_BROWSER") or next(filter(None, map(shutil.which, names)), None)


def launch_chromium(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    return playwright.chromium.launch(executable_path=find_chromium(), args=[*quiet, loopback_only])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, folder, *arguments, command=None):
        words = command or [COMMAND, "open"]
        self.folder = Path(folder)
        self.port = free_port()
        flags = [f"--server.port={self.port}"] if "run" in words else ["--no-browser", f"--port={self.port}"]
        self.log = self.folder / f"server-{self.port}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*map(str, [*words, *arguments]), *flags], cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True
            )
        printed = (re.search(r"(http://\S+)/\?token=(\S+)", line) for line in self.process.stdout)
        found = next(filter(None, printed), None)
        assert found, self.log.read_text()
        self.origin, self.token = found.groups()

    def url(self, path=""):
        return f"{self.origin}/{path}{'&' if '?' in path else '?'}token={self.token}"

    def stop(self):
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


def inspector(folder, *arguments):
    done = subprocess.run([COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


class SlowLink:
    """Stands between a page and its server, to bring about on purpose what a busy machine does by chance."""

    def __init__(self):
        self._page = self._browser = self._held = None
        self.loses = None  # the next request that holds these bytes never arrives

    def attach(self, page):
        self._page = page
        page.route_web_socket(re.compile("/_stcore/stream"), self._connect)

    @contextlib.contextmanager
    def holding_answers(self):
        """The server hears of what is done inside, and the page gets its answers only afterwards."""
        self._held, self._read = [], 0
        yield
        held, self._held = self._held, None
        for message in held:
            self._browser.send(message)

    def until_answered(self, text):
        """Until the server has finished a run in which it sent `text`, since the last such wait."""
        deadline = time.monotonic() + PATIENCE / 1000
        while not any(
            map(_ends_a_run, dropwhile(lambda message: text.encode() not in message, self._held[self._read :]))
        ):
            assert time.monotonic() < deadline, f"the server never sent {text!r}"
            self._page.evaluate("new Promise(requestAnimationFrame)")  # messages are passed on only during a call
        self._read = len(self._held)

    def _connect(self, browser):
        self._browser, server = browser, browser.connect_to_server()

        def request(message):
            if self.loses and self.loses in message:
                self.loses = None
            else:
                server.send(message)

        browser.on_message(request)
        server.on_message(lambda message: browser.send(message) if self._held is None else self._held.append(message))


def _ends_a_run(message):
    return ForwardMsg.FromString(message).WhichOneof("type") == "script_finished"


class Debugger:
    """The page, in the words of someone using it."""

    def __init__(self, page):
        self.page = page
        self.board = page.locator(".board")
        self.why = page.locator(".board .why")
        self.sentence = page.locator(".board .why .sentence").first
        self.detail = page.locator(".board .detail")
        self.position = page.locator(".board .position")
        self.dialog = page.get_by_role("dialog")
        self.rows = page.locator(".run-list tbody")

    def click(self, name, within=None):
        """Streamlit puts an icon's name before a button's label."""
        label = re.compile(rf"^(\w+ )?(icon )?{re.escape(name)}$")
        button = (within or self.page).get_by_role("button", name=label).last
        button.wait_for()
        self.settle()
        button.click()

    def download(self, name):
        with self.page.expect_download() as download:
            self.click(name)
        return download.value

    def settle(self):
        """A page arrives piece by piece, and what has arrived may still move."""
        self.page.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]")

    def go_to(self, title):
        """Another page. What is left of the last one stays on screen until the new one is whole."""
        self.settle()
        self.page.get_by_role("link", name=title).click()
        expect(self.page).to_have_url(re.compile(f"/{title.lower()}\\b"))
        self.settle()

    def menu(self, entry):
        self.settle()
        self.page.get_by_test_id("stMenuButtonButton").filter(has_text="More").click()
        self.page.get_by_role("menuitem", name=entry).click()

    def lists(self, text):
        expect(self.rows.first).to_contain_text(text)

    def open_first_row(self):
        self.settle()
        self.rows.first.get_by_role("button").click()

    def tick(self, run):
        self.settle()
        self.page.get_by_role("checkbox", name=f"Tick {run}", exact=True).check()

    def pick(self, label, option, nth=0):
        box = self.page.get_by_role("combobox", name=label, exact=True).nth(nth)
        box.wait_for()
        self.settle()
        box.click()
        self.page.get_by_role("option", name=option).click()

    def node(self, name):
        return self.page.locator(".canvas .node").filter(has_text=re.compile(rf"^\s*{re.escape(name)}\s*$"))

    def has_status(self, status):
        expect(self.page.locator(".stMarkdownBadge").first).to_have_text(status)
        self.settle()

    def at(self, text):
        expect(self.position).to_contain_text(text)
        expect(self.page.locator(".board .canvas svg")).to_be_visible()

    def type(self, label, text):
        box = self.page.get_by_role("textbox", name=label, exact=True)
        box.wait_for()
        self.settle()
        box.fill(text)
        box.press("Enter")
