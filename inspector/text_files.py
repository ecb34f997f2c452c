"""Reads the files that a user wrote: as text, and as a digest."""

import hashlib
import json
from pathlib import Path


class EncodingError(ValueError):
    def __init__(self, encoding: str, line: int) -> None:
        self.encoding = encoding.removesuffix("-sig").upper()
        self.line = line
        super().__init__(f"line {line} is not {self.encoding} text")


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark.

    Older encodings are refused. On short files the statistical detectors guess wrong, even for valid UTF-8, and a wrong
    guess would silently change an input or a password.
    """
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise EncodingError(encoding, error.object[: error.start].decode(encoding, "replace").count("\n") + 1) from None


def digest(file: str) -> str:
    """Tells whether a file was edited. Empty for one that cannot be read, or is a pipe or a device."""
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else ""
    except OSError:
        return ""
