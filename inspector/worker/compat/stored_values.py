"""The private forms that a channel's value takes in a checkpoint. Older releases have none of them."""

import copy
from typing import Any

from langgraph.checkpoint.base import Checkpoint

from ...errors import DatabaseError


def is_snapshot(value: Any) -> bool:
    """Whether it is the whole value of a DeltaChannel. It is a named tuple of one item."""
    return type(value).__name__ == "_DeltaSnapshot"


class Transcripts:
    """Turns what a TranscriptChannel puts in a checkpoint, which is only its new messages, into the whole list.

    The SQLite and Postgres savers do not store transcripts. The channel accepts a list, and goes on as `add_messages`.
    """

    def __init__(self) -> None:
        self._messages: dict[str, list[Any]] = {}  # by transcript id

    def note(self, transcript: Any) -> None:
        """Keeps a copy of a transcript that a run has loaded, since its nodes may change the messages."""
        self._messages[transcript.transcript_id] = copy.deepcopy([entry.value for entry in transcript.entries])

    def spelled_out(self, checkpoint: Checkpoint) -> Checkpoint:
        values = checkpoint["channel_values"]
        lists = {name: self._whole(name, it) for name, it in values.items() if type(it).__name__ == "_TranscriptWrite"}
        return {**checkpoint, "channel_values": values | lists} if lists else checkpoint

    def _whole(self, name: str, write: Any) -> list[Any]:
        earlier = self._messages.get(write.transcript_id) or self._messages.get(write.parent_transcript_id, [])
        if len(earlier) < write.base:
            raise DatabaseError(
                f"The TranscriptChannel {name!r} cannot be stored, because its earlier messages were not loaded.",
                "Use add_messages for that field.",
            )
        whole = self._messages[write.transcript_id] = [*earlier[: write.base], *(it.value for it in write.entries)]
        return whole
