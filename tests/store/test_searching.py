"""A search through a database that goes on being written."""

import threading

import pytest
from langgraph.types import interrupt

from inspector.analysis.run_query import Query
from inspector.present.run_rows import SORT_KEYS
from inspector.store import open_for_writing
from inspector.workspace import background_search
from inspector.workspace.background_search import Search
from inspector.workspace.run_source import RunSource
from tests.store.helpers import chain, counter, fail, on


class Watched(RunSource):
    def __init__(self, database):
        super().__init__(database, show_secrets=False)
        self.asked = []

    def matches(self, name, query):
        self.asked.append(name)
        return super().matches(name, query)


def ended(search, **options):
    assert search.is_over(wait=60)
    return search.found(**options)


def test_a_question_is_found_by_its_text(place):
    place.compile(chain(ask=lambda state: {"box": interrupt({"question": "Which colour?"})})).invoke({}, on("asks"))
    source = RunSource(place.database, show_secrets=False)
    assert [source.matches("asks", Query(text=text)) for text in ("COLOUR", "size")] == [True, False]


def test_only_what_has_changed_is_searched_again(place):
    def caught_up():
        source.asked.clear()
        assert search.catch_up()
        return ended(search), sorted(source.asked)

    graph = place.compile(counter(1))
    for thread in ("Needle-1", "turn", "named", "failing"):
        graph.invoke({"n": 0}, on(thread), interrupt_before=["count"] if thread == "failing" else [])
    source = Watched(place.database)
    search, pulse = Search(source, source.threads, Query(text="needle")), source.pulse()
    assert (ended(search), source.asked[0]) == (["Needle-1"], "Needle-1")  # the oldest, yet looked at first
    assert (caught_up(), source.pulse()) == ((["Needle-1"], []), pulse)

    graph.invoke({"box": "a needle"}, on("turn"))
    assert caught_up() == (["turn", "Needle-1"], ["turn"])
    with open_for_writing(place.location) as writer:
        writer.annotate("named", note="needle")
        assert caught_up() == (["turn", "named", "Needle-1"], ["named"])
        writer.annotate("named", note="")
        writer.delete("turn")
        assert caught_up() == (["Needle-1"], ["named"])

    pulse = source.pulse()
    with pytest.raises(ValueError, match="no"):  # which adds no checkpoint
        place.compile(chain(count=fail)).invoke(None, on("failing"))
    assert source.pulse() != pulse
    assert ended(Search(source, source.threads, Query(text="valueerror"))) == ["failing"]


def test_every_run_is_sorted_and_a_secret_in_a_note_is_not_found(sqlite):
    for number in range(60):
        sqlite.compile(counter(3)).invoke(
            {"n": 0 if number == 0 else 2, "box": {"api_key": "hunter2hunter2"}}, on(str(number))
        )
    with open_for_writing(sqlite.location) as writer:
        writer.annotate("7", note="signed with hunter2hunter2")
    source = RunSource(sqlite.database, show_secrets=False)
    by_steps = Search(source, source.threads, None, SORT_KEYS["steps"])
    assert ended(by_steps, descending=True) == ["0", *map(str, range(59, 0, -1))]
    assert [source.matches("7", Query(text=text)) for text in ("signed with", "with hunter")] == [True, False]


def test_a_search_that_nobody_watches_rests_until_it_is_asked_again(sqlite, monkeypatch):
    for thread in "abc":
        sqlite.compile(counter(1)).invoke({"n": 0}, on(thread))
    monkeypatch.setattr(background_search, "UNWATCHED_SECONDS", -1)
    source, before = Watched(sqlite.database), set(threading.enumerate())
    search = Search(source, source.threads, Query(node="count"))
    for worker in set(threading.enumerate()) - before:
        worker.join(60)
    assert source.asked == []
    assert ended(search) == ["c", "b", "a"]
