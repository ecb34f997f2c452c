import re
import shutil
import subprocess
import sys
import sysconfig
import venv

from playwright.sync_api import expect

from tests.browser.driving import CASES, ROOT, inspector

SCORE = CASES / "bugs" / "score_on_wrong_scale.py"


def install_wheel(folder):
    """Our wheel alone, in a new environment that borrows its dependencies from this one."""
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    venv.create(folder / "env")
    python = folder / "env" / "bin" / "python"
    (wheel,) = folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", wheel], check=True)
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"inspector", "graph_inspector"}
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return python.with_name("graph-inspector")


def test_a_newcomer_reads_the_failed_test_off_the_screen_from_the_installed_wheel(serve, visit, tmp_path_factory):
    command = install_wheel(tmp_path_factory.mktemp("wheel"))
    app = visit(serve(SCORE, command=[command, "open"]))
    app.click("Run", app.dialog)

    expect(app.sentence).to_contain_text("review.score was 0.95 and failed >= 80")
    expect(app.sentence).to_be_in_viewport()
    expect(app.why).to_contain_text("set by grade, step 6")
    expect(app.why.locator(".result.deciding").first).to_have_text(re.compile(r"0\.95 >= 80\s+✗ False"))
    expect(app.detail).to_contain_text("drove the route")
    expect(app.node("grade")).to_have_attribute("data-mark", re.compile("current"))
    expect(app.page.locator(".canvas .cause")).to_contain_text("review.score 0.95 < 80")
    assert "rag_qa" in subprocess.check_output([command, "run", "rag_qa"], cwd=command.parent, text=True)


def test_the_first_launch_opens_on_a_real_decision_and_fits_the_window(serve, visit):
    app = visit(serve())
    app.at("judge, 1st visit")
    expect(app.sentence).to_contain_text("need_more_context was True")
    expect(app.board).to_be_in_viewport(ratio=1)

    app.why.get_by_role("button", name="rewrite, step 2").click()
    app.at("step 2")
    expect(app.why.locator(".reads")).to_contain_text("user_query")
    app.node("answer").click()
    app.at("answer")
    expect(app.detail.locator(".message").first).to_contain_text("AI")
    app.page.get_by_role("tab", name="Calls").click()
    expect(app.detail).to_contain_text("prompt")
    expect(app.detail).to_contain_text("not an LLM")
    app.page.get_by_role("tab", name="Code").click()
    expect(app.detail).to_contain_text("def answer")

    app.type("Find a step", "retry_count >= 2")
    app.at("step 6")
    app.menu("Time and tokens…")
    expect(app.dialog).to_contain_text("no provider reported tokens")


def test_no_key_press_is_lost_the_layout_stays_and_the_link_restores_the_step(serve, visit, tmp_path):
    loop = CASES / "bugs" / "reducer_never_clears.py"
    inspector(tmp_path, "run", loop, "--thread", "a loop/№1", "--max-steps", 40)
    app = visit(serve())
    app.at("step 40")
    place = app.node("repair").bounding_box()

    app.page.keyboard.press("Home")
    for _ in range(25):
        app.page.keyboard.press("ArrowRight")
    app.at("step 25 of")
    app.page.keyboard.press("d")
    app.at("step 27 of")
    app.page.keyboard.press("ArrowLeft")
    expect(app.detail).to_contain_text("written but unchanged")
    moved = app.node("repair").bounding_box()
    assert abs(moved["x"] - place["x"]) < 2
    assert abs(moved["y"] - place["y"]) < 2

    expect(app.page).to_have_url(re.compile(r"step=26$"))
    app.page.reload()
    app.at("step 26 of")


def test_the_next_and_the_last_step_show_without_waiting_for_the_server(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE, "--thread", "t")
    app = visit(serve(), "?run=t&step=2")
    app.at("step 2 of")
    app.page.keyboard.press("ArrowRight")
    app.at("step 3 of")
    third = app.why.inner_text()

    app.page.evaluate("() => { WebSocket.prototype.send = () => {}; }")
    app.page.keyboard.press("ArrowRight")
    app.at("step 4 of")
    expect(app.sentence).to_contain_text("rounds was 2")
    app.page.keyboard.press("ArrowLeft")
    app.at("step 3 of")
    assert app.why.inner_text() == third


def test_an_edge_that_was_not_taken_tells_what_blocked_it_and_forks(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE, "--thread", "t")
    app = visit(serve(), "?run=t")
    app.at("step 6")
    app.board.locator(".edge.conditional:not([data-mark]) polygon").click()
    other = app.why.locator(".other.focus")
    expect(other).to_contain_text("review.score = 80")
    expect(other).to_contain_text("failed >= 80")

    app.click("Fork with it", other)
    expect(app.dialog).to_contain_text("Attaching imports the graph's code")  # the database alone cannot make it run
    app.click("Attach", app.dialog)
    expect(app.sentence).to_contain_text("review.score was 80 and passed >= 80")
    app.has_status("finished")
    app.click("Compare with the original")
    expect(app.page.locator(".sides").first).to_contain_text("B went to publish")


def test_what_if_shows_the_route_without_running_a_node(serve, visit, tmp_path):
    inspector(tmp_path, "run", SCORE, "--thread", "t")
    app = visit(serve(SCORE), "?run=t")
    app.click("What if…")
    expect(app.dialog).to_contain_text("as before")
    app.dialog.get_by_label("New rounds").fill("1")
    expect(app.dialog).to_contain_text("grade → write")
    assert inspector(tmp_path, "show", "t", "--json").count("checkpoint_id") == 9


