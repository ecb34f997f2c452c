"""A state value, or a change of one, as HTML: scalars inline, messages as chat, anything nested as a folding tree."""

import json
from typing import Any

from markupsafe import Markup

from ...analysis.state.word_diff import word_diff
from ...model.changes import Change
from ...model.messages import Media, ToolCall, is_reasoning, media_in, reasoning_of, role_of, text_of, tool_calls_of
from ...model.paths import StatePath, format_path, parse_path
from ...model.previews import fits, literal, shortened
from ...model.values import MISSING, Object, Opaque, Typed, Unordered, Value, is_message
from ..labels import counted

_INLINE_WIDTH = 64
_GLIMPSE_WIDTH = 120
_MAX_ITEMS = 40
_MAX_TEXT = 4000
_MAX_DEPTH = 12
_MAX_ELEMENTS = 600

_CALL_BLOCKS = ("tool_use", "tool_call", "tool_call_chunk", "function_call")  # they repeat a message's `tool_calls`


def action(kind: str, **arguments: Any) -> Markup:
    """The attribute that makes an element send this action to the page when it is clicked."""
    return Markup('data-action="{}"').format(json.dumps({"kind": kind, **arguments}))


def value_html(value: Value, path: StatePath | None = None, *, unfold: int = 1) -> Markup:
    """`unfold` levels start open. With a `path`, each part links to its origin, and what is left out to the whole."""
    return _Tree(path).of(value, unfold, 0, path)


def speaker(message: Value) -> str:
    role = role_of(message)
    return f"{'AI' if role == 'ai' else role.capitalize()} {(role and message.get('name')) or ''}".strip()


def content_html(message: Value, path: str, checkpoint: str) -> Markup:
    """Of the message that `checkpoint` holds at `path`. A list of messages may hold other values too."""
    tree = _Tree(parse_path(path), checkpoint)
    return tree.content(message, 0) if is_message(message) else tree.of(message, 1, 0)


def tool_call_html(call: ToolCall) -> Markup:
    return _Tree(None).tool_call(call, 0)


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
    return literal(text_of(value[-1]) if value and is_message(value[-1]) else value, _GLIMPSE_WIDTH)


