"""Keyword matching for English, Russian and Chinese, small enough to need no language model."""

import re

_STOP_WORDS = re.compile(
    r"\b(?:a|about|an|and|any|are|at|be|by|can|could|do|does|for|from|get|has|have|how|i|if|in|is|it|many|me|much|my"
    r"|of|on|or|please|s|should|t|that|the|there|this|to|was|what|when|where|which|why|will|with|you|your"
    r"|cny|eur|gbp|jpy|rub|usd"  # a currency code says how to answer, not what about
    r"|а|в|вы|где|если|за|и|как|когда|ли|меня|мне|можно|мой|на|по|с|сколько|у|что|я)\b"
    r"|怎么办|怎么|什么|如何|可以|多少|请问|[我你的了吗呢是要在]"
)
_WORD = re.compile(r"[一-鿿]+|[^\W_一-鿿]+")
_CHINESE = re.compile(r"[一-鿿]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|[аеиоуыэюяьй]+)$")
_STEM_LENGTH = 6


def keywords(text: str) -> list[str]:
    """The words that carry meaning, in order and without repeats."""
    return list(dict.fromkeys(_WORD.findall(_STOP_WORDS.sub(" ", text.lower()))))


def terms(text: str) -> set[str]:
    """Word stems. Chinese has no spaces, so there it is each pair of neighbouring characters."""
    found: set[str] = set()
    for word in keywords(text):
        if _CHINESE.match(word):
            found.update(word[at : at + 2] for at in range(len(word) - 1))
        else:
            found.add(_ENDING.sub("", word)[:_STEM_LENGTH])
    return found


def coverage(query: str, text: str) -> float:
    """The share of the query's terms that the text holds, from 0 to 1."""
    wanted = terms(query)
    return round(len(wanted & terms(text)) / len(wanted), 2) if wanted else 0.0
