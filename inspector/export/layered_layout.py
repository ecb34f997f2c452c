"""A layered layout for directed graphs, top to bottom, since a report cannot count on Graphviz being installed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import accumulate, combinations, pairwise
from statistics import fmean, median
from typing import NamedTuple

_GAP = 18  # between neighbours in a layer
_LAYER_GAP = 18
_SWEEPS = 12


class Size(NamedTuple):
    width: float
    height: float


class Point(NamedTuple):
    x: float
    y: float


class Link(NamedTuple):
    """An edge between two different nodes, with the room that its label needs."""

    source: str
    target: str
    label: Size = Size(0, 0)


class Route(NamedTuple):
    points: list[Point]  # from the source's border to the target's
    label: Point  # the middle of the label's left side, which the edge passes through


@dataclass(frozen=True)
class Layout:
    size: Size
    centres: dict[str, Point]
    routes: list[Route]  # one for each link, in order


@dataclass(eq=False)
class _Slot:
    """A node, or the place where an edge crosses a layer."""

    rank: int
    left: float  # the room needed on each side of x
    right: float
    height: float
    x: float = 0
    above: list["_Slot"] = field(default_factory=list)
    below: list["_Slot"] = field(default_factory=list)


def lay_out(nodes: Mapping[str, Size], links: Sequence[Link], margins: Mapping[str, float] | None = None) -> Layout:
    """The first node goes on top. `margins` keeps room free to the right of some nodes."""
    downward = _break_cycles(list(nodes), links)
    ranks = _rank(list(nodes), downward)
    slots = {
        name: _Slot(ranks[name], size.width / 2, size.width / 2 + (margins or {}).get(name, 0), size.height)
        for name, size in nodes.items()
    }
    chains = [_chain(slots[link.source], slots[link.target]) for link in downward]
    # A label goes beside the node that its edge leaves.
    labels = [chain[1 if link is down else -2] for link, down, chain in zip(links, downward, chains, strict=True)]
    for slot, link in zip(labels, links, strict=True):
        slot.right, slot.height = link.label
    layers = _order([*slots.values(), *(slot for chain in chains for slot in chain[1:-1])])
    width = _place(layers)
    heights = [max((slot.height for slot in layer), default=0) for layer in layers]
    tops = [0, *accumulate(height + _gap_below(layer) for height, layer in zip(heights, layers, strict=True))]
    routes = []
    for link, down, chain, slot in zip(links, downward, chains, labels, strict=True):
        points = _trace(chain, tops, heights)
        label = Point(slot.x, tops[slot.rank] + heights[slot.rank] / 2)
        routes.append(Route(points if link is down else points[::-1], label))
    centres = {name: Point(slot.x, tops[slot.rank] + heights[slot.rank] / 2) for name, slot in slots.items()}
    return Layout(Size(width, tops[-1] - _LAYER_GAP), centres, routes)


def _break_cycles(names: list[str], links: Sequence[Link]) -> list[Link]:
    """The links, with those that close a loop turned round."""
    targets = defaultdict(list)
    for link in links:
        targets[link.source].append(link.target)
    finished: dict[str, int] = {}
    seen = set()
    for root in names:
        stack = [] if root in seen else [(root, iter(targets[root]))]
        seen.add(root)
        while stack:
            name, rest = stack[-1]
            if (target := next((one for one in rest if one not in seen), None)) is None:
                finished[name] = len(finished)
                stack.pop()
            else:
                seen.add(target)
                stack.append((target, iter(targets[target])))
    return [link if finished[link.source] > finished[link.target] else Link(link.target, link.source) for link in links]


def _rank(names: list[str], links: Sequence[Link]) -> dict[str, int]:
    """Nodes take the even layers, which leaves the odd ones for labels."""
    sources: dict[str, list[str]] = {name: [] for name in names}
    for link in links:
        sources[link.target].append(link.source)
    ranks: dict[str, int] = {}
    for name in TopologicalSorter(sources).static_order():
        ranks[name] = max((ranks[source] + 2 for source in sources[name]), default=0)
    return ranks


def _chain(upper: _Slot, lower: _Slot) -> list[_Slot]:
    crossings = [_Slot(rank, 0, 0, 0) for rank in range(upper.rank + 1, lower.rank)]
    chain = [upper, *crossings, lower]
    for above, below in pairwise(chain):
        above.below.append(below)
        below.above.append(above)
    return chain


def _order(slots: list[_Slot]) -> list[list[_Slot]]:
    """Each layer from left to right, with few crossings."""
    layers: list[list[_Slot]] = [[] for _ in range(max(slot.rank for slot in slots) + 1)]
    for slot in slots:
        slot.x = len(layers[slot.rank])
        layers[slot.rank].append(slot)
    tried = []
    for sweep in range(_SWEEPS):
        for layer in reversed(layers) if sweep % 2 else layers:
            layer.sort(key=lambda slot: fmean(one.x for one in (slot.below if sweep % 2 else slot.above) or [slot]))
            for position, slot in enumerate(layer):
                slot.x = position
        tried.append((sum(map(_crossings, layers)), [list(layer) for layer in layers]))
        if not tried[-1][0]:
            break
    return min(tried, key=lambda attempt: attempt[0])[1]


def _crossings(layer: list[_Slot]) -> int:
    spans = [(slot.x, below.x) for slot in layer for below in slot.below]
    return sum((a - c) * (b - d) < 0 for (a, b), (c, d) in combinations(spans, 2))


def _place(layers: list[list[_Slot]]) -> float:
    """Give each slot an x near its neighbours', and return the width of the whole."""
    for layer in layers:
        _pack(layer, [0] * len(layer))
    for sweep in range(_SWEEPS * 2 + 1):
        for layer in reversed(layers) if sweep % 2 else layers:
            pulls = [(slot.below if sweep % 2 else slot.above) or [slot] for slot in layer]
            _pack(layer, [median(one.x for one in pull) for pull in pulls])
    slots = [slot for layer in layers for slot in layer]
    left = min(slot.x - slot.left for slot in slots)
    for slot in slots:
        slot.x -= left
    return max(slot.x + slot.right for slot in slots)


