"""What a turn, a fork and an edited call keep of the run that they go on from."""

import pytest
from msgspec.structs import replace

from inspector.analysis.approvals import edit_decision, review_of
from inspector.model.previews import MASK
from inspector.model.protocol.control import Pace
from inspector.workspace.facade import Workspace
from tests.worker.helpers import write

SECRET = "hunter2hunter2"
FLOW = """
    @dataclass
    class Context:
        tone: Literal["dry", "warm"] = "dry"

    def note(state, config, runtime):
        key = config["configurable"]["api_key"]
        if state["text"] == "ask":
            action = {"action": "call", "args": {"api_key": key, "n": 1}}
            edited = interrupt([{"action_request": action, "config": {"allow_edit": True}}])[0]["args"]["args"]
            return {"log": [[edited["n"], edited["api_key"] == key]]}
        return {"log": [[state["text"], config.get("configurable", {}).get("user"), runtime.context.tone, len(key)]]}

    graph = StateGraph(State, Context).add_node(note).add_edge(START, "note")
"""


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace = Workspace()
    yield workspace
    workspace.close()


def test_each_branch_goes_on_with_its_own_settings(space, tmp_path):
    def ended(run):
        space.steer(run, "wait")
        thread = space.thread(run)
        return thread, thread.timeline.leaves[-1]

    [graph] = space.graphs(write(tmp_path / "flow.py", FLOW))
    assert list(graph.config_schema["properties"]) == ["api_key", "user"]
    run = space.start(graph, {"text": "a"}, Pace(), config={"user": "ada", "api_key": SECRET}, context={"tone": "warm"})
    thread, original = ended(run)
    shown = thread.settings(original)
    assert MASK in shown.config["api_key"]

    changed = replace(shown, config=shown.config | {"user": "lin"}, context={})
    thread, fork = ended(space.fork(run, original.id, (), rerun=True, pace=Pace(), settings=changed))
    assert thread.state(fork).values["log"] == [["a", "lin", "dry", len(SECRET)]]

    thread, turn = ended(space.next_turn(run, original.id, {"text": "b"}))
    assert thread.state(turn).values["log"] == [[text, "ada", "warm", len(SECRET)] for text in "ab"]

    thread, waiting = ended(space.next_turn(run, fork.id, {"text": "ask"}))
    [(_, asked)] = thread.questions(waiting)
    arguments = review_of(asked).calls[0].arguments
    assert MASK in arguments["api_key"]
    answers = {asked.id: [edit_decision("call", arguments | {"n": 2})]}
    thread, last = ended(space.go_on(run, waiting.id, answers=answers))
    assert thread.state(last).values["log"] == [["a", "lin", "dry", len(SECRET)], [2, True]]
