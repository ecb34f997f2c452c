"""What the long-term store holds."""

from typing import Final

from .record import Record
from .values import Json

STORE_WRITES: Final = ("put", "delete")
"""The names of the store calls that change it."""


class StoredItem(Record, frozen=True, kw_only=True):
    namespace: tuple[str, ...]
    key: str
    value: Json
    created: float  # seconds since the epoch
    updated: float
