"""The store, context and factory arguments that `langgraph dev` gives a graph."""

import json

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from inspector.model.protocol.requests import CheckRoutes
from inspector.store import open_database, open_for_writing
from inspector.store.long_term import count_items, read_items
from tests.worker.helpers import write

STORES = """
    from langgraph.config import get_store
    from langgraph.store.base import BaseStore
    from langgraph.store.memory import InMemoryStore
"""

COUNTS = (
    STORES
    + """
    def count(state):
        item = get_store().get(("visits",), "ada")
        n = (item.value["n"] if item else 0) + 1
        get_store().put(("visits",), "ada", {"n": n})
        return {"n": n}
    def route(state, *, store: BaseStore):
        store.put(("routes",), str(len(store.search(("routes",)))), {"n": state["n"]})
        return END if state["n"] < 9 else "inner"
    graph = chain("inner", inner=chain("count", count=count).compile()).add_conditional_edges("inner", route)
"""
)

MEMORY_AGENT = """
    import uuid
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.prebuilt import InjectedStore, ToolNode, tools_condition
    from langgraph.runtime import Runtime, get_runtime
    from langgraph.store.base import BaseStore

    @dataclass(kw_only=True)
    class Context:
        user_id: str = "default"

    @tool
    async def upsert_memory(content: str, store: Annotated[BaseStore, InjectedStore()]) -> str:
        "Remember it."
        await store.aput(("memories", get_runtime(Context).context.user_id), str(uuid.uuid4()), {"content": content})
        return "Stored"

    async def call_model(state: MessagesState, runtime: Runtime[Context]):
        last = state["messages"][-1]
        if last.content.startswith("I "):
            call = {"name": "upsert_memory", "args": {"content": last.content}, "id": "c1"}
            return {"messages": [AIMessage("", tool_calls=[call])]}
        found = await runtime.store.asearch(("memories", runtime.context.user_id), query=last.content, limit=1)
        return {"messages": [AIMessage(found[0].value["content"] if found else "nothing")]}

    builder = StateGraph(MessagesState, context_schema=Context).add_node(call_model).add_edge(START, "call_model")
    builder.add_node("tools", ToolNode([upsert_memory])).add_edge("tools", "call_model")
    graph = builder.add_conditional_edges("call_model", tools_condition).compile()
"""

EMBED = 'def embed(texts):\n    return [[float("tea" in text), float("dogs" in text), 0.1] for text in texts]\n'


def items(db, *namespace):
    with open_database(db) as database, database.reading() as (connection, _):
        return {item.key: item.value for item in read_items(connection, namespace)}


def store_calls(thread, node):
    return [call for attempt in thread.attempts(node) for call in attempt.calls if call.kind == "store"]


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_the_store_lasts_across_threads_and_only_a_run_writes_to_it(thread_of, tmp_path, request, dialect):
    db = request.getfixturevalue("postgres_url") if dialect == "postgres" else tmp_path / "runs.db"
    first, second = thread_of(COUNTS, db=db), thread_of(COUNTS, name="u", db=db)
    first.start({})
    second.start({})
    assert (first.state["n"], second.state["n"]) == (1, 2)
    read, written = store_calls(second, "count")
    assert (read.name, read.output["value"]) == ("get", {"n": 1})
    assert written.input == {"namespace": ["visits"], "key": "ada", "value": {"n": 2}}

    second.preview("inner", n=5)
    assert second.fork("inner", n=5).status == "finished"
    assert items(db, "routes") == {"0": {"n": 1}, "1": {"n": 2}}

    with open_for_writing(db) as writer:
        writer.clear_store()
    first.start({})
    assert first.state["n"] == 1


def test_a_router_that_reads_the_store_is_not_judged_on_other_contents(thread_of):
    thread = thread_of(
        STORES
        + """
    def keep(state):
        get_store().put(("limits",), "n", {"at": 3})
    def route(state, *, store: BaseStore):
        limit = store.get(("limits",), "n")
        return "b" if limit and state["n"] > limit.value["at"] else END
    graph = chain("keep", keep=keep).add_node("b", logs("b")).add_conditional_edges("keep", route)
    """
    )
    thread.start({"n": 5})
    (decision,) = (it for it in thread.decisions if it.kind == "router")
    assert [cause.path for cause in decision.explanation.driven_by] == ["n"]
    (effect,) = thread.attempts("keep")[0].effects
    assert effect.source == 'get_store().put(("limits",), "n", {"at": 3})'
    report = thread.worker.ask(CheckRoutes(target=thread.target, db=thread.db, threads=None))
    assert (report.same, report.changed, len(report.unjudged)) == (0, (), 1)


