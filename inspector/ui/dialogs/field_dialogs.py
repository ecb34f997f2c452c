"""One field or path: its history across the run, and its whole value at a step."""

import json

import streamlit as st

from ...analysis.analysed_thread import AnalysedThread
from ...model.paths import parse_path, value_at
from ...model.runs import Step
from ...model.values import to_json
from ..board.outline import Outline
from ..chrome import close_dialog, dialog
from ..session import Cursor, masker


@dialog("History", "large")
def history_dialog(outline: Outline, cursor: Cursor, path: str) -> None:
    from ..sections.history_chart import field_history  # Altair is slow to import

    st.text(path)
    if task := field_history(outline.analysed, outline.leaf, path, outline.locate(cursor).step.scope):
        cursor.move(task)
        close_dialog()


@dialog("Whole value", "large")
def value_dialog(analysed: AnalysedThread, step: Step, path: str) -> None:
    st.text(f"{path} after step {step.number}")
    value = value_at(masker(analysed).value(analysed.recording.state(step).values), parse_path(path))
    text = value if isinstance(value, str) else json.dumps(to_json(value), indent=2, ensure_ascii=False)
    st.code(text, language=None, wrap_lines=True, height=520)
