"""Answering the interrupts that a branch is waiting on."""

import streamlit as st

from ...errors import InputError
from ...model.runs import Step
from ...present.html.value_html import value_html
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_value_or_text
from ..chrome import close_dialog, dialog
from ..components import panel
from ..session import cursor, workspace


@dialog("Answer")
def answer_dialog(run: RunRef, leaf: Step) -> None:
    typed = {}
    with st.form("dialog.answers", border=False):
        for number, (node, question) in enumerate(workspace().thread(run).questions(leaf)):
            st.text(f"{node} asks:")
            panel(value_html(question.value, unfold=4), f"question-{number}")
            typed[question.id] = st.text_input(
                "Your answer", key=f"dialog.answer.{number}", placeholder='yes, true, 42 or {"approved": true}'
            )
        st.caption("JSON is read as JSON, and anything else as text. The node starts again from its first line.")
        submitted = st.form_submit_button("Resume", type="primary")
    if submitted:
        answers = {key: parse_value_or_text(text) for key, text in typed.items() if text.strip()}
        if not answers:
            raise InputError("No answer was given.", 'Type one; "" is the empty text.')
        with st.spinner("Resuming…"):
            cursor().open(workspace().go_on(run, leaf.id, answers=answers))
        close_dialog()
