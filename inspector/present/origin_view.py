"""A chain of origins as a tree to read: copies are passed over, and the earlier rounds of a loop are folded."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence, Set
from typing import Final

from msgspec.structs import replace

from ..analysis.agents.wording import call_text
from ..analysis.origins.call_links import said_in
from ..analysis.origins.parting import Parting
from ..analysis.routing.clauses import Phrase, check_clause, shown, words
from ..model.derivations import Chain, CodeLine, Consequences, Gap, How, Link
from ..model.messages import tool_calls_of
from ..model.previews import literal, shortened
from ..model.record import Record
from ..model.runs import scope_of
from ..model.values import is_message
from ..privacy.masked_thread import MaskedThread
from .decision_view import Mention, RouteView, route_view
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
_CALLS = ("model", "tool", "retriever", "store")
_MAX_DEPTH = 60
_ROWS_OPEN = 12
_PAIRS_SHOWN = 4  # at each end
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


class OriginView(Record, frozen=True, kw_only=True):
    root: LinkView
    match: tuple[Phrase, ...] = ()  # where a text first appeared
    unfolded: Set[int]  # the links whose origins are in sight at first
    tasks: Set[str]  # those behind the links in sight


class ConsequencesView(Record, frozen=True, kw_only=True):
    links: Sequence[LinkView]  # the value itself, then what it affected, oldest first
    routes: Sequence[RouteView]
    notes: Sequence[str]

    @property
    def tasks(self) -> Set[str]:
        return {one.link.task_id for one in self.links} | {route.task_id for route in self.routes}


class PartingView(Record, frozen=True, kw_only=True):
    sentence: str
    way: Sequence[tuple[LinkView, LinkView]]  # left and right, newest first


def origin_view(chain: Chain, text: str = "") -> OriginView:
    root = _Tree(chain).view(0, None, Counter(), 0, None)
    way = _way_to_first(root)
    unfolded = way[:-1] if way else list(_nearest(root))
    in_sight = way or [root, *(origin for view in unfolded for origin in view.origins)]
    return OriginView(
        root=root,
        match=tuple(_match(chain, text)) if text.strip() else (),
        unfolded={view.index for view in unfolded},
        tasks={task for view in in_sight for task in view.tasks},
    )


def consequences_view(shown: MaskedThread, found: Consequences) -> ConsequencesView:
    notes = [
        "It is not known to have affected a later write or route." * (not found.links[1:] and not found.routes),
        "More followed than is shown." * found.is_cut,
        "Some later steps were not recorded in full, so more may have been affected." * found.is_partial,
    ]
    return ConsequencesView(
        links=[replace(link_view(at, link), lead="affects" * bool(at)) for at, link in enumerate(found.links)],
        routes=[route_view(decision) for decision, _ in shown.routes_in(found) if not decision.idle],
        notes=list(filter(None, notes)),
    )


def parting_view(parting: Parting) -> PartingView:
    way = [(link_view(at, left), link_view(at, right)) for at, (left, right) in enumerate(parting.way)]
    last = parting.way[-1]
    places = dict.fromkeys(map(_places, last))
    if all(link.kind in ("input", "default", "edit", "answer", "outside") for link in last) or len(places) > 1:
        after = ""
    elif parting.is_certain:
        after = " None of its recorded origins differs."
    else:
        after = " It could not be followed further."
    where = " on one side, and to ".join(places) + " on the other" * (len(places) > 1)
    if left_out := len(way[_PAIRS_SHOWN:-_PAIRS_SHOWN]):
        del way[_PAIRS_SHOWN:-_PAIRS_SHOWN]
        after += f" {counted(left_out, 'link')} on the way {'is' if left_out == 1 else 'are'} left out."
    return PartingView(sentence=f"The difference goes back to {where}.{after}", way=way)


def link_view(index: int, link: Link) -> LinkView:
    """One link by itself."""
    return LinkView(
        index=index,
        link=link,
        lead=_LEADS[link.how] if link.how else "",
        subject=_subject(link),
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


def _nearest(root: LinkView) -> Iterator[LinkView]:
    """The links to unfold. They end at a model, since what it was handed is mostly the whole conversation."""
    rows, queue = 1, deque([root])
    while queue:
        view = queue.popleft()
        is_model = view.link.kind == "model"
        if view is root or (rows + len(view.origins) <= _ROWS_OPEN and not (is_model and len(view.origins) > 2)):
            rows += len(view.origins)
            queue += () if is_model and len(view.origins) > 2 else view.origins
            yield view


def _way_to_first(view: LinkView) -> list[LinkView]:
    if view.is_first:
        return [view]
    return next(([view, *way] for way in map(_way_to_first, view.origins) if way), [])


class _Tree:
    """A link that feeds several others is shown once, under the nearest. So is a system prompt."""

    def __init__(self, chain: Chain) -> None:
        self._links = chain.links
        self._first = chain.first
        self._below: dict[int, list[int]] = defaultdict(list)
        self._shared: dict[int, list[int]] = defaultdict(list)
        prompts = set()
        for at, link in enumerate(chain.links):
            if link.kind == "outside" and link.name == "system prompt" and at != chain.first:
                if literal(link.value, 600) in prompts:
                    continue
                prompts.add(literal(link.value, 600))
            for number, fed in enumerate(link.feeds):
                (self._shared if number else self._below)[fed].append(at)

    def view(self, at: int, how: How | None, rounds: Counter[Hashable], depth: int, above: CodeLine | None) -> LinkView:
        """`above` is the line of source that the link above shows."""
        copiers = []
        while depth and self._links[at].is_copy and len(self._below[at]) == 1 and at != self._first:
            copiers.append(self._links[at])
            at = self._below[at][0]
        view = link_view(at, replace(self._links[at], how=how))
        if (call := self._call_behind(at)) is not None:
            view = _as_result(view, call, self._links[call])
            if not self._below[at]:  # another part of the same result has the call's origins
                return replace(view, tasks=(view.link.task_id,))
            at = call
        link = self._links[at]
        rounds = rounds + Counter([_round_of(link)])
        below, folded = self._unfolded(at, rounds)
        notes = [f"Copied on by {_names(copiers)}."] if copiers else []
        if shared := list(dict.fromkeys(_subject(self._links[other]) for other in self._shared[at])):
            lead = "handed" if link.kind in _CALLS else "from"
            notes.append(f"Also {lead} {', '.join(shared[:4])}{', and more' * bool(shared[4:])}.")
        if folded:
            most = max(Counter(map(_round_of, folded)).values())
            notes.append(f"Through {counted(most, 'earlier round')} of {_names(folded)}.")
        gaps = [one.gap for one in (link, *folded) if one.gap] + ["more"] * bool(below and depth >= _MAX_DEPTH)
        below = self._listed(link, below) if depth < _MAX_DEPTH else []
        origins = (self.view(one, self._links[one].how, rounds, depth + 1, link.code) for one in below)
        return replace(
            view,
            code=None if link.code == above else link.code,
            notes=(*notes, *(GAPS[gap] for gap in dict.fromkeys(gaps))),
            origins=tuple(origins),
            is_first=at == self._first,
            tasks=tuple({one.task_id for one in (link, *copiers, *folded)}),
        )

    def _listed(self, link: Link, below: list[int]) -> list[int]:
        """Constants come last, and not at all where the link's own test names them."""
        named = {one.source for check in link.checks for one in (check.left, check.right) if one}
        outside = [at for at in below if self._links[at].kind == "outside"]
        unsaid = [at for at in outside if self._links[at].name not in named or self._below[at] or at == self._first]
        return [at for at in below if at not in outside] + unsaid

    def _call_behind(self, at: int) -> int | None:
        """A library's node writes a call's result as it is, so the two read better as one link."""
        link, below = self._links[at], [*self._below[at], *self._shared[at]]
        if link.kind != "state" or link.code or link.gap or len(below) != 1 or at == self._first:
            return None
        call = self._links[below[0]]
        return below[0] if call.kind in _CALLS and call.how == "computed" and call.task_id == link.task_id else None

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


