"""Finds a pattern in a text of any length, by trying it only where one of its cues is.

A pattern that opens with a look-behind is tried at every character, which takes a second for 20 MB. A plain search
for a few letters is forty times faster.
"""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

_KINDS = str.maketrans(string.digits + string.ascii_uppercase, "0" * 10 + "A" * 26)


class Shape(NamedTuple):
    """The datum is the pattern's group 1. Every match holds one of the cues, at most `lead` characters in."""

    kind: str
    cues: tuple[str, ...]
    pattern: str
    confirm: Callable[[str], bool] = bool
    lead: int = 0


class Match(NamedTuple):
    kind: str
    start: int
    end: int


def lowered(text: str) -> str:
    """For cues in any case. Unlike `lower`, it keeps each character in its place."""
    return _ascii(text).lower()


def outline(text: str) -> str:
    """For cues such as `000-00`, in which 0 is any digit and A any capital."""
    return _ascii(text).translate(_KINDS)


def present(cues: Iterable[str], cued: str) -> set[str]:
    return {cue for cue in cues if cue in cued}


def matches(shape: Shape, text: str, cued: str, cues: set[str]) -> Iterator[Match]:
    """`cued` is the form of `text` that the cues are written for, and `cues` are those `present` in it."""
    if not (own := cues.intersection(shape.cues)):
        return
    match, end = _within_lead(shape.pattern, shape.lead).match, 0
    for place in sorted(place for cue in own for place in _places(cue, cued)):
        while place >= end and (found := match(text, max(place - shape.lead, end))):
            end = found.end()
            if shape.confirm(found[1]):
                yield Match(shape.kind, *found.span(1))


def _places(cue: str, cued: str) -> Iterator[int]:
    place = -1
    while (place := cued.find(cue, place + 1)) >= 0:
        yield place


@cache
def _within_lead(pattern: str, lead: int) -> re.Pattern[str]:
    return re.compile(rf"(?s:.{{0,{lead}}}?)(?:{pattern})")


def _ascii(text: str) -> str:
    return text if text.isascii() else text.encode("ascii", "replace").decode()
