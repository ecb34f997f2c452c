"""One recorded call: send it again with edits, or type its reply, and fork the run from there."""

import json

import streamlit as st
from msgspec.structs import replace

from ...analysis.replay.call_edits import spelled_calls, typed_reply, with_text
from ...errors import InputError
from ...model.messages import role_of, text_of
from ...model.previews import shortened, with_files
from ...model.protocol.control import CallEdit
from ...model.runs import Step
from ...model.trace import Call
from ...model.values import Json, is_message
from ...present.call_view import call_view
from ...present.html.replay_html import reply_html
from ...workspace.call_trials import recorded_call
from ...workspace.facade import RunRef
from ...workspace.typed_values import parse_replacement, parse_value
from ..chrome import as_label, dialog
from ..components import panel
from ..session import workspace
from .edit_dialogs import open_fork

_REQUEST, _REPLY = "Change the request", "Type the reply"
_AFTERWARDS = "Continuing forks the run here. Later calls are reused if they are unchanged, and really made if not."


@dialog("Try this call", "large")
def call_dialog(run: RunRef, leaf: Step, task_id: str, call_id: str) -> None:
    call = recorded_call(workspace().thread(run), task_id, call_id)
    edit = CallEdit(task_id=task_id, call_id=call_id)
    if call.kind != "model":
        _type_result(run, leaf, call, edit)
    elif st.segmented_control("How", (_REQUEST, _REPLY), default=_REQUEST, label_visibility="collapsed") == _REPLY:
        _type_reply(run, leaf, call, edit)
    else:
        _change_request(run, leaf, call, edit)


def _type_result(run: RunRef, leaf: Step, call: Call, edit: CallEdit) -> None:
    st.text(f"{call.name} was given {shortened(json.dumps(call.input, ensure_ascii=False), 300)}")
    is_text = isinstance(call.output, str) or call.output is None
    shown = call.output or "" if is_text else json.dumps(call.output, ensure_ascii=False, indent=1)
    typed = st.text_area("Result" if is_text else "Result, as JSON", shown, height=200, key="dialog.result")
    st.caption(_AFTERWARDS)
    if st.button("Continue with this", type="primary"):
        reply = typed if is_text and call.kind == "tool" else parse_replacement(typed, call.output, "", "The result")
        if call.kind == "retriever" and not isinstance(reply, list):
            raise InputError("A retriever returns a list.", 'Write it like [{"page_content": "Some text"}].')
        _continue(run, leaf, replace(edit, reply=reply, edited=("result",)))


def _type_reply(run: RunRef, leaf: Step, call: Call, edit: CallEdit) -> None:
    text = st.text_area("Text", text_of(call.output or {}), height=160, key="dialog.reply")
    calls = st.text_area("Tool calls, as JSON", spelled_calls(call.output), key="dialog.calls")
    st.caption(_AFTERWARDS)
    if st.button("Continue with this", type="primary"):
        reply = typed_reply(call.output, text, parse_value(calls.strip() or "[]", "The list of tool calls"))
        _continue(run, leaf, replace(edit, reply=reply, edited=("reply",)))


def _change_request(run: RunRef, leaf: Step, call: Call, edit: CallEdit) -> None:
    if "request" in call.lacks:
        raise InputError("This call's prompt was not recorded whole.", "Fork with its step run again, and try that.")
    form, replies = st.columns(2, gap="medium")
    with form:
        edit = _edited_request(call, edit)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            times = st.number_input("Times", 1, 10, key="dialog.times", width=130)
            is_sent = st.button("Send", type="primary", help="Really calls the graph's model, and nothing else")
    with replies:
        _reply("Recorded", call, "recorded")
        tried: list[tuple[CallEdit, Call]] = st.session_state.setdefault("dialog.tried", [])
        if is_sent:
            with st.spinner("Calling the model…"):
                tried += [(edit, reply) for reply in workspace().try_call(run, leaf.id, edit, times)]
        if tried:
            st.caption(_AFTERWARDS)
        for number, (sent, reply) in reversed(list(enumerate(tried, 1))):
            _reply(f"Try {number}: {', '.join(sent.edited) or 'unchanged'}", reply, str(number))
            if not reply.error and st.button("Continue with this", key=f"dialog.continue.{number}"):
                _continue(run, leaf, replace(sent, edited=sent.edited or ("reply",)), reply.id)


def _edited_request(call: Call, edit: CallEdit) -> CallEdit:
    prompt, edited = list(call.input), []
    labels = {
        at: f"{at} {role_of(message)}: {shortened(' '.join(text_of(message).split()), 40)}"
        for at, message in enumerate(prompt)
        if is_message(message)
    }
    usual = [at for at in labels if role_of(prompt[at]) == "system"][:1] or list(labels)[-1:]
    for at in sorted(st.multiselect("Messages to edit", labels, usual, labels.__getitem__, key="dialog.messages")):
        text = st.text_area(f"Message {at}, {as_label(role_of(prompt[at]))}", text_of(prompt[at]), key=f"dialog.m{at}")
        prompt[at] = with_text(prompt[at], text)
        edited += [f"prompt[{at}]"] * (prompt[at] is not call.input[at])
    described = {tool["name"]: tool["description"] for tool in call.tools}
    descriptions: dict[str, str] = {}
    for name in st.multiselect("Tools to describe otherwise", described, key="dialog.tools") if described else ():
        text = st.text_area(f"Description of {as_label(name)}", described[name], key=f"dialog.tool.{name}")
        descriptions |= {name: text} if text != described[name] else {}
    settings = _edited_settings(call)
    edited += [*(f"the description of {name}" for name in descriptions), *settings]
    return replace(edit, prompt=prompt, descriptions=descriptions, settings=settings, edited=tuple(edited))


def _edited_settings(call: Call) -> dict[str, Json]:
    recorded = call.shared.get("settings", {})
    simple = {key: it for key, it in recorded.items() if not isinstance(it, dict | list) and key != "model_name"}
    typed = st.text_input("Settings, as JSON", json.dumps(simple), key="dialog.settings")
    settings = parse_value(typed.strip() or "{}", "The settings")
    if not isinstance(settings, dict):
        raise InputError("The settings are not an object.", 'Write them like {"temperature": 0.7}.')
    changed = {key: value for key, value in settings.items() if key not in simple or simple[key] != value}
    return changed | dict.fromkeys(simple.keys() - settings.keys())


def _reply(title: str, call: Call, key: str) -> None:
    panel(reply_html(title, call_view(replace(call, output=with_files(call.output, call.shared)))), f"reply-{key}")


def _continue(run: RunRef, leaf: Step, edit: CallEdit, tried: str = "") -> None:
    open_fork(leaf, lambda: workspace().continue_with(run, leaf.id, edit, tried))
