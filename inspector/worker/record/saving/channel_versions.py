"""Channel versions. LangGraph compares those of a thread with each other, so they must all be text or all numbers."""

import random
from typing import Any

from langgraph.checkpoint.base import Checkpoint

_random = random.SystemRandom()  # a draw from the shared generator would change what a seeded program draws next


def next_version(current: Any, channel: None = None) -> Any:
    """The random part keeps branches apart: Postgres stores one value for each version of a channel."""
    if isinstance(current, int | float):
        return _unique(int(current) + 1)
    return f"{int(current.split('.')[0]) + 1 if current else 1:032}.{_random.random():016}"


def _unique(number: int) -> float:
    return float(f"{number}.{_random.randrange(10**8):08}1")


class Renumbering:
    """Makes the integer versions of one namespace unique, for a copy in Postgres: 5 becomes, say, 5.381.

    A checkpointer that counts gives two branches of a thread the same versions for different values.
    """

    def __init__(self, parent: dict[str, Any]) -> None:
        """`parent` has the versions of the stored checkpoint that the run goes on from."""
        self._known = {(name, int(it)): it for name, it in parent.items() if isinstance(it, int | float)}

    def applied(self, checkpoint: Checkpoint) -> Checkpoint:
        current = checkpoint["channel_versions"].items()
        self._known = {
            (name, it): self._known.get((name, it)) or _unique(it) for name, it in current if type(it) is int
        }
        seen = {node: self._of(versions) for node, versions in checkpoint["versions_seen"].items()}
        return {**checkpoint, "channel_versions": self._of(checkpoint["channel_versions"]), "versions_seen": seen}

    def _of(self, versions: dict[str, Any]) -> dict[str, Any]:
        return {name: self._known.get((name, it), it) for name, it in versions.items()}
