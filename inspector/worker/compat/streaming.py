"""Shows a model's reply while it is being written."""

from typing import Any


def stream_every_model() -> None:
    """Have chat models stream even when invoked, as they do under `stream_mode="messages"`."""
    from langchain_core.language_models import BaseChatModel, GenericFakeChatModel

    asked = BaseChatModel._should_stream

    def should_stream(self: BaseChatModel, **options: Any) -> bool:
        # This fake loses its tool calls when streamed, which would change the run.
        if "stream" in options or isinstance(self, GenericFakeChatModel):
            return asked(self, **options)
        return asked(self, **options, stream=True)

    BaseChatModel._should_stream = should_stream  # type: ignore[method-assign]
