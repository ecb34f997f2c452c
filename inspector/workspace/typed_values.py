"""Values as people type, paste or save them."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import IO, Final

from ..errors import InputError
from ..model.paths import parse_path
from ..model.protocol.control import Edit
from ..model.values import Json, Value
from ..text_files import EncodingError, decode_text
from .literals import SCALAR, read_literal

MAX_MEGABYTES: Final = 16
_MAX_SIZE: Final = MAX_MEGABYTES * 1024 * 1024

_NUMBER_TYPES: Final = frozenset({"int", "float", "bool"})
_TEXT_CHOICES = re.compile(r"Literal\[(?:'[^']*',? ?)+\]")
_EDIT = re.compile(r'((?:[^="]|"(?:[^"\\]|\\.)*+")*+)=(.*)', re.DOTALL)  # a quoted key may hold an equals sign


def parse_value(text: str, what: str = "The value") -> Json:
    """JSON, or a Python literal. Comments and trailing commas are allowed; anything ambiguous is refused."""
    _check_size(len(text), what)
    return read_literal(text, what)


def parse_object(text: str, what: str) -> dict[str, Json]:
    value = parse_value(text, what)
    if not isinstance(value, dict):
        raise InputError(f"{what} is not an object.", 'Write it like {"name": "value"}.')
    return value


def parse_value_or_text(text: str, what: str = "The value") -> Json:
    """As `parse_value`, but bare words such as `yes` are taken as text."""
    bare = text.strip()
    if bare.startswith(("{", "[", '"')) or SCALAR.fullmatch(bare):
        return parse_value(text, what)
    if bare.startswith(("'", "(")):  # a Python literal, or just as likely the start of a sentence
        try:
            return parse_value(text, what)
        except InputError:
            pass
    return parse_value(json.dumps(text, ensure_ascii=False), what)


def parse_replacement(text: str, old: Value, declared: str, what: str) -> Json:
    """What was typed over `old` in a box. `declared` is its field's type as it is written, if that is known.

    Where text belongs, `404` is text and so is an emptied box. Quotes around it are still JSON's.
    """
    kinds = set(re.findall(r"\w+", _TEXT_CHOICES.sub("str", declared))) - {"Optional", "Union", "Any", "object"}
    is_text = kinds - {"None", "NoneType"} == {"str"} or (isinstance(old, str) and not kinds & _NUMBER_TYPES)
    bare = text.strip()
    if not bare:
        if is_text or isinstance(old, str | list | dict):
            return [] if isinstance(old, list) else {} if isinstance(old, dict) else ""
        raise InputError(f"{what} is empty.", "Type a value, or null for none.")
    may_be_none = kinds != {"str"} or "Optional" in declared
    if not is_text or bare.startswith(('"', "'")) or (may_be_none and bare in ("null", "None")):
        return parse_value_or_text(text, what)
    if kinds - {"None", "NoneType"} != {"str"} and bare.startswith(("[", "{")):  # nothing says that it must stay text
        with suppress(InputError):
            return parse_value(text, what)
    return parse_value(json.dumps(text, ensure_ascii=False), what)


def read_value(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None


def read_stream(stream: IO[bytes], what: str) -> Json:
    """The value in a file or pipe."""
    data = stream.read(_MAX_SIZE + 1)
    _check_size(len(data), what)
    try:
        return parse_value(decode_text(data), what)
    except EncodingError as error:
        cause = f"{what} cannot be read at line {error.line}: it is not {error.encoding} text."
        raise InputError(cause, "Save it as UTF-8.") from None


def parse_edit(text: str, *, append: bool = False) -> Edit:
    """PATH=JSON."""
    parts = _EDIT.fullmatch(text)
    path = parts[1].strip() if parts else ""
    if not parts or not parse_path(path):
        raise InputError(f"{text[:80]!r} is not of the form PATH=JSON.", "Write it like review.score=0.9.")
    return Edit(path=path, value=parse_value_or_text(parts[2], f"The value for {path}"), append=append)


def _check_size(size: int, what: str) -> None:
    if size > _MAX_SIZE:
        raise InputError(f"{what} is larger than {MAX_MEGABYTES} MB.", "Pass the graph a path to large data instead.")
