"""The search box: a condition on the state's fields goes to the first step where it holds, and all else is text."""

import re
from functools import lru_cache
from itertools import islice

from markupsafe import Markup

from ...analysis.run_query import first_step_where
from ...analysis.state.conditions import Condition
from ...analysis.state.known_fields import check_fields
from ...analysis.text_search import MAX_SIGHTINGS, Sighting
from ...errors import InputError
from ...present.html.details_html import sightings_html
from ..session import Cursor
from .outline import Outline

_QUOTED = re.compile(r"""(["'])((?:(?!\1).)*\S)\1""")
_LIKE_A_CONDITION = re.compile(r"[<>=]|\w[(\[]|^not |^[a-z_]+[._][\w.]+$|[\"'] in \w")


def search(outline: Outline, cursor: Cursor, typed: str) -> None:
    typed, quoted = typed.strip(), _QUOTED.fullmatch(typed.strip())
    text, fault = quoted[2] if quoted else typed, ""
    is_repeat, cursor.sought, cursor.note = cursor.sought == text, "", ""
    if not text:
        return
    try:
        condition = Condition(typed)
        remark = check_fields(condition.paths, [outline.thread.recording], outline.topology)
        if _reads_state(outline, condition):
            _go_where(outline, cursor, condition)
            cursor.note = f"{cursor.note} {remark}".strip()
            return
        fault = remark
    except InputError as error:
        fault = str(error)
    fault = fault if _LIKE_A_CONDITION.search(typed) and not quoted else ""
    if found := _sightings(outline, text)[:MAX_SIGHTINGS]:
        here = outline.locate(cursor).index if is_repeat else -1
        cursor.move(outline.visits[next((one for one in found if one.visit > here), found[0]).visit].task.id)
        cursor.sought = text
    else:
        cursor.note = fault or "That text is in no step of this branch."


def sightings_panel(outline: Outline, text: str) -> Markup:
    return sightings_html(_sightings(outline, text), outline.folding) if text else Markup()


@lru_cache(maxsize=4)
def _sightings(outline: Outline, text: str) -> list[Sighting]:
    return sorted(islice(outline.thread.sightings(outline.leaf, text), MAX_SIGHTINGS + 1), key=lambda one: one.visit)


def _reads_state(outline: Outline, condition: Condition) -> bool:
    """`1080` and `refund` are valid Python too. A stock thread has no schema, so its fields are those seen."""
    known = {*outline.topology.field_names(), *outline.thread.state(outline.leaf).values}
    return any(field in known for field in condition.fields)


def _go_where(outline: Outline, cursor: Cursor, condition: Condition) -> None:
    step = first_step_where(outline.thread.recording, condition, outline.leaf)
    visit = next((visit for visit in outline.visits if visit.step is step), None)
    if visit:
        cursor.move(visit.task.id)
    cursor.note = f"First holds after step {visit.step.number}." if visit else "It holds at no step of this branch."
    if condition.text.isidentifier():
        cursor.note += " That is a field: put it in quotes to find the word."
