"""A chain of origins as a tree to read: copies are passed over, and the earlier rounds of a loop are folded."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence, Set

from msgspec.structs import replace

from ...analysis.routing.clauses import Phrase, shown, words
from ...model.derivations import Chain, CodeLine, How, Link
from ...model.previews import CUT, literal
from ...model.record import Record
from ...model.runs import scope_of
from ..decision_view import Mention
from ..labels import counted
from .link_view import CALLS, GAPS, LinkView, link_view, maker_node, place_of, step_of, subject_of

_ROUNDS_SHOWN = 2
_MAX_DEPTH = 60
_ROWS_OPEN = 12


class OriginView(Record, frozen=True, kw_only=True):
    root: LinkView
    match: tuple[Phrase, ...] = ()  # where a text first appeared
    unfolded: Set[int]  # the links whose origins are in sight at first
    has_more: bool  # it stopped short of where the recording does
    way: Set[int]  # the links that lead to where the text first appeared
    tasks: Set[str]  # those behind the links in sight


def origin_view(chain: Chain, text: str = "") -> OriginView:
    root = _ChainTree(chain).view(0, None, Counter(), 0, None)
    if chain.moved_to:
        root = replace(root, notes=(f"It now stands at {chain.moved_to}.", *root.notes))
    way = _way_to_first(root)
    unfolded = way[:-1] if way else list(_nearest(root))
    in_sight = way or [root, *(origin for view in unfolded for origin in view.origins)]
    return OriginView(
        root=root,
        match=tuple(_match(chain, text)) if text.strip() else (),
        unfolded={view.index for view in unfolded},
        has_more=any(link.gap == "more" for link in chain.links),
        way={view.index for view in way},
        tasks={task for view in in_sight for task in view.tasks},
    )


def _nearest(root: LinkView) -> Iterator[LinkView]:
    """The links to unfold. They end at a model, since what it was handed is mostly the whole conversation."""
    rows, queue = 1, deque([root])
    while queue:
        view = queue.popleft()
        is_long_prompt = view.link.kind == "model" and len(view.origins) > 2
        if view is root or (rows + len(view.origins) <= _ROWS_OPEN and not is_long_prompt):
            rows += len(view.origins)
            queue += () if is_long_prompt else view.origins
            yield view


def _way_to_first(view: LinkView) -> list[LinkView]:
    if view.is_first:
        return [view]
    return next(([view, *way] for way in map(_way_to_first, view.origins) if way), [])


class _ChainTree:
    """A link that feeds several others is shown once, under the nearest. So is a system prompt."""

    def __init__(self, chain: Chain) -> None:
        self._links = chain.links
        self._first, self._excerpt = chain.first, chain.excerpt
        self._below: dict[int, list[int]] = defaultdict(list)
        self._shared: dict[int, list[int]] = defaultdict(list)
        prompts = set()
        for at, link in enumerate(chain.links):
            if link.kind == "outside" and link.name == "system prompt" and at != chain.first:
                if (prompt := literal(link.value, 600)) in prompts:
                    continue
                prompts.add(prompt)
            for number, fed in enumerate(link.feeds):
                (self._shared if number else self._below)[fed].append(at)

    def view(self, at: int, how: How | None, rounds: Counter[Hashable], depth: int, above: CodeLine | None) -> LinkView:
        """`above` is the line of source that the link above shows."""
        copiers = []
        while depth and self._links[at].is_copy and len(self._below[at]) == 1 and at != self._first:
            copiers.append(self._links[at])
            at = self._below[at][0]
        if depth and self._links[at].is_copy and len(self._shared[at]) == 1 and at != self._first:
            source = self._links[self._shared[at][0]]  # its own origins are shown where it first appears
            note = f"Passed on unchanged by {_names([*copiers, self._links[at]])}."
            return replace(link_view(at, replace(source, how=how)), notes=(note,), tasks=(source.task_id,))
        view = link_view(at, replace(self._links[at], how=how))
        if (call := self._call_behind(at)) is not None:
            view = _as_result(view, call, self._links[call])
            if not self._below[at]:  # another part of the same result has the call's origins
                return replace(view, tasks=(view.link.task_id,))
            at = call
        link = self._links[at]
        rounds = rounds + Counter([_round_of(link)])
        below, folded = self._unfolded(at, rounds)
        notes = [f"Passed on unchanged by {_names(copiers)}."] if copiers else []
        if shared := list(dict.fromkeys(subject_of(self._links[other]) for other in self._shared[at])):
            lead = "handed" if link.kind in CALLS else "from"
            notes.append(f"Also {lead} {', '.join(shared[:4])}{', and more' * bool(shared[4:])}.")
        if folded:
            most = max(Counter(map(_round_of, folded)).values())
            notes.append(f"Through {counted(most, 'earlier round')} of {_names(folded)}.")
        gaps = [one.gap for one in (link, *folded) if one.gap] + ["more"] * bool(below and depth >= _MAX_DEPTH)
        below = self._listed(link, below) if depth < _MAX_DEPTH else []
        origins = (self.view(one, self._links[one].how, rounds, depth + 1, link.code) for one in below)
        return replace(
            view,
            value=CUT + self._excerpt + CUT if at == self._first and self._excerpt not in view.value else view.value,
            code=None if link.code == above else link.code,
            notes=(*notes, *(GAPS[gap] for gap in dict.fromkeys(gaps))),
            origins=tuple(origins),
            is_first=at == self._first,
            tasks=tuple({one.task_id for one in (link, *copiers, *folded)}),
        )

    def _listed(self, link: Link, below: list[int]) -> list[int]:
        """The newest first. Constants come last, and not at all where the link's own test names them."""
        named = {one.source for check in link.checks for one in (check.left, check.right) if one}
        outside = [at for at in below if self._links[at].kind == "outside"]
        unsaid = [at for at in outside if self._links[at].name not in named or self._below[at] or at == self._first]
        others = [at for at in below if at not in outside]
        if len({self._links[at].namespace for at in others}) == 1:
            others.sort(key=lambda at: -self._links[at].step)
        return others + unsaid

    def _call_behind(self, at: int) -> int | None:
        """A library's node writes a call's result as it is, so the two read better as one link."""
        link, below = self._links[at], [*self._below[at], *self._shared[at]]
        if link.kind != "state" or link.code or link.gap or len(below) != 1 or at == self._first:
            return None
        call = self._links[below[0]]
        return below[0] if call.kind in CALLS and call.how == "computed" and call.task_id == link.task_id else None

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
    lead = "the model's reply in" if call.kind == "model" else f"the result of {subject_of(call)}, in"
    link = replace(write.link, kind=call.kind)
    return replace(write, index=index, link=link, maker=Mention(lead, write.maker.words, call.task_id))


def _round_of(link: Link) -> Hashable:
    return scope_of(link.namespace), link.node, link.kind, link.field, link.name, link.is_unmerged


def _names(links: Sequence[Link]) -> str:
    return ", ".join(dict.fromkeys(map(maker_node, links)))


def _match(chain: Chain, text: str) -> Iterator[Phrase]:
    yield shown(" ".join(text.split()))
    if chain.first is None:
        yield words(" is not in this value or in its known origins. Masked secrets are not searched.")
        return
    link = chain.links[chain.first]
    if link.kind == "model":
        is_whole = not any(one.gap for one in chain.links if one is link or chain.first in one.feeds)
        after = " Nothing that it was handed has it." if is_whole else ""
    else:
        after = ""
    yield words(" first appears in ")
    yield Phrase(text=place_of(link), role="node")
    when = "" if link.kind == "outside" else f", at {step_of(link)}"  # a prompt or a constant was there all along
    yield words(f"{when} (matched by text).{after}")
