"""A graph's input as a form made from its schema, beside the same value as JSON. The JSON is what counts."""

import json
from collections.abc import Callable
from typing import Any

import streamlit as st

from ...errors import InputError
from ...model.values import Json
from ...workspace.typed_values import parse_value, parse_value_or_text
from ..chrome import as_label

MESSAGES = "messages"
_HEIGHT = 250
_FIELD_HEIGHT = 84
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}


def user_turn(text: str) -> Json:
    return [{"role": "user", "content": text}]


def schema_like(values: dict[str, Json]) -> Json:
    """For values that come without a schema."""
    return {"properties": {name: {"type": _TYPES.get(type(value), "JSON")} for name, value in values.items()}}


def input_form(schema: Json, start: Json, key: str, title: str = "") -> str:
    """Returns the JSON as typed. A new `key` starts again from `start`.

    With a `title` it is one of several forms in a dialog, and only as tall as its fields.
    """
    text_key = f"{key}.json"
    value = _parsed(st.session_state.setdefault(text_key, _as_json(start)))
    properties = schema.get("properties") if isinstance(schema, dict) else None
    height = min(_HEIGHT, max(100, _FIELD_HEIGHT * len(properties or ()))) if title else _HEIGHT
    form, editor = st.columns(2) if properties else (None, st.container())
    if form and properties:
        with form, st.container(height=height + (0 if title else 26), border=False):
            if not isinstance(value, dict):
                st.caption("The form comes back once the JSON is an object.")
            else:
                # Fields that the starting value sets come first: a state schema lists outputs too.
                for name in sorted(properties, key=lambda name: not (isinstance(start, dict) and name in start)):
                    _field(name, _resolved(properties[name], schema), value, text_key)
    typed: str = st.session_state[text_key]
    bound = _bound(f"{key}.editor", typed, lambda entered: st.session_state.update({text_key: entered}))
    editor.text_area(f"{title} (JSON)" if title else "As JSON", height=height, **bound)
    return typed


def _parsed(text: str) -> Json:
    try:
        return parse_value(text)
    except InputError:
        return None


def _as_json(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _resolved(field: Json, schema: Json) -> dict[str, Any]:
    """The field's own schema, behind `Optional` and `$ref`."""
    if not isinstance(field, dict):
        return {}
    options = [option for option in field.get("anyOf", ()) if option.get("type") != "null"]
    inner = options[0] if len(options) == 1 else field
    named: dict[str, Any] = schema.get("$defs", {}).get(inner.get("$ref", "").rpartition("/")[2], inner)
    return named | field


def _field(name: str, field: dict[str, Any], whole: dict[str, Json], text_key: str) -> None:
    label, value = as_label(name), whole.get(name)
    choices = field.get("enum") or ([True, False] if field.get("type") == "boolean" else None)
    is_chat = field.get("format") == MESSAGES and (value is None or _single_turn(value) is not None)
    is_text = field.get("type") == "string" and isinstance(value, str | None)

    as_text = _single_turn(value) if is_chat else value if is_text else json.dumps(value, ensure_ascii=False)
    shown = (value if value in choices else None) if choices else as_text if name in whole else ""

    def store(entered: Json) -> None:
        latest = _parsed(st.session_state[text_key])  # two edits may come in one rerun
        if not isinstance(latest, dict):
            return
        changed = {other: item for other, item in latest.items() if other != name or entered not in (None, "")}
        if entered not in (None, ""):
            changed[name] = entered if choices or is_text else user_turn(entered) if is_chat else _lenient(entered)
        st.session_state[text_key] = _as_json(changed)

    bound = _bound(f"{text_key}.{name}", shown, store)
    hint = as_label(field["description"]) if field.get("description") else None
    default = f"default: {json.dumps(field['default'], ensure_ascii=False)}" if "default" in field else ""
    if choices:
        st.selectbox(label, choices, index=None, help=hint, placeholder=default or "not set", **bound)
        return
    placeholder = "Your message" if is_chat else default or field.get("type", "text or JSON")
    st.text_input(label, help=hint, placeholder=str(placeholder), **bound)


def _bound(name: str, value: Json, store: Callable[[Json], None]) -> dict[str, Any]:
    """The arguments of a widget that shows `value` and hands each edit to `store`.

    The browser sends every widget's value with each click, so a click on Run could bring back the value before.
    A widget that shows something else is therefore replaced rather than set, and a value sent again is no edit.
    """
    values = st.session_state.setdefault(f"{name}:values", [value])  # of each widget so far, as last heard
    if values[-1] != value:
        values.append(value)
    version = len(values) - 1
    key = f"{name}:{version}"
    st.session_state.setdefault(key, value)

    def on_change() -> None:
        if (entered := st.session_state.get(key, values[version])) != values[version]:
            values[version] = entered
            store(entered)

    return {"key": key, "on_change": on_change}


def _single_turn(messages: Json) -> str | None:
    match messages:
        case [{"role": "user", "content": str(text)}] | [["user" | "human", str(text)]] | [str(text)]:
            return text
    return None


def _lenient(text: str) -> Json:
    """Text that is not JSON is kept as text, so that nothing typed is lost and the schema can name the field."""
    try:
        return parse_value_or_text(text)
    except InputError:
        return text
