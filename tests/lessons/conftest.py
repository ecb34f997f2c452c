from contextlib import ExitStack, closing

import pytest

from inspector.lessons.lesson_session import LessonSession


@pytest.fixture
def open_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRAPH_INSPECTOR_MODEL", raising=False)
    with ExitStack() as stack:
        yield lambda lesson: stack.enter_context(closing(LessonSession(lesson, tmp_path / "db" / "runs.sqlite")))
