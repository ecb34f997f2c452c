"""Where a difference between two runs began."""

from collections.abc import Sequence

from ...analysis.origins.parting import Parting
from ...model.record import Record
from ..labels import counted
from .link_view import LinkView, link_view, place_of

_PAIRS_SHOWN = 4  # at each end


class PartingView(Record, frozen=True, kw_only=True):
    sentence: str
    way: Sequence[tuple[LinkView, LinkView]]  # left and right, newest first


def parting_view(parting: Parting) -> PartingView:
    way = [(link_view(at, left), link_view(at, right)) for at, (left, right) in enumerate(parting.way)]
    last = parting.way[-1]
    places = dict.fromkeys(map(place_of, last))
    if all(link.kind in ("input", "default", "edit", "answer", "outside") for link in last) or len(places) > 1:
        after = ""
    elif parting.is_certain:
        after = " None of its recorded origins differs."
    else:
        after = " It could not be followed further."
    where = "two places. On one side: {}. On the other: {}".format(*places) if len(places) > 1 else next(iter(places))
    if left_out := len(way[_PAIRS_SHOWN:-_PAIRS_SHOWN]):
        del way[_PAIRS_SHOWN:-_PAIRS_SHOWN]
        after += f" {counted(left_out, 'link')} on the way {'is' if left_out == 1 else 'are'} left out."
    return PartingView(sentence=f"The difference goes back to {where}.{after}", way=way)