class _Tree:
    def __init__(self, path: StatePath | None, checkpoint: str = "") -> None:
        self.path, self.checkpoint = path, checkpoint
        self.room = _MAX_ELEMENTS

    def of(self, value: Value, unfold: int, depth: int, at: StatePath | None = None) -> Markup:
        """`at` is where the state holds it, if its origin can be asked for."""
        self.room -= 1
        if value is MISSING or isinstance(value, Opaque):
            return Markup('<span class="absent">{}</span>').format(repr(value))
        if media := media_in(value):
            return _file(media)
        if _is_short(value):
            kind = value.kind if isinstance(value, Object | Typed) else ""
            asking = Markup(" ") + action("origin", path=format_path(at)) if at else ""
            code = Markup('<code class="value"{}>{}</code>').format(asking, literal(value, _INLINE_WIDTH))
            return code + Markup(' <span class="faint">{}</span>').format(kind) if kind else code
        if isinstance(value, str):
            return self._searchable(self._text(value), at)
        if not isinstance(value, dict | list | tuple) or depth >= _MAX_DEPTH or self.room <= 0:
            return Markup('<code class="value">{}</code>').format(literal(value, 200))
        if is_message(value):
            return self._searchable(self._message(value, depth), at)
        return Markup('<details class="tree"{}><summary>{} <code>{}</code></summary>{}</details>').format(
            Markup(" open" if unfold > 0 else ""),
            _count(value),
            _glimpse(value),
            self._entries(value, unfold - 1, depth + 1, None if isinstance(value, Unordered) else at),
        )

    def _entries(self, value: Value, unfold: int, depth: int, at: StatePath | None = None) -> Markup:
        left_out = max(len(value) - _MAX_ITEMS, 0)
        if isinstance(value, dict):
            entries = list(value.items())[:_MAX_ITEMS]
        else:  # lists in state mostly grow at the end, so the end is what is shown
            entries = list(enumerate(value[left_out:], left_out))
        rows = Markup().join(self._entry(key, item, unfold, depth, at) for key, item in entries)
        if not left_out:
            return rows
        if isinstance(value, dict):
            return rows + self._left_out(counted(left_out, "more key"))
        return self._left_out(counted(left_out, "earlier item")) + rows

    def _entry(self, key: Value, item: Value, unfold: int, depth: int, within: StatePath | None) -> Markup:
        at = (*within, key) if within and type(key) in (str, int) else None
        label = Markup('<span class="key">{}</span>').format(key)
        if at:
            asking = action("origin", path=format_path(at))
            label = Markup('<button class="key" {} title="Where it came from">{}</button>').format(asking, key)
        return Markup('<div class="entry">{}<div>{}</div></div>').format(label, self.of(item, unfold, depth, at))

    def _searchable(self, shown: Markup, at: StatePath | None) -> Markup:
        """Text that is selected in it can be followed back."""
        return Markup('<div data-path="{}">{}</div>').format(format_path(at), shown) if at else shown

    def _text(self, text: str) -> Markup:
        shown = Markup('<div class="text">{}</div>').format(text[:_MAX_TEXT])
        rest = len(text) - _MAX_TEXT
        return shown + self._left_out(counted(rest, "more character")) if rest > 0 else shown

    def _left_out(self, what: str) -> Markup:
        if self.path is None:
            return Markup('<div class="faint">… {}</div>').format(what)
        link = action("value", path=format_path(self.path), checkpoint=self.checkpoint)
        return Markup('<div><button class="link" {}>… {}</button></div>').format(link, what)

    def _message(self, message: Value, depth: int) -> Markup:
        return Markup('<div class="message" data-role="{}"><span class="role">{}</span>{}{}</div>').format(
            role_of(message),
            speaker(message),
            self.content(message, depth),
            Markup().join(self.tool_call(call, depth) for call in tool_calls_of(message)),
        )

    def content(self, message: Value, depth: int) -> Markup:
        """All that a message says, but for its valid tool calls."""
        parts = [_reasoning(self._text(text) if text else None) for text in reasoning_of(message)]
        blocks = message["content"] if isinstance(message["content"], list) else [message["content"]]
        for block in blocks[:_MAX_ITEMS]:
            kind = str(block.get("type", "")) if isinstance(block, dict) else ""
            text = block.get("text") if isinstance(block, dict) else block
            if not block or is_reasoning(block) or (kind in _CALL_BLOCKS and message.get("tool_calls")):
                continue
            if isinstance(text, str):
                parts.append(self._text(text))
            else:
                parts.append((_image(block) if "image" in kind else None) or self.of(block, 2, depth + 1))
        if blocks[_MAX_ITEMS:]:
            parts.append(self._left_out(counted(len(blocks) - _MAX_ITEMS, "more block")))
        if invalid := message.get("invalid_tool_calls"):
            calls = invalid if isinstance(invalid, list) and len(invalid) <= _MAX_ITEMS else [invalid]
            parts += [self._invalid_call(call, depth) for call in calls]
        return Markup().join(parts)

    def _invalid_call(self, call: Value, depth: int) -> Markup:
        row = Markup('<div class="notice bad">A tool call that could not be parsed: <b>{}</b>{}</div>')
        if not isinstance(call, dict):
            return row.format("", self.of(call, 2, depth + 1))
        sent = {key: call[key] for key in ("args", "error") if call.get(key) is not None}
        return row.format(shortened(str(call.get("name") or ""), _GLIMPSE_WIDTH), self._entries(sent, 1, depth + 1))

    def tool_call(self, call: ToolCall, depth: int) -> Markup:
        row, arguments = Markup('<div class="tool-call">calls <b>{}</b>{}</div>'), call.arguments
        if not isinstance(arguments, dict):
            return row.format(call.name, Markup(" ") + self.of(arguments, 1, depth + 1))
        if fits(arguments, _GLIMPSE_WIDTH):
            listed = ", ".join(f"{name}={literal(value, _GLIMPSE_WIDTH)}" for name, value in arguments.items())
            return row.format(call.name, Markup("<code>({})</code>").format(listed))
        return row.format(call.name, self._entries(arguments, 1, depth + 1))


def _reasoning(text: Markup | None) -> Markup:
    if text is None:
        return Markup('<div class="reasoning absent">reasoning, which the provider withheld</div>')
    return Markup('<details class="reasoning" open><summary>reasoning</summary>{}</details>').format(text)


def _image(part: Value) -> Markup | None:
    """Each provider nests it in its own way. One that is only linked to is named, and never fetched."""
    if isinstance(part, dict):
        return next(filter(None, map(_image, part.values())), None)
    if isinstance(part, str) and part.startswith(("http://", "https://")):
        return Markup('<div class="faint">image, not fetched: <code>{}</code></div>').format(shortened(part, 300))
    return _file(media) if (media := media_in(part)) else None


def _file(media: Media) -> Markup:
    label = f"{media.type}, {len(media.data) * 3 / 4000:,.1f} kB"
    if not media.type.startswith("image/"):
        return Markup('<span class="badge">{}</span>').format(label)
    return Markup('<img alt="{0}" title="{0}" tabindex="0" src="data:{1};base64,{2}">').format(label, *media)
