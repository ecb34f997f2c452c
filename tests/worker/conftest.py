import pytest

from inspector.worker.record.in_process.recorded_graph import last_run, record
from inspector.workspace.workers.worker_process import Worker
from tests.worker.helpers import Thread, write


@pytest.fixture(scope="module")
def shared_worker():
    with Worker() as worker:
        yield worker


@pytest.fixture
def thread_of(tmp_path, monkeypatch, request):
    """Makes a thread for a graph's source, and ends its workers afterwards.

    Starting a worker takes far longer than a run, so `start`, `resume` and `fork` share one unless `restarts` is set.
    """
    monkeypatch.chdir(tmp_path)
    threads = []

    def make(source=None, *, target=None, name="t", db=tmp_path / "runs.db", restarts=False):
        worker = None if restarts else request.getfixturevalue("shared_worker")
        threads.append(Thread(db, name, target or write(tmp_path / "flow.py", source), worker))
        return threads[-1]

    yield make
    for thread in threads:
        for run in thread.runs:
            run.stop()


@pytest.fixture
def recorded(tmp_path):
    """Runs a builder under record() in this process, which is much quicker than a worker."""

    def run(builder, input, *, raises=None):
        graph = record(builder.compile() if hasattr(builder, "compile") else builder, tmp_path / "runs.db")
        if raises:
            with pytest.raises(raises):
                graph.invoke(input)
        else:
            graph.invoke(input)
        return Thread(last_run(graph).db, last_run(graph).thread)

    return run
