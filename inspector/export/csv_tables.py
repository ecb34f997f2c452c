"""Tables as CSV that a spreadsheet opens as it was written."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.previews import clean_text
from ..model.values import MISSING, to_json

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def to_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel assumes a local code page."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # quoted, as some locales split on semicolons
    if columns:
        writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> str | float:
    if value is None or value is MISSING:
        return ""
    if isinstance(value, int | float):
        return value
    text = json.dumps(to_json(value), ensure_ascii=False) if isinstance(value, dict | list | tuple) else str(value)
    text = clean_text(text).replace("\0", "\\x00")
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text
