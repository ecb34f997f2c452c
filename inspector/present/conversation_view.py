"""A conversation as it is read: each tool call with its result, and removed messages gathered into one fold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ..analysis.approvals import ReviewedCall
from ..analysis.conversation import Author, Conversation, Removal, Utterance
from ..model.messages import ToolCall, role_of, tool_calls_of
from .labels import counted


@dataclass
class ToolUse:
    call: ToolCall
    result: Utterance | None = None
    subagents: list["Transcript"] = field(default_factory=list)
    absence: str = "no result"


@dataclass
class Bubble:
    said: Utterance
    uses: list[ToolUse]


@dataclass
class RemovedGroup:
    words: str
    by: Author | None
    summary_fields: list[str]
    bubbles: list[Bubble]


@dataclass
class Transcript:
    conversation: Conversation
    speaker: str  # the name on its replies, if they have one
    size: int
    parts: list["Bubble | RemovedGroup | Transcript"]


def transcript(conversation: Conversation, waiting: dict[str, ToolUse] | None = None) -> Transcript:
    """`waiting` holds the calls that have no result yet, by id."""
    waiting = {} if waiting is None else waiting
    own = [part for part in conversation.parts if isinstance(part, Utterance)]
    parts: list[Bubble | RemovedGroup | Transcript] = []
    for removal, run in groupby(conversation.parts, lambda part: getattr(part, "removal", None)):
        paired: list[Bubble | Transcript] = []
        calls = {} if removal else waiting
        for part in run:
            if isinstance(part, Conversation):  # a handoff is called inside a subgraph, and answered in its parent
                paired.append(transcript(part, calls if part.is_passed_up else None))
            elif role_of(part.message) == "tool" and (use := calls.pop(str(part.message.get("tool_call_id")), None)):
                use.result = part
                is_only_result = sum(one.written == part.written for one in own) == 1
                while is_only_result and paired and isinstance(last := paired[-1], Transcript):
                    if last.conversation.caller != part.written or last.conversation.is_passed_up:
                        break
                    use.subagents.insert(0, last)
                    paired.pop()
            else:
                paired.append(Bubble(part, [ToolUse(call) for call in tool_calls_of(part.message)]))
                calls.update((use.call.id, use) for use in paired[-1].uses)  # type: ignore[union-attr]
        parts += [_removed(removal, [one for one in paired if isinstance(one, Bubble)])] if removal else paired
    names = (one.message.get("name") for one in own if role_of(one.message) == "ai")
    return Transcript(conversation, str(next(filter(None, names), "")), len(own) + conversation.earlier, parts)


def with_reviews(view: Transcript, reviewed: Sequence[ReviewedCall]) -> Transcript:
    """Marks the calls of each latest reply that wait for a reviewer, and those beside them, which wait too."""
    replies = [part for part in view.parts if isinstance(part, Bubble) and part.uses]
    open_uses = [use for reply in replies[-1:] for use in reply.uses if use.result is None]
    asked = [
        use
        for use in open_uses
        if any(use.call.name == it.name and use.call.arguments == it.arguments for it in reviewed)
    ]
    for use in open_uses if reviewed else ():
        use.absence = "awaiting approval" if use in asked else "no result yet"
    for part in view.parts:
        if isinstance(part, Transcript):
            with_reviews(part, reviewed)
    return view


def _removed(removal: Removal, bubbles: list[Bubble]) -> RemovedGroup:
    shown = sum(1 + sum(use.result is not None for use in bubble.uses) for bubble in bubbles)
    count = counted(removal.count, "message") if shown == removal.count else f"{shown} of {removal.count:,} messages"
    summaries = [name for name in removal.also_wrote if "summar" in name.lower()]
    fate = "summarised for the model" if removal.stay_in_state else "summarised" if removal.is_summarised else "removed"
    return RemovedGroup(f"{count} {fate}", removal.by, summaries, bubbles)
