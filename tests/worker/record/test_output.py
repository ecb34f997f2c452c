"""Under record(), the standard streams are what they are without it."""

import contextlib
import io
import logging
import multiprocessing
import sys
import threading
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from inspector.worker.record import output_capture


class State(TypedDict, total=False):
    n: int


def graph_of(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile()


class NotebookStream(io.TextIOBase):
    """Written in Python and without a file behind it, like Jupyter's."""

    def __init__(self):
        self.parts = []

    def write(self, text):
        self.parts.append(text)
        return len(text)


def facts():
    stream = sys.stdout
    try:
        number = stream.fileno()
    except io.UnsupportedOperation:
        number = None
    return stream, type(stream), isinstance(stream, io.TextIOBase), number, getattr(stream, "buffer", None), sys.stderr


@pytest.mark.parametrize("kind", ["capsys", "capfd", "file", "text", "notebook"])
def test_a_node_sees_the_same_stream_and_its_output_is_copied(recorded, request, tmp_path, kind):
    seen = []

    def node(state):
        seen.append(facts())
        print("printed")
        sys.stdout.writelines(["a", "b\n"])
        with contextlib.redirect_stdout(io.StringIO()) as aside:
            print("aside")
        seen.append((aside.getvalue(), sys.stdout.write("é\n")))

    with contextlib.ExitStack() as stack:
        if kind.startswith("cap"):
            capture = request.getfixturevalue(kind)
        else:
            file = stack.enter_context((tmp_path / "out").open("w+", encoding="utf-8"))
            streams = {"file": file, "text": io.StringIO(), "notebook": NotebookStream()}
            stack.enter_context(contextlib.redirect_stdout(streams[kind]))
        before = dict(vars(sys.stdout))
        graph_of(node).invoke({})
        thread = recorded(graph_of(node), {})
        assert vars(sys.stdout) == before
        if kind.startswith("cap"):
            text = capture.readouterr().out
        elif kind == "notebook":
            text = "".join(sys.stdout.parts)
        else:
            sys.stdout.seek(0)
            text = sys.stdout.read()
    assert seen[:2] == seen[2:]
    assert text == "printed\nab\né\n" * 2
    assert thread.attempts("node")[0].output == "printed\nab\né\n"


def test_text_is_copied_once_however_it_reaches_a_stream(recorded):
    class Forwarding(io.TextIOBase):
        def write(self, text):
            return sys.stdout.write(text)

    logger = logging.Logger("shop")
    logger.addHandler(logging.StreamHandler(sys.stdout))

    def node(state):
        print("error", file=sys.stderr)
        logger.warning("low")

    with contextlib.redirect_stderr(Forwarding()):
        assert recorded(graph_of(node), {}).attempts("node")[0].output == "error\nWARNING shop: low\n"


def test_a_run_goes_on_without_streams(recorded):
    with contextlib.redirect_stdout(None):
        assert recorded(graph_of(lambda state: print("lost")), {}).status == "finished"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_while_another_thread_has_the_lock_can_capture():
    taken, forked = threading.Event(), threading.Event()

    def hold():
        with output_capture._lock:
            taken.set()
            forked.wait()

    def capture():
        with output_capture.capturing_output():
            pass

    threading.Thread(target=hold).start()
    taken.wait()
    child = multiprocessing.get_context("fork").Process(target=capture, daemon=True)
    child.start()
    forked.set()
    child.join(60)
    assert child.exitcode == 0
