"""How secrets and personal data are recognised by their shape. `model/secret_names.py` has the names."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from ..model.messages import media_in
from ..model.secret_names import NAME_CUES, is_secret_name, snake_case
from .shape_search import Match, Shape, lowered, matches, outline, present

_LONG = 100_000  # characters
_PLACEHOLDER = re.compile(
    r"[*•xX.…]+|<[\w -]*>|\{+[\w ]*\}+|\$\{?\w+\}?|\[?redacted\]?|none|null|true|false", re.IGNORECASE
)
_SLUG = re.compile(r"(?:(?:[a-z]{1,14}|v?\d{1,4})[-_]){3,}(?:[a-z]{1,14}|v?\d{1,4})")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WORD_OR_NUMBER = re.compile(r"[A-Za-z]*\d*")


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _looks_random(text: str) -> bool:
    if _SLUG.fullmatch(text):
        return False
    return _has_digit(text) or (text != text.lower() and text != text.upper())


def looks_like_credential(text: str) -> bool:
    """One word in which letters and digits are mixed. Not `report2024`, `gpt-4o-mini`, a UUID, a path or a URL."""
    if " " in text or "://" in text or text.startswith(("/", "~", ".")) or _UUID.fullmatch(text):
        return False
    return any(not _WORD_OR_NUMBER.fullmatch(run) for run in re.findall(r"[A-Za-z0-9]{8,}", text[:400]))


def is_everyday_text(text: str) -> bool:
    """A word, a phrase or a path, which other text may hold by chance."""
    return bool(re.fullmatch(r"(?:[^\W\d_][^\W\dA-Z_]{0,14}(?:[ _]|$))+|(?:~?/|[A-Z]:\\)[\w .\\/-]*", text))


def _is_real(text: str) -> bool:
    return not _PLACEHOLDER.fullmatch(text)


def _key(kind: str, cues: str, pattern: str, confirm: Callable[[str], bool] = bool, lead: int = 0) -> Shape:
    return Shape(kind, tuple(cues.split()), rf"(?<![A-Za-z0-9_-])({pattern})", confirm, lead)


SECRET_SHAPES = (
    Shape(
        "private key",
        ("-----begin ",),
        r"(?s:(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{1,50}-----|\Z)))",
    ),
    _key("API key", "sk- xai- pplx- tvly-", r"(?:sk|xai|pplx|tvly)-[A-Za-z0-9_-]{16,}", _looks_random),
    _key("API key", "k_live_ k_test_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}", lead=1),
    _key("API key", "gsk_ hf_ r8_ npm_ whsec_", r"(?:gsk|hf|r8|npm|whsec)_[A-Za-z0-9]{24,}", _looks_random),
    _key("API key", "lsv2_", r"lsv2_[a-z]{2}_[A-Za-z0-9_]{20,}"),
    _key("API key", "aiza", r"AIza[A-Za-z0-9_-]{30,}"),
    _key("AWS access key", "akia asia", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _key("access token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{20,}"),
    _key("access token", "glpat- xox ya29.", r"(?:glpat-|xox[abeprs]-|ya29\.)[A-Za-z0-9_-]{10,}"),
    _key("JSON web token", "eyj", r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}(?:\.[A-Za-z0-9_-]*)?"),
    Shape("access token", ("bearer ",), r"\b[Bb]earer ([A-Za-z0-9._~+/=-]{12,})", _looks_random),
    Shape("password", (": basic ",), r"[Aa]uthorization: Basic ([A-Za-z0-9+/=]{8,})", lead=13),
    Shape("password", ("basic ",), r"\bBasic ([A-Za-z0-9+/=]{12,})", looks_like_credential),
    Shape(
        "password in a connection string",
        ("pwd=", "password=", "accountkey=", "sharedaccesskey="),
        r"(?i:; ?(?:pwd|password)|\b(?:account|sharedaccess)key)=([^\s;\"']{4,200})",
        _is_real,
        lead=2,
    ),
    Shape(
        "key in a URL",
        ("sig=", "signature=", "?key=", "&key=", "credential="),
        r"[?&](?i:sig|key|(?:x-\w{1,20}-)?(?:signature|credential))=([\w%+/=.~-]{12,400})",
        looks_like_credential,
        lead=24,
    ),
    Shape("password in a URL", ("://",), r"://[^\s:/@]{0,200}:([^\s/]{1,200})@[\w\[]", _is_real),
)
_NAME_START = re.compile(r"[\w-]*")  # matched backwards from a cue
_NAME_ENDS = {cue: re.compile(rf"""{cue}[\w?-]{{0,80}}+["']? ?[=:]""") for cue in NAME_CUES}
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])([\w-]{3,80}+)(["']? ?[=:] ?["']?)(?=([^\s"',;&()\[\]{}<>]{6,400}+)(?![^\s"',;&)\]}]))"""
)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(digit * 2, 10)) for digit in digits[1::2])) % 10 == 0


