"""Mounts the board, and answers its requests. Only this fragment reruns on a key press."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

from ..chrome import reporting
from ..components import asset, component
from ..session import TABS, VIEWS, Cursor, page_memory, workspace
from .actions import act, breakpoint_parts
from .outline import Outline
from .panels import Panels, conversation_panel
from .search_box import sightings_panel

_IMAGE_SOURCE = re.compile(r' src="(data:[^"]+)"')


@cache
def _component() -> Callable[..., Any]:
    html = asset("board.html").replace("<!-- canvas -->", asset("canvas.html"))
    return component(
        "board",
        html,
        scripts=("canvas", "steps", "outline", "conversation", "origin"),
        styles=("canvas", "board", "conversation"),
    )


@st.fragment
def board(outline: Outline, cursor: Cursor, *, key: str = "board", height: int = 0, reserve: int = 12) -> None:
    """With a `height` it is one part of a page and only shows. Otherwise it fills the window, less `reserve`."""
    request = (st.session_state.get(key) or {}).get("request") or {}
    if request and request["id"] != st.session_state.get(f"{key}.answered"):
        st.session_state[f"{key}.answered"] = request["id"]
        with reporting():
            _follow(request, outline, cursor)
    visit = outline.locate(cursor)
    can_run = not height and not workspace().read_only
    wanted = [(visit, cursor.focus)]
    if request.get("has") == outline.key and request.get("ahead") in range(len(outline.visits)):
        wanted.append((outline.visits[request["ahead"]], ""))
    panels = [
        Panels(outline, one, can_run=can_run, inquiry=cursor.inquiry).packed(cursor.tab, focus, in_lesson=bool(height))
        | {"view": cursor.view, "conversation": conversation_panel(outline, one, cursor)}
        for one, focus in wanted
    ]
    images = _take_images(panels)
    data = {
        "answered": request.get("id"),
        "key": outline.key,
        "outline": None if request.get("has") == outline.key else outline.packed,
        "epoch": cursor.epoch,
        "index": visit.index,
        "tab": cursor.tab,
        "view": cursor.view,
        "panels": panels,
        "images": {key: source for key, source in images.items() if key not in request.get("images", ())},
        "sought": cursor.sought,
        "sightings": sightings_panel(outline, cursor.sought),
        "breakpoints": breakpoint_parts(outline, workspace().target_of(cursor.run)) if can_run and cursor.run else [],
        "note": cursor.note,
        "link": None if height else cursor.link(outline.leaf, visit),
        "canRun": can_run,
        "height": height,
        "reserve": reserve,
        "layout": st.session_state.get("page_runs", 0),
    }
    if not height:
        page_memory()["link"] = data["link"]
    # In a list, since Streamlit imports pandas to search a dict for tables.
    _component()(data=[data], key=key, on_request_change=lambda: None)


def _take_images(panels: list[dict[str, Any]]) -> dict[str, str]:
    """Leaves a key in place of each, so that an image goes to the browser once, not at every step that shows it."""
    images = {}

    def keyed(found: re.Match[str]) -> str:
        images[key := hashlib.sha256(found[1].encode()).hexdigest()[:16]] = found[1]
        return f' data-image="{key}"'

    for one in panels:
        one.update({name: _IMAGE_SOURCE.sub(keyed, str(one[name])) for name in ("detail", "conversation")})
    return images


def _follow(request: dict[str, Any], outline: Outline, cursor: Cursor) -> None:
    if request.get("epoch") == cursor.epoch and request.get("has") == outline.key:
        visit = outline.visits[min(request["index"], len(outline.visits) - 1)]
        if visit is not outline.locate(cursor):
            cursor.task, cursor.focus, cursor.note = visit.task.id, "", ""
        cursor.tab = request["tab"] if request["tab"] in TABS else TABS[0]
    cursor.view = request["view"] if request.get("view") in VIEWS else cursor.view
    if action := request.get("action"):
        act(action, outline, cursor)
