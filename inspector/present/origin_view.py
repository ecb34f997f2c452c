"""A chain of origins as a tree to read: copies are passed over, and the earlier rounds of a loop are folded."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Final

from msgspec.structs import replace

from ..analysis.routing.clauses import Phrase, check_clause, shown, words
from ..model.derivations import Chain, Gap, How, Link
from ..model.record import Record
from ..model.runs import scope_of
from .labels import counted, node_in

GAPS: Final[dict[Gap, str]] = {
    "unwatched": "Some of the code behind it could not be watched, so origins may be missing.",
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
_ROUNDS_SHOWN = 2
_MAX_DEPTH = 60


class LinkView(Record, frozen=True, kw_only=True):
    index: int  # in the chain
    link: Link
    lead: str  # its part in the value above it, such as "from"
    subject: str
    value: str  # empty where it was not kept
    maker: str  # such as "set by convert at step 4"
    because: tuple[Phrase, ...] = ()
    notes: tuple[str, ...] = ()
    origins: tuple["LinkView", ...] = ()
    is_first: bool = False  # the text that was searched for first appears here


class OriginView(Record, frozen=True, kw_only=True):
    root: LinkView
    match: tuple[Phrase, ...] = ()  # where a text first appeared


def origin_view(chain: Chain, text: str = "") -> OriginView:
    return OriginView(root=_Tree(chain).view(0, None, Counter(), 0), match=tuple(_match(chain, text)) if text else ())


def link_view(index: int, link: Link) -> LinkView:
    """One link by itself."""
    return LinkView(
        index=index,
        link=link,
        lead=_LEADS[link.how] if link.how else "",
        subject=_subject(link),
        value=_value(link),
        maker=_maker(link),
        because=tuple(because(link)),
        notes=(GAPS[link.gap],) if link.gap else (),
    )


def because(link: Link) -> list[Phrase]:
    """The tests that chose a value. Empty if none did."""
    clauses = [check_clause(check).phrases() for check in link.checks]
    return [phrase for clause in clauses for phrase in (words("; "), *clause)][1:]


class _Tree:
    """A link that feeds several others is shown once, under the nearest."""

    def __init__(self, chain: Chain) -> None:
        self._links = chain.links
        self._first = chain.first
        self._below: dict[int, list[int]] = defaultdict(list)
        self._shared: dict[int, list[int]] = defaultdict(list)
        for at, link in enumerate(chain.links):
            for number, fed in enumerate(link.feeds):
                (self._shared if number else self._below)[fed].append(at)

    def view(self, at: int, how: How | None, rounds: Counter[Hashable], depth: int) -> LinkView:
        copiers = []
        while depth and self._links[at].is_copy and len(self._below[at]) == 1 and at != self._first:
            copiers.append(self._links[at])
            at = self._below[at][0]
        link = self._links[at]
        rounds = rounds + Counter([_round_of(link)])
        below, folded = self._unfolded(at, rounds)
        notes = [f"Copied on by {_names(copiers)}."] if copiers else []
        if shared := [_subject(self._links[other]) for other in self._shared[at]]:
            notes.append(f"Also from {', '.join(shared[:4])}{', and more' * bool(shared[4:])}, shown elsewhere here.")
        if folded:
            most = max(Counter(map(_round_of, folded)).values())
            notes.append(f"Through {counted(most, 'earlier round')} of {_names(folded)}.")
        gaps = [one.gap for one in (link, *folded) if one.gap] + ["more"] * bool(below and depth >= _MAX_DEPTH)
        origins = (self.view(one, self._links[one].how, rounds, depth + 1) for one in below if depth < _MAX_DEPTH)
        return replace(
            link_view(at, replace(link, how=how)),
            notes=(*notes, *(GAPS[gap] for gap in dict.fromkeys(gaps))),
            origins=tuple(origins),
            is_first=at == self._first,
        )

    def _unfolded(self, at: int, rounds: Counter[Hashable]) -> tuple[list[int], list[Link]]:
        """The links to show under one, and the rounds of a loop that are left out on the way to them."""
        below, folded = [], []
        pending = [(one, False) for one in reversed(self._below[at])]
        looping = {key for key, times in rounds.items() if times >= _ROUNDS_SHOWN}
        shown_before: set[Hashable] = set()
        while pending:
            one, is_behind_fold = pending.pop()
            link = self._links[one]
            key = _round_of(link)
            is_round = link.kind not in ("input", "default", "edit") and (
                key in looping or (is_behind_fold and key in rounds)
            )
            if is_round and one != self._first:
                folded.append(link)
                pending += ((inner, True) for inner in reversed(self._below[one]))
            elif not is_behind_fold or one == self._first or key not in shown_before:
                below.append(one)
                shown_before.add(key)
        return below, folded


def _round_of(link: Link) -> Hashable:
    return scope_of(link.namespace), link.node, link.kind, link.field, link.name


def _names(links: Sequence[Link]) -> str:
    return ", ".join(dict.fromkeys(map(_node, links)))


def _node(link: Link) -> str:
    return node_in(scope_of(link.namespace), link.node) or "an unknown node"


def _subject(link: Link) -> str:
    if link.kind in ("model", "tool", "retriever", "store"):
        return f"{link.kind} {link.name}"
    if link.kind == "answer":
        return "the answer"
    name = link.name if link.kind == "outside" else link.path or "the argument"
    return f"the size of {name}" if link.is_size else name


def _value(link: Link) -> str:
    if link.is_unset:
        return "not set"
    if link.is_size and isinstance(link.value, list | dict):
        return str(link.cut.size if link.cut else len(link.value))
    return "" if link.value is None and link.kind == "outside" else shown(link.value, link.cut).text


def _maker(link: Link) -> str:
    when = f"{_node(link)} at step {link.step}"
    match link.kind:
        case "state" if link.is_sent:
            return f"sent to {link.name} by {when}"
        case "state":
            return f"left out by {when}" if link.is_unset else f"set by {when}"
        case "input":
            return f"{'not ' * link.is_unset}in the input at step {link.step}"
        case "default":
            return "nothing has set it" if link.is_unset else "the schema's default"
        case "edit":
            return f"edited at step {link.step}"
        case "answer":
            return f"given to {when}"
        case "outside":
            return f"in {when}"
    return f"called by {when}"


def _match(chain: Chain, text: str) -> Iterator[Phrase]:
    yield shown(" ".join(text.split()))
    if chain.first is None:
        yield words(" is not in this value or in its known origins.")
        return
    link = chain.links[chain.first]
    if link.kind == "model":
        is_whole = not any(one.gap for one in chain.links if one is link or chain.first in one.feeds)
        where = f"the reply of the model in {_node(link)}"
        after = " Nothing that it was handed has it." if is_whole else ""
    else:
        where, after = _places(link), ""
    yield words(" first appears in ")
    yield Phrase(text=where, role="node")
    yield words(f", at step {link.step} (matched by text).{after}")


def _places(link: Link) -> str:
    match link.kind:
        case "tool":
            return f"the result of {link.name}"
        case "retriever":
            return f"a document from {link.name}"
        case "store":
            return "an item of the store"
        case "input":
            return f"the input, {link.path}"
        case "outside":
            return f"the {link.name} of {_node(link)}" if link.name.endswith("prompt") else link.name
        case "answer":
            return f"the answer to {_node(link)}"
    return f"{link.path}, {_maker(link).rpartition(' at step')[0] or _maker(link)}"