def test_a_memory_agent_searches_by_the_index_of_its_manifest(thread_of, tmp_path):
    write(tmp_path / "agent.py", MEMORY_AGENT)
    write(tmp_path / "embedding.py", EMBED, prelude="")
    index = {"embed": "./embedding.py:embed", "dims": 3}
    (tmp_path / "langgraph.json").write_text(
        json.dumps({"graphs": {"a": "./agent.py:graph"}, "store": {"index": index}})
    )

    def say(text, **options):
        thread = thread_of(target=str(tmp_path), name=f"{text}{options}")
        assert thread.start({"messages": [{"role": "user", "content": text}]}, **options).error is None
        return thread

    tool, put = (call for call in say("I like tea").attempts("tools")[0].calls if call.kind != "chain")
    assert (put.name, put.parent, put.input["namespace"]) == ("put", tool.id, ["memories", "default"])
    say("I have dogs")
    assert say("dogs?").state["messages"][-1]["content"] == "I have dogs"
    assert say("tea?").state["messages"][-1]["content"] == "I like tea"
    assert say("tea?", config={"user_id": "bo"}).state["messages"][-1]["content"] == "nothing"


def test_their_in_memory_store_keeps_its_seeds_its_index_and_what_runs_change(thread_of):
    thread = thread_of(
        STORES
        + "".join(f"    {line}\n" for line in EMBED.splitlines())
        + """
    shelf = InMemoryStore(index={"embed": embed, "dims": 3, "fields": ["text"]})
    for key in ("kept", "changed", "deleted"):
        shelf.put(("notes",), key, {"text": "seed"})
    def work(state):
        if state["n"] == 1:
            shelf.put(("notes",), "changed", {"text": "tea"})
            shelf.put(("notes",), "unindexed", {"text": "dogs"}, index=False)
            shelf.put(("notes",), "titled", {"title": "dogs"}, index=["title"])
            shelf.put(("other",), "odd", {"object": object()})
            shelf.delete(("notes",), "deleted")
        return {"box": {it.key: it.score and round(it.score, 2) for it in shelf.search(("notes",), query="dogs")}}
    graph = chain("work", work=work).compile(store=shelf)
    """
    )
    thread.start({"n": 1})
    before = thread.state["box"]
    assert before == {"titled": 1.0, "kept": 0.1, "changed": 0.01, "unindexed": None}
    assert "other/odd lasts only for this run" in thread.attempts("work")[0].missing[0]
    thread.start({"n": 2})
    assert thread.state["box"] == before
    with open_database(thread.db) as database, database.reading() as (connection, _):
        assert count_items(connection) == {("notes",): 3}


def test_a_persistent_store_of_their_own_is_only_watched(thread_of):
    thread = thread_of("""
        import sqlite3
        from langgraph.config import get_store
        from langgraph.store.sqlite import SqliteStore
        theirs = SqliteStore(sqlite3.connect("theirs.db", isolation_level=None, check_same_thread=False))
        def keep(state):
            get_store().put(("a",), "b", {})
            return {"n": len(theirs.search(("a",))), "text": str(get_store() is theirs)}
        graph = chain("keep", keep=keep).compile(store=theirs)
    """)
    thread.start({})
    assert (thread.state["n"], thread.state["text"], items(thread.db)) == (1, "True", {})
    assert [call.name for call in store_calls(thread, "keep")] == ["put", "search"]


def test_record_watches_a_store_and_leaves_it_as_it_is(recorded):
    shelf = InMemoryStore()

    def keep(state, runtime):
        assert runtime.store is shelf
        runtime.store.put(("a",), "b", {"n": 1})

    graph = StateGraph(MessagesState).add_node(keep).add_edge(START, "keep").compile(store=shelf)
    thread = recorded(graph, {"messages": []})
    assert [call.name for call in store_calls(thread, "keep")] == ["put"]
    assert (type(shelf), shelf.get(("a",), "b").value, items(thread.db)) == (InMemoryStore, {"n": 1}, {})


@pytest.mark.parametrize(
    ("parameters", "seen"),
    [
        ("anything, /", "anything['configurable']['who']"),
        ("rt: 'Served[Settings]', settings: dict", "rt.execution_runtime.context.who"),
        ("rt: Served[Settings]", "rt.store.get(('a',), 'b') or rt.context.who"),
        ("rt: 'ServerRuntime', c", "rt.execution_runtime and c['configurable']['who']"),
    ],
)
def test_what_a_factory_is_given(thread_of, tmp_path, parameters, seen):
    source = f"""
        from langgraph_sdk.runtime import ServerRuntime as Served
        @dataclass
        class Settings:
            who: str = "nobody"
        def make({parameters}):
            return chain("a", a=lambda state: {{"text": {seen}}})
    """
    thread = thread_of(target=write(tmp_path / "flow.py", source) + ":make")
    thread.start({}, config={"who": "Ada"})
    assert thread.state["text"] == "Ada"
