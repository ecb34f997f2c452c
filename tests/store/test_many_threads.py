"""A pass over many threads reads what opening each of them does."""

import pytest

from inspector import record
from inspector.errors import NotFoundError
from inspector.store import database
from tests.cli.helpers import call
from tests.store.helpers import counter, on
from tests.worker.helpers import CASES


def everything(recording):
    steps = recording.timeline.steps
    return (
        recording.run,
        [(step, recording.state(step), recording.writes(step), recording.topology(step)) for step in steps],
        [(recording.attempts(task.id), recording.decisions(task.id)) for step in steps for task in step.tasks],
        (recording.all_attempts(), recording.all_decisions(), recording.deciding_tasks()),
    )


@pytest.fixture
def names(place):
    stock = place.compile(counter(3))
    graphs = [stock, record(stock, place.location)]
    for number in range(6):
        graphs[number % 2].invoke({"n": number % 3, "box": "x" * 50_000 * (number == 4)}, on(f"t{number}"))
    return [f"t{number}" for number in reversed(range(6))]


def test_held_rows_give_the_same_recordings(place, names):
    held = list(place.database.recordings(names))
    assert all(recording.held for recording in held)
    assert [*map(everything, held)] == [everything(place.recording(name)) for name in names]
    assert held[0].all_decisions()


def test_a_large_thread_is_read_on_demand(place, names, monkeypatch):
    monkeypatch.setattr(database, "_HELD_BYTES", 100_000)
    held = {recording.run.thread: bool(recording.held) for recording in place.database.recordings(names)}
    assert list(held) == names
    assert (held["t4"], held["t0"]) == (False, True)


def test_a_mistyped_name_is_not_passed_over(place, names):
    with pytest.raises(NotFoundError, match="no thread 't9'"):
        list(place.database.recordings([*names, "t9"]))


@pytest.mark.parametrize("page", [2, 6, 1000])
def test_the_first_page_leads_into_the_rest(place, names, monkeypatch, page):
    monkeypatch.setattr(database, "_FIRST_PAGE", page)
    assert list(place.database.newest_first()) == names
    assert [run.thread for run in place.database.runs(1, 3)] == names[1:4]


def test_a_long_pass_says_so_apart_from_its_result(sqlite):
    graph = sqlite.compile(counter(1))
    for number in range(200):
        graph.invoke({"n": 0}, on(str(number)))
    done = call(CASES, "lint", "--db", sqlite.location)
    assert (done.err, done.out) == ("Going through 200 runs\n", "Nothing found in 200 runs.\n")
