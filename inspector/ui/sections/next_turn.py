"""Another input for a finished thread: a message in the chat box, or anything in a form."""

from typing import Any

import streamlit as st

from ...model.protocol.control import RunSettings
from ...model.runs import Step
from ...model.trace import Status
from ...model.values import Json
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_value
from ..board.outline import Outline
from ..chrome import close_dialog, dialog, reporting
from ..dialogs.attach_dialog import with_code
from ..session import cursor, workspace
from .input_form import MESSAGES, input_form, user_turn
from .settings_form import changed_settings

CHAT_HEIGHT = 66
_LOOK_AHEAD = 20  # visits searched for a history that is kept outside the state
_WHY_CLOSED = {"interrupted": "The run is waiting for an answer: choose Answer above", "running": "Running…"}


def chat_field(outline: Outline) -> tuple[str, type] | None:
    """Where a message goes: the input's messages, or else its only text, if the graph remembers what was said.

    With the field comes what it holds: `dict` for messages, `list` for a list of texts, or `str`.
    """
    thread = outline.thread
    given = next((it.input for it in thread.recording.launches if it.kind == "run"), thread.run.input)
    if thread.run.served or not isinstance(given, dict):
        return None
    fields = {field.name: field for field in outline.topology.fields}
    histories = {name for name, it in fields.items() if name == MESSAGES or "messages" in it.reducer}
    for name in given:
        if name == MESSAGES or name in histories:
            return name, list if name in fields and fields[name].type == "list[str]" else dict
    texts = [(name, type(value)) for name, value in given.items() if _is_text(value) and not name.endswith("_id")]
    attempts = (one for visit in outline.visits[:_LOOK_AHEAD] for one in thread.recording.attempts(visit.task.id))
    calls = (call for attempt in attempts for call in attempt.calls)
    return texts[0] if len(texts) == 1 and (histories or any("session_id" in it.details for it in calls)) else None


def _is_text(value: Json) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def chat_box(run: RunRef, leaf: Step, field: tuple[str, type], status: Status) -> None:
    name, holds = field
    hint = _WHY_CLOSED.get(status, "Continue this thread with another message")
    with st.container():
        if text := st.chat_input(hint, key="chat", disabled=status != "finished"):
            value = {name: user_turn(text) if holds is dict else [text] if holds is list else text}
            with_code(run, lambda: _send(run, leaf, value))


@dialog("Next input", "large")
def next_input_dialog(run: RunRef, leaf: Step) -> None:
    with st.spinner("Loading the graph…"):
        graph = workspace().graph_of(run)
    st.text(f"The graph starts again, on the state after step {leaf.number} with this input added.")
    starts: dict[str, Any] = {"Your own": {}} | workspace().inputs(graph)
    title = st.selectbox("Input", list(starts), key="dialog.example")
    typed = input_form(graph.input_schema, starts[title], f"dialog.input.{title}")
    form = changed_settings(run, leaf)
    if st.button("Run", type="primary"):
        with reporting(), st.spinner("Starting…"):
            _send(run, leaf, parse_value(typed, "The input"), title, form.read() if form else None)


def _send(run: RunRef, leaf: Step, value: Json, edited_from: str = "", settings: RunSettings | None = None) -> None:
    going = workspace().next_turn(run, leaf.id, value, edited_from=edited_from, settings=settings)
    cursor().open(going, landing="latest")
    close_dialog()
