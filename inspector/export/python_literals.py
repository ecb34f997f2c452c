"""Stored values as Python source that builds them again. Text from the database only ever appears as a literal."""

import keyword
import math
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Final

from ..model.values import Object, Opaque, Typed, Unordered, Value

WIDTH: Final = 100

_TYPED: Final = {
    "datetime": "datetime.datetime.fromisoformat",
    "date": "datetime.date.fromisoformat",
    "time": "datetime.time.fromisoformat",
    "Decimal": "decimal.Decimal",
    "UUID": "uuid.UUID",
    "ZoneInfo": "zoneinfo.ZoneInfo",
    "Pattern": "re.compile",
    "SecretStr": "pydantic.SecretStr",
    **dict.fromkeys(("Path", "PosixPath", "WindowsPath"), "pathlib.Path"),
    **dict.fromkeys(("IPv4Address", "IPv6Address"), "ipaddress.ip_address"),
}
_LANGCHAIN: Final = {"Document": "langchain_core.documents"} | {
    f"{role}Message{chunk}": "langchain_core.messages"
    for role in ("Human", "AI", "System", "Tool", "Function", "Chat")
    for chunk in ("", "Chunk")
}
_DURATION = re.compile(r"(?:(-?\d+) days?, )?(\d+):(\d+):([\d.]+)")


class UnspellableError(Exception):
    """Its text completes "The field holds ..."."""


class Speller:
    """Remembers the imports and the user's classes that its expressions need."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.names: set[str] = set()  # of LangChain's classes
        self.classes: dict[str, str] = {}  # dotted name to the variable that stands for it

    def imports(self) -> list[str]:
        """In groups: the standard library, then other packages."""
        standard = [f"import {name}" for name in sorted(self.modules & sys.stdlib_module_names)]
        others = [f"import {name}" for name in sorted(self.modules - sys.stdlib_module_names)]
        for module, names in groupby(sorted(self.names, key=lambda name: (_LANGCHAIN[name], name)), _LANGCHAIN.get):
            others.append(f"from {module} import {', '.join(names)}")
        return ["\n".join(group) for group in (standard, others) if group]

    def of(self, value: Value) -> str:
        if isinstance(value, Opaque):
            raise UnspellableError(f"a value that cannot be rebuilt ({value.reason})")
        if isinstance(value, Typed):
            return self._typed(value)
        if isinstance(value, Object):
            return self._object(value)
        if isinstance(value, dict):
            return bracketed("{", (f"{self.of(key)}: {self.of(item)}" for key, item in value.items()), "}")
        if isinstance(value, Unordered):
            items = (tuple(item) if isinstance(item, list) else item for item in value)
            return bracketed("{", map(self.of, items), "}") if value else "set()"
        if isinstance(value, tuple):
            return bracketed("(", map(self.of, value), ",)" if len(value) == 1 else ")")
        if isinstance(value, list):
            return bracketed("[", map(self.of, value), "]")
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return quoted(value) if isinstance(value, str) else repr(value)

    def _typed(self, value: Typed) -> str:
        if value.kind == "timedelta" and (parts := _DURATION.fullmatch(value)):
            self.modules.add("datetime")
            seconds = int(parts[2]) * 3600 + int(parts[3]) * 60 + float(parts[4])
            return f"datetime.timedelta(days={int(parts[1] or 0)}, seconds={seconds})"
        if value.kind not in _TYPED:
            raise UnspellableError(f"a {value.kind}, which cannot be rebuilt")
        maker = _TYPED[value.kind]
        self.modules.add(maker.partition(".")[0])
        return f"{maker}({quoted(value)})"

    def _object(self, value: Object) -> str:
        fields = dict(value)
        if value.kind in _LANGCHAIN and value.module.startswith("langchain"):
            name = value.kind
            self.names.add(name)
            required = ("content", "page_content", "tool_call_id")
            fields = {key: item for key, item in fields.items() if key in required or (item and key != "type")}
        else:
            name = self._variable(f"{value.module}.{value.kind}", value.kind)
        if all(map(_is_name, fields)):
            return bracketed(f"{name}(", (f"{key}={self.of(item)}" for key, item in fields.items()), ")")
        return f"{name}(**{self.of(fields)})"

    def _variable(self, dotted: str, kind: str) -> str:
        if dotted not in self.classes:
            # A capital keeps it clear of the file's other names.
            name = kind if _is_name(kind) and kind[0].isupper() and kind not in _LANGCHAIN else "Stored"
            self.classes[dotted] = f"{name}_{len(self.classes)}" if name in self.classes.values() else name
        return self.classes[dotted]


def quoted(text: str) -> str:
    spelled = repr(str(text))
    return f'"{spelled[1:-1]}"' if '"' not in text else spelled


def bracketed(opener: str, items: Iterable[str], closer: str) -> str:
    """On one line if that is short, and otherwise an item to a line."""
    parts: Sequence[str] = list(items)
    line = f"{opener}{', '.join(parts)}{closer}"
    if "\n" not in line and len(line) <= WIDTH - 24:  # leaves room for the indent and a key
        return line
    return "\n".join([opener, *(indented(f"{part},") for part in parts), closer.lstrip(",")])


def indented(source: str) -> str:
    return "    " + source.replace("\n", "\n    ")


def _is_name(text: Value) -> bool:
    return isinstance(text, str) and text.isascii() and text.isidentifier() and not keyword.iskeyword(text)
