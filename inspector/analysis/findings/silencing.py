"""The findings that a project has chosen not to hear about."""

import difflib
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...text_files import EncodingError, decode_text
from .registry import CODES

_EXAMPLE = 'Write it like: silence = ["large-field", "unused-field:debug_log"]'


class Silence(NamedTuple):
    code: str
    field: str | None = None  # None silences the code for every field


def read_silenced(folder: str | Path) -> tuple[Silence, ...]:
    """`silence` in `[tool.graph-inspector]` of the nearest pyproject.toml, in `folder` or above it."""
    start = Path(folder).resolve()
    file = next((found for one in (start, *start.parents) if (found := one / "pyproject.toml").is_file()), None)
    if file is None:
        return ()
    settings = _settings(file)
    where = f"[tool.graph-inspector] in {file}"
    if not isinstance(settings, dict):
        raise InputError(f"{where} must be a table.", _EXAMPLE)
    if unknown := sorted(settings.keys() - {"silence"}):
        raise InputError(f"{where} has no setting {unknown[0]!r}.", _EXAMPLE)
    entries = settings.get("silence", [])
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise InputError(f"`silence` under {where} must be a list of strings.", _EXAMPLE)
    return tuple(_silence(entry, where) for entry in entries)


def _settings(file: Path) -> Any:
    try:
        tools = _parsed(file.read_bytes()).get("tool", {})
    except (OSError, EncodingError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{file} cannot be read: {error}.", "Mend it, or run from another folder.") from None
    return tools.get("graph-inspector", {}) if isinstance(tools, dict) else {}


@lru_cache(maxsize=1)  # it is asked for once a thread
def _parsed(content: bytes) -> dict[str, Any]:
    return tomllib.loads(decode_text(content))


def _silence(entry: str, where: str) -> Silence:
    code, _, field = (part.strip() for part in entry.partition(":"))
    if code not in CODES:
        near = difflib.get_close_matches(code, CODES, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else f"The codes are {', '.join(CODES)}."
        raise InputError(f"{where} silences {code!r}, which is not a finding's code.", hint)
    return Silence(code, field or None)
