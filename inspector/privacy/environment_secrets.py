"""The secrets in environment variables, which a graph may print or raise without ever holding them in its state.

They are never stored. A launch names the .env files that it read, and keeps a fingerprint of each long secret, so
that a later command finds it even when the file has changed or is on another machine.
"""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..model.secret_names import is_secret_name, is_suspect_name
from ..model.trace import EnvironmentSecrets, Fingerprint
from ..text_files import decode_text
from .secret_patterns import is_everyday_text, is_placeholder, looks_like_credential, secrets_in

_SHORTEST = 6
_UNGUESSABLE = 16  # a shorter secret could be worked out from its fingerprint
_LARGEST_FILE = 2**20
_ANNOUNCEMENT = b"\x1esecrets "

loaded: set[str] = set()
"""Those of the .env files that this process, or a worker of it, has read."""
loaded_files: dict[str, None] = {}


def secrets_among(variables: Mapping[str, str], *, from_file: bool) -> Iterator[str]:
    """A project's .env is short and made for secrets, so a long random value in it counts under any name."""
    for name, value in variables.items():
        if len(value) < _SHORTEST or is_placeholder(value):
            continue
        if is_secret_name(name):
            is_secret = not is_everyday_text(value) or (from_file and "/" not in value)
        else:
            is_secret = (is_suspect_name(name) or (from_file and len(value) >= 24)) and looks_like_credential(value)
        yield from [value] if is_secret else (value[found.start : found.end] for found in secrets_in(value))


def announce(variables: Mapping[str, str]) -> None:
    """In a worker: tells the parent through the stream that the graph prints to, so that it knows them in time."""
    if new := set(secrets_among(variables, from_file=True)) - loaded:
        loaded.update(new)
        os.write(2, _ANNOUNCEMENT + json.dumps(sorted(new)).encode() + b"\n")


def without_announcements(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """In the parent: a worker's output, with the secrets that it announces taken out and noted."""
    for chunk in chunks:
        while _ANNOUNCEMENT[:1] in chunk:
            while not chunk.endswith(b"\n") and (more := next(chunks, b"")):
                chunk += more
            before, _, rest = chunk.partition(_ANNOUNCEMENT)
            announced, _, after = rest.partition(b"\n")
            if not announced:
                break
            with suppress(ValueError):
                loaded.update(json.loads(announced))
            chunk = before + after
        yield chunk


def known_here() -> set[str]:
    return loaded | _secrets_of(tuple(os.environ.items()))


@lru_cache(maxsize=1)
def _secrets_of(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(secrets_among(dict(variables), from_file=False))


def for_launch() -> EnvironmentSecrets:
    long = sorted(secret for secret in known_here() if len(secret) >= _UNGUESSABLE and secret.isascii())
    return EnvironmentSecrets(files=tuple(loaded_files), fingerprints=tuple(map(_fingerprint, long)))


def read_env_file(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values  # most commands meet no such file

    values = dotenv_values(stream=io.StringIO(decode_text(file.read_bytes()), newline=None))
    return {name: value for name, value in values.items() if value is not None}


def in_files(files: Iterable[str]) -> Iterator[str]:
    for file in map(Path, files):
        with suppress(OSError, ValueError):
            if file.is_file() and 0 < file.stat().st_size < _LARGEST_FILE:  # a database names it
                yield from secrets_among(read_env_file(file), from_file=True)


def matching(text: str, fingerprints: Iterable[Fingerprint]) -> Iterator[str]:
    for known in fingerprints:
        at = text.find(known.start)
        while at >= 0:
            if _fingerprint(candidate := text[at : at + known.length]) == known:
                yield candidate
                break
            at = text.find(known.start, at + 1)


def _fingerprint(secret: str) -> Fingerprint:
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()
    return Fingerprint(start=secret[:3], length=len(secret), digest=digest[:12])
