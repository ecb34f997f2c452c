"""Values as people type, paste or save them."""

import ast
import json
from pathlib import Path

from ..errors import InputError
from ..model.control import Edit
from ..model.paths import parse_path
from ..model.values import Json


def parse_value(text: str, what: str = "The value") -> Json:
    """JSON, or a Python literal."""
    try:
        return json.loads(text)
    except ValueError as error:
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise InputError(f"{what} is not JSON: {error}.", "Put text in double quotes.") from None


def parse_value_or_text(text: str) -> Json:
    """As `parse_value`, but bare words such as `yes` are taken as text."""
    try:
        return parse_value(text)
    except InputError:
        if text.lstrip()[:1] in ("{", "[", '"'):
            raise
        return text


def read_value(path: Path) -> Json:
    return parse_value(path.read_text(), str(path))


def parse_edit(text: str, *, append: bool = False) -> Edit:
    """PATH=JSON."""
    path, _, value = text.partition("=")
    parse_path(path)
    return Edit(path=path, value=parse_value_or_text(value), append=append)
