"""Forks that reuse replies, edited replies, and trying one call."""

from msgspec.structs import replace

from inspector.model.protocol.control import CallEdit
from inspector.model.protocol.requests import TryCall
from tests.openai_stand_in import OpenAIStandIn, Reply
from tests.worker.replay.helpers import HELLO, opened, source, spent

FLOW = "graph = chain('a', 'b', 'c', a=asks('a'), b=lambda s: asks(s['text'])(s), c=asks('c'))"


def forked(thread, node, *, call=None, **options):
    spent()
    progress = thread.carry_out(replace(thread.fork_order(node, **options), reuse=True, call=call))
    assert progress.status == "finished", progress
    return opened(thread).reuse_tally()


def call_of(thread, node, kind, visit=0):
    task = thread.visits(node)[visit].task
    calls = thread.read(lambda recording: recording.attempts(task.id))[-1].calls
    return {"task_id": task.id, "call_id": next(call.id for call in calls if call.kind == kind)}


def test_a_fork_pays_only_for_what_its_edit_changed_and_only_when_asked_to(thread_of):
    thread = thread_of(source(FLOW))
    thread.start({"text": "old"})
    a, b, c = thread.state["log"]

    tally = forked(thread, "a", text="new")
    assert (spent(), tally.reused, tally.live) == (["model"], 1, 1)
    assert [said in (a, b, c) for said in thread.state["log"]] == [True, False, True]

    thread.fork("a")
    assert (spent(), opened(thread).reuse_tally()) == (["model", "model"], None)


def test_the_step_that_is_run_again_gets_a_new_reply_and_a_resume_goes_on_reusing(thread_of):
    thread = thread_of(source(FLOW))
    thread.start({"text": "old"})
    before = thread.state["log"]
    spent()

    thread.carry_out(replace(thread.fork_order("b", rerun=True), reuse=True), max_steps=1)
    thread.resume()

    assert spent() == ["model"]
    assert [old == new for old, new in zip(before, thread.state["log"], strict=True)] == [True, False, True]


def test_a_typed_result_takes_the_tools_place_even_inside_a_subagent(thread_of):
    thread = thread_of(
        source("""
        helper = create_agent(once("look", what="x"), [look])
        @tool
        def delegate():
            "Has a subagent do it."
            interrupt("sure?")
            return helper.invoke({"messages": ["Do it"]})["messages"][-2].content
        graph = create_agent(once("delegate"), [delegate])
        """)
    )
    thread.start(HELLO)
    thread.resume({thread.questions["sure?"]: "yes"})
    edit = CallEdit(**call_of(thread, "tools", "tool", visit=1), reply="typed", edited=("result",))

    tally = forked(thread, "tools", rerun=True, call=edit)

    assert thread.state["messages"][2]["content"] == "typed"
    assert (tally.edits, spent()) == ((("look", ("result",)),), ["model", "model"])


def test_one_call_is_sent_with_its_edits_and_nothing_is_stored(thread_of):
    replies = Reply(tool_calls=[("look", {"what": "tea"})]), "Done.", "First.", Reply("Slow down.", status=429)
    with OpenAIStandIn(*replies) as server:
        thread = thread_of(
            source(f"""
            from langchain_openai import ChatOpenAI
            graph = create_agent(ChatOpenAI(**{server.settings}, temperature=0), [look], system_prompt="Be brief.")
            """)
        )
        thread.start(HELLO)
        spent()
        visits = len(thread.read(lambda recording: recording.timeline.steps))
        prompt = thread.attempts("model")[1].calls[0].input
        edit = CallEdit(
            **call_of(thread, "model", "model", visit=1),
            prompt=[prompt[0] | {"content": "Be warm."}, *prompt[1:]],
            descriptions={"look": "Finds it."},
            settings={"temperature": 0.9, "model": "larger"},
        )
        order = replace(thread.fork_order("model", visit=1, rerun=True), call=edit)

        first, second = thread.worker.ask(TryCall(order=order, times=2))

    recorded, *tried = server.requests[1:]
    assert tried == [tried[0]] * 2
    assert tried[0]["messages"] == [{"role": "system", "content": "Be warm."}, *recorded["messages"][1:]]
    assert (tried[0]["temperature"], tried[0]["model"]) == (0.9, "larger")
    assert tried[0]["tools"][0]["function"]["description"] == "Finds it."
    assert (first.output["content"], "Slow down." in second.error.message, spent()) == ("First.", True, [])
    assert len(thread.read(lambda recording: recording.timeline.steps)) == visits
