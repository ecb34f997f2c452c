"""Stepping and opening in Chromium, beside an almost empty Streamlit page and beside `langgraph-replay`.

    python -m benchmarks.browser [--data FOLDER] [--rival PATH] [PART ...]

PATH is the `langgraph-replay` command. By default it is installed from PyPI into the data folder.
"""

import argparse
import contextlib
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterator
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from tests.browser.driving import Server, free_port, launch_chromium

from .graphs import COMMAND, THREAD, recorded
from .reading import write as write_stock

PRESSES = 40
CHAINS = 9
JUMPS = (["PageUp"] * 9 + ["PageDown"] * 9) * 2  # on the scrubber, a tenth of the run: the server has to answer
FLOOR = """
import streamlit as st
st.session_state.n = st.session_state.get("n", 0) + st.button("Next", shortcut="Right")
st.text(st.session_state.n)
"""

# From the key going down until the frame after `shown` changes, and the frames until `lit` does.
WATCH = """([shown, lit]) => {
  const find = (css) => document.querySelector(css) ??
    [...document.querySelectorAll(".stBidiComponent *")].map((at) => at.shadowRoot?.querySelector(css)).find(Boolean);
  const read = ([css, name]) => (name ? find(css)?.getAttribute(name) : find(css)?.textContent);
  const frame = () => new Promise(requestAnimationFrame);
  const [wasShown, wasLit] = [read(shown), read(lit)];
  window.timed = new Promise((resolve) => addEventListener("keydown", async ({ timeStamp }) => {
    let frames = 0;
    do { await frame(); frames += read(lit) === wasLit; } while ([wasShown, undefined].includes(read(shown)));
    setTimeout(() => resolve([performance.now() - timeStamp, frames + 1]));
  }, { once: true, capture: true }));
}"""
OURS = [[".board", "data-shown"], [".board", "data-cursor"]]
TAB = [[".board", "data-shown-tab"]] * 2
THEIRS = [["div.italic.mb-1"], ["[role=slider]", "aria-valuenow"]]  # the diff's count of unchanged messages


@contextlib.contextmanager
def new_page(browser: Browser) -> Iterator[Page]:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


@contextlib.contextmanager
def serving(command: list[str | Path], port: int) -> Iterator[str]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.terminate()


@contextlib.contextmanager
def our_server(db: Path) -> Iterator[Server]:
    server = Server(db.parent, "--db", db)
    try:
        yield server
    finally:
        server.stop()


def open_step(page: Page, server: Server, step: int) -> None:
    page.goto(server.url())  # for the key under which the server knows the database
    page.wait_for_url("**run=*")
    link = page.url.partition("&step")[0]
    page.goto(f"{link}&step={step}")
    page.wait_for_selector(".board .canvas svg")


def press(page: Page, watched: list[list[str]], keys: list[str]) -> tuple[float, float]:
    """The median milliseconds to paint, and the most frames that the highlight took."""
    timings = []
    for key in keys:
        page.evaluate(WATCH, watched)
        page.keyboard.press(key)
        timings.append(page.evaluate("window.timed"))
        page.wait_for_timeout(120)
    return statistics.median(ms for ms, _ in timings), max(frames for _, frames in timings)


def open_origins(page: Page) -> float:
    """The median milliseconds from the Origin tab's key to its painted chain, each time for another step's value."""
    timings = []
    for _ in range(CHAINS):
        press(page, OURS, ["ArrowLeft"])
        timings.append(press(page, TAB, ["6"])[0])
        assert page.locator(".detail .origin").count()
        press(page, TAB, ["1"])
    return statistics.median(timings)


