import pytest

from inspector.ui.board.outline import outline_of
from inspector.ui.sections.next_turn import chat_field
from inspector.worker.record.in_process.recorded_graph import last_run, record
from inspector.workspace.run_source import open_source
from tests.samples.helpers import sample

pytestmark = pytest.mark.filterwarnings("ignore:RunnableWithMessageHistory is deprecated")


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("help_desk", ("messages", dict)),
        ("tool_agent", ("question", str)),
        ("chat_memory", ("turns", list)),
        ("chat_checkpointer", ("turns", list)),
        ("map_reduce", None),
    ],
)
def test_the_samples_that_remember_take_a_message(name, field, tmp_path, request):
    graph = record(sample(name).graph, tmp_path / "runs.sqlite")
    graph.invoke(next(iter(sample(name).EXAMPLES.values())))
    source = open_source(tmp_path / "runs.sqlite", show_secrets=False)
    request.addfinalizer(source.close)
    assert chat_field(outline_of(source.thread(last_run(graph).thread))) == field
