"""The masker for an export with paths to redact. It goes further than the screen's, at some cost in time and text."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from ..model.paths import StatePath
from ..model.previews import MASK
from ..model.values import Value
from .exposure import leaves
from .masking import Masker

R = TypeVar("R", bound=msgspec.Struct)

_FIELD_NAME = re.compile(r"[a-z_][A-Za-z_]*[0-9]?")
_ESCAPED = re.compile(r"""[\x00-\x1f'"\\]""")
_MIN_PIECE = 12
_PATH_FIELDS = ("path", "paths", "reads", "also_read", "change")


class Redactor(Masker):
    """Also removes a value's lines, and those of its keys that are data."""

    def __init__(self, redact: Iterable[str]) -> None:
        super().__init__(redact)
        self._keys = Masker(["key"])

    def learn_value(self, value: Value, path: StatePath = ()) -> None:
        super().learn_value(value, path)
        for keys, leaf in leaves(value, path):
            # Only a redacted path hides a number.
            depth = next((at for at in range(1, len(keys) + 1) if self.value(0, keys[:at]) == MASK), None)
            if depth is None:
                continue
            data = [key for key in keys[depth:] if isinstance(key, str) and not _FIELD_NAME.fullmatch(key)]
            self._keys.learn_value(data, ("key",))
            super().learn_value([*data, *(_pieces(leaf) if isinstance(leaf, str) else ())], keys)

    def record(self, record: R) -> R:
        masked = super().record(record)
        paths = {name: self._without_keys(getattr(masked, name)) for name in _PATH_FIELDS if hasattr(masked, name)}
        return msgspec.structs.replace(masked, **paths) if paths else masked

    def _without_keys(self, paths: Any) -> Any:
        if isinstance(paths, dict):
            return {self._keys.text(path): value for path, value in paths.items()}
        return self._keys.text(paths) if isinstance(paths, str) else paths and tuple(map(self._keys.text, paths))


def _pieces(text: str) -> list[str]:
    """The long stretches between a text's line breaks and quotes, which may have been copied on their own."""
    return [piece for piece in _ESCAPED.split(text) if len(piece.strip()) >= _MIN_PIECE]
