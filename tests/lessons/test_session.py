"""A teacher's own lessons, from starting them to what happens when they are wrong."""

import pytest

from inspector.errors import InputError
from inspector.lessons.lesson_files import find_lessons
from inspector.model.protocol.control import Edit

GRAPH = """
from pathlib import Path
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    n: int

def first(state):
    with Path("ran.txt").open("a") as log:
        log.write("x")
    return {"n": state["n"] + 1}

builder = StateGraph(State)
builder.add_node(first)
builder.add_node("big", lambda state: {})
builder.add_node("small", lambda state: {})
builder.add_edge(START, "first")
builder.add_conditional_edges("first", lambda state: "big" if state["n"] > 5 else "small")
builder.add_edge("small", END)
graph = builder.compile()
"""


def block(kind, **keys):
    lines = [f"{key} = {value!r}" for key, value in keys.items()]
    asks = ['question = "?"'] if kind in ("predict", "change", "find") else []
    return "\n".join([f"```toml {kind}", *lines, *asks, "```\n"])


@pytest.fixture
def teach(tmp_path, open_session):
    def teach(*blocks, code=GRAPH, run='graph = "mine.py"\ninput = { n = 1 }'):
        (tmp_path / "lessons").mkdir(exist_ok=True)
        (tmp_path / "lessons" / "mine.py").write_text(code)
        (tmp_path / "lessons" / "mine.md").write_text(f'+++\ntitle = "Mine"\n{run}\n+++\n' + "".join(blocks))
        return open_session(find_lessons().get("local-mine"))

    return teach


def test_nothing_runs_or_is_written_before_the_start(teach, tmp_path):
    session = teach(block("predict", node="first"), code="open('imported.txt', 'w')")
    [predict] = session.lesson.exercises
    for attempt in (session.scene, session.question, lambda part: session.answer(part, "big")):
        with pytest.raises(InputError, match="not been started"):
            attempt(predict)
    session.start_over()
    assert not session.started
    assert {path.name for path in tmp_path.iterdir()} <= {"lessons", ".graph-inspector"}


def test_a_run_is_recorded_once_and_answers_follow_the_code(teach, tmp_path):
    def right_answers(code):
        session = teach(block("predict", node="first"), code=code)
        session.start()
        [predict] = session.lesson.exercises
        choices = session.question(predict).choices
        assert list(choices.values()) == ["big", "first", "small", "END"]  # the router declares no targets
        return [choice for choice in choices if session.answer(predict, choice).correct]

    assert right_answers(GRAPH) == right_answers(GRAPH) == ["small"]
    assert (tmp_path / "ran.txt").read_text() == "x"
    assert right_answers(GRAPH.replace("> 5", "> 1")) == ["big"]


def test_starting_over_forgets_progress_and_runs_again(teach, tmp_path):
    session = teach(block("predict", node="small"))
    session.start()
    [predict] = session.lesson.exercises
    assert "always taken" in session.answer(predict, "__end__").text
    session.start_over()
    assert not session.solved
    session.question(predict)
    assert (tmp_path / "ran.txt").read_text() == "xx"


@pytest.mark.parametrize("how", ["Start over", "a restart"])
def test_a_mended_helper_module_is_picked_up(teach, tmp_path, how):
    code = "from limits import LIMIT\n" + GRAPH.replace("> 5", "> LIMIT")
    session = teach(block("predict", node="first"), code=code)
    (tmp_path / "lessons" / "limits.py").write_text("LIMIT = 5")
    session.start()
    [predict] = session.lesson.exercises
    assert not session.answer(predict, "big").correct
    (tmp_path / "lessons" / "limits.py").write_text("LIMIT = 1")
    if how == "Start over":
        session.start_over()
    else:
        session = teach(block("predict", node="first"), code=code)
        session.start()
    assert session.answer(predict, "big").correct


def test_each_start_has_an_empty_chat_history_of_its_own(teach, tmp_path):
    run = 'graph = "chat_memory"\ninput = { turns = ["Hello."], session_id = "ada" }'
    session = teach(block("run"), block("find", node="chat"), run=run)
    for _ in range(2):
        session.start()
        assert "history_size was 4" in session.answer(session.lesson.exercises[0], "history_size").text
        session.start_over()
    assert not list(tmp_path.rglob("chat_history.sqlite")) + list((tmp_path / "db" / "lesson_chats").iterdir())


