"""A state value, or a change of one, as HTML: scalars inline, messages as chat, anything nested as a folding tree."""

import json
from typing import Any

from markupsafe import Markup

from ...analysis.state.word_diff import word_diff
from ...model.changes import Change
from ...model.paths import StatePath, format_path, parse_path
from ...model.previews import literal
from ...model.values import MISSING, Object, Opaque, Typed, Unordered, Value, is_message
from ..labels import counted

_INLINE_WIDTH = 64
_GLIMPSE_WIDTH = 120
_MAX_ITEMS = 40
_MAX_TEXT = 4000
_MAX_DEPTH = 12
_MAX_ELEMENTS = 600

_ROLES = {"human": "Human", "user": "Human", "ai": "AI", "assistant": "AI", "AIMessageChunk": "AI"}


def action(kind: str, **arguments: Any) -> Markup:
    """The attribute that makes an element send this action to the page when it is clicked."""
    return Markup('data-action="{}"').format(json.dumps({"kind": kind, **arguments}))


def value_html(value: Value, path: StatePath | None = None, *, unfold: int = 1) -> Markup:
    """`unfold` levels start open. With a `path`, whatever is left out links to the whole value."""
    return _Tree(path).of(value, unfold, 0)


def change_html(change: Change, interactive: bool = False) -> Markup:
    before, after = change.before, change.after
    if change.kind == "removed":
        return Markup('<div class="before">{}</div>').format(value_html(before))
    path = parse_path(change.path) if interactive else None
    if change.kind == "added":
        return value_html(after, path)
    if isinstance(before, str) and isinstance(after, str) and not (_is_short(before) and _is_short(after)):
        spans = (Markup('<span class="{}">{}</span>').format(span.kind, span.text) for span in word_diff(before, after))
        return Markup('<div class="text words">{}</div>').format(Markup().join(spans))
    return Markup('<div class="before">{}</div><span class="arrow">→</span><div class="after">{}</div>').format(
        value_html(before, unfold=0), value_html(after, path)
    )


def _is_short(value: Value) -> bool:
    if is_message(value) or (isinstance(value, list) and value and is_message(value[0])):
        return False
    return len(literal(value, _INLINE_WIDTH + 1)) <= _INLINE_WIDTH


def _count(value: Value) -> str:
    if isinstance(value, dict):
        return f"{value.kind if isinstance(value, Object) else ''} {counted(len(value), 'key')}".strip()
    noun = "message" if value and is_message(value[0]) else "item"
    return f"{'set of ' if isinstance(value, Unordered) else ''}{counted(len(value), noun)}"


def _glimpse(value: Value) -> str:
    """What a folded value shows of itself: a chat's last message, a document's text, or else its start."""
    if isinstance(value, dict):
        return literal(value.get("page_content", value), _GLIMPSE_WIDTH)
    return literal(value[-1]["content"] if value and is_message(value[-1]) else value, _GLIMPSE_WIDTH)


class _Tree:
    def __init__(self, path: StatePath | None) -> None:
        self.path = path
        self.room = _MAX_ELEMENTS

    def of(self, value: Value, unfold: int, depth: int) -> Markup:
        self.room -= 1
        if value is MISSING or isinstance(value, Opaque):
            return Markup('<span class="absent">{}</span>').format(repr(value))
        if _is_short(value):
            kind = value.kind if isinstance(value, Object | Typed) else ""
            code = Markup('<code class="value">{}</code>').format(literal(value, _INLINE_WIDTH))
            return code + Markup(' <span class="faint">{}</span>').format(kind) if kind else code
        if isinstance(value, str):
            return self._text(value)
        if not isinstance(value, dict | list | tuple) or depth >= _MAX_DEPTH or self.room <= 0:
            return Markup('<code class="value">{}</code>').format(literal(value, 200))
        if is_message(value):
            return self._message(value, depth)
        return Markup('<details class="tree"{}><summary>{} <code>{}</code></summary>{}</details>').format(
            Markup(" open" if unfold > 0 else ""),
            _count(value),
            _glimpse(value),
            self._entries(value, unfold - 1, depth + 1),
        )

    def _entries(self, value: Value, unfold: int, depth: int) -> Markup:
        left_out = max(len(value) - _MAX_ITEMS, 0)
        if isinstance(value, dict):
            entries = list(value.items())[:_MAX_ITEMS]
        else:  # lists in state mostly grow at the end, so the end is what is shown
            entries = list(enumerate(value[left_out:], left_out))
        row = Markup('<div class="entry"><span class="key">{}</span><div>{}</div></div>')
        rows = Markup().join(row.format(key, self.of(item, unfold, depth)) for key, item in entries)
        if not left_out:
            return rows
        if isinstance(value, dict):
            return rows + self._left_out(counted(left_out, "more key"))
        return self._left_out(counted(left_out, "earlier item")) + rows

    def _text(self, text: str) -> Markup:
        shown = Markup('<div class="text">{}</div>').format(text[:_MAX_TEXT])
        rest = len(text) - _MAX_TEXT
        return shown + self._left_out(counted(rest, "more character")) if rest > 0 else shown

    def _left_out(self, what: str) -> Markup:
        if self.path is None:
            return Markup('<div class="faint">… {}</div>').format(what)
        link = action("value", path=format_path(self.path))
        return Markup('<div><button class="link" {}>… {}</button></div>').format(link, what)

    def _message(self, message: Value, depth: int) -> Markup:
        kind = str(message.get("role") or message.get("type"))
        role = _ROLES.get(kind, kind.capitalize())
        content = message["content"]
        body = self._text(content) if isinstance(content, str) else self.of(content, 2, depth + 1)
        calls = message.get("tool_calls")
        return Markup('<div class="message" data-role="{}"><span class="role">{} {}</span>{}{}</div>').format(
            role,
            role,
            message.get("name") or "",
            body if content else "",
            Markup().join(self._tool_call(call, depth) for call in (calls if isinstance(calls, list) else ())),
        )

    def _tool_call(self, call: Value, depth: int) -> Markup:
        name, arguments = (call["name"], call.get("args")) if isinstance(call, dict) and "name" in call else ("", call)
        return Markup('<div class="tool-call">calls <b>{}</b> {}</div>').format(name, self.of(arguments, 1, depth + 1))
