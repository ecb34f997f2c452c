"""A reader for JSON and for the Python literals that people paste instead, which says where a fault is.

No library reads a mixture such as `{'a': None, "b": true}`, and each misreads some input silently. `json5` drops the
backslashes of a Windows path. `ast.literal_eval` joins strings that lack a comma, and keeps the last of two equal keys.
Their messages name no cause: `Unexpected "H"` and `malformed node` for `HumanMessage("x")`. And `json5` takes seconds
for 100 kB.
"""

import ast
import json
import math
import re
from typing import Final, NoReturn

from ..errors import InputError
from ..model.values import Json

MAX_NESTING: Final = 100
INTEGERS: Final = range(-(2**63), 2**64)  # what a checkpoint can hold

_WORDS: Final = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_NUMBER = r"[-+]?(?:(?:0|[1-9][0-9]*+(?:_[0-9]+)*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_NOT_FINITE = r"[-+]?(?:NaN|nan|Infinity|inf)"
SCALAR: Final = re.compile(rf"(?:{_NUMBER}|{_NOT_FINITE}|{'|'.join(_WORDS)})(?![\w.])")

# Spaces, comments, and the Markdown fence that comes along with text copied from a chat.
_BLANK = re.compile(r"(?:[\s\ufeff\u200b]++|(?:#|//)[^\n]*+|/\*.*?\*/|```(?:json[c5]?|python|py)?)*+", re.DOTALL)
_STRING = re.compile(r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'""")
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[\\/'"bfnrt])?""")
_WORD = re.compile(r"[\w.+-]{1,40}")
_CLOSERS: Final = {"{": "}", "[": "]", "(": ")"}
_CURLY_QUOTES: Final = frozenset("“”„‟‘’‚«»＂")


def read_literal(text: str, what: str) -> Json:
    """The one value in `text`. `what` names the text in a message."""
    return _Reader(text.replace("\r\n", "\n").replace("\r", "\n"), what).document()


class _Reader:
    def __init__(self, text: str, what: str) -> None:
        self.text = text
        self.what = what
        self.at = 0

    def document(self) -> Json:
        if not self._next():
            raise InputError(f"{self.what} is empty.", 'Give a JSON value, such as {"question": "Why?"}.')
        value = self._value(0)
        if self._next():
            self._fail("there is more after the end of the value", "Give one value; put several in a list.")
        return value

    def _next(self) -> str:
        """Move past blanks and comments, and return the character there: none at the end."""
        if blank := _BLANK.match(self.text, self.at):
            self.at = blank.end()
        return self.text[self.at : self.at + 1]

    def _value(self, depth: int) -> Json:
        first = self._next()
        if first in _CLOSERS:
            return self._container(first, depth + 1)
        if first in ("'", '"'):
            return self._string()
        scalar = SCALAR.match(self.text, self.at)
        if not scalar:
            self._unexpected("a value")
        value = self._scalar(scalar[0])
        self.at = scalar.end()
        return value

    def _container(self, opener: str, depth: int) -> Json:
        if depth > MAX_NESTING:
            self._fail(f"it is nested more than {MAX_NESTING} levels deep", "Flatten it.")
        start, closer = self.at, _CLOSERS[opener]
        self.at += 1
        items: list[Json] = []
        fields: dict[str, Json] = {}
        commas = 0
        while (following := self._next()) != closer:
            if not following:
                self._fail(f"this {opener} is never closed", f"Add the {closer}. Was the text cut short?", start)
            if opener == "{":
                key = self._key(fields)
                fields[key] = self._value(depth)
            else:
                items.append(self._value(depth))
            if self._next() == ",":
                self.at += 1
                commas += 1
            elif self._next() not in (closer, ""):
                self._unexpected(f"a comma or {closer}")
        self.at += 1
        if opener == "(" and len(items) == 1 and not commas:
            return items[0]  # brackets, not a tuple
        return fields if opener == "{" else items

    def _key(self, fields: dict[str, Json]) -> str:
        start = self.at
        if self._next() not in ("'", '"'):
            self._unexpected("a key in quotes")
        key = self._string()
        if key in fields:
            self._fail(f"the key {key[:60]!r} appears twice", "Keep the one that you mean.", start)
        if self._next() != ":":
            self._unexpected("a colon")
        self.at += 1
        return key

    def _string(self) -> str:
        start = self.at
        quoted = _STRING.match(self.text, start)
        if not quoted:
            self._fail("this text has no closing quote on its line", r"Close it, and write a line break as \n.")

        def unescape(escape: re.Match[str]) -> str:
            if not escape[1]:
                self._fail(
                    "a backslash starts no known escape", r"Write a backslash as \\.", start + 1 + escape.start()
                )
            return "/" if escape[1] == "/" else str(ast.literal_eval(f'"{escape[0]}"'))

        try:
            text: str = json.loads(quoted[0], strict=False)
        except ValueError:
            text = _ESCAPE.sub(unescape, quoted[0][1:-1])
        try:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")  # joins pairs such as \ud83d\ude00
        except UnicodeError:
            self._fail("this text holds half a character, or bytes that are not UTF-8", "Type it again.")
        self.at = quoted.end()
        return text

    def _scalar(self, word: str) -> Json:
        if word in _WORDS:
            return _WORDS[word]
        if word.lstrip("+-").replace("_", "").isdigit():
            if len(word) > 30 or int(word) not in INTEGERS:
                self._fail("this integer needs more than the 64 bits that a checkpoint holds", "Put it in quotes.")
            return int(word)
        if not math.isfinite(number := float(word)):
            self._fail(f"{word[:40]} is not a finite number, and JSON has no other kind", "Use null, or quote it.")
        return number

    def _unexpected(self, wanted: str) -> NoReturn:
        found = self._next()
        if not found:
            self._fail(f"it ends where {wanted} should be", "Was the text cut short?")
        if found in _CURLY_QUOTES:
            self._fail(f"{found} is a typographic quote", 'Replace such quotes with straight ones (").')
        if word := _WORD.match(self.text, self.at):
            if self.text.startswith("(", word.end()):
                self._fail(
                    f"{word[0]}(...) is code, and only data is read",
                    'Write its fields instead; a message is {"role": "user", "content": "..."}.',
                )
            self._fail(
                f"{word[0]} stands where {wanted} should be",
                "Text and keys go in quotes, with commas between items. If a shell took the quotes, use a file.",
            )
        self._fail(f"{found!r} stands where {wanted} should be", "Check the commas, quotes and brackets there.")

    def _fail(self, cause: str, next_step: str, at: int | None = None) -> NoReturn:
        at = self.at if at is None else at
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
        raise InputError(f"{self.what} cannot be read at line {line}, column {column}: {cause}.", next_step)
