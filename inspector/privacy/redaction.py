"""The masker for an export with paths to redact. It goes further than the screen's, at some cost in time and text."""

import re

from ..model.paths import StatePath
from ..model.previews import MASK
from ..model.values import Value
from .exposure import leaves
from .masking import Masker

_FIELD_NAME = re.compile(r"[a-z_][A-Za-z_]*[0-9]?")
_ESCAPED = re.compile(r"""[\x00-\x1f'"\\]""")
_MIN_PIECE = 12


class Redactor(Masker):
    """Also removes a value's lines, and those of its keys that are data."""

    def learn_value(self, value: Value, path: StatePath = ()) -> None:
        super().learn_value(value, path)
        for keys, leaf in leaves(value, path):
            # Only a redacted path hides a number.
            depth = next((at for at in range(1, len(keys) + 1) if self.value(0, keys[:at]) == MASK), None)
            if depth is None:
                continue
            data = [key for key in keys[depth:] if isinstance(key, str) and not _FIELD_NAME.fullmatch(key)]
            super().learn_value([*data, *(_pieces(leaf) if isinstance(leaf, str) else ())], keys)


def _pieces(text: str) -> list[str]:
    """The long stretches between a text's line breaks and quotes, which may have been copied on their own."""
    return [piece for piece in _ESCAPED.split(text) if len(piece.strip()) >= _MIN_PIECE]
