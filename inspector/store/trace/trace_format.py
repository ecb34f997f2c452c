"""How trace records are spelled in their tables: as JSON, with each source text and each value that calls
share replaced by its hash.

A row names its edition. Later editions only add fields, so rows of all editions share a database, and an older row is
upgraded as it is read.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ...model.decisions import Decision, Explanation
from ...model.record import Record
from ...model.topology import Source, Topology
from ...model.trace import Attempt, Launch
from ...model.values import to_json
from ..checkpoints.decoding import DAMAGE
from .upgrade import upgraded

T = TypeVar("T")

SHARED = "shared:"
"""Begins the hash of a value that calls share, among those of sources and topologies."""

_EDITION = 3
_STAMPED = (Launch, Attempt, Topology)
_encode = msgspec.json.Encoder(enc_hook=to_json).encode


class _Stamp(Record, frozen=True, kw_only=True):
    edition: int = 1


class _StoredDecision(_Stamp, frozen=True, kw_only=True):
    decision: Decision
    sources: tuple[str, ...] = ()
    hook_sources: tuple[str, ...] = ()


def dump(record: object) -> str:
    try:
        text = _encode(record).decode()
    except (UnicodeError, TypeError):  # a lone surrogate, or a key that JSON lacks
        plain = to_json(msgspec.to_builtins(record, enc_hook=to_json))
        text = json.dumps(plain, ensure_ascii=False).encode(errors="replace").decode()
    return f'{text[:-1]},"edition":{_EDITION}}}' if isinstance(record, _STAMPED) else text


def load(text: Any, kind: type[T]) -> T | None:
    """None for a damaged row."""
    try:
        record = msgspec.json.decode(text, type=kind)
        edition = msgspec.json.decode(text, type=_Stamp).edition if kind in _STAMPED else _EDITION
        return upgraded(record, edition) if edition < _EDITION else record
    except DAMAGE:
        return None


def dump_decisions(decisions: Sequence[Decision], intern: Callable[[Source], str]) -> str | None:
    stored = [
        _StoredDecision(
            decision=replace(
                decision,
                explanation=replace(decision.explanation, sources=()),
                hook=decision.hook and replace(decision.hook, sources=()),
            ),
            edition=_EDITION,
            sources=tuple(map(intern, decision.explanation.sources)),
            hook_sources=tuple(map(intern, decision.hook.sources)) if decision.hook else (),
        )
        for decision in decisions
    ]
    return dump(stored) if stored else None


def load_decisions(text: Any, sources: Mapping[str, Source]) -> tuple[Decision, ...] | None:
    stored = load(text, list[_StoredDecision])
    if stored is None:
        return None
    return tuple(_with_sources(item, sources) for item in stored)


def _with_sources(stored: _StoredDecision, sources: Mapping[str, Source]) -> Decision:
    def filled(explanation: Explanation, keys: Sequence[str]) -> Explanation:
        # A lost text keeps its place, since tests refer to sources by position.
        found = tuple(sources.get(key) or Source(name="", file="", line=1, text="") for key in keys)
        return replace(explanation, sources=found)

    decision = stored.decision
    hook = decision.hook and filled(decision.hook, stored.hook_sources)
    decision = replace(decision, explanation=filled(decision.explanation, stored.sources), hook=hook)
    return upgraded(decision, stored.edition) if stored.edition < _EDITION else decision
