"""Match two sequences, in time that stays near linear however they differ."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# difflib gives the most natural match but is cubic at worst, so it gets only small regions.
_SMALL_REGION = 40_000
_MAX_SPLITS = 8


class Block(NamedTuple):
    """Positions on both sides that are either all equal, or left unmatched."""

    equal: bool
    left: range
    right: range


def align(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[Block]:
    """Blocks that cover both sequences in order, equal and unequal in turn."""
    blocks: list[Block] = []
    i = j = 0
    for left_at, right_at, size in _matches(left, right, range(len(left)), range(len(right)), 0):
        if not size:
            continue
        if (left_at, right_at) != (i, j):
            blocks.append(Block(False, range(i, left_at), range(j, right_at)))
        i, j = left_at + size, right_at + size
        if blocks and blocks[-1].equal:
            earlier = blocks.pop()
            left_at, right_at = earlier.left.start, earlier.right.start
        blocks.append(Block(True, range(left_at, i), range(right_at, j)))
    if (i, j) != (len(left), len(right)):
        blocks.append(Block(False, range(i, len(left)), range(j, len(right))))
    return blocks


def _matches(
    left: Sequence[Hashable], right: Sequence[Hashable], ours: range, theirs: range, splits: int
) -> Iterator[tuple[int, int, int]]:
    """Equal runs within the two ranges, as their two starts and their length."""
    shorter = min(len(ours), len(theirs))
    head = next((n for n in range(shorter) if left[ours[n]] != right[theirs[n]]), shorter)
    tail = next((n for n in range(shorter - head) if left[ours[~n]] != right[theirs[~n]]), shorter - head)
    yield ours.start, theirs.start, head
    i, j, left_end, right_end = ours.start + head, theirs.start + head, ours.stop - tail, theirs.stop - tail
    area = (left_end - i) * (right_end - j)
    if 1 < area <= _SMALL_REGION:
        for match in SequenceMatcher(None, left[i:left_end], right[j:right_end], autojunk=False).get_matching_blocks():
            yield i + match.a, j + match.b, match.size
    elif (
        area > 1
        and splits < _MAX_SPLITS
        and (anchors := _anchors(left, right, range(i, left_end), range(j, right_end)))
    ):
        for left_at, right_at in anchors:
            if i < left_at and j < right_at:
                yield from _matches(left, right, range(i, left_at), range(j, right_at), splits + 1)
            yield left_at, right_at, 1
            i, j = left_at + 1, right_at + 1
        yield from _matches(left, right, range(i, left_end), range(j, right_end), splits + 1)
    yield left_end, right_end, tail


def _anchors(left: Sequence[Hashable], right: Sequence[Hashable], ours: range, theirs: range) -> list[tuple[int, int]]:
    """The longest in-order chain of the items that occur once on each side, as in a patience diff."""
    left_counts, right_counts = Counter(left[i] for i in ours), Counter(right[j] for j in theirs)
    places = {right[j]: j for j in theirs if right_counts[right[j]] == 1}
    pairs = [(i, places[left[i]]) for i in ours if left_counts[left[i]] == 1 and left[i] in places]
    ends: list[int] = []  # for each length, the pair that ends the best chain of that length
    previous: list[int] = []
    for number, (_, j) in enumerate(pairs):
        length = bisect_left(ends, j, key=lambda end: pairs[end][1])
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [number]
    chain = []
    number = ends[-1] if ends else -1
    while number >= 0:
        chain.append(pairs[number])
        number = previous[number]
    return chain[::-1]
