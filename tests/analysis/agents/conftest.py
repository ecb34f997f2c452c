import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from inspector.analysis.analysed_thread import AnalysedThread
from inspector.privacy.masked_thread import MaskedThread
from inspector.store import open_database
from inspector.worker.record.in_process.recorded_graph import record
from tests.analysis.agents.helpers import ASK


@pytest.fixture
def thread(run):
    """Runs a graph, recorded or not, and opens it as the views do."""

    def opened(graph, *answers, stock=False, given=ASK, turns=1, is_async=False, **masking):
        inputs = (*[given] * turns, *(Command(resume=answer) for answer in answers))
        if is_async:
            recorded, name = record(graph.builder.compile(InMemorySaver()), run.path), "t"
            asyncio.run(recorded.ainvoke(given, {"configurable": {"thread_id": name}}))
        else:
            name = (run.stock if stock else run.recorded)(getattr(graph, "builder", graph), *inputs).run.thread
        databases.append(open_database(run.path))
        return MaskedThread(AnalysedThread(databases[-1], name), **masking)

    databases = []
    yield opened
    for database in databases:
        database.close()
