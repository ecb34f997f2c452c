"""The words that changed within a text."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, TypeAlias

from ...model.record import Record
from .alignment import align

SpanKind: TypeAlias = Literal["same", "added", "removed", "gap"]

# Chinese, Japanese and Thai put no spaces between words, so each of their characters is one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f])+|\s+|.", re.DOTALL)
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？\n]*|[.!?。！？\n]+")
_MIN_GAP = 40


class WordSpan(Record, frozen=True, kw_only=True):
    """A `gap` holds unchanged text that is far enough from any change to be folded away."""

    kind: SpanKind
    text: str


def word_diff(before: str, after: str, context: int = 60) -> list[WordSpan]:
    """Spans that spell `before` without the added ones, and `after` without the removed ones."""
    pieces = (piece for piece in _pieces(before, after) if piece[1])
    runs = [(kind, "".join(text for _, text in run)) for kind, run in groupby(pieces, key=lambda piece: piece[0])]
    spans = list(_phrases(runs))
    last = len(spans) - 1
    return [
        part
        for at, span in enumerate(spans)
        for part in _folded(span, context if at else 0, context if at < last or not last else 0)
    ]


def _pieces(before: str, after: str) -> Iterator[tuple[SpanKind, str]]:
    """Sentences are matched first: they are nearly unique in a long text, where words are not."""
    old, new = _SENTENCE.findall(before), _SENTENCE.findall(after)
    for sentences in align(old, new):
        ours, theirs = _text(old, sentences.left), _text(new, sentences.right)
        if sentences.equal:
            yield "same", ours
            continue
        old_words, new_words = _WORD.findall(ours), _WORD.findall(theirs)
        for words in align(old_words, new_words):
            yield "same" if words.equal else "removed", _text(old_words, words.left)
            if not words.equal:
                yield "added", _text(new_words, words.right)


def _text(parts: list[str], within: range) -> str:
    return "".join(parts[within.start : within.stop])


def _phrases(runs: list[tuple[SpanKind, str]]) -> Iterator[WordSpan]:
    """Changed words with only a space between them read better as one changed phrase."""
    removed: list[str] = []
    added: list[str] = []
    for at, (kind, text) in enumerate([*runs, ("same", "")]):
        bridge = kind == "same" and text == " " and 0 < at < len(runs) - 1
        if kind == "removed" or bridge:
            removed.append(text)
        if kind == "added" or bridge:
            added.append(text)
        if kind == "same" and not bridge:
            spans = WordSpan(kind="removed", text="".join(removed)), WordSpan(kind="added", text="".join(added))
            yield from (span for span in (*spans, WordSpan(kind="same", text=text)) if span.text)
            removed, added = [], []


def _folded(span: WordSpan, head: int, tail: int) -> list[WordSpan]:
    text = span.text
    if span.kind != "same" or len(text) < head + tail + _MIN_GAP:
        return [span]
    start, end = head, len(text) - tail
    if head and (space := text.find(" ", start, start + 15)) >= 0:
        start = space
    if tail and (space := text.rfind(" ", end - 15, end)) >= 0:
        end = space + 1
    parts = WordSpan(kind="same", text=text[:start]), WordSpan(kind="gap", text=text[start:end])
    return [part for part in (*parts, WordSpan(kind="same", text=text[end:])) if part.text]
