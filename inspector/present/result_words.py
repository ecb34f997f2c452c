"""What is said of a comparison and of a fork's preview, beside their records."""

from collections.abc import Iterator

from ..model.protocol.control import ForkPreview
from .labels import targets_label


def agreement(*, same_path: bool) -> str:
    """Of two branches on which no decision differs."""
    return "Both took the same path." if same_path else "No decision differs, but one has steps that the other lacks."


def preview_notes(preview: ForkPreview) -> Iterator[str]:
    yield f"Runs next: {targets_label(preview.next_nodes)}." if preview.next_nodes else "No node is due to run next."
    if preview.run_again:
        nodes = targets_label(preview.run_again)
        yield f"These ran on the original branch and, with their effects, may run again: {nodes}."
