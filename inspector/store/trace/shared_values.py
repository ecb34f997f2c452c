"""Stores once what calls repeat: each message, and each large or shared value. A row holds hashes in their place.

A prompt is cut into pages of messages, and a page is a list of hashes. As a conversation grows only its last page is
new, so the trace grows with the conversation and not with its square.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Protocol

from msgspec.structs import replace

from ...model.trace import Call
from ...model.values import Json

_PAGE = 16  # messages
_LARGE = 1000  # characters
_PAGES, _INPUT, _OUTPUT = "=pages", "=input", "=output"  # keys of a stored call's `shared`


class Texts(Protocol):
    def share(self, value: Json, stand_in: Callable[[], Json] | None = None) -> str:
        """The hash of `value`. What `stand_in` gives is stored under it instead."""


def referring(call: Call, texts: Texts) -> Call:
    """The form that a row holds."""

    def page(messages: list[Json]) -> str:
        return texts.share({_PAGES: messages}, lambda: [texts.share(message) for message in messages])

    keys: dict[str, Json] = {name: texts.share(value) for name, value in call.shared.items()}
    input, output = call.input, call.output
    if call.kind == "model" and isinstance(input, list):
        keys[_PAGES], input = [page(input[at : at + _PAGE]) for at in range(0, len(input), _PAGE)], None
    elif call.kind in ("tool", "retriever") and len(str(input)) > _LARGE:
        keys[_INPUT], input = texts.share(input), None
    if output and (call.kind == "model" or (call.kind != "chain" and len(str(output)) > _LARGE)):
        keys[_OUTPUT], output = texts.share(output), None
    return replace(call, input=input, output=output, shared=keys) if keys else call


def read_values(calls: Iterable[Call], read: Callable[[Collection[str]], dict[str, Json]]) -> Mapping[str, Json]:
    """By hash, all that these stored calls refer to."""
    keys: set[str] = set()
    pages: set[str] = set()
    for call in calls:
        keys.update(str(key) for name, key in call.shared.items() if name != _PAGES)
        pages.update(_listed(call.shared.get(_PAGES)))
    values = read(pages) if pages else {}
    keys.update(key for page in values.values() for key in _listed(page))
    return values | read(keys) if keys else values


def filled(call: Call, values: Mapping[str, Json]) -> Call:
    """A value that has been lost from the database is None, and the call says that it lacks it."""
    if not call.shared:
        return call
    shared = {name: values.get(str(key)) for name, key in call.shared.items() if name != _PAGES}
    input, output = shared.pop(_INPUT, call.input), shared.pop(_OUTPUT, call.output)
    if _PAGES in call.shared:
        keys = (key for page in _listed(call.shared[_PAGES]) for key in _listed(values.get(page)))
        input = [values[key] for key in keys if values.get(key) is not None]
    lacks = (*call.lacks, "reply") if _OUTPUT in call.shared and output is None else call.lacks
    return replace(call, input=input, output=output, shared=shared, lacks=lacks)


def _listed(keys: Json) -> list[str]:
    return list(map(str, keys)) if isinstance(keys, list) else []