def test_subgraph_steps_nest_and_can_be_stepped_over(serve, visit, tmp_path):
    inspector(tmp_path, "run", CASES / "bugs" / "subgraph_duplicates_list.py:builder", "--thread", "t")
    app = visit(serve(), "?run=t&step=2")
    app.at("step 2 of 2: bar")
    expect(app.page.locator(".canvas .cluster")).to_have_attribute("data-mark", re.compile("current"))
    app.page.keyboard.press("End")
    app.at("bar › order_drink")
    app.page.get_by_title("order_food").click()
    app.page.keyboard.press("ArrowRight")
    app.page.keyboard.press("Shift+ArrowLeft")
    app.at("order_food")


NARROW = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from inspector import record

class Inner(TypedDict):
    n: int

class Outer(Inner):
    who: str

inner = StateGraph(Inner).add_node("count", lambda state: {"n": 1}).add_edge(START, "count").compile()
builder = StateGraph(Outer).add_node("inside", inner).add_edge(START, "inside")
record(builder.compile()).invoke({"n": 0, "who": "Ada", "typo": 1})
"""


def test_a_key_dropped_from_the_input_is_shown_and_one_that_a_subgraph_does_not_take_is_not(serve, visit, tmp_path):
    subprocess.run([sys.executable, "-c", NARROW], cwd=tmp_path, check=True)
    app = visit(serve())
    app.at("step")
    app.page.keyboard.press("Home")
    expect(app.detail).to_contain_text("The input had typo = 1, which LangGraph dropped")
    app.page.keyboard.press("End")
    app.page.keyboard.press("ArrowLeft")
    app.at("inside › START")
    expect(app.detail).not_to_contain_text("dropped")


def test_a_failed_run_opens_on_its_failure_after_the_code_is_gone(serve, visit, tmp_path):
    graph = shutil.copy(CASES / "bugs" / "unmapped_route.py", tmp_path / "gone.py")
    inspector(tmp_path, "run", graph)
    graph.unlink()
    app = visit(serve())
    app.has_status("failed")
    app.at("weigh")
    expect(app.why).to_contain_text("grams")
    expect(app.why).to_contain_text("def by_weight")
    expect(app.why).to_contain_text("light")


def test_an_import_error_shows_the_users_own_traceback(serve, visit, tmp_path):
    (tmp_path / "broken.py").write_text("import os\n\nKEY = os.environ['SOME_API_KEY']\n")
    app = visit(serve("broken.py"))
    expect(app.dialog).to_contain_text("SOME_API_KEY")
    expect(app.dialog).to_contain_text('broken.py", line 3')
    expect(app.dialog).not_to_contain_text("inspector/worker")


def test_a_package_that_is_missing_is_mended_by_naming_the_projects_python(serve, visit, tmp_path):
    venv.create(tmp_path / "my env")
    (packages,) = (tmp_path / "my env").glob("lib/*/site-packages")
    (packages / "my_sdk.py").touch()
    (tmp_path / "mine.py").write_text(SCORE.read_text() + "\nimport my_sdk\n")
    app = visit(serve("mine.py"))
    expect(app.dialog).to_contain_text("No module named 'my_sdk'")
    app.type("Python that runs it (`--python`)", '"my env"')
    expect(app.dialog).to_contain_text("has none")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    app.click("Try again")
    expect(app.dialog).to_contain_text("my env/bin/python (as named)")
    app.click("Run", app.dialog)
    app.has_status("finished")


HOSTILE = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

TEXT = '<img src=x onerror="document.title=1"> ![a](/seen) **b** \\\\N &lt; "q"'
NAME = '<b>n</b> \\\\N &lt; "q"'

class State(TypedDict, total=False):
    text: str
    api_key: str

def fail(state):
    raise ValueError(TEXT)

builder = StateGraph(State)
builder.add_node(NAME, lambda state: {"text": TEXT, "api_key": "hunter2hunter2"})
builder.add_node(fail)
builder.add_edge(START, NAME)
builder.add_conditional_edges(NAME, lambda state: "fail" if state["text"] else NAME, ["fail", NAME])
"""


def test_state_names_and_errors_stay_text_and_secrets_are_masked(serve, visit, tmp_path):
    (tmp_path / "hostile.py").write_text(HOSTILE)
    inspector(tmp_path, "run", "hostile.py", "--input", "{}")
    app = visit(serve())
    expect(app.why).to_contain_text('<img src=x onerror="document.title=1"> ![a](/seen) **b**')
    expect(app.node('<b>n</b> \\N &lt; "q"')).to_be_visible()
    app.page.keyboard.press("ArrowLeft")
    expect(app.detail).to_contain_text("<img src=x")
    expect(app.detail).not_to_contain_text("hunter2")
    app.menu("Show secrets")
    expect(app.detail).to_contain_text("hunter2")
    app.go_to("State")
    expect(app.page.locator(".matrix")).to_contain_text("<b>n</b>")
    expect(app.page.locator("img[src=x], img[src='/seen']")).to_have_count(0)
    expect(app.page).to_have_title(re.compile("Graph Inspector"))