def _as_result(write: LinkView, index: int, call: Link) -> LinkView:
    lead = "the model's reply in" if call.kind == "model" else f"the result of {_subject(call)}, in"
    link = replace(write.link, kind=call.kind)
    return replace(write, index=index, link=link, maker=write.maker._replace(lead=lead))


def _round_of(link: Link) -> Hashable:
    return scope_of(link.namespace), link.node, link.kind, link.field, link.name


def _names(links: Sequence[Link]) -> str:
    return ", ".join(dict.fromkeys(map(_node, links)))


def _node(link: Link) -> str:
    return node_in(scope_of(link.namespace), link.node) or "an unknown node"


def _subject(link: Link) -> str:
    if link.kind in _CALLS:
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
    parts = [literal(text, _SAID_WIDTH)] if text and isinstance(text, str) else []
    return shortened(" ".join([*parts, *calls]), 2 * _SAID_WIDTH)


def _maker(link: Link) -> Mention:
    when = f"{_node(link)} at step {link.step}"
    match link.kind:
        case "state" if link.is_sent:
            lead = f"sent to {link.name} by"
        case "state":
            lead = "left out by" if link.is_unset else "set by"
        case "input":
            lead, when = f"{'not ' * link.is_unset}in", f"the input at step {link.step}"
        case "default":
            return Mention("nothing has set it" if link.is_unset else "the schema's default")
        case "edit":
            lead, when = "edited at", f"step {link.step}"
        case "answer":
            lead = "given to"
        case "outside":
            lead = "in"
        case _:
            lead = "called by"
    return Mention(lead, when, link.task_id)


def _match(chain: Chain, text: str) -> Iterator[Phrase]:
    yield shown(" ".join(text.split()))
    if chain.first is None:
        yield words(" is not in this value or in its known origins.")
        return
    link = chain.links[chain.first]
    if link.kind == "model":
        is_whole = not any(one.gap for one in chain.links if one is link or chain.first in one.feeds)
        after = " Nothing that it was handed has it." if is_whole else ""
    else:
        after = ""
    yield words(" first appears in ")
    yield Phrase(text=_places(link), role="node")
    yield words(f", at step {link.step} (matched by text).{after}")


def _places(link: Link) -> str:
    match link.kind:
        case "model":
            return f"the reply of the model in {_node(link)}"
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
        case "default":
            return f"{link.path}, the schema's default"
        case "edit":
            return f"{link.path}, as it was edited"
    return f"{link.path}, {_maker(link).lead} {_node(link)}"
