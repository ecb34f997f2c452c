"""A sound graph is quiet: every example is recorded and diagnosed."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from inspector.analysis.findings import diagnose_all
from inspector.store import open_database
from inspector.worker.record.in_process.recorded_graph import record
from tests.samples.helpers import NAMES, sample

pytestmark = pytest.mark.filterwarnings("ignore:RunnableWithMessageHistory is deprecated")


def findings_of(name, db, threads):
    graph = record(sample(name).builder.compile(checkpointer=InMemorySaver()), db)
    for thread, example in zip(threads, sample(name).EXAMPLES.values(), strict=True):
        config = {"configurable": {"thread_id": thread}}
        for asked in graph.invoke(example, config).get("__interrupt__", ()):
            approvals = [{"type": "approve"} for _ in asked.value.get("action_requests", ())]
            graph.invoke(Command(resume={"decisions": approvals} if approvals else "yes"), config)
    with open_database(db) as database:
        recordings = [database.recording(thread) for thread in set(threads)]
        assert {recording.run.status for recording in recordings} == {"finished"}
        assert all(recording.deciding_tasks() for recording in recordings)
        return diagnose_all(recordings)


@pytest.mark.parametrize("as_turns", [False, True], ids=["a thread each", "as turns of one thread"])
@pytest.mark.parametrize("name", NAMES)
def test_the_examples_raise_no_finding(name, as_turns, tmp_path):
    threads = ["one" if as_turns else title for title in sample(name).EXAMPLES]
    findings = findings_of(name, tmp_path / "runs.sqlite", threads)
    assert [f"{finding.severity} {finding.code}: {finding.message}" for finding in findings] == []
