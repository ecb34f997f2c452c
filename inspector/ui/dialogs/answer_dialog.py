"""Answering the interrupts that a branch is waiting on, or whose last answer made a node fail."""

import zlib

import streamlit as st

from ...analysis.approvals import Review, ReviewedCall, edit_decision, review_of
from ...errors import InputError
from ...model.runs import Interrupt, Step
from ...model.values import Json
from ...present.html.value_html import value_html
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_object, parse_value_or_text
from ..chrome import close_dialog, dialog, notice
from ..components import panel
from ..sections.input_form import input_form, schema_like
from ..session import cursor, workspace

_Choice = tuple[ReviewedCall, str | None, str]  # with the decision on it and what was typed for that


@dialog("Answer")
def answer_dialog(run: RunRef, leaf: Step) -> None:
    thread = workspace().thread(run)
    now = next((one for one in thread.timeline.leaves if one.id == leaf.id), None)
    waiting, failed = (thread.questions(now), thread.failed_questions(now)) if now else ([], [])
    if thread.run.status == "running" or not (waiting or failed):
        notice("This has been answered meanwhile, perhaps in another tab.")
        return
    questions = {asked.id: (node, asked) for node, asked in (*waiting, *failed)}
    reviews = {key: review for key, (_, asked) in questions.items() if (review := review_of(asked))}
    typed: dict[str, str] = {}
    chosen: dict[str, list[_Choice]] = {}
    if failed:
        st.caption("The node failed after the last answer. This one takes its place.")
    # A form lets Enter submit, but would hold back the click that opens an edit.
    with st.container() if reviews else st.form("dialog.answers", border=False):
        for key, (node, asked) in questions.items():
            # What was typed for one question must not answer the next, which a node asks under the same id.
            number = zlib.crc32(ascii((key, asked.value)).encode())
            if review := reviews.get(key):
                chosen[key] = [_choice(review, call, f"{number}.{at}") for at, call in enumerate(review.calls)]
            else:
                typed[key] = _free_answer(node, asked, number)
        if typed:
            st.caption("JSON is read as JSON, and anything else as text. The node starts again from its first line.")
        submitted = st.button("Resume", type="primary") if reviews else st.form_submit_button("Resume", type="primary")
    if submitted:
        answers = {key: parse_value_or_text(text) for key, text in typed.items() if text.strip()}
        for key, choices in chosen.items():
            if any(kind for _, kind, _ in choices):
                answers[key] = [_decision(*choice) for choice in choices]
        if not answers:
            raise InputError("No answer was given.", "Choose one." if reviews else 'Type one; "" is the empty text.')
        with st.spinner("Resuming…"):
            cursor().open(workspace().go_on(run, leaf.id, answers=answers))
        close_dialog()


def _free_answer(node: str, asked: Interrupt, number: int) -> str:
    st.text(f"{node} asks:")
    panel(value_html(asked.value, unfold=4), f"question-{number}")
    return st.text_input("Your answer", key=f"dialog.answer.{number}", placeholder="Text, a number or JSON")


def _choice(review: Review, call: ReviewedCall, place: str) -> _Choice:
    key = f"dialog.decision.{place}"
    with st.container(border=True, gap="xsmall"):
        if call.description:
            st.text(call.description)
        st.code(call.spelled(), wrap_lines=True)
        if not call.is_spelled_whole:  # nobody should approve what they cannot read
            panel(value_html(call.arguments, unfold=4), f"arguments-{place}")
        kind = st.segmented_control(
            "Decision", call.allowed, format_func=str.capitalize, key=key, label_visibility="collapsed"
        )
        if kind == "edit":
            return call, kind, input_form(schema_like(call.arguments), call.arguments, f"{key}.edit", "Arguments")
        if kind == "respond":
            return call, kind, st.text_input("What the model is told in place of the result", key=f"{key}.response")
        if kind == "reject" and review.takes_reasons:
            return call, kind, st.text_input("Reason", key=f"{key}.reason", placeholder="Optional. The model reads it")
        return call, kind, ""


def _decision(call: ReviewedCall, kind: str | None, typed: str) -> Json:
    if kind is None:
        raise InputError(f"{call.spelled()} has no decision yet.", "Choose one for each call.")
    if kind == "edit":
        return edit_decision(call.name, parse_object(typed, f"The edit of {call.name}"))
    return {"type": kind} | ({"message": typed} if typed.strip() else {})
