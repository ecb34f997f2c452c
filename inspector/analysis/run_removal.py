"""What `delete` and `prune` decide about each run, and what came of it."""

from typing import Literal, NamedTuple

from ..model.runs import RunSummary


class RemovalVerdict(NamedTuple):
    run: RunSummary
    spared: Literal["", "running", "not_ours", "named", "needs_attention"]  # why it stays, if it does
    with_checkpoints: bool  # they are our copy, and go with the trace


class RunsRemoved(NamedTuple):
    threads: tuple[str, ...]
    bytes_freed: int = 0
    problem: str = ""  # why the space could not be given back