def test_starting_over_before_the_start_forgets_the_runs_and_runs_nothing(teach, tmp_path):
    teach().start()
    session = teach()
    session.start_over()
    assert not session.started and (tmp_path / "ran.txt").read_text() == "x"
    session.start()
    assert (tmp_path / "ran.txt").read_text() == "xx"


def test_solved_exercises_keep_their_explanations_over_a_restart(teach, tmp_path):
    blocks = block("predict", node="first"), block("change", node="first", reach="big")
    session = teach(*blocks)
    session.start()
    predict, change = session.lesson.exercises
    texts = [session.answer(predict, "small").text, session.answer(change, Edit(path="n", value=7)).text]
    session = teach(*blocks)
    session.start()
    assert [session.solution(part).text for part in (predict, change)] == texts
    (tmp_path / ".graph-inspector" / "answers.json").unlink()  # as in progress from before answers were kept
    assert session.solution(predict).text == texts[0] and session.solution(change) is None


def test_what_is_typed_is_read_by_the_type_of_its_field(teach):
    code = GRAPH.replace("    n: int\n", "    n: int\n    approved: bool\n    note: str\n")
    session = teach(block("change", node="first", reach="big"), code=code)
    session.start()
    typed = [("approved", "No"), ("approved", "yes "), ("note", "no"), ("note", "404"), ("n", "404")]
    assert [session.edit(session.lesson.exercises[0], *one).value for one in typed] == [False, True, "no", "404", 404]


def test_a_change_is_a_real_fork_that_leaves_the_run_alone(teach):
    session = teach(block("change", node="first", reach="big"))
    session.start()
    [change] = session.lesson.exercises
    with pytest.raises(InputError, match="Give a field"):
        session.answer(change, "big")
    with pytest.raises(InputError, match="count"):
        session.answer(change, Edit(path="count", value=9))
    with pytest.raises(InputError, match="TypeError"):
        session.answer(change, Edit(path="n", value="nine"))
    assert not session.solved
    verdict = session.answer(change, Edit(path="n", value=9))
    assert verdict.correct
    assert verdict.decisions[0].targets == ("big",)
    ending = session.scene(session.lesson.parts[0])
    assert ending.visit.task.node == "small"
    assert ending.thread != verdict.scene.thread


def test_an_exercise_that_the_run_cannot_settle_names_its_line(teach):
    faults = {
        block("show", node="first", visit=2): "no visit 2 to 'first', only 1",
        block("change", node="first", reach="huge"): "no node 'huge'",
        block("change", node="first", reach="small"): "straight to 'small'",
        block("find", node="small"): "no field drove",
        block("find", pick="node", code="stuck-loop"): "no stuck-loop",
        block("run", answer="yes"): "not waiting for an answer",
    }
    session = teach(*faults)
    session.start()
    for part, words in zip(session.lesson.parts[1:], faults.values(), strict=True):
        with pytest.raises(InputError, match=f"mine.md, line {part.line}: .*{words}"):
            session.question(part) if part in session.lesson.exercises else session.scene(part)


def test_a_graph_that_cannot_be_imported_shows_its_traceback(teach):
    with pytest.raises(InputError, match=r"mine\.md, line 1: .*ZeroDivisionError") as raised:
        teach(code="1 / 0").start()
    assert "1 / 0" in raised.value.detail


def test_exercises_on_subgraphs_and_commands(teach):
    session = teach(
        block("predict", node="researcher/search"),
        block("find", node="supervisor"),
        block("change", node="researcher", reach="converter"),
        run='graph = "supervisor"\ninput = { request = "How do I quit my subscription?" }',
    )
    session.start()
    predict, find, change = session.lesson.exercises
    assert list(session.question(predict).choices) == ["phrase", "__end__"]
    assert session.answer(predict, "phrase").correct
    assert session.answer(find, "article").correct
    assert session.answer(change, Edit(path="currency", value="USD")).correct