def _is_card(number: str) -> bool:
    digits = re.sub(r"\D", "", number)
    issued = re.fullmatch(r"(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}", digits)
    return bool(issued) and _passes_luhn(digits)


def _is_iban(text: str) -> bool:
    code = text.replace(" ", "")
    return 15 <= len(code) <= 34 and int("".join(str(int(sign, 36)) for sign in code[4:] + code[:4])) % 97 == 1


def _is_chinese_id(number: str) -> bool:
    total = sum(int(digit) * 2 ** (17 - at) for at, digit in enumerate(number[:17]))
    return "10X98765432"[total % 11] == number[17].upper()


def _number(kind: str, cues: str, pattern: str, confirm: Callable[[str], bool] = bool) -> Shape:
    """Its cues, between commas, are for the `outline` of a text."""
    return Shape(kind, tuple(cues.split(",")), rf"(?a:(?<![\w-])(?<!\d[.,])({pattern})(?![\w-]|[.,]\d))", confirm)


PERSONAL_SHAPES = (
    _number(
        "card number",
        "000000000000000,0000 0000,0000-0000",
        r"\d{4}([ -]?)\d{4}\2\d{4}\2\d{4}|3\d{3}([ -]?)\d{6}\3\d{5}",
        _is_card,
    ),
    _number("US social security number", "000-00-0000", r"(?!000|666|9)\d{3}-(?!00)\d{2}-(?!0000)\d{4}"),
    _number("bank account number", "AA00", r"[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?", _is_iban),
    _number("Chinese resident id", "0" * 17, r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]", _is_chinese_id),
    _number("UK national insurance number", "AA 00 ", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] \d\d \d\d \d\d [A-D]"),
)
CONTACT_SHAPES = (
    Shape("email address", ("@",), r"(?<![\w.+:/-])([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})*\.[a-z]{2,})", lead=64),
    Shape("phone number", ("+",), r"(?<![\w+/])(\+[1-9](?:[ ()-]{0,2}\d){9,13})(?![\w.]\w)"),
)
_PERSONAL_NAME = re.compile(
    r"(?:^|_)(?:ssn|social_security(?:_number)?|passport_(?:number|no)|national_id|(?:credit_)?card_number|cvv|cvc)$"
)
_CUES = {*NAME_CUES, *(cue for shape in SECRET_SHAPES for cue in shape.cues)}
_DIGITS = re.compile(r"\d\d[ -]?\d\d", re.ASCII)


@lru_cache(maxsize=4096)
def is_personal_name(name: str) -> bool:
    return bool(_PERSONAL_NAME.search(snake_case(name)))


def is_placeholder(text: str) -> bool:
    """Whether this stands where a secret would, like `***` or `${TOKEN}`."""
    return not text or not _is_real(text)


def secrets_in(text: str) -> Sequence[Match]:
    if len(text) < 10:
        return ()
    return _secrets_in(text) if len(text) < _LONG else _secrets_in_long(text)


def _secrets_in(text: str) -> Sequence[Match]:
    if media_in(text):  # an image is long, and looks like a key here and there
        return ()
    cued = lowered(text)
    cues = present(_CUES, cued)
    shapes = [shape for shape in SECRET_SHAPES if cues.intersection(shape.cues)] if cues else ()
    found = [match for shape in shapes for match in matches(shape, text, cued, cues)]
    return found if cues.isdisjoint(NAME_CUES) else [*found, *_assigned_secrets(text, cued, cues)]


_secrets_in_long = lru_cache(maxsize=2)(_secrets_in)  # it is met again at each step that holds it


def _assigned_secrets(text: str, cued: str, cues: set[str]) -> Iterator[Match]:
    """Such as `db_pass=x1y2z3`, or the same in a printed dict. A parser's `Unexpected token: 123456` is not one."""
    places = (found.start() for cue in cues & _NAME_ENDS.keys() for found in _NAME_ENDS[cue].finditer(cued))
    starts = {at - _NAME_START.match(text[max(at - 80, 0) : at][::-1]).end() for at in places}  # type: ignore[union-attr]
    for found in filter(None, (_ASSIGNMENT.match(text, start) for start in sorted(starts))):
        name, sign, value = found.groups()
        is_named = is_secret_name(name) and (name.lower() != "token" or "=" in sign or looks_like_credential(value))
        if is_named and _has_digit(value) and _is_real(value) and not is_everyday_text(value):
            yield Match("secret", *found.span(3))


def personal_data_in(text: str) -> list[Match]:
    if len(text) < 11 or not _DIGITS.search(text):
        return []
    cued = outline(text)
    return [match for shape in PERSONAL_SHAPES for match in matches(shape, text, cued, present(shape.cues, cued))]


def contacts_in(text: str) -> list[Match]:
    return [match for shape in CONTACT_SHAPES for match in matches(shape, text, text, present(shape.cues, text))]