def stepping(browser: Browser, folder: Path) -> bool:
    (folder / "floor.py").write_text(FLOOR)
    port = free_port()
    flags = ["--server.headless=true", "--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    flags += [f"--server.port={port}", "--runner.postScriptGC=false"]
    streamlit: list[str | Path] = [sys.executable, "-m", "streamlit", "run", folder / "floor.py", *flags]
    with serving(streamlit, port) as url, new_page(browser) as page:
        page.goto(url)
        page.wait_for_selector("[data-testid=stText]")
        floor, _ = press(page, [["[data-testid=stText]"]] * 2, ["ArrowRight"] * PRESSES)
    if not (sample := folder / "sample.sqlite").exists():
        subprocess.run([COMMAND, "run", "rag_qa", "--db", sample], check=True, stdout=subprocess.DEVNULL)
    forward = ["ArrowRight"] * PRESSES
    cases = {
        "A sample": (sample, 10, (["ArrowLeft"] * 10 + ["ArrowRight"] * 10) * 2),
        "Step 900 of 1,000 messages": (recorded(folder / "chat.sqlite", 1000, messages=True), 900, forward),
        "Step 9,000 of 10,000": (recorded(folder / "long.sqlite", 10_000), 9000, forward),
        "A graph of 300 nodes": (recorded(folder / "wide.sqlite", 300, nodes=300), 150, forward),
    }
    print(f"| Key press to painted step (the empty page: {floor:.0f} ms) | Next step | Jump | Origin | Frames |")
    print("|---|---|---|---|---|")
    holds = True
    for name, (db, step, keys) in cases.items():
        with our_server(db) as server, new_page(browser) as page:
            open_step(page, server, step)
            onward = press(page, OURS, keys)
            chain = open_origins(page)
            page.locator(".scrubber input").press("Home")
            page.wait_for_selector(".board[data-shown='0']")
            jumping = press(page, OURS, JUMPS)
        frames = max(onward[1], jumping[1])
        cells = [f"{median:.0f} ms, {median / floor:.1f}×" for median in (onward[0], jumping[0], chain)]
        targets = {0: onward[0] <= 2 * floor, 1: jumping[0] <= 2 * floor}
        cells = [cell + ("" if targets.get(at, True) else " (missed)") for at, cell in enumerate(cells)]
        print(f"| {name} | {' | '.join(cells)} | {frames} |", flush=True)
        holds &= all(targets.values()) and frames <= 2
    return holds


def beside_rival(browser: Browser, folder: Path, rival: Path | None) -> bool:
    if not (db := folder / "messages-1000.sqlite").exists():
        write_stock(db)
    if rival is None and not (rival := folder / "rival" / "bin" / "langgraph-replay").exists():
        venv.create(folder / "rival", with_pip=True)
        subprocess.run([rival.with_name("pip"), "install", "-q", "langgraph-replay==0.1.1"], check=True)
    port, copy = free_port(), shutil.copy(db, folder / "rival-copy.sqlite")
    theirs: list[str | Path] = [rival, "dev", "--db", copy, "--host", "127.0.0.1", "--port", str(port)]
    with serving(theirs, port) as url, new_page(browser) as page:
        with contextlib.closing(sqlite3.connect(copy)) as connection, connection:  # it lists only its own threads
            connection.execute("INSERT INTO threads (thread_id, created_at) VALUES (?, datetime())", [THREAD])
        page.goto(link := f"{url}?thread={THREAD}&view=diff")
        page.get_by_role("button", name="Both").click()  # the graph and the diff, as on our page; it remembers this
        their_first, their_open = seconds_to_open(page, link, ".timeline-track", THEIRS[0][0])
        page.locator("[tabindex='0']:has(.timeline-track)").focus()
        their_step, _ = press(page, THEIRS, ["ArrowLeft"] * 8)
    for file in folder.glob("rival-copy.sqlite*"):
        file.unlink()
    with our_server(db) as server, new_page(browser) as page:
        our_first, our_open = seconds_to_open(page, server.url(), ".board .canvas svg", ".board .change")
        our_step, _ = press(page, OURS, ["ArrowLeft"] * PRESSES)
    print("\n| 1,000 stock messages | langgraph-replay | Ours | Times faster | Target |\n|---|---|---|---|---|")
    rows = [
        ("The first opening", their_first * 1000, our_first * 1000, 2),
        ("Opening again", their_open * 1000, our_open * 1000, 2),
        ("One step", their_step, our_step, 15),
    ]
    for work, other, ours, target in rows:
        verdict = "" if other >= target * ours else " (missed)"
        print(f"| {work} | {other:,.0f} ms | {ours:,.0f} ms | {other / ours:.1f} | {target}{verdict} |")
    return all(other >= target * ours for _, other, ours, target in rows)


def seconds_to_open(page: Page, url: str, *selectors: str) -> tuple[float, float]:
    """The first load, which fills the browser's cache and the server's, and the median of five more."""
    seconds = []
    for _ in range(6):
        page.goto("about:blank")
        started = time.perf_counter()
        page.goto(url, wait_until="commit")
        while not all(page.locator(selector).count() for selector in selectors):
            if time.perf_counter() - started > 120:
                raise TimeoutError(f"{url} never showed {selectors}")
            time.sleep(0.02)
        seconds.append(time.perf_counter() - started)
    return seconds[0], statistics.median(seconds[1:])


def memory(browser: Browser, folder: Path) -> bool:
    with our_server(recorded(folder / "long.sqlite", 10_000)) as server, new_page(browser) as page:
        open_step(page, server, 0)
        sizes = []
        for count in range(1, 2001):
            page.evaluate(WATCH, OURS)
            page.keyboard.press("ArrowRight")
            page.evaluate("window.timed")
            if count % 500 == 0:
                sizes.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
    print("\n| Key presses | 500 | 1,000 | 1,500 | 2,000 |\n|---|---|---|---|---|")
    print("| Server memory | " + " | ".join(f"{size:.0f} MB" for size in sizes) + " |")
    return sizes[-1] <= 1.03 * sizes[1]


def main() -> int:
    parser = argparse.ArgumentParser(description="Stepping and opening in Chromium.")
    parser.add_argument("parts", nargs="*", metavar="PART", help="stepping, rival or memory; all by default")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--rival", type=Path, metavar="PATH")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = (options.data or Path(scratch)).resolve(), launch_chromium(playwright)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {
            "stepping": lambda: stepping(browser, folder),
            "rival": lambda: beside_rival(browser, folder, options.rival),
            "memory": lambda: memory(browser, folder),
        }
        results = [parts[name]() for name in options.parts or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
