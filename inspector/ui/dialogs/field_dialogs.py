"""One field or path: its history across the run, and its whole value at a step."""

import json

import streamlit as st

from ...model.paths import parse_path, value_at
from ...model.runs import Step
from ...model.topology import Scope
from ...model.values import to_json
from ...workspace.open_thread import OpenThread
from ..board.outline import Outline
from ..chrome import close_dialog, dialog
from ..session import Cursor


@dialog("History", "large")
def history_dialog(outline: Outline, cursor: Cursor, path: str, scope: Scope) -> None:
    from ..sections.history_chart import field_history  # Altair is slow to import

    st.text(path)
    if task := field_history(outline.thread, outline.leaf, path, scope):
        cursor.move(task)
        close_dialog()


@dialog("Whole value", "large")
def value_dialog(thread: OpenThread, step: Step, path: str) -> None:
    st.text(f"{path} after step {step.number}")
    value = value_at(thread.state(step).as_seen, parse_path(path))
    text = value if isinstance(value, str) else json.dumps(to_json(value), indent=2, ensure_ascii=False)
    st.code(text, language=None, wrap_lines=True, height=520)
