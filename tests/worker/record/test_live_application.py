"""record() inside a program that must go on, whatever becomes of our database."""

import asyncio
import queue
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from langgraph.graph import START, StateGraph

from inspector.store import open_database
from inspector.worker.record import RecordingWarning
from inspector.worker.record.in_process import recorded_graph as recording
from inspector.worker.record.in_process.recorded_graph import last_run, record
from inspector.worker.record.saving import outbox
from inspector.worker.record.saving.destination import Destination
from tests.worker.helpers import CASES, WAIT, Thread, eventually, write
from tests.worker.record.test_record import State, builder, run_script, statuses


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return str(tmp_path / "db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def stored(monkeypatch):
    runs = queue.Queue()
    monkeypatch.setattr(recording, "on_finished", [runs.put])
    return runs


def connect(url, **options):
    import psycopg

    return psycopg.connect(url.replace("+psycopg", ""), **options)


@contextmanager
def locked(db):
    with closing(connect(db) if "://" in db else sqlite3.connect(db)) as connection:
        connection.execute("LOCK checkpoints, inspector_launches" if "://" in db else "BEGIN IMMEDIATE")
        yield


def steps(*nodes):
    graph = StateGraph(State).add_sequence([(f"n{index}", node) for index, node in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile()


class NoExecutor(ThreadPoolExecutor):
    def submit(self, *_, **__):
        raise AssertionError("The program's executor was used.")


@pytest.mark.filterwarnings("error::inspector.worker.record.RecordingWarning")
def test_calls_return_under_a_lock_and_are_stored_as_they_were_when_it_goes(db, stored):
    async def first(_):
        return {"log": [["first"]]}

    async def spoil(state):
        state["log"][0].append("spoilt")

    async def main():
        asyncio.get_running_loop().set_default_executor(NoExecutor())
        return await asyncio.gather(*(graph.ainvoke({}) for _ in range(10)))

    graph, sync = record(steps(first, spoil), db), record(builder().compile(), db)
    sync.invoke({})
    stored.get_nowait()
    with locked(db):
        assert asyncio.run(main()) == [{"log": [["first", "spoilt"]]}] * 10
        assert (sync.invoke({}), stored.qsize()) == ({"log": ["a"]}, 0)
    assert len({stored.get(timeout=WAIT) for _ in range(11)}) == 11
    assert statuses(db) == ["finished"] * 12
    with Destination(db) as destination:
        history = destination.saver.list({"configurable": {"thread_id": last_run(graph).thread}})
        logs = [it.checkpoint["channel_values"]["log"] for it in history if it.metadata["step"] == 1]
    assert logs == [[["first"]]]


def test_a_database_that_is_locked_before_the_first_call(tmp_path, stored):
    with locked(db := str(tmp_path / "db")):
        assert record(builder().compile(), db).invoke({}) == {"log": ["a"]}
    assert Thread(db, stored.get(timeout=WAIT).thread).status == "finished"


def test_past_the_bound_a_run_is_incomplete_and_later_ones_are_whole(db, stored, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_HELD_BYTES", 100_000)
    graph = record(steps(*[lambda _: {"log": ["x" * 20_000]}] * 8), db)
    graph.invoke({})
    stored.get_nowait()
    with locked(db), pytest.warns(RecordingWarning, match="locked") as warned:
        assert len(graph.invoke({})["log"]) == len(graph.invoke({})["log"]) == 8
    stored.get(timeout=WAIT)
    graph.invoke({})
    with open_database(db) as database:
        _, cut, _ = runs = list(database.runs())
    assert ([run.status for run in runs], len(warned)) == (["finished", "unfinished", "finished"], 1)
    assert cut.reason.startswith("The recording is incomplete")


@pytest.mark.parametrize("stays_away", [False, True])
def test_a_lost_connection_is_replaced_or_the_run_says_that_it_is_incomplete(postgres_url, stays_away, recwarn):
    name = postgres_url.partition("?")[0].rpartition("/")[2]
    with connect(postgres_url, dbname="postgres", autocommit=True) as admin:

        def drop(_):
            admin.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS {not stays_away}')
            admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])

        graph = record(steps(drop, lambda _: {"log": ["z"]}), postgres_url)
        assert graph.invoke({}) == {"log": ["z"]}
        admin.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')
    eventually(lambda: statuses(postgres_url) != ["running"])
    with open_database(postgres_url) as database:
        (run,) = database.runs()
    warnings = [it for it in recwarn if it.category is RecordingWarning]
    expected = ("unfinished", True, 1) if stays_away else ("finished", False, 0)
    assert (run.status, "recording is incomplete" in run.reason, len(warnings)) == expected


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(CASES.parent.parent))

    def run(source):
        run_script(write(tmp_path / "program.py", source))
        return statuses(tmp_path / "db")

    return run


def test_what_is_held_is_written_at_exit(run):
    source = """
        import sqlite3
        from inspector import record
        lock = sqlite3.connect("db")
        lock.execute("BEGIN IMMEDIATE")
        record(chain("a").compile(), "db").invoke({})
        lock.close()
    """
    assert run(source) == ["finished"]


def test_concurrent_calls_of_a_graph_built_in_main_parse_the_script_once(run):
    source = """
        import asyncio
        from inspector.worker.record.in_process import graph_source
        from inspector import record
        async def main():
            global graph
            graph = record(chain("a").compile(), "db")
            await asyncio.gather(*(graph.ainvoke({}) for _ in range(50)))
            assert graph_source._parsed_top_level.cache_info().misses == 1
        if __name__ == "__main__":
            asyncio.run(main())
    """
    assert run(source) == ["finished"] * 50


def test_a_process_forked_during_a_call_records_its_own(run):
    source = """
        import multiprocessing, threading, warnings
        from inspector import record
        warnings.simplefilter("ignore", DeprecationWarning)
        small = record(chain("a").compile(), "db")
        def fork(state):
            child = multiprocessing.get_context("fork").Process(target=small.invoke, args=[{}], daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
        busy = threading.Thread(target=lambda: [small.invoke({}) for _ in range(20)])
        busy.start()
        record(chain("x", "y", "z", x=fork, y=fork, z=fork).compile(), "db").invoke({})
        busy.join()
    """
    assert run(source) == ["finished"] * 24


def test_every_graph_is_recorded_once_and_none_is_kept(run):
    source = """
        import asyncio, gc, warnings, weakref
        from inspector.worker.record.in_process import recorded_graph as recording
        warnings.filterwarnings("ignore", ".*is deprecated")
        told = []
        recording.on_finished.append(told.append)
        recording.record_every_graph("db")
        class Agent:
            def __init__(self):
                self.graph = chain("a", "inner", a=self.act, inner=chain("b").compile()).compile()
            def act(self, state):
                return {}
        agents = [Agent() for _ in range(5)]
        kind = type(agents[0].graph)
        agents[0].graph.invoke({})
        asyncio.run(agents[1].graph.ainvoke({}))
        list(agents[2].graph.stream_events({}, version="v3"))
        recording.record(agents[3].graph, "db").invoke({})
        agents[4].graph.batch([{}, {}])
        assert len(set(told)) == len(told) == 6 and type(agents[0].graph) is kind
        alive = [weakref.ref(agent) for agent in agents]
        del agents
        from tests.worker.helpers import eventually
        eventually(lambda: gc.collect() >= 0 and not any(it() for it in alive))
    """
    assert run(source) == ["finished"] * 6
