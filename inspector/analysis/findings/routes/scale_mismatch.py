"""Whether numbers are on another scale than their threshold.

The numbers alone cannot tell: `0.4 > 50` is a fault for a score and healthy for a cost. So two more things count: how
the value was made, and the words of its name.
"""

import re
from collections.abc import Sequence

_RATING = re.compile(
    r"\w*scores?|conf|confidence|prob|probability|likelihood|quality|ratings?|similarity|relevanc[ey]|ratio|fraction"
    r"|percent(age)?|pct|grades?|accuracy|certainty|stars"
)
# These have no top, so a small one far below its limit is only healthy.
_QUANTITY = re.compile(
    r"(cost|spen[dt]|budget|price|amount|total|balance|usd|eur|euro|dollar|cent|fee|credit|elapsed|time|timeout|second"
    r"|sec|ms|minute|hour|day|age|duration|latency|delay|wait|backoff|weight|kg|km|size|length|len|distance|count|num"
    r"|loss|error|residual|delta|diff|temp|temperature|degree|token|mb|gb|remaining|left|runtime)s?"
)


def other_scale(values: Sequence[float], threshold: float, names: Sequence[str], *, is_running: bool) -> str:
    """How the scales differ, or nothing. `is_running` says that each value was made from the one before."""
    words = [word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    is_rating = any(map(_RATING.fullmatch, words))
    low, high = min(values), max(values)
    if low < 0 or (not is_rating and (is_running or any(map(_QUANTITY.fullmatch, words)))):
        return ""
    is_fraction = any(isinstance(value, float) and value > 0 and (value < 1 or is_rating) for value in values)
    if high <= 1 and is_fraction and (2 if is_rating else 10) <= threshold <= 100:
        return "the values lie between 0 and 1 and the threshold does not"
    if 0.05 <= threshold < 1 and (1.5 if is_rating else 10) <= low and high <= 100:
        return "the threshold lies between 0 and 1 and the values do not"
    would_pass = is_rating and len(values) > 1 and high * 10 >= threshold
    if (would_pass or {"rating", "stars"} & set(words)) and low >= 1 and high <= 10 and 50 <= threshold <= 100:
        return "the values lie between 1 and 10 and the threshold is a percentage"
    return ""
