"""The one definition of a name that holds a secret. The tracer and the masker share it."""

import re
from functools import lru_cache

SECRET_TYPES = ("SecretStr", "SecretBytes")

_SUFFIX = r"(?:_(?:value|header|hash|str|string|[0-9]+))?$"
_PASSWORD = (
    r"[a-z]*(?:api_?keys?|pass(?:word|wd|phrase)s?|secret_?key)"  # also run together, as in PGPASSWORD
    r"|(?:db|pg|mysql|redis|smtp|mail|ftp|proxy|admin|root|user)_?pass"
    r"|(?:private|access|signing|encryption|license|auth|subscription|account|master|openai|anthropic)_?key"
)
_PASSWORD_NAME = re.compile(rf"(?:^|_)(?:{_PASSWORD}){_SUFFIX}")
_SECRET_NAME = re.compile(
    rf"(?:^|_)(?:{_PASSWORD}|[a-z]*secrets?|pwd|authorization|credentials?|cookies?|jwt|bearer|(?:access|auth)?token)"
    + _SUFFIX
)
_SUSPECT_NAME = re.compile(r"(?:^|_)(?:auth|tokens|creds|pass|pat|dsn)$|_keys?$")
# A flag about a secret, a token of a tokenizer or pager, an authorization in the everyday sense, a key to look up by.
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:is|has|needs?|requires?|use|show|num|n|max|min|per|prior)_"
    r"|(?:^|_)(?:page|next|last|first|current|continuation|cancell?ation|cancel|stop|start|end|eos|bos|pad|unk|sep|cls"
    r"|mask|special|sync)_token$"
    r"|(?:^|_)(?:cache|idempotency|dedupe?|partition|sort|primary|foreign|public|object|s3|row|lookup|group|routing"
    r"|doc|document|file|item|issue|project|thread|store)_keys?$"
)
NAME_CUES = ("key", "pass", "secret", "pwd", "authorization", "credential", "cookie", "jwt", "bearer", "token")
"""Every secret name holds one of these, so a text without any need not be searched for names."""


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True for `api_key`, `accessToken` and `X-Api-Key`; not for `max_tokens` or `token_count`."""
    return _fits(_SECRET_NAME, name)


@lru_cache(maxsize=4096)
def is_password_name(name: str) -> bool:
    """A secret name with no everyday sense. A `secret` may be a word to guess, and a `pwd` a folder."""
    return _fits(_PASSWORD_NAME, name)


@lru_cache(maxsize=4096)
def is_suspect_name(name: str) -> bool:
    """A name such as `auth`, `tokens` or `maps_key`, below which only text that looks like a credential is secret."""
    return _fits(_SUSPECT_NAME, name)


def names_secret(source: str) -> bool:
    """For source code such as `API_KEY` or `os.environ["TOKEN"]`."""
    return any(map(is_secret_name, re.findall(r"\w+", source)))


def snake_case(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name[-80:]).lower()).strip("_")


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    name = snake_case(name)
    return bool(pattern.search(name)) and not _HARMLESS_NAME.search(name)
