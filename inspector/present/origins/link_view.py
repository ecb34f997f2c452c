"""One link of a chain in words: what it is, its value, and who made it."""

from typing import Final

from ...analysis.agents.wording import call_text
from ...analysis.origins.call_links import said_in
from ...analysis.routing.clauses import Phrase, check_clause, shown, words
from ...model.decisions import SKIPPED_TURNS
from ...model.derivations import CodeLine, Gap, How, Link
from ...model.messages import tool_calls_of
from ...model.previews import shortened
from ...model.record import Record
from ...model.runs import scope_of
from ...model.values import is_message
from ..decision_view import Mention
from ..labels import node_in

GAPS: Final[dict[Gap, str]] = {
    "unwatched": "Some of the code behind it could not be watched, so origins may be missing.",
    "turns": SKIPPED_TURNS,
    "cut": "It has more origins than were recorded.",
    "coarse": "These are the origins of the whole value that it is part of.",
    "reads": "Only what the node read is known, not what it made this from.",
    "writer": "Only who wrote it is known: the node was not watched.",
    "mutated": "It was changed in place, so what it was made from is not known.",
    "lost": "The steps before this are not stored.",
    "more": "It has more origins than are shown.",
}
_LEADS: Final[dict[How, str]] = {
    "computed": "from",
    "tested": "chosen by",
    "handed": "handed",
    "read": "read",
    "matched": "same text in",
}
CALLS = ("model", "tool", "retriever", "store")
_SAID_WIDTH = 140


class LinkView(Record, frozen=True, kw_only=True):
    index: int  # in the chain
    link: Link
    lead: str  # its part in the value above it, such as "from"
    subject: str
    value: str  # empty where it was not kept
    maker: Mention  # such as "set by" and "convert at step 4"
    code: CodeLine | None = None
    because: tuple[Phrase, ...] = ()
    notes: tuple[str, ...] = ()
    origins: tuple["LinkView", ...] = ()
    is_first: bool = False  # the text that was searched for first appears here
    tasks: tuple[str, ...] = ()  # its own, and those that it passes over or folds


def link_view(index: int, link: Link) -> LinkView:
    """One link by itself."""
    return LinkView(
        index=index,
        link=link,
        lead=("while" if link.is_unset else _LEADS[link.how]) if link.how else "",
        subject=subject_of(link),
        value=_value(link),
        maker=_maker(link),
        code=link.code,
        because=tuple(because(link)),
        notes=(GAPS[link.gap],) if link.gap else (),
    )


def because(link: Link) -> list[Phrase]:
    """The tests that chose a value. Empty if none did."""
    clauses = [check_clause(check).phrases() for check in link.checks]
    return [phrase for clause in clauses for phrase in (words("; "), *clause)][1:]


def subject_of(link: Link) -> str:
    if link.kind in CALLS:
        return f"{link.kind} {link.name}"
    if link.kind == "answer":
        return "the answer"
    name = link.name if link.kind == "outside" else link.path or "the argument"
    return f"the size of {name}" if link.is_size else name


def place_of(link: Link) -> str:
    match link.kind:
        case "model":
            return "the model's reply" if link.node == "model" else f"the reply of the model in {maker_node(link)}"
        case "tool":
            return f"the result of {link.name}"
        case "retriever":
            return f"a document from {link.name}"
        case "store":
            return "an item of the store"
        case "input":
            return f"the input, {link.path}"
        case "outside":
            return f"the {link.name} of {maker_node(link)}" if link.name.endswith("prompt") else link.name
        case "answer":
            return f"the answer to {maker_node(link)}"
        case "default":
            return f"{link.path}, the schema's default"
        case "edit":
            return f"{link.path}, as it was edited"
    return f"{link.path}, {_maker(link).lead} {maker_node(link)}"


def maker_node(link: Link) -> str:
    return node_in(scope_of(link.namespace), link.node) or "an unknown node"


def step_of(link: Link) -> str:
    """A subgraph counts its own steps."""
    return f"{'inner ' * bool(link.namespace)}step {link.step}"


def _value(link: Link) -> str:
    if link.is_unset:
        return "not set"
    if link.is_size and isinstance(link.value, list | dict):
        return str(link.cut.size if link.cut else len(link.value))
    if link.value is None and link.kind == "outside":
        return ""
    return _said(link) or shown(link.value, link.cut).text


def _said(link: Link) -> str:
    """A message, or the tool calls of one, as it would be read aloud. Empty for any other value."""
    if link.path.endswith(".tool_calls"):
        said = {"tool_calls": link.value}
    elif is_message(link.value) or link.kind == "model":
        said = said_in(link.value)
    else:
        return ""
    text = said.get("content") if isinstance(said, dict) else said
    calls = [call_text(call.name, call.arguments) for call in tool_calls_of(said)] if isinstance(said, dict) else []
    parts = [f'"{shortened(" ".join(text.split()), _SAID_WIDTH)}"'] if text and isinstance(text, str) else []
    return shortened(" ".join([*parts, *calls]), 2 * _SAID_WIDTH)


def _maker(link: Link) -> Mention:
    when = f"{maker_node(link)} at {step_of(link)}"
    match link.kind:
        case "state" if link.is_merged:
            lead = "made by its reducer, after"
        case "state" if link.is_unmerged:
            lead = "given to the reducer by"
        case "state" if link.is_sent:
            lead = f"sent to {link.name} by"
        case "state":
            lead = "left out by" if link.is_unset else "set by"
        case "input":
            lead, when = f"{'not ' * link.is_unset}in", f"the input at {step_of(link)}"
        case "default":
            return Mention("" if link.is_unset else "the schema's default")
        case "edit":
            lead, when = "edited at", f"step {link.step}"
        case "answer":
            lead = "given to"
        case "outside":
            lead = "in"
        case _:
            lead = "called by"
    return Mention(lead, when, link.task_id)