def _pack(layer: list[_Slot], wanted: Sequence[float]) -> None:
    """The positions nearest to those wanted that keep the order and the gaps: neighbours that collide move as one."""
    offsets = [0, *accumulate(left.right + _GAP + right.left for left, right in pairwise(layer))]
    groups: list[tuple[float, int]] = []  # the sum of their wishes, and their number
    for wish, offset in zip(wanted, offsets, strict=False):
        total, count = wish - offset, 1
        while groups and groups[-1][0] / groups[-1][1] > total / count:
            earlier_total, earlier_count = groups.pop()
            total, count = total + earlier_total, count + earlier_count
        groups.append((total, count))
    starts = [total / count for total, count in groups for _ in range(count)]
    for slot, start, offset in zip(layer, starts, offsets, strict=False):
        slot.x = start + offset


def _gap_below(layer: list[_Slot]) -> float:
    """An edge that goes far sideways needs more room to turn in."""
    sideways = max((abs(slot.x - below.x) for slot in layer for below in slot.below), default=0)
    return _LAYER_GAP + min(sideways / 5, 3 * _LAYER_GAP)


def _trace(chain: list[_Slot], tops: Sequence[float], heights: Sequence[float]) -> list[Point]:
    """An edge runs straight down through each layer and turns only between layers, so it never crosses a node."""
    points: list[Point] = []
    for at, slot in enumerate(chain):
        x, top, bottom = slot.x, tops[slot.rank], tops[slot.rank] + heights[slot.rank]
        middle = (top + bottom) / 2
        if at == 0:
            x, top = _port(slot, slot.below, chain[1]), middle + slot.height / 2
        elif at == len(chain) - 1:
            x, bottom = _port(slot, slot.above, chain[-2]), middle - slot.height / 2
        points += dict.fromkeys([Point(x, top), Point(x, bottom)])
    return points


def _port(node: _Slot, neighbours: list[_Slot], towards: _Slot) -> float:
    """Where on a node's border an edge attaches, so that its edges fan out in order."""
    position = sorted(neighbours, key=lambda slot: slot.x).index(towards)
    spacing = min(2 * node.left / (len(neighbours) + 1), 22)
    return node.x + (position - (len(neighbours) - 1) / 2) * spacing
