"""What a RunnableWithMessageHistory loaded, and whether that reached a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage

from ...model.previews import preview
from ...model.values import Json
from ..compat import callback_frames

LOADER = "load_history"
"""The name of the LangChain run that reads the stored messages."""

_KEYS = ("input_messages_key", "history_messages_key", "output_messages_key")


@dataclass
class ChatHistory:
    details: dict[str, Json]
    depth: int  # how many levels above the loader's run the RunnableWithMessageHistory's run is
    new_messages: int  # that the loader appends to the stored ones
    texts: list[str] = field(default_factory=list)

    @classmethod
    def being_loaded(cls, input: Any) -> "ChatHistory | None":
        """Call it from the loader's start event."""
        for names in callback_frames.calling_locals():
            owner = getattr(getattr(names["self"], "func", None), "__self__", None)
            if hasattr(owner, "history_factory_config") and "config" in names:
                return cls._of(owner, names["config"]["configurable"], input)
        return None

    @classmethod
    def _of(cls, owner: Any, configurable: dict[str, Any], input: Any) -> "ChatHistory":
        session = {spec.id: preview(configurable.get(spec.id)) for spec in owner.history_factory_config}
        details: dict[str, Json] = {key: getattr(owner, key) for key in _KEYS}
        details |= {
            "session_id": next(iter(session.values())) if len(session) == 1 else session,
            "input_keys": keys_of(input),
            "output_keys": None,
            "history_in_prompt": None,
        }
        if owner.history_messages_key:
            return cls(details, depth=3, new_messages=0)
        if isinstance(input, dict):
            input = input.get(owner.input_messages_key or next(iter(input), ""))
        new_messages = len(input) if isinstance(input, list | tuple) else 1
        return cls(details, depth=3 if owner.input_messages_key else 1, new_messages=new_messages)

    def loaded(self, messages: Sequence[Any]) -> None:
        stored = messages[: len(messages) - self.new_messages]
        self.details["history_loaded"] = len(stored)
        self.texts = [text for message in stored if (text := text_of(message))]

    def prompted(self, prompt: Sequence[Any]) -> None:
        """A trimmed history counts as having arrived, and so does one that was formatted into a string."""
        if self.texts and not self.details["history_in_prompt"]:
            sent = "\n".join(map(text_of, prompt))
            self.details["history_in_prompt"] = any(text in sent or repr(text)[1:-1] in sent for text in self.texts)


def keys_of(value: Any) -> list[str] | None:
    return [str(key) for key in value] if isinstance(value, dict) else None


def text_of(message: Any) -> str:
    return str(message.text) if isinstance(message, BaseMessage) else str(message)
