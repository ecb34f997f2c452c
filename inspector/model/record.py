"""The base of every record."""

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Immutable, and stored or sent as JSON. A new field needs a default, so that older data still opens."""
